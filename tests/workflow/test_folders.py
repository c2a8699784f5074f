"""A run replaces only what Maskwright wrote, leaves its inputs alone, and never mixes with an earlier run."""

import shutil
from pathlib import Path

import pytest

from pipeline.cli import main
from pipeline.workflow.ownership import SIGNATURES
from tests.folders import working_in
from tests.workflow.coin import COIN
from tests.workflow.runs import read, run

OUT = [*COIN, "out_dir=out"]


def files(folder):
    paths = [path for path in Path(folder).rglob("*") if path.is_file() and path.stat().st_size]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture(scope="module")
def finished_once(tmp_path_factory, empty_store):
    folder = empty_store(tmp_path_factory.mktemp("finished"))
    with working_in(folder):
        assert run(*OUT) == 0
    return folder


@pytest.fixture
def finished(finished_once, workdir):
    """The files of a finished run in `out`."""
    shutil.copytree(finished_once, workdir, dirs_exist_ok=True)
    return files("out")


@pytest.mark.parametrize("name", [*SIGNATURES, ".lock", "policy/manifest.json", "trajectories/0001.npz"])
def test_a_users_file_of_the_same_name_stops_the_run_before_any_work(workdir, capsys, name):
    path = Path(name.replace("*", "sound") if "." in name else f"{name}/mine.py")
    path.parent.mkdir(exist_ok=True)
    path.write_text('{"mine": true}')
    assert run(*COIN, "out_dir=.") == 2
    assert path.parts[0] in capsys.readouterr().err
    assert files(".") == {path.as_posix(): b'{"mine": true}'}


def test_a_file_that_the_user_added_to_our_folder_stops_the_next_run(finished, capsys):
    Path("out/policy/notes.txt").write_text("the best so far")
    assert run(*OUT) == 2
    assert "out/policy" in capsys.readouterr().err
    assert files("out") == finished | {"policy/notes.txt": b"the best so far"}


def test_a_check_at_a_finished_runs_folder_keeps_that_run_whole_and_says_where(finished, capsys):
    Path("out/notes.txt").write_text("mine")
    assert run(*OUT, command="check") == 0
    assert "are now in out/earlier-runs/1" in capsys.readouterr().out
    assert files("out/earlier-runs/1") == finished
    assert Path("out/notes.txt").read_text() == "mine"
    assert run(*OUT, command="check") == 0
    assert [path.name for path in Path("out/earlier-runs").iterdir()] == ["1"]


def test_a_rerun_that_fails_its_checks_leaves_nothing_of_the_run_before(finished):
    assert run(*OUT, "env.factory=tests.workflow.coin:Stuck") == 1
    assert not read("out/checks.json")["passed"]
    assert not [name for name in ("policy", "metrics.json", "checkpoint.ckpt") if Path("out", name).exists()]
    assert files("out/earlier-runs/1") == finished


@pytest.mark.parametrize("key", ["ppo.init", "collect.policy"])
def test_an_input_that_the_run_would_write_over_is_refused(finished, capsys, key):
    assert run(*OUT, f"{key}=out/policy") == 2
    assert "out/policy is an input" in capsys.readouterr().err
    assert files("out") == finished


def test_a_folders_own_trajectories_and_checkpoint_serve_where_they_are(finished):
    written = Path("out/trajectories/manifest.json").stat()
    inputs = ["collect.trajectories=out/trajectories", "ppo.resume=out/checkpoint.ckpt"]
    assert run(*OUT, *inputs, "ppo.total_steps=120") == 0
    assert Path("out/trajectories/manifest.json").stat().st_mtime_ns == written.st_mtime_ns
    assert Path("out/earlier-runs/1/checkpoint.ckpt").read_bytes() == finished["checkpoint.ckpt"]
    assert read("out/metrics.json")["ppo"]["steps"] == 120


def test_a_checkpoint_brings_its_own_settings(finished):
    budget = ["effort=smoke", "evaluation.episodes=4", "bc.enabled=false", "ppo.total_steps=120"]
    assert main(["run", *COIN[:3], *budget, "ppo.resume=out/checkpoint.ckpt", "out_dir=longer"]) == 0
    assert read("longer/curves/ppo.json")[:4] == read("out/curves/ppo.json")
    assert read("longer/policy/manifest.json")["policy"]["hidden"] == 16


def test_evaluating_into_the_policys_own_folder_leaves_the_policy(finished):
    shutil.copytree("out/policy", "mine/policy")
    for _ in range(2):
        assert main(["evaluate", "policy=mine/policy", "evaluation.episodes=4", "out_dir=mine"]) == 0
    assert files("mine/policy") == files("out/policy")
