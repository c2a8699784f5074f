import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml

import pipeline
from pipeline.cli import main
from pipeline.errors import InputError
from pipeline.games.city import CityEnv
from pipeline.workflow.stages import STAGES
from tests.folders import working_in
from tests.workflow.runs import mlflow_runs, read, run


@pytest.fixture(scope="module")
def home(tmp_path_factory, empty_store):
    """A git repository in which one tiny city run has finished, under an inherited `MLFLOW_RUN_ID`."""
    folder = empty_store(tmp_path_factory.mktemp("city runs"))
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init", "-q"], [*author, "commit", "-q", "--allow-empty", "-m", "Start"]):
        subprocess.run(["git", *command], cwd=folder, check=True)
    with working_in(folder) as patch:
        patch.setenv("MLFLOW_RUN_ID", "0" * 32)
        assert run("out_dir=first", charts=True) == 0
        yield folder


def test_a_run_leaves_its_documented_outputs(home):
    metrics, checks = read("first/metrics.json"), read("first/checks.json")
    for player in ("random", "expert", "bc", "ppo", "ppo_last"):
        row = metrics[player]
        assert row["ci_low"] < row["mean"] < row["ci_high"]
        assert row["episodes"] == 8
        assert 0 <= row["share_of_bound"] < 1
    assert metrics["random"]["mean"] < metrics["expert"]["mean"] == max(metrics["expert"]["rules"].values())
    assert metrics["solver"]["share_of_bound"] > metrics["expert"]["share_of_bound"] > 0.95
    assert metrics["ppo"]["vs_bc"]["mean"] == pytest.approx(metrics["ppo"]["mean"] - metrics["bc"]["mean"])
    assert metrics["illegal_actions"] == 0
    assert checks["passed"]
    assert {check["stage"] for check in checks["checks"]} == {"validate", "mask_regression", "rollback"}
    report = Path("first/report.html").read_text()
    assert report.count('class="frame"') == 31
    assert ">*{" not in report  # a chart's style would hide the map's slots
    assert " src=" not in report
    assert 'href="http' not in report


def test_mlflow_holds_a_parent_and_a_child_for_each_stage(home):
    client, (parent, *children) = mlflow_runs(home)
    children = [child for child in children if child.data.tags.get("mlflow.parentRunId") == parent.info.run_id]
    assert [child.info.run_name for child in children] == [stage.name for stage in STAGES]
    assert {logged.info.status for logged in (parent, *children)} == {"FINISHED"}
    assert parent.data.params["ppo.num_envs"] == "8"
    assert parent.data.metrics["ppo.mean"] == read("first/metrics.json")["ppo"]["mean"]
    assert parent.data.tags["layout_fingerprint"] == read("first/policy/manifest.json")["layout_fingerprint"]
    assert parent.data.tags["git_commit"] == subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    steps = [point.step for point in client.get_metric_history(parent.info.run_id, "train.approx_kl")]
    assert steps == [480, 720]  # a round of groups is 8 episodes of 30 steps, and a rollout at least 256 steps
    assert {"report.html", "model"} <= {artifact.path for artifact in client.list_artifacts(parent.info.run_id)}
    config = client.download_artifacts(parent.info.run_id, "config.yaml", str(home))
    assert yaml.safe_load(Path(config).read_text())["env"]["agents"]["IND"]["budget"] == 15_000


def test_the_same_seed_gives_the_same_files_and_a_sweep_runs_each_job_once(home):
    assert run("-m", "seed=0,1", "out_dir=sweep") == 0
    for name in ("metrics.json", "policy/weights.safetensors", "trajectories/00000.npz"):
        first, same, other = (Path(folder, name).read_bytes() for folder in ("first", "sweep/0", "sweep/1"))
        assert first == same != other
    assert sum(logged.info.run_name == "city-smoke-seed1" for logged in mlflow_runs(home)[1]) == 1


def test_evaluate_repeats_the_runs_figures_without_training(home, capsys):
    budget = ["effort=smoke", "evaluation={episodes:8,bound_episodes:0}"]
    assert main(["evaluate", "policy=first/policy", *budget, "out_dir=again"]) == 0
    assert read("again/metrics.json")["ppo"]["mean"] == read("first/metrics.json")["ppo"]["mean"]
    assert not Path("again/policy").exists()
    assert main(["evaluate", "policy=first/policy", "out_dir=first"]) == 2
    assert main(["evaluate", "policy=first/policy", "experiment=mahjong"]) == 2
    assert "made for other observations" in capsys.readouterr().err


@pytest.mark.parametrize("count", [200, 2_000])
def test_a_policy_from_generated_maps_plans_on_a_users_slots(home, count):
    rng = np.random.default_rng(count)
    slots = np.column_stack([rng.uniform(60, 140, (count, 2)), rng.uniform(0, 90, count), rng.integers(3, 6, count)])
    np.savetxt("slots.txt", slots, fmt="%.3f, %.3f, %.2f, %d")
    overrides = ["env.slots=slots.txt", "multi_action.min_actions_per_step=1", f"out_dir=plan{count}"]
    assert main(["plan", "policy=first/policy", *overrides]) == 0
    entries = [entry for path in Path(f"plan{count}").glob("*.txt") for entry in path.read_text().split("(")[1:]]
    assert len(entries) > 10
    assert {entry.partition(", 0)")[0] for entry in entries} <= {f"{x:.3f}, {y:.3f}" for x, y in slots[:, :2]}


def test_the_solver_plans_too(home):
    assert main(["plan", "solver=true", "env.months=16", "out_dir=solved"]) == 0
    assert len(list(Path("solved").glob("*.txt"))) == 16
    assert main(["plan"]) == 2


def test_a_loaded_policy_scores_in_the_gymnasium_view_what_it_scored_in_evaluation(home):
    agent, env, scores = pipeline.load_policy("first/policy"), CityEnv(strict=True), []
    for seed in range(8):
        (observation, _), done = env.reset(seed=seed), False
        while not done:
            observation, _, done, _, info = env.step(agent.act(observation, env.offer()))
        scores.append(sum(info["scores"].values()))
    assert np.mean(scores) == pytest.approx(read("first/metrics.json")["ppo"]["mean"])
    for mask in (None, observation["action_mask"]):
        with pytest.raises(InputError, match="mask"):
            agent.act(observation, mask)


def test_a_checkpoint_resumes_only_under_its_own_settings(home, capsys):
    assert run("ppo.resume=first/checkpoint.ckpt", "ppo.lr=0.5", "out_dir=resumed") == 2
    assert "ppo.lr=0.001" in capsys.readouterr().err
    longer = ["ppo.total_steps=768", "bc.enabled=false", "evaluation.bound_episodes=0"]
    assert run("ppo.resume=first/checkpoint.ckpt", *longer, "out_dir=resumed") == 0
    first, resumed = read("first/curves/ppo.json"), read("resumed/curves/ppo.json")
    assert (resumed[:2], len(resumed)) == (first, 3)


def test_every_option_at_once_trains_on_the_city_with_all_its_rules(home):
    options = "{mode:flat,dup_policy:both,candidate_topP:4,penalty_k:0.1,curriculum:{enabled:true,start:1}}"
    assert run("experiment=city_rules", f"multi_action={options}", "policy=recurrent", "out_dir=rules") == 0
    metrics = read("rules/metrics.json")
    assert metrics["illegal_actions"] == 0
    assert metrics["bc"]["pruned_decisions"] > 0
    assert "share_of_bound" not in metrics["ppo"]
