import gc
import logging
import os

import pytest

from pipeline.project import GC_THRESHOLD
from tests.folders import work_in

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["DVC_NO_ANALYTICS"] = "1"


SLOWEST = ("test_sweeps", "test_examples", "test_dvc", "test_city_run", "test_resuming", "test_migrate", "test_game")


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that parallel workers finish together."""
    items.sort(key=lambda item: (*SLOWEST, item.path.stem).index(item.path.stem))


def pytest_collection_finish():
    """The libraries' million lasting objects are no garbage, so Python need not search them over and over."""
    gc.freeze()
    gc.set_threshold(GC_THRESHOLD)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture(autouse=True)
def root_logger():
    """Hydra gives it a handler on the captured output, which is closed by the next test."""
    root = logging.getLogger()
    level = root.level
    yield
    root.handlers[:] = [handler for handler in root.handlers if type(handler) is not logging.StreamHandler]
    root.setLevel(level)


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    """An empty working directory, with spaces in its path and so its own MLflow store."""
    folder = tmp_path / "my work"
    folder.mkdir()
    work_in(folder, monkeypatch)
    return folder


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache of embeddings, answers and gold paths, in place of the user's."""
    monkeypatch.setenv("MASKWRIGHT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"
