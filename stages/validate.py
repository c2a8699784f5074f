"""Play legal moves and look for faults in the environment and its masks."""

import sys

from pipeline.workflow.dvc import run_stage

if __name__ == "__main__":
    sys.exit(run_stage("validate", config_file=sys.argv[1]))
