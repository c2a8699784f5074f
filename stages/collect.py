"""Record the expert's trajectories."""

import sys

from pipeline.workflow.dvc import run_stage

if __name__ == "__main__":
    sys.exit(run_stage("collect", config_file=sys.argv[1]))
