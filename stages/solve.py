"""Solve the evaluation seeds, where the environment has a solver."""

import sys

from pipeline.workflow.dvc import run_stage

if __name__ == "__main__":
    sys.exit(run_stage("solve", config_file=sys.argv[1]))
