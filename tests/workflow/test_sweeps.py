import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

from pipeline.cli import main
from pipeline.composition import compose_config
from pipeline.sweeps.gpus import share_of, visible_gpus
from pipeline.sweeps.plan import Plan, read_sweep
from pipeline.sweeps.ranking import Estimate, rank
from pipeline.sweeps.results import Result
from pipeline.sweeps.summary import write_summary
from pipeline.workflow.job import Job
from tests.folders import ROOT, working_in
from tests.workflow.coin import COIN
from tests.workflow.runs import before_update, mlflow_runs, read, results, run, start, statuses, wait_for


def stages_run():
    return [logged.info.run_name for logged in mlflow_runs(kind="stage")[1]]


def test_a_parallel_ppo_sweep_clones_once_and_a_job_that_dies_spares_the_rest(quick, warm):
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    surroundings = os.environ | {"OMP_NUM_THREADS": "2", "DOOMED_JOB": "0"}
    assert (
        start(*COIN, "-m", *launcher, "ppo.lr=1e-5,1e-4,1e-3,1e-2,3e-2,0.1", "out_dir=out", env=surroundings).wait()
        == 1
    )
    assert "1 of 6 jobs failed. The first was job 0: its process was killed by SIGKILL" in Path("log.txt").read_text()

    client, (sweep,) = mlflow_runs(kind="sweep")
    jobs = sorted(mlflow_runs(kind="run")[1], key=lambda job: int(job.data.tags["sweep_job"]))
    assert [job.info.status for job in jobs] == ["FAILED"] + ["FINISHED"] * 5
    assert {job.data.tags["mlflow.parentRunId"] for job in jobs} == {sweep.info.run_id}
    assert {job.data.tags["threads"] for job in jobs} == {"1"}
    assert "RUNNING" not in statuses()
    counts = {name: stages_run().count(name) for name in ("rollback", "solve", "collect", "pretrain", "train")}
    assert counts == {"rollback": 1, "solve": 1, "collect": 1, "pretrain": 1, "train": 5}
    (pretrain,) = mlflow_runs(stage="pretrain")[1]
    assert {job.data.tags["stage_run.pretrain"] for job in jobs[1:]} == {pretrain.info.run_id}
    scores = [read(f"out/{number}/metrics.json")["ppo"]["mean"] for number in range(1, 6)]
    assert [job.data.metrics["ppo.mean"] for job in jobs[1:]] == scores
    validated = [read(f"out/{number}/metrics.json")["ppo"]["validation_score"] for number in range(1, 6)]
    ranked = [scores[place] for place in np.argsort(np.negative(validated), kind="stable")]
    assert [setting["score"]["iqm"] for setting in read("out/summary.json")["settings"]] == ranked
    assert len(set(scores)) > 1
    assert (sweep.data.metrics["best.iqm"], sweep.data.metrics["failed_jobs"]) == (ranked[0], 1)
    assert "summary.html" in {artifact.path for artifact in client.list_artifacts(sweep.info.run_id)}

    assert run(*COIN, "ppo.lr=0.1", "out_dir=alone") == 0
    assert results("alone") == results("out/5")


def test_a_serial_sweep_carries_on_where_it_stopped_and_marks_a_refused_job(quick, capsys):
    command = [*COIN, "-m", "ppo.gamma='<b>',0.9", "seed=0,1"]
    with before_update(1, lambda: signal.raise_signal(signal.SIGTERM)):
        assert run(*command) == 143
    assert statuses(kind="sweep") == ["KILLED"]
    (folder,) = Path("outputs/sweeps").iterdir()
    page = (folder / "summary.html").read_text()
    assert "0 of 4 jobs finished" in page
    assert all(
        "Not finished, and left out of the ranking: job 2, 3." in text for text in (page, capsys.readouterr().out)
    )
    assert read(folder / "summary.json")["unfinished"] == [2, 3]
    for _ in range(2):
        assert run(*command) == 2
        assert statuses(kind="run") == ["FAILED", "FAILED", "FINISHED", "FINISHED"]
        assert (statuses(kind="sweep"), stages_run().count("train")) == (["FAILED"], 2)
    assert capsys.readouterr().out.count("train carries on") == 1
    (setting,) = read(folder / "summary.json")["settings"]
    assert (setting["values"], setting["jobs"], list(setting["curve"])) == (
        {"ppo.gamma": "0.9"},
        [2, 3],
        ["0", "48", "96"],
    )
    page = (folder / "summary.html").read_text()
    assert "Not finished" not in page
    assert "&lt;b&gt;" in page
    assert "'<b>'" not in page
    assert page.count("<svg") == 1


