"""Clone the expert."""

import sys

from pipeline.workflow.dvc import run_stage

if __name__ == "__main__":
    sys.exit(run_stage("pretrain", config_file=sys.argv[1]))
