import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import requests

from pipeline.cli import main
from pipeline.tracking import Tracker
from tests.workflow.coin import COIN
from tests.workflow.runs import before_update, curve, history, mlflow_runs, read, run, start, statuses, wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def answers(uri):
    with suppress(requests.ConnectionError):
        return requests.get(f"{uri}/health", timeout=60).ok
    return False


@pytest.fixture
def server(tmp_path, workdir, empty_store, monkeypatch):
    """MLflow's own server, on loopback."""
    port, folder = free_port(), empty_store(tmp_path / "server")
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", "sqlite:///mlflow/mlflow.db", *options]
    lean = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with subprocess.Popen(command, cwd=folder, env=lean, start_new_session=True) as process:
        process.uri = f"http://127.0.0.1:{port}"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", process.uri)
        try:
            wait_for(lambda: process.poll() is not None or answers(process.uri))
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)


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


def test_a_server_that_stops_answering_costs_no_training_and_gets_everything_later(server, monkeypatch, capsys):
    def freeze():
        os.killpg(server.pid, signal.SIGSTOP)
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")

    with before_update(2, freeze):
        assert run(*COIN, "out_dir=out") == 0
    assert "`maskwright sync`" in capsys.readouterr().err
    assert main(["sync"]) == 2

    os.killpg(server.pid, signal.SIGCONT)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "60")
    assert main(["sync"]) == 0
    client, (parent, *stages) = mlflow_runs(uri=server.uri)
    assert [logged.info.status for logged in (parent, *stages)] == ["FINISHED"] * 9
    assert history(client, stages[6], "entropy") == history(client, parent, "train.entropy") == curve("out", "entropy")
    assert parent.data.tags["stage_run.evaluate"] == stages[7].info.run_id
    weights = client.download_artifacts(parent.info.run_id, "model/data/policy/weights.safetensors", ".")
    assert Path(weights).read_bytes() == Path("out/policy/weights.safetensors").read_bytes()
    assert not Path("mlflow/mlflow.db").exists()
    assert not list(Path("mlflow/spool").glob("*/*"))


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


def test_what_mlflow_will_never_take_holds_nothing_else_up(quick, recwarn):
    with Tracker("maskwright", "key") as tracker, tracker.running("key", "name", {}) as log:
        log.tags({"..": "no valid name"})
        log.metrics({"score": 1})
    assert any("MLflow refused" in str(warning.message) for warning in recwarn)
    (logged,) = mlflow_runs()[1]
    assert (logged.info.status, logged.data.metrics) == ("FINISHED", {"score": 1})