def test_submitit_jobs_save_when_the_sweep_is_stopped_and_then_carry_on(quick, warm, monkeypatch):
    command = [*COIN, "-m", "hydra/launcher=submitit_local", "seed=0,1", "ppo.total_steps=1200", "out_dir=out"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "14,15")
    command.append("env.factory=tests.workflow.swept:NotingGpus")
    driver = start(*command, "ppo.validations=50")
    wait_for(lambda: any(Path("out").glob("*/checkpoint.ckpt")) or driver.poll() is not None)
    driver.terminate()
    assert driver.wait() == 143
    assert "KILLED" in statuses(stage="train")
    assert "RUNNING" not in statuses()
    assert start(*command, "ppo.validations=50").wait() == 0
    assert statuses(kind="run") == statuses(stage="train") == ["FINISHED"] * 2
    assert "train carries on" in "".join(path.read_text() for path in Path("out").glob("*/log.txt"))
    assert [Path(f"gpus-{job}.txt").read_text() for job in (0, 1)] == ["14", "15"]


def test_optuna_maximises_the_validation_score_and_outlives_a_failed_trial(quick):
    search = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", "ppo.gamma=interval(0.5,1.35)", "bc.enabled=false"]
    assert (
        run(*COIN, "-m", *search, "ppo.lr=tag(log,interval(1e-7,1))", "ppo.validation_episodes=32", "out_dir=out") == 2
    )
    summary = read("out/summary.json")
    scores = [job["validation_score"] for job in summary["jobs"] if not job["error"]]
    assert 1 < len(set(scores)) <= len(scores) < 4
    assert f"best_value: {max(scores)}" in Path("out/optimization_results.yaml").read_text()
    assert summary["settings"][0]["validation_score"]["iqm"] == max(scores)


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "conf/sweep").iterdir()))
def test_each_shipped_sweep_composes_at_every_value(name):
    overrides = read_sweep(name)
    plan = Plan.of(overrides, name, None)
    fixed = [override for override in overrides if override.startswith("experiment=")]
    assert plan.search == ("seed" not in plan.swept)
    for override in OverridesParser.create().parse_overrides(overrides):
        if override.key_or_group in set(plan.swept) - {"seed"}:
            ends = (override.value().start, override.value().end) if plan.search else override.sweep_string_iterator()
            configs = [compose_config([*fixed, f"{override.get_key_element()}={value}"]) for value in ends]
            assert len({repr(Job(config).resolved) for config in configs}) == len(configs) > 1


