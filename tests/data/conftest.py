import shutil

import pytest

from tests.folders import ROOT


@pytest.fixture
def released(workdir, monkeypatch):
    """A working directory with the files that the first release stored."""
    shutil.copytree(ROOT / "tests/release/frozen", workdir, dirs_exist_ok=True)
    monkeypatch.syspath_prepend(workdir)
    return workdir
