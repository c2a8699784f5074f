"""MLflow: a parent run for each pipeline run, and a child for each stage.

Every call names its run, so neither `MLFLOW_RUN_ID` nor an active run of the caller's has any effect.
"""

import logging
import os
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from pipeline.errors import InputError
from pipeline.project import prepare_process, project_root

if TYPE_CHECKING:
    from mlflow import MlflowClient

FLUSH_SECONDS = 5.0
LONGEST_PARAMETER = 6_000
_TRAINING_VIEW = {"mlflow.experimentKind": "custom_model_development"}
"""Opens the experiment in the UI's view for training runs, and not in that for language-model traces."""


def store_folder() -> Path:
    return project_root() / "mlflow"


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{store_folder() / 'mlflow.db'}"


def local_database(uri: str) -> Path | None:
    return Path(uri.removeprefix("sqlite:///")).resolve() if uri.startswith("sqlite:///") else None


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        nested = isinstance(value, Mapping) and value
        flat |= flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


class RunLog:
    """One MLflow run. Metrics are sent in batches, since each call costs milliseconds."""

    def __init__(self, client: "MlflowClient", run_id: str) -> None:
        self.client, self.id = client, run_id
        self._waiting: list[Any] = []
        self._flushed = time.monotonic()

    def metrics(self, values: Mapping[str, Any], step: int = 0) -> None:
        """Nested keys are joined with dots, and whatever is not a number is left out."""
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        numbers = {key: value for key, value in flatten(values).items() if isinstance(value, int | float)}
        self._waiting += [Metric(_key(key), float(value), now, step) for key, value in numbers.items()]
        if time.monotonic() - self._flushed > FLUSH_SECONDS:
            self.flush()

    def parameters(self, values: Mapping[str, Any]) -> None:
        from mlflow.entities import Param

        entries = [Param(_key(key), str(value)[:LONGEST_PARAMETER]) for key, value in flatten(values).items()]
        self.client.log_batch(self.id, params=entries)

    def tags(self, values: Mapping[str, str]) -> None:
        from mlflow.entities import RunTag

        self.client.log_batch(
            self.id, tags=[RunTag(_key(key), value[:LONGEST_PARAMETER]) for key, value in values.items()]
        )

    def artifact(self, path: Path) -> None:
        if path.is_dir():
            self.client.log_artifacts(self.id, str(path), path.name)
        else:
            self.client.log_artifact(self.id, str(path))

    def flush(self) -> None:
        if self._waiting:
            self.client.log_batch(self.id, metrics=self._waiting)
        self._waiting, self._flushed = [], time.monotonic()

    @contextmanager
    def running(self) -> Iterator["RunLog"]:
        """The run ends as finished, failed or killed, according to how the block ends."""
        self.client.update_run(self.id, status="RUNNING")
        status = "FAILED"
        try:
            yield self
            status = "FINISHED"
        except KeyboardInterrupt:
            status = "KILLED"
            raise
        except Exception as error:
            self.tags({"error": str(error)})
            raise
        finally:
            self.flush()
            self.client.set_terminated(self.id, status)


class Tracker:
    def __init__(self, experiment: str) -> None:
        prepare_process()
        os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
        from mlflow import MlflowClient

        for name in ("mlflow", "alembic"):
            logging.getLogger(name).setLevel(logging.WARNING)
        self.uri = tracking_uri()
        local = local_database(self.uri)
        folder = local.parent if local else store_folder()
        folder.mkdir(parents=True, exist_ok=True)
        try:
            # Jobs that open a new SQLite file together would race in its schema migration.
            with FileLock(folder / "mlflow.lock"):
                self.client = MlflowClient(self.uri)
                found = self.client.get_experiment_by_name(experiment)
                artifacts = (folder / "artifacts").as_uri() if local else None
                self.experiment_id = (
                    found.experiment_id
                    if found
                    else self.client.create_experiment(experiment, artifacts, _TRAINING_VIEW)
                )
        except Exception as error:
            raise InputError(f"cannot open the MLflow store (see MLFLOW_TRACKING_URI): {error}") from error
        if found and found.lifecycle_stage != "active":
            raise InputError(
                f"the MLflow experiment {experiment!r} was deleted: set tracking.experiment to another name"
            )

    def create(self, name: str, tags: Mapping[str, str], parent: RunLog | None = None) -> RunLog:
        lineage = {"mlflow.parentRunId": parent.id} if parent else {}
        run = self.client.create_run(self.experiment_id, tags={**tags, **lineage}, run_name=name)
        return RunLog(self.client, run.info.run_id)

    def find(self, run_id: str) -> RunLog | None:
        """None if the run was deleted, or is in another store."""
        from mlflow.exceptions import MlflowException

        try:
            active = self.client.get_run(run_id).info.lifecycle_stage == "active"
        except MlflowException:
            return None
        return RunLog(self.client, run_id) if active else None


def git_tags() -> dict[str, str]:
    """Empty outside a repository."""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        described = subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return {}
    commit, _, dirty = described.partition("-")
    return {"mlflow.source.git.commit": commit, "git_commit": commit, "git_dirty": str(bool(dirty)).lower()}


def _key(name: str) -> str:
    """MLflow allows few characters in a key, and users name their own agents and actions."""
    return "".join(char if char.isalnum() or char in "_-. " else "_" for char in name)[:250]
