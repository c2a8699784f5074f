"""A project made by `maskwright init` from a wheel, driven by the real `dvc`."""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from pipeline.cli import main
from tests.folders import ROOT, working_in
from tests.workflow.runs import history, mlflow_runs, read, results, wait_for, wait_for_death

AUTHOR = {f"GIT_{who}_{what}": "test@example.com" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
TINY = {
    "effort": "smoke",
    "checks": {"steps": 100, "branch_steps": 30, "repeat_steps": 30, "deterministic": False},
    "collect": {"episodes": 8},
    "bc": {"epochs": 2},
    "ppo": {"total_steps": 768, "num_envs": 8, "num_steps": 8, "validations": 12, "validation_episodes": 4},
    "evaluation": {"episodes": 8},
    "policy": {"hidden": 16},
    "env": {"factory": "inputs.knapsack:Knapsack", "expert": "inputs.knapsack:greedy", "workers": 0},
}


@pytest.fixture(scope="module")
def project(tmp_path_factory, warm_folder, empty_store):
    """The first `dvc repro` is killed while it trains, and the second finishes. The result is committed."""
    scratch = tmp_path_factory.mktemp("dvc")
    site, folder = scratch / "site", scratch / "my project"
    install = ["pip", "install", "-q", "--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
    subprocess.run([sys.executable, "-m", *install, "--target", site, ROOT], check=True)
    assert package_files(site) >= package_files(ROOT)  # so the stages may run from this checkout, which is warm
    with working_in(scratch) as patch:
        patch.setenv("PATH", str(warm_folder), prepend=os.pathsep)
        settings = {"PYTHONPATH": site, "NO_CHARTS": 1, "DVC_SITE_CACHE_DIR": scratch / "cache"}
        for name, value in (settings | AUTHOR).items():
            patch.setenv(name, str(value))
        subprocess.run([site / "bin/maskwright", "init", folder], check=True)
        patch.setenv("PYTHONPATH", str(ROOT))
        patch.chdir(empty_store(folder))
        patch.syspath_prepend(folder)
        edit_params(TINY)
        with subprocess.Popen(["dvc", "repro"]) as first:
            wait_for(lambda: Path("outputs/dvc/checkpoint.ckpt").exists() or first.poll() is not None)
            first.kill()
        wait_for_death("outputs/dvc")
        said = dvc("repro")
        assert "train carries on from outputs/dvc/checkpoint.ckpt" in said
        assert stages_in(said) == ["train", "evaluate"]
        git("add", ".")
        git("commit", "-qm", "Train")
        yield folder


def package_files(root):
    return {path.relative_to(root) for path in (root / "pipeline").rglob("*.*") if "__pycache__" not in path.parts}


def git(*arguments):
    subprocess.run(["git", *arguments], check=True)


def dvc(*arguments, status=0):
    done = subprocess.run(["dvc", *arguments], capture_output=True, text=True, check=False)
    assert (done.returncode != 0) == status, done.stdout + done.stderr
    return done.stdout


def stages_in(output):
    return re.findall(r"Running stage '(\w+)'", output)


def repro(*targets, status=0):
    return stages_in(dvc("repro", *targets, status=status))


def edit_params(changes):
    Path("params.yaml").write_text(yaml.safe_dump(yaml.safe_load(Path("params.yaml").read_text()) | changes))


def test_a_second_repro_reruns_nothing_and_metrics_and_plots_show(project):
    assert repro() == []
    assert "ppo.mean" in dvc("metrics", "show", "--md")
    dvc("plots", "show")
    assert "validation_score" in Path("dvc_plots/index.html").read_text()


def test_the_stages_share_one_finished_parent_across_the_kill(project):
    client, (parent, *children) = mlflow_runs(project)
    assert [child.data.tags["mlflow.parentRunId"] for child in children] == [parent.info.run_id] * 8
    assert {logged.info.status for logged in (parent, *children)} == {"FINISHED"}
    assert [step for step, _ in history(client, children[6], "entropy")] == [64 * update for update in range(1, 13)]


def test_a_fresh_clone_pulls_a_pushed_policy_and_evaluates_it_without_training(
    project, tmp_path, monkeypatch, empty_store
):
    dvc("remote", "add", "--default", "storage", str(tmp_path / "storage"))
    git("commit", "-qam", "Add a remote")
    dvc("push")
    git("clone", "-q", ".", str(tmp_path / "clone"))
    monkeypatch.chdir(empty_store(tmp_path / "clone"))
    dvc("pull")
    assert repro() == []
    subprocess.run(["maskwright", "evaluate", "policy=outputs/dvc/policy", "evaluation.episodes=8"], check=True)
    assert (
        read("outputs/gym-evaluate/metrics.json")["ppo"]["mean"]
        == read(project / "outputs/dvc/metrics.json")["ppo"]["mean"]
    )
    assert [logged.info.run_name for logged in mlflow_runs(kind="stage")[1]] == ["solve", "evaluate"]


def test_a_queued_experiment_logs_to_the_one_store_and_shows_beside_the_rest(project):
    dvc("exp", "run", "--queue", "--name", "queued", "-S", "+ppo.lr=0.05")
    dvc("exp", "run", "--run-all")
    (logged,) = mlflow_runs(project, dvc_experiment="queued", kind="run")[1]
    assert (logged.info.status, logged.data.params["ppo.lr"]) == ("FINISHED", "0.05")
    assert len(mlflow_runs(project, stage="pretrain")[1]) == 1
    (row,) = (row for row in csv.DictReader(dvc("exp", "show", "--csv").splitlines()) if row["Experiment"] == "queued")
    assert float(row["ppo.mean"]) == logged.data.metrics["ppo.mean"]
    plots = json.loads(dvc("plots", "diff", "HEAD", "queued", "--json"))["data"]["Validation score"]
    assert {point["rev"] for point in plots[0]["content"]["data"]["values"]} == {"HEAD", "queued"}


def test_a_sweep_leaves_the_project_alone(project):
    subprocess.run(["maskwright", "run", "-m", "ppo.lr=0.01", "bc.enabled=false", "ppo.total_steps=64"], check=True)
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b""


def test_a_ppo_edit_in_either_place_reruns_no_cloning_and_equals_maskwright_run(project):
    config = Path("conf/config.yaml")
    config.write_text(config.read_text().replace("clip_coef: 0.2", "clip_coef: 0.1"))
    assert repro("train") == ["configure", "train"]
    assert stages_in(dvc("exp", "run", "-S", "+ppo.lr=3e-4")) == ["configure", "train", "evaluate"]
    latest = mlflow_runs(project, kind="run")[1][-1]
    assert (latest.data.params["ppo.clip_coef"], latest.data.params["ppo.lr"]) == ("0.1", "0.0003")
    assert {"stage_run.pretrain", "stage_run.train"} <= set(latest.data.tags)
    subprocess.run(["maskwright", "run"], check=True)
    assert results("outputs/gym") == results("outputs/dvc")


def test_editing_the_environment_reruns_the_checks_which_gate_training(project):
    module = Path("inputs/knapsack.py")
    module.write_text(module.read_text().replace("return ~self.packed & ", "return "))
    assert repro(status=1) == ["configure", "validate"]
    assert not read("outputs/dvc/checks.json")["passed"]


def test_init_overwrites_nothing(project, capsys):
    assert main(["init", "."]) == 2
    assert "already has conf" in capsys.readouterr().err
