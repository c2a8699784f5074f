import subprocess
import sys
from pathlib import Path

import pipeline
from pipeline.cli import main
from tests.workflow.coin import COIN
from tests.workflow.runs import mlflow_runs, read, run

KNAPSACK = (
    "experiment=gym",
    "env={factory:examples.knapsack:Knapsack,workers:0}",
    "checks={steps:60,branch_steps:20,repeat_steps:20}",
    "ppo.total_steps=256",
)
STUCK = """
import gymnasium

class Stuck(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(4)
    action_names = ["<script>alert(1)</script>", "[bold]b", "$c$", "d"]

    def reset(self, *, seed=None, options=None):
        self.place = 0
        return 0, {}

    def step(self, action):
        self.place = int(action)
        return self.place, 0.0, self.place == 1, False, {}

    def action_masks(self):
        return [self.place != 3] * 4
"""


def test_a_failed_check_stops_the_run_is_logged_and_replays(quick, capsys):
    (quick / "stuck_maze.py").write_text(STUCK)
    assert run("experiment=gym", "env.factory=stuck_maze:Stuck", "out_dir=out") == 1
    checks = read("out/checks.json")
    assert not checks["passed"]
    assert next(check for check in checks["checks"] if check["name"] == "never_empty")["status"] == "failed"
    assert [check["status"] for check in checks["checks"] if check["stage"] == "rollback"] == ["skipped"]
    assert not Path("out/trajectories").exists()
    assert "<script>alert" not in Path("out/report.html").read_text()
    statuses = {logged.info.run_name: logged.info.status for logged in mlflow_runs(quick)[1]}
    assert statuses["gym-smoke-seed0"] == statuses["validate"] == "FAILED"
    assert "RUNNING" not in statuses.values()
    assert "maskwright check replay=out/replays/never_empty.json" in capsys.readouterr().out
    assert main(["check", "replay=out/replays/never_empty.json"]) == 1


def test_a_coverage_warning_that_is_cut_short_says_where_the_rest_is(quick, capsys, monkeypatch):
    monkeypatch.setattr("pipeline.report.page.MOST_COVERAGE_CELLS", 15)
    env = "env={factory:sb3_contrib.common.envs:InvalidActionEnvDiscrete,kwargs:{dim:40},workers:0}"
    assert run("experiment=gym", env, "checks={steps:4,deterministic:false}", "out_dir=out", command="check") == 0
    assert (
        "and 24 more. For all of them, see the report, or `coverage` in checks/validate.json" in capsys.readouterr().out
    )
    coverage = read("out/checks/validate.json")["findings"]["coverage"]
    assert sum(not played for _, played in coverage.values()) == 32
    assert "These are the 15 least played" in Path("out/report.html").read_text()


def test_a_baseline_is_recorded_by_one_command_and_then_holds(quick):
    def layout_and_masks():
        return [check["status"] for check in read("out/checks.json")["checks"] if check["name"] in ("layout", "masks")]

    overrides = (*KNAPSACK, "mask_regression.baseline=masks.json", "out_dir=out")
    assert run(*overrides, command="check") == 2
    assert run(*KNAPSACK, "out_dir=out", command="check") == 0
    assert layout_and_masks() == ["skipped", "skipped"]
    assert run(*overrides, command="baseline") == 0
    assert run(*overrides, command="check") == 0
    assert layout_and_masks() == ["passed", "passed"]


def test_demonstrations_come_from_a_function_a_policy_or_minari(quick, monkeypatch, capsys):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(quick / "datasets"))
    assert run(*KNAPSACK, "env.expert=examples.knapsack:greedy", "out_dir=function") == 0
    assert main(["export", "trajectories=function/trajectories", "minari=knapsack/greedy-v0"]) == 0
    assert run(*KNAPSACK, "collect.minari=knapsack/greedy-v0", "out_dir=minari") == 0
    assert read("minari/metrics.json")["bc"]["mean"] == read("function/metrics.json")["bc"]["mean"]
    assert run(*KNAPSACK, "collect.policy=function/policy", "out_dir=policy") == 0
    assert read("policy/trajectories/manifest.json")["contents"]["source"] == "policy function/policy"
    assert "Cloning is skipped" not in capsys.readouterr().out


def test_a_game_with_no_expert_trains_fresh_and_its_model_loads_in_a_new_process(quick, capsys):
    assert run("experiment=pettingzoo", "env.id=tictactoe_v3", "out_dir=out", charts=True) == 0
    assert "Cloning is skipped: there is no expert" in capsys.readouterr().out
    metrics = read("out/metrics.json")
    assert not {"bc", "expert"} & set(metrics)
    assert metrics["ppo"]["episodes"] == 16
    script = """
import sys, mlflow, numpy as np
mlflow.set_tracking_uri("sqlite:///mlflow/mlflow.db")
model = mlflow.pyfunc.load_model(f"runs:/{sys.argv[1]}/model")
board = {"observation": np.zeros((3, 3, 2), np.int8)}
print(model.predict([{"observation": board, "mask": np.arange(9) == only} for only in (2, 7)]))
"""
    run_id = mlflow_runs(quick)[1][0].info.run_id
    assert subprocess.check_output([sys.executable, "-c", script, run_id], text=True).strip() == "[2, 7]"


def test_a_rare_crash_leaves_a_replay_and_the_best_policy_so_far(quick, capsys):
    brittle = ["env.factory=tests.workflow.coin:Brittle", "bc.enabled=false", "ppo.total_steps=2400"]
    assert run(*COIN, *brittle, "out_dir=out") == 1
    message = capsys.readouterr().err
    assert "no demand today" in message
    assert "maskwright check replay=out/replays/train.json" in message
    assert "is in out/policy" in message
    assert pipeline.load_policy("out/policy").act(3, [False, True, False]) == 1
    assert main(["check", "replay=out/replays/train.json"]) == 1


def test_a_simulator_with_one_seat_goes_through_every_stage(quick):
    assert run(*COIN, "env.factory=tests.workflow.coin:Licensed", "checks.deterministic=true", "out_dir=out") == 0
    assert read("out/metrics.json")["ppo"]["steps"] == 96
