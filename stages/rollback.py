"""Show that turning multi-action off gives plain masked PPO."""

import sys

from pipeline.workflow.dvc import run_stage

if __name__ == "__main__":
    sys.exit(run_stage("rollback", config_file=sys.argv[1]))
