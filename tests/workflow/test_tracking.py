import os
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import pytest
import requests

from pipeline.cli import main
from pipeline.project import prepare_process
from pipeline.tracking import Tracker
from pipeline.tracking.store import Store
from tests.folders import work_in
from tests.workflow.coin import COIN
from tests.workflow.runs import (
    before_update,
    curve,
    free_port,
    history,
    mlflow_runs,
    read,
    run,
    start,
    statuses,
    wait_for,
)


def answers(uri):
    with suppress(requests.RequestException):  # a server may also die in the middle of its answer
        return requests.get(f"{uri}/health", timeout=60).ok
    return False


@contextmanager
def server(folder, port):
    """MLflow's own, on loopback. Yields what kills it. Use it with the `warm` fixture."""
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    command = ["python", "-m", "mlflow", "server", "--backend-store-uri", "sqlite:///mlflow/mlflow.db", *options]
    lean, uri = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}, f"http://127.0.0.1:{port}"
    with subprocess.Popen(command, cwd=folder, env=lean) as process:

        def kill():
            process.kill()
            wait_for(lambda: not answers(uri))

        try:
            wait_for(lambda: process.poll() is not None or answers(uri))
            yield kill
        finally:
            kill()


def test_eight_jobs_started_together_on_a_new_store_all_finish_with_all_their_metrics(workdir, warm):
    jobs = [start(*COIN, f"seed={seed}", f"out_dir={seed}") for seed in range(8)]
    assert [job.wait() for job in jobs] == [0] * 8
    assert statuses() == ["FINISHED"] * 8 * 9
    client, parents = mlflow_runs(kind="run")
    for parent in parents:
        seed = parent.data.params["seed"]
        (train,) = mlflow_runs(**{"mlflow.parentRunId": parent.info.run_id, "stage": "train"})[1]
        assert parent.data.metrics["ppo.mean"] == read(f"{seed}/metrics.json")["ppo"]["mean"]
        assert history(client, parent, "train.entropy") == history(client, train, "entropy") == curve(seed, "entropy")
    assert not list(Path("mlflow/spool").glob("*/*"))


def test_a_server_that_goes_away_costs_no_training_and_gets_everything_later(
    workdir, warm, tmp_path, empty_store, monkeypatch, capsys
):
    folder, port = empty_store(tmp_path / "server"), free_port()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"http://127.0.0.1:{port}")
    with server(folder, port) as kill, before_update(2, kill):
        assert run(*COIN, "out_dir=out") == 0
    assert "`maskwright sync`" in capsys.readouterr().err
    assert statuses(folder, kind="run") == ["RUNNING"]
    assert main(["sync"]) == 2

    with server(folder, port):
        assert main(["sync"]) == 0
        client, (parent, *stages) = mlflow_runs(uri=uri)
        entropy = history(client, stages[6], "entropy")
        assert entropy == history(client, parent, "train.entropy") == curve("out", "entropy")
        weights = client.download_artifacts(parent.info.run_id, "model/data/policy/weights.safetensors", ".")
    assert [logged.info.status for logged in (parent, *stages)] == ["FINISHED"] * 9
    assert parent.data.tags["stage_run.evaluate"] == stages[7].info.run_id
    assert Path(weights).read_bytes() == Path("out/policy/weights.safetensors").read_bytes()
    assert not Path("mlflow/mlflow.db").exists()
    assert not list(Path("mlflow/spool").glob("*/*"))


