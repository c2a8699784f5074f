"""Compose conf/ and params.yaml into the resolved config."""

import sys

from pipeline.workflow.dvc import configure

if __name__ == "__main__":
    sys.exit(configure())
