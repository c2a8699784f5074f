"""A project made by `maskwright init` from a wheel, driven by the real `dvc`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from pipeline.cli import main
from tests.workflow.runs import mlflow_runs, read

ROOT = Path(__file__).parents[2]
TINY = {
    "effort": "smoke",
    "checks": {"steps": 300, "branch_steps": 100, "repeat_steps": 100},
    "collect": {"episodes": 8},
    "bc": {"epochs": 2},
    "ppo": {"total_steps": 512, "num_envs": 8, "num_steps": 32, "validation_episodes": 4},
    "evaluation": {"episodes": 8},
    "policy": {"hidden": 16},
    "env": {"factory": "inputs.knapsack:Knapsack", "expert": "inputs.knapsack:greedy"},
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("dvc")
    site, folder = scratch / "site", scratch / "my project"
    install = ["pip", "install", "-q", "--no-deps", "--no-index", "--no-build-isolation", "--target", site, ROOT]
    subprocess.run([sys.executable, "-m", *install], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        patch.setenv("PYTHONPATH", str(site))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        subprocess.run([site / "bin/maskwright", "init", folder], check=True, cwd=scratch)
        patch.chdir(folder)
        patch.syspath_prepend(folder)
        edit_params(TINY)
        assert len(repro()) == 9
        yield folder


def dvc(*arguments, status=0):
    done = subprocess.run(["dvc", *arguments], capture_output=True, text=True, check=False)
    assert (done.returncode != 0) == status, done.stdout + done.stderr
    return done.stdout


def repro(*targets, status=0):
    return re.findall(r"Running stage '(\w+)'", dvc("repro", *targets, status=status))


def edit_params(changes):
    Path("params.yaml").write_text(yaml.safe_dump(yaml.safe_load(Path("params.yaml").read_text()) | changes))


def test_a_second_repro_reruns_nothing_and_metrics_and_plots_show(project):
    assert repro() == []
    assert "ppo.mean" in dvc("metrics", "show", "--md")
    dvc("plots", "show")
    assert "validation_score" in Path("dvc_plots/index.html").read_text()


def test_the_stages_share_one_finished_parent_and_equal_maskwright_run(project):
    _, (parent, *children) = mlflow_runs(project)
    assert [child.data.tags["mlflow.parentRunId"] for child in children] == [parent.info.run_id] * 8
    assert {logged.info.status for logged in (parent, *children)} == {"FINISHED"}
    subprocess.run([sys.executable, "-m", "pipeline.cli", "run"], check=True)
    assert read("outputs/gym/metrics.json") == read("outputs/dvc/metrics.json")


def test_a_ppo_edit_in_either_place_reruns_no_cloning(project):
    config = Path("conf/config.yaml")
    config.write_text(config.read_text().replace("clip_coef: 0.2", "clip_coef: 0.1"))
    assert repro("train") == ["configure", "train"]
    edit_params({"ppo": TINY["ppo"] | {"lr": 3e-4}})
    assert repro() == ["configure", "train", "evaluate"]
    latest = [logged for logged in mlflow_runs(project)[1] if logged.data.tags["kind"] == "run"][-1]
    assert (latest.data.params["ppo.clip_coef"], latest.data.params["ppo.lr"]) == ("0.1", "0.0003")
    assert {"stage_run.pretrain", "stage_run.train"} <= set(latest.data.tags)


def test_editing_the_environment_reruns_the_checks_which_gate_training(project):
    module = Path("inputs/knapsack.py")
    module.write_text(module.read_text().replace("return ~self.packed & ", "return "))
    assert repro(status=1) == ["configure", "validate"]
    assert not read("outputs/dvc/checks.json")["passed"]


def test_init_overwrites_nothing(project, capsys):
    assert main(["init", "."]) == 2
    assert "already has conf" in capsys.readouterr().err


def test_a_queued_experiments_copy_logs_to_the_original_store(tmp_path, monkeypatch):
    from pipeline.tracking import tracking_uri

    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setenv("DVC_ROOT", str(tmp_path / "a b"))
    assert tracking_uri() == f"sqlite:///{tmp_path}/a b/mlflow/mlflow.db"
