"""Improve the policy with PPO."""

import sys

from pipeline.workflow.dvc import run_stage

if __name__ == "__main__":
    sys.exit(run_stage("train", config_file=sys.argv[1]))
