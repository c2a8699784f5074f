"""Compare the policies on unseen seeds, and write the report."""

import sys

from pipeline.workflow.dvc import run_stage

if __name__ == "__main__":
    sys.exit(run_stage("evaluate", config_file=sys.argv[1]))
