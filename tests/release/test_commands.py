"""The commands of the release's manual, and the files and MLflow runs that they leave."""

import io
import runpy
import shlex
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from tests.release.uses import LADDER, LEARNING, SUMS, TINY, maskwright, read

STAGES = ["validate", "mask_regression", "rollback", "solve", "collect", "pretrain", "train", "evaluate"]
CHECKS = (
    "contract never_empty sound complete deterministic unambiguous round_trip snapshot coverage invariants "
    "layout masks migration lockstep off_is_plain_ppo off_ignores_settings one_pick_is_off picks_one_by_one"
)
INTERVAL = {"mean", "ci_low", "ci_high", "episodes"}


def words(text):
    return set(text.split())


def mlflow_runs(experiment):
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{Path('mlflow/mlflow.db').resolve()}")
    return client, client.search_runs([client.get_experiment_by_name(experiment).experiment_id])


def test_a_run_leaves_its_files(finished):
    files = (
        "config.yaml checks.json checks/validate.json solutions.json trajectories clone/manifest.json curves/bc.json "
        "policy/manifest.json policy/weights.safetensors last_policy/manifest.json checkpoint.ckpt curves/ppo.json "
        "metrics.json report.html .progress.json"
    )
    assert [name for name in files.split() if not (finished / name).exists()] == []
    assert yaml.safe_load((finished / "config.yaml").read_text())["ppo"]["num_envs"] == 4
    assert {"format", "format_version"} <= set(read(finished / "policy/manifest.json"))
    assert "on rung" in (finished / "report.html").read_text()
    assert '"coverage":' in (finished / "checks/validate.json").read_text()
    checks = read(finished / "checks.json")
    assert checks["passed"] is True
    assert words(CHECKS) <= {check["name"] for check in checks["checks"]}
    assert all(check["status"] in ("passed", "warning", "skipped") and "detail" in check for check in checks["checks"])


def test_a_run_is_in_mlflow_with_its_model(finished, games):
    import mlflow.pyfunc

    client, runs = mlflow_runs("first")
    [parent] = [run for run in runs if run.data.tags["kind"] == "run"]
    assert (parent.info.run_name, parent.info.status, parent.data.params["ppo.lr"]) == ("shared", "FINISHED", "0.01")
    assert parent.data.metrics["ppo.mean"] == read(finished / "metrics.json")["ppo"]["mean"]
    assert any(name.startswith("train.") for name in parent.data.metrics)
    assert words("config.yaml report.html model") <= {each.path for each in client.list_artifacts(parent.info.run_id)}
    children = {stage: client.get_run(parent.data.tags[f"stage_run.{stage}"]) for stage in STAGES}
    assert {run.data.tags["kind"] for run in children.values()} == {"stage"}
    assert children["validate"].data.tags["check.sound"].startswith("passed")
    assert all(words("layout_fingerprint observation_fingerprint") <= set(run.data.tags) for run in runs)

    path = sys.path.copy()
    model = mlflow.pyfunc.load_model(client.download_artifacts(parent.info.run_id, "model"))
    sys.path[:] = path  # MLflow puts the model's copy of the code first
    request = {"observation": games.Ladder().reset(seed=0)[0], "mask": [0, 0, 1, 0]}
    assert model.predict(request) == 2
    assert model.predict([request | {"seat": 0, "reset": True}, request]) == [2, 2]
    assert maskwright("sync") == 0


def test_a_run_of_an_environment_subclass_calls_its_methods_and_reports_every_metric(games):
    sums = [*SUMS, "mask_regression.baseline=sums-baseline.json"]
    assert maskwright("baseline", *sums) == 0
    assert maskwright("run", *TINY, *LEARNING, *sums, "evaluation.bound_episodes=2", "out_dir=sums") == 0
    methods = (
        "migration under sources bound expert snapshot restore accepts round_trip violations draw set_progress "
        "allow_lag busy training_figures training_state close"
    )
    assert words(methods) <= games.CALLED

    metrics = read("sums/metrics.json")
    assert metrics["illegal_actions"] == 0
    for player in ("random", "expert", "bc", "ppo", "ppo_last", "solver"):
        assert set(metrics[player]) >= INTERVAL
    assert metrics["expert"]["mean"] == 10
    assert metrics["expert"]["threes_per_episode"] == 2
    assert set(metrics["ppo"]["vs_expert"]) >= INTERVAL - {"episodes"}
    assert words("expert_steps held_out_agreement pruned_decisions barred_decisions") <= set(metrics["bc"])
    assert set(metrics["ppo"]) >= words(
        "vs_bc share_of_bound steps best_step validation_score training_illegal_actions "
        "approx_kl max_approx_kl explained_variance value_loss"
    )

    assert maskwright("plan", "policy=sums/policy", "out_dir=amounts") == 0
    assert len(Path("amounts/amounts.txt").read_text().split()) == 4
    assert maskwright("play", "policy=sums/policy", "seed=0", "record=advice.txt") == 0
    assert sum(map(float, Path("advice.txt").read_text().split())) == pytest.approx(1)


