"""Stand-ins for other machines, and output that goes to a log file."""

import shutil
import subprocess
import sys
import threading

import pytest

from pipeline import console
from tests.folders import ROOT

LACKING = """
import os, signal, sys, types, psutil
import lightning, mlflow, torch  # they choose their own code by the system's name
from lightning.pytorch.trainer.connectors import signal_connector
signal_connector.signal = types.SimpleNamespace(**vars(signal))
for owner, names in ((os, "pread sched_getaffinity killpg fork"), (signal, "SIGUSR2 SIGALRM SIGKILL setitimer")):
    for name in names.split():
        delattr(owner, name)
del psutil.Process.cpu_affinity
from tests.workflow.coin import COIN
from tests.workflow.runs import run
sys.exit(run(*COIN, "env.workers=auto", "out_dir=out"))
"""


def test_a_run_needs_nothing_that_macos_or_windows_lacks(quick, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    done = subprocess.run([sys.executable, "-c", LACKING], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "Training on " in done.stdout


def test_kernels_compile_in_a_read_only_install_with_no_home(tmp_path):
    shutil.copytree(ROOT / "pipeline", tmp_path / "pipeline", ignore=shutil.ignore_patterns("__pycache__"))
    for blocked in ("pipeline/__pycache__", "pipeline/envs/__pycache__", "home"):
        (tmp_path / blocked).touch()  # no folder can be made here, even by root
    script = "import numpy, pipeline.envs.chance as c; c.seed_stream(numpy.zeros(1, 'uint64'), 1); print(c.__file__)"
    home = {"HOME": str(tmp_path / "home")}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=home, capture_output=True, text=True, check=False
    )
    assert done.stdout.startswith(str(tmp_path)), done.stderr
    assert "NUMBA_CACHE_DIR" in done.stderr


@pytest.mark.parametrize("note", ["", "1,000 steps"])
def test_a_long_stage_prints_progress_lines_to_a_log_file(monkeypatch, note):
    lines, printed = [], threading.Event()

    def keep(line, **_):
        lines.append(line)
        if " 25% " in line:
            printed.set()

    monkeypatch.setattr(console, "FIRST_LINE_SECONDS", 0.01)
    monkeypatch.setattr(console.err, "print", keep)
    with console.progress_bar("train") as advance:
        advance(0.25, note)
        assert printed.wait(60)
    assert lines[-1].startswith("train           100% 0:00:")
    assert lines[-1].endswith(note)
