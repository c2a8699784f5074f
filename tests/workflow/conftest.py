import os
import shutil
import signal

import pytest

from pipeline.project import prepare_process
from tests.folders import ROOT
from tests.workflow.warm import warm_commands


@pytest.fixture(scope="session", autouse=True)
def ctrl_c():
    """A shell starts its background jobs with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="session")
def warm_folder(tmp_path_factory, empty_store):
    with warm_commands(empty_store(tmp_path_factory.mktemp("warm"))) as commands:
        yield commands


@pytest.fixture
def warm(warm_folder, monkeypatch):
    """`maskwright`, `dvc` and `python` start quickly, as processes of their own. Reports get no charts."""
    monkeypatch.setenv("PATH", str(warm_folder), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("NO_CHARTS", "1")


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """Making MLflow's tables takes about as long as a tiny run."""
    prepare_process()
    from mlflow import MlflowClient

    database = tmp_path_factory.mktemp("store") / "mlflow.db"
    MlflowClient(f"sqlite:///{database}")

    def copy_to(folder):
        (folder / "mlflow").mkdir(parents=True)
        shutil.copy(database, folder / "mlflow")
        return folder

    return copy_to


@pytest.fixture
def quick(workdir, empty_store):
    """`workdir`, with its store made."""
    return empty_store(workdir)