def test_a_sweep_leaves_its_summary():
    assert maskwright("run", "-m", *TINY, *LEARNING, *LADDER, "tracking.experiment=swept", "out_dir=sweep") == 0
    assert words("summary.html summary.json 0 shared") <= {path.name for path in Path("sweep").iterdir()}
    [sweep] = [run for run in mlflow_runs("swept")[1] if run.data.tags["kind"] == "sweep"]
    assert "best" in sweep.data.tags
    assert "best.iqm" in sweep.data.metrics
    assert (sweep.data.metrics["finished_jobs"], sweep.data.metrics["failed_jobs"]) == (1, 0)


def test_evaluate_gives_mahjongs_figures():
    assert maskwright("evaluate", "policy=policies/mahjong", "evaluation.episodes=2", "evaluation.opponent=expert") == 0
    figures = "first_place win_rate deal_in_rate draw_rate"
    assert words(figures) <= set(read("outputs/mahjong-evaluate/metrics.json")["expert"])
    record = "format format_version layout rules dealer wall actions payments"
    assert words(record) <= set(read("outputs/mahjong-evaluate/game.json"))


def test_plan_reads_a_map_and_writes_its_months():
    Path("slots.csv").write_text("\n".join(f"{x}, {y}, 10, 5" for x in (38, 42, 58, 62) for y in range(40, 62, 2)))
    hubs = ["env.hubs.industry.position=[40,50]", "env.hubs.campus.position=[60,50]"]
    own_map = ["env.slots=slots.csv", "env.river=[[50,0],[50,100]]", "env.unit=2", "env.extent=[0,0,100,100]", *hubs]
    assert maskwright("plan", "policy=policies/city", *own_map) == 0
    assert maskwright("plan", "solver=true", "env.months=3", *own_map, "out_dir=solved") == 0
    columns = "month,agent,type,id,slot,x,y,angle,cost,income,budget_before,budget_after"
    for folder in ("outputs/city-plan", "solved"):
        assert Path(folder, "builds.csv").read_text().splitlines()[0] == columns
        assert Path(folder, "month_00.txt").is_file()


def test_play_advises_and_records(monkeypatch):
    from pipeline.envs.mahjong import replay_record

    monkeypatch.setattr(sys, "stdin", io.StringIO("?\nquit\n"))
    assert maskwright("play", "policy=policies/mahjong", "seat=1", "seed=3", "record=played.json") == 0
    assert read("played.json")["payments"] is None
    replay_record("played.json")


def test_bad_input_exits_2_and_ui_takes_a_port(capsys):
    assert maskwright("run", *LADDER, "ppo.no_such_key=1") == 2
    assert maskwright("ui", "port=none") == 2
    assert "port" in capsys.readouterr().err.splitlines()[-1]


def test_init_makes_a_project():
    assert maskwright("init", "new-project") == 0
    assert words("conf stages inputs dvc.yaml params.yaml") <= {path.name for path in Path("new-project").iterdir()}


def test_the_stages_of_a_project_that_the_release_made_do_what_its_dvc_file_says(tmp_path, work, monkeypatch):
    """Each stage's command runs in this process, as `dvc repro` would run it in one of its own."""
    with zipfile.ZipFile("project.zip") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{work}/mlflow/mlflow.db")
    (work / "mlflow").mkdir(exist_ok=True)
    params = yaml.safe_load(Path("params.yaml").read_text()) | {
        "effort": "smoke",
        "env": {"factory": "frozen_games:Staffing"},
        "checks": {"steps": 100, "branch_steps": 30, "repeat_steps": 30},
        "ppo": {"total_steps": 128, "num_envs": 4, "num_steps": 16, "validation_episodes": 2},
        "evaluation": {"episodes": 2},
    }
    Path("params.yaml").write_text(yaml.safe_dump(params))
    stages = yaml.safe_load(Path("dvc.yaml").read_text().replace("${out_dir}", params["out_dir"]))["stages"]
    assert set(stages) == {"configure", *STAGES}
    for stage in stages.values():
        assert all(Path(name).exists() for name in stage["deps"])
        for file, keys in (item for entry in stage.get("params", []) for item in entry.items()):
            for key in keys:
                section = yaml.safe_load(Path(file).read_text())
                for part in key.split("."):
                    assert part in section, key
                    section = section[part]
        _, _, module, *arguments = shlex.split(stage["cmd"])
        monkeypatch.setattr(sys, "argv", [module, *arguments])
        with pytest.raises(SystemExit) as ending:
            runpy.run_path(module.replace(".", "/") + ".py", run_name="__main__")
        assert ending.value.code == 0
        for output in (entry for kind in ("outs", "metrics", "plots") for entry in stage.get(kind, [])):
            assert Path(output if isinstance(output, str) else next(iter(output))).exists()
    verdicts = {check["name"]: check["status"] for check in read("outputs/dvc/checks.json")["checks"]}
    assert verdicts["picks_one_by_one"] == "passed"