@pytest.mark.parametrize(
    ("launcher", "threads"),
    [
        ("basic", None),
        ("joblib hydra.launcher.n_jobs=2", 6),
        ("joblib hydra.launcher.n_jobs=64", 4),
        ("submitit_local", 4),
        ("submitit_slurm", None),
    ],
)
def test_jobs_that_share_a_machine_divide_its_threads(monkeypatch, launcher, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", "12")
    plan = Plan.of(f"seed=0,1,2 hydra/launcher={launcher}".split(), None, None)
    assert plan.threads == threads
    assert plan.folder == Plan.of(["seed=0,1,2"], None, None).folder


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("sweep=everything", "Choose from: cloning, layout"),
        ("-m seed=range(1000000000)", "from 1 to 10,000 jobs"),
        ("sweep=search hydra.sweeper.n_trials=10001", "from 1 to 10,000 jobs"),
        ("-m ppo.lr=interval(0.1,0.2)", "only hydra/sweeper=optuna"),
        ("-m hydra/launcher=ray", "Choose from: basic, joblib"),
        ("hydra/launcher=joblib", "add -m"),
        ("-m ppo.learning_rate=0.1,0.2", "Did you mean lr?"),
        ("sweep=search hydra.sweeper.storage=sqlite:///study.db", "hydra.sweeper.storage is not supported"),
        ("-m seed=0,1 hydra/launcher=submitit_local out_dir=100%jam", "as a job's number"),
        ("sweep=search ppo.gamma=1.5", "gamma must be at least 0 and at most 1"),
    ],
)
def test_a_sweep_that_cannot_work_is_refused_before_it_starts(workdir, capsys, arguments, cause):
    assert main(["run", *arguments.split()]) == 2
    assert cause in capsys.readouterr().err
    assert not list(workdir.iterdir())


def test_without_the_plugins_the_message_says_what_to_install(workdir):
    script = (
        "import sys; sys.modules['hydra_plugins'] = None; from pipeline.cli import main;"
        "print([main(['run', '-m', choice]) for choice in sys.argv[1:]])"
    )
    choices = ["hydra/launcher=joblib", "hydra/launcher=submitit_slurm", "sweep=search"]
    done = subprocess.run([sys.executable, "-c", script, *choices], capture_output=True, text=True, check=True)
    assert (done.stdout[-10:], done.stderr.count('pip install "maskwright[sweeps]"')) == ("[2, 2, 2]\n", 3)


def test_settings_are_ranked_by_the_middle_half_of_their_seeds():
    scores = {"lucky": [1, 2, 4, 1000], "steady": [5, 5, 5, 5]}
    jobs = [
        Result(0, "", {"mode": mode, "seed": str(seed)}, -score, score, [(10, score)])
        for mode in scores
        for seed, score in enumerate(scores[mode])
    ]
    steady, lucky = rank([*jobs, Result(9, "", {"mode": "steady", "seed": "9"}, error="no")])
    assert (steady.validation_score, lucky.validation_score.iqm) == (Estimate(5, 5, 5), 3)
    assert lucky.curve[10] == lucky.validation_score
    assert steady.score.iqm < lucky.score.iqm  # the evaluation seeds would have chosen otherwise
    assert Estimate.of([7.0]) == Estimate(7, None, None)


def test_the_interval_covers_the_true_value_about_as_often_as_it_says():
    estimates = [Estimate.of(list(sample)) for sample in np.random.default_rng(0).normal(size=(200, 20))]
    assert 0.9 <= np.mean([estimate.ci_low < 0 < estimate.ci_high for estimate in estimates]) < 0.99


def test_a_grid_chooses_on_validation_seeds_and_reports_the_choice_on_evaluation_seeds(workdir, capsys):
    jobs = [
        Result(0, "0", {"ppo.lr": "0.1"}, score=9.0, validation_score=1.0, distinct_episodes=8),
        Result(1, "1", {"ppo.lr": "0.2"}, score=3.0, validation_score=2.0, distinct_episodes=1, only_repeats=True),
    ]
    summary = write_summary(Plan.of(["ppo.lr=0.1,0.2"], None, "out"), jobs)
    assert summary.headline()["best"] == {"iqm": 3, "ci_low": None, "ci_high": None, "validation_iqm": 2}
    assert read("out/summary.json")["ranked_by"] == "validation_score"
    for text in (capsys.readouterr().out, Path("out/summary.html").read_text()):
        assert "ppo.lr=0.2 is first on validation seeds" in text
        assert "On evaluation seeds it scores 3." in text
        assert "Every evaluation seed gave the same play: job 1." in text


