"""Compare the layout and the masks with the recorded baseline."""

import sys

from pipeline.workflow.dvc import run_stage

if __name__ == "__main__":
    sys.exit(run_stage("mask_regression", config_file=sys.argv[1]))
