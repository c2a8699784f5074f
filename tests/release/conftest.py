"""What the first release promised: its stored files open, and programs written against its manual run.

These tests use only names from that manual, and pass on the release itself, but for `test_stored_settings.py`.
When one fails, mend the code. Never make the files in `frozen/` or `expected.json` again.
"""

import shutil
import sys
from importlib import import_module
from pathlib import Path

import pytest

from tests.release.uses import LADDER, LEARNING, TINY, maskwright, read

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def expected():
    return read(HERE / "expected.json")


@pytest.fixture(scope="session")
def frozen_copy(tmp_path_factory):
    return shutil.copytree(HERE / "frozen", tmp_path_factory.mktemp("release") / "work")


@pytest.fixture(autouse=True)
def work(frozen_copy, monkeypatch):
    """Every test works in one copy of the stored files, and so shares one MLflow store."""
    monkeypatch.chdir(frozen_copy)
    monkeypatch.setattr(sys, "path", [str(frozen_copy), *sys.path])
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(frozen_copy / "minari"))
    monkeypatch.setenv("MASKWRIGHT_CACHE", str(frozen_copy / "cache"))
    for name in ("MLFLOW_TRACKING_URI", "DVC_ROOT"):
        monkeypatch.delenv(name, raising=False)
    return frozen_copy


@pytest.fixture
def games(work):
    module = import_module("frozen_games")
    module.CALLED.clear()
    return module


@pytest.fixture
def finished(work):
    """The folder of one run, made once, that clones the stored trajectories and is held to the stored baseline."""
    stored = ["collect.trajectories=trajectories", "mask_regression.baseline=mask-baseline.json"]
    if not Path("outputs/gym/metrics.json").exists():
        assert maskwright("run", *TINY, *LEARNING, *LADDER, *stored, "tracking={experiment:first,run_name:shared}") == 0
    return Path("outputs/gym")