def test_running_jobs_go_round_the_gpus_and_a_new_one_takes_the_place_that_is_free(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4, 5,GPU-a,-1,7")
    gpus = visible_gpus()

    def begin(stack, preferred, devices=1):
        stack.enter_context(share_of(gpus, devices, tmp_path, preferred))
        return os.environ["CUDA_VISIBLE_DEVICES"]

    with ExitStack() as slow, ExitStack() as fast:
        assert [begin(slow, 0), begin(fast, 1), begin(slow, 2), begin(slow, 3)] == ["4", "5", "GPU-a", "4"]
        fast.close()
        assert begin(slow, 0) == "5"
    with ExitStack() as wide:
        assert [begin(wide, 0, devices=2), begin(wide, 1, devices=2)] == ["4,5", "GPU-a,4"]
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    assert visible_gpus() == ("0", "1")


def test_a_sweep_is_planned_where_there_is_no_affinity_and_is_serial_where_there_is_no_fork(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.delattr(psutil.Process, "cpu_affinity", raising=False)
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    assert 1 <= Plan.of(["seed=0,1", "hydra/launcher=joblib"], None, None).threads <= os.cpu_count()
    monkeypatch.setattr("multiprocessing.get_all_start_methods", lambda: ["spawn"])
    assert Plan.of(["seed=0,1"], None, None).serial
    with pytest.raises(ValueError, match="need Linux or macOS"):
        Plan.of(["seed=0,1", "hydra/launcher=submitit_local"], None, None)


def test_a_job_starts_where_there_is_no_sigusr2(monkeypatch):
    from pipeline.sweeps import isolation

    monkeypatch.delattr(signal, "SIGUSR2")
    monkeypatch.setattr(isolation, "PRELOADED", ())
    assert isolation.isolated(lambda: sys.exit(7)) == 7


@pytest.mark.parametrize(
    ("typed", "folder"),
    [("2024.10", "2024.10"), ("2026_12_26", "2026_12_26"), ("~/x", "/home/me/x"), ("of/${experiment}", "of/city")],
)
def test_a_sweeps_folder_stays_as_typed(monkeypatch, typed, folder):
    monkeypatch.setenv("HOME", "/home/me")
    assert Plan.of(["seed=0,1"], None, typed).folder == Path(folder)
    assert Plan.of(["seed=0,1", f"hydra.sweep.dir='{typed}'"], None, None).folder == Path(folder)


@pytest.mark.parametrize("name", ["summary.json", "summary.html", "multirun.yaml", ".sweep.json", "1/log.txt"])
def test_a_sweep_refuses_a_folder_where_it_would_replace_a_users_file(workdir, capsys, name):
    mine = workdir / name
    mine.parent.mkdir(exist_ok=True)
    mine.write_text("{}")
    before = sorted(workdir.rglob("*"))
    assert main(["run", "-m", "seed=0,1", "out_dir=."]) == 2
    assert "which no sweep wrote" in capsys.readouterr().err
    assert (sorted(workdir.rglob("*")), mine.read_text()) == (before, "{}")


def test_a_sweep_in_an_odd_folder_follows_an_edited_file_and_outlives_the_next_sweep(workdir, empty_store, capsys):
    project = workdir / "why? 50%25 off"
    empty_store(project)
    command = [*COIN, "-m", "env.factory=tests.workflow.swept:Paying", "env.kwargs.data=pay.txt", "out_dir=2024.10"]
    with working_in(project):
        best = []
        for pay in ("1", "100"):
            Path("pay.txt").write_text(pay)
            assert run(*command) == 0
            best.append(read("2024.10/summary.json")["settings"][0]["score"]["iqm"])
        assert best == [3, 300]
        assert len(list(Path("2024.10/shared").glob("collect-*"))) == 2
        assert run(*command, "ppo.init=2024.10/0/policy") == 2
        assert "is an input" in capsys.readouterr().err
        assert run(*command, "ppo.gamma=2,3") == 2
        assert read("2024.10/earlier-runs/1/0/metrics.json")["ppo"]["mean"] == 300
        assert "is kept in 2024.10/earlier-runs/1" in capsys.readouterr().out
    assert list(workdir.iterdir()) == [project]