def test_a_server_that_hangs_is_not_waited_for_at_every_step(workdir, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        tracker = Tracker("maskwright", "key")
        with patch.object(tracker.spool, "deliver", wraps=tracker.spool.deliver) as deliver:
            with pytest.warns(UserWarning, match="out of reach"):
                log = tracker.open("key", "name", {})
            for step in range(10):
                log.metrics({"score": 1}, step)
                tracker.open(f"stage{step}", "stage", {})
    assert deliver.call_count == 1
    assert not tracker.spool.release()


def test_a_new_run_is_refused_if_nobody_answers_at_the_address(workdir, monkeypatch, capsys):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
    assert run(*COIN, "out_dir=out") == 2
    assert "cannot open the MLflow store" in capsys.readouterr().err
    assert [path.name for path in Path("out").iterdir()] == [".lock"]


def test_a_dead_process_has_its_last_metrics_sent_and_its_run_marked_but_a_live_one_is_left_alone(quick):
    with Tracker("maskwright", "alive") as alive, alive.running("alive", "alive", {}):
        dead = Tracker("maskwright", "dead")
        dead.open("dead", "dead", {}).metrics({"score": 1.5}, 7)
        with (dead.spool.folder / "events.jsonl").open("a") as journal:
            journal.write('\n{"kind": "metr')
        dead.spool.release()
        assert main(["sync"]) == 0
        client, runs = mlflow_runs()
        assert [logged.info.status for logged in runs] == ["RUNNING", "KILLED"]
        assert history(client, runs[1], "score") == [(7, 1.5)]


def test_a_failing_database_is_reported_in_a_line_and_its_records_wait(quick, capsys):
    with closing(sqlite3.connect("mlflow/mlflow.db")) as database, Tracker("maskwright", "key") as tracker:
        log = tracker.open("key", "name", {})
        database.execute("ALTER TABLE metrics RENAME TO aside")
        log.metrics({"score": 1})
        log.end("FINISHED")
        with pytest.warns(UserWarning, match="no such table: metrics$"):
            tracker.flush(soon=True)
        database.execute("ALTER TABLE aside RENAME TO metrics")
    assert capsys.readouterr().err == ""
    assert mlflow_runs()[1][0].data.metrics == {"score": 1}


def test_what_mlflow_will_never_take_holds_nothing_else_up(quick, recwarn):
    with Tracker("maskwright", "key") as tracker, tracker.running("key", "name", {}) as log:
        log.tags({"..": "no valid name"})
        log.metrics({"score": 1})
    assert any("MLflow refused" in str(warning.message) for warning in recwarn)
    (logged,) = mlflow_runs()[1]
    assert (logged.info.status, logged.data.metrics) == ("FINISHED", {"score": 1})


@pytest.mark.parametrize(
    ("location", "remedy"),
    [("s3://bucket/runs", "pip install boto3"), ("unheard://bucket/runs", "Install the MLflow plug-in")],
)
def test_an_artifact_store_that_lacks_its_package_is_reported_as_that(
    quick, monkeypatch, capsys, recwarn, location, remedy
):
    monkeypatch.setitem(sys.modules, "boto3", None)
    client = Store().client
    client.create_experiment("maskwright", location)
    Path("notes.txt").write_text("kept")
    with Tracker("maskwright", "key") as tracker, tracker.running("key", "name", {}) as log:
        log.artifact(Path("notes.txt"))
        log.metrics({"score": 1})
    said = " ".join(str(warning.message) for warning in recwarn)
    assert remedy in said
    assert "out of reach" not in said
    assert mlflow_runs()[1][0].data.metrics == {"score": 1}
    assert [path.read_text() for path in Path("mlflow/spool").rglob("notes.txt")] == ["kept"]
    assert main(["sync"]) == 2
    assert remedy in " ".join(capsys.readouterr().err.split())


def test_a_database_that_lacks_its_driver_is_reported_as_that(workdir, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "psycopg2", None)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"postgresql+psycopg2://127.0.0.1:{free_port()}/runs")
    assert run(*COIN, "out_dir=out") == 2
    assert "pip install psycopg2-binary" in " ".join(capsys.readouterr().err.split())


def test_a_working_directory_of_any_name_keeps_its_runs_to_itself_and_shows_them(tmp_path, monkeypatch, warm):
    folder = tmp_path / "home" / "why? 50%25 off #1 [é]"
    folder.mkdir(parents=True)
    work_in(folder, monkeypatch)
    assert run(*COIN, "out_dir=out") == 0
    with Tracker("Default", "key") as tracker, tracker.running("key", "name", {}) as log:
        log.artifact(Path("out/metrics.json"))
    store = Store()
    (parent,) = store.client.search_runs([store.experiment_id("maskwright")], "tags.kind = 'run'")
    port = free_port()
    with subprocess.Popen(["maskwright", "ui", f"port={port}"]) as ui:
        try:
            wait_for(lambda: ui.poll() is not None or answers(f"http://127.0.0.1:{port}"))
            query = {"run_uuid": parent.info.run_id, "path": "report.html"}
            shown = requests.get(f"http://127.0.0.1:{port}/get-artifact", query, timeout=60)
        finally:
            ui.terminate()
    assert shown.content == Path("out/report.html").read_bytes()
    assert list(folder.parent.iterdir()) == [folder]


@pytest.mark.parametrize("chosen", [None, "false"])
def test_telemetry_is_off_unless_the_user_chose_otherwise(monkeypatch, chosen):
    monkeypatch.setattr(os, "environ", {} if chosen is None else {"MLFLOW_DISABLE_TELEMETRY": chosen})
    prepare_process()
    assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == (chosen or "true")
