"""Signals, changed settings, damaged files, a full disk and a second writer. `test_kills.py` has SIGKILL."""

import errno
import os
import shutil
import signal
from pathlib import Path
from unittest.mock import patch

import pytest

from pipeline.data.checkpoints import read_checkpoint
from pipeline.interrupts import Postponed
from pipeline.learn.cloning import CloningModule
from pipeline.workflow.progress import claimed
from tests.folders import working_in
from tests.workflow.coin import COIN
from tests.workflow.runs import before_update, curve, history, mlflow_runs, results, run, statuses

OUT = [*COIN, "out_dir=out"]


def files(folder="out"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def flip(path):
    content = bytearray(Path(path).read_bytes())
    content[len(content) // 20] ^= 1
    Path(path).write_bytes(content)


@pytest.fixture(scope="module")
def stopped_once(tmp_path_factory, empty_store):
    folder = empty_store(tmp_path_factory.mktemp("stopped"))
    with working_in(folder), before_update(2, lambda: signal.raise_signal(signal.SIGINT)):
        assert run(*OUT) == 130
    return folder


@pytest.fixture
def stopped(stopped_once, workdir):
    """A run that Ctrl-C stopped in the third of its four updates, at which no validation is due."""
    shutil.copytree(stopped_once, workdir, dirs_exist_ok=True)


def test_ctrl_c_saves_first_and_the_same_command_carries_on_in_the_same_runs(stopped, capsys):
    assert read_checkpoint(Path("out/checkpoint.ckpt"))[1]["ppo"]["updates"] == 3
    assert statuses(kind="run") == statuses(stage="train") == ["KILLED"]
    assert run(*OUT) == 0
    said = capsys.readouterr().out
    assert "pretrain is done already" in said
    assert "training resumes from fresh ones" in said
    assert statuses() == ["FINISHED"] * 9
    client, (train,) = mlflow_runs(stage="train")
    assert history(client, train, "entropy") == curve("out", "entropy")

    assert run(*OUT) == 0
    assert "carries on" not in capsys.readouterr().out
    assert statuses(kind="run") == ["FINISHED"] * 2


@pytest.mark.parametrize(
    ("change", "cloned", "resumed"),
    [("ppo.total_steps=120", 1, False), ("collect.episodes=9", 2, False), ("evaluation.episodes=9", 1, True)],
)
def test_after_a_change_only_what_it_does_not_affect_is_kept(stopped, capsys, change, cloned, resumed):
    assert run(*OUT, change) == 0
    assert ("train carries on" in capsys.readouterr().out) == resumed
    assert (statuses(kind="run"), len(statuses(stage="pretrain"))) == (["KILLED", "FINISHED"], cloned)


def test_other_code_carries_nothing_on(stopped, capsys):
    with patch("pipeline.workflow.stages.code_digest", lambda: "other"):
        assert run(*OUT) == 0
    said = capsys.readouterr().out
    assert "done already" not in said
    assert "carries on" not in said


@pytest.mark.parametrize("damage", [flip, lambda path: os.truncate(path, 5_000)])
def test_a_damaged_checkpoint_is_refused_and_nothing_is_lost(stopped, capsys, damage):
    damage("out/checkpoint.ckpt")
    before = files()
    assert run(*OUT) == 2
    assert "out/checkpoint.ckpt is not a checkpoint, or is cut off or altered" in capsys.readouterr().err
    assert files() == before


def test_a_damaged_trajectory_file_is_named_and_recorded_again(stopped, capsys):
    before = files("out/trajectories")
    flip("out/trajectories/00000.npz")
    assert run(*OUT) == 0
    assert "out/trajectories/00000.npz is cut off or altered, so collect runs again" in capsys.readouterr().out
    assert files("out/trajectories") == before


@pytest.mark.parametrize("arguments", [OUT, [*OUT, "-m", "seed=0,1"]])
def test_a_second_run_at_one_folder_is_refused(stopped, capsys, arguments):
    before = files()
    with claimed(Path("out")):
        assert run(*arguments, "ppo.lr=0.5") == 2
    assert "another run is writing to out" in capsys.readouterr().err
    assert (files(), len(statuses())) == (before, 8)


def test_a_full_disk_keeps_the_last_checkpoint_and_the_run_carries_on_later(stopped, capsys):
    def half_written(path, content):
        with path.open("wb") as stream:
            stream.write(content[: len(content) // 2])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = files()
    with patch.object(Path, "write_bytes", half_written):
        assert run(*OUT) == 2
    assert "the disk ran out of room while writing out/checkpoint.ckpt" in capsys.readouterr().err
    assert (files(), statuses(kind="run")) == (before, ["FAILED"])
    assert run(*OUT) == 0
    assert [(logged.info.status, "error" in logged.data.tags) for logged in mlflow_runs()[1]] == [
        ("FINISHED", False)
    ] * 9


def test_cloning_carries_on_from_its_last_epoch(quick, capsys):
    def second_epoch(module):
        if module.history:
            signal.raise_signal(signal.SIGTERM)

    settings = [*COIN, "bc={epochs:3,batch_size:4}"]
    with patch.object(CloningModule, "on_train_epoch_start", second_epoch):
        assert run(*settings, "out_dir=out") == 143
    assert run(*settings, "out_dir=out") == 0
    assert "pretrain carries on" in capsys.readouterr().out
    assert run(*settings, "out_dir=whole") == 0
    assert results("out") == results("whole")


def test_a_signal_waits_for_its_release_but_a_second_ctrl_c_does_not():
    heard = []
    previous = signal.signal(signal.SIGUSR2, lambda number, _: heard.append(number))
    with Postponed() as signals:
        signals.hold()
        signal.raise_signal(signal.SIGUSR2)
        assert not heard
        signals.release()
        signal.raise_signal(signal.SIGINT)
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGUSR2, previous)
    assert heard == [signal.SIGUSR2]
