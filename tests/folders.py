"""Where tests find the checkout, and where they work."""

from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def work_in(folder, patch):
    """Runs then log to the folder's own MLflow store."""
    patch.chdir(folder)
    for name in ("MLFLOW_TRACKING_URI", "DVC_ROOT"):
        patch.delenv(name, raising=False)


@contextmanager
def working_in(folder):
    """For a fixture that outlives a test. Yields its `MonkeyPatch`."""
    with pytest.MonkeyPatch.context() as patch:
        work_in(folder, patch)
        yield patch
