"""The MLflow store, and what each kind of event does to it. Applying an event twice equals applying it once.

We know a run by a key of our own, which is its `run_key` tag, so it can be written to before MLflow has heard of it.
Every call names its run, so neither `MLFLOW_RUN_ID` nor an active run of the caller's has any effect.
"""

import logging
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

from filelock import FileLock

from pipeline.errors import InputError
from pipeline.files import fingerprint, replacing, tidy
from pipeline.project import project_root, turn_off_telemetry

if TYPE_CHECKING:
    from mlflow import MlflowClient

_SQLITE = "sqlite:///"
_TRAINING_VIEW = {"mlflow.experimentKind": "custom_model_development"}
"""Opens the experiment in the UI's view for training runs, and not in that for language-model traces."""
_CLIENT_DEFAULTS = {
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow would hold up training for minutes on a dead server. The spool does the retrying.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
}


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or sqlite_uri(project_root() / "mlflow" / "mlflow.db")


def sqlite_uri(database: Path) -> str:
    """SQLAlchemy ends the path at a "?" and decodes "%25", so a folder's name must be escaped."""
    return _SQLITE + quote(database.as_posix(), safe="/: ")


def local_database(uri: str) -> Path | None:
    """The file that SQLAlchemy opens for this URI, if it is SQLite's."""
    if not uri.startswith(_SQLITE):
        return None
    return Path(unquote(uri.removeprefix(_SQLITE).partition("?")[0])).resolve()


@dataclass(frozen=True)
class Event:
    """`kind` names the method of `Store` that applies it. `time` is in milliseconds."""

    kind: str
    experiment: str
    run: str
    time: int
    data: Any = None


@dataclass
class _Run:
    """`steps` has the last step of each metric. One that `failed` has an error, which goes if it is carried on."""

    id: str
    parameters: set[str]
    steps: dict[str, int]
    failed: bool = False


class Store:
    """`lock` is shared by every process that logs from this project."""

    def __init__(self) -> None:
        turn_off_telemetry()
        for name, value in _CLIENT_DEFAULTS.items():
            os.environ.setdefault(name, value)
        self.uri = tracking_uri()
        self.is_server = self.uri.startswith(("http://", "https://"))
        self.database = local_database(self.uri)
        self.folder = self.database.parent if self.database else project_root() / "mlflow"
        self._artifacts = (self.folder / "artifacts").as_uri() if self.database else None
        self.spools = self.folder / "spool" / (self.database.name if self.database else fingerprint(self.uri))
        self.spools.mkdir(parents=True, exist_ok=True)
        self.lock = FileLock(self.folder / "mlflow.lock")
        self._experiments: dict[str, str] = {}
        self._runs: dict[str, _Run] = {}

    @cached_property
    def client(self) -> "MlflowClient":
        from mlflow import MlflowClient

        for name in ("mlflow", "alembic"):
            logging.getLogger(name).setLevel(logging.WARNING)
        logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)  # it prints the SQL of what it raises
        logging.getLogger("urllib3").setLevel(logging.ERROR)
        # Jobs that open a new SQLite file together would race in its schema migration, and a kill would ruin it.
        with self.lock:
            if self.database and not self.database.exists():
                self._create_database(self.database)
            return MlflowClient(self.uri)

    def _create_database(self, database: Path) -> None:
        """The client would put the "Default" experiment's artifacts under the working directory's unescaped path."""
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        tidy(self.folder)
        with replacing(database) as draft:
            SqlAlchemyStore(sqlite_uri(draft), self._artifacts).engine.dispose()  # Windows renames no open file

    def experiment_id(self, name: str) -> str:
        if name not in self._experiments:
            client = self.client
            with self.lock:
                found = client.get_experiment_by_name(name)
                if found and found.lifecycle_stage != "active":
                    raise InputError(f"the experiment {name!r} was deleted: set tracking.experiment to another name")
                made = found.experiment_id if found else client.create_experiment(name, self._artifacts, _TRAINING_VIEW)
            self._experiments[name] = made
        return self._experiments[name]

    def find(self, experiment: str, key: str) -> _Run | None:
        """None if the run was deleted, or is in another store."""
        if key not in self._runs:
            for run in self.client.search_runs([self.experiment_id(experiment)], f"tags.run_key = '{key}'"):
                steps = {metric.key: metric.step for metric in run.data.to_proto().metrics}
                self._runs[key] = _Run(run.info.run_id, set(run.data.params), steps, "error" in run.data.tags)
        return self._runs.get(key)

    def apply(self, event: Event) -> None:
        run = self.find(event.experiment, event.run)
        if run is None and event.kind == "open":
            run = self._create(event)
        if run is not None:
            getattr(self, f"_{event.kind}")(run, event)

    def _create(self, event: Event) -> _Run:
        parent = self.find(event.experiment, event.data["parent"]) if event.data["parent"] else None
        tags = event.data["tags"] | {"run_key": event.run} | ({"mlflow.parentRunId": parent.id} if parent else {})
        made = self.client.create_run(self.experiment_id(event.experiment), event.time, tags, event.data["name"])
        return self._runs.setdefault(event.run, _Run(made.info.run_id, set(), {}))

    def _open(self, run: _Run, event: Event) -> None:
        self.client.update_run(run.id, status="RUNNING")
        if run.failed:
            self.client.delete_tag(run.id, "error")
            run.failed = False

    def _end(self, run: _Run, event: Event) -> None:
        self.client.set_terminated(run.id, event.data, event.time)

    def _parameters(self, run: _Run, event: Event) -> None:
        from mlflow.entities import Param

        if new := [Param(key, value) for key, value in event.data.items() if key not in run.parameters]:
            self.client.log_batch(run.id, params=new)
            run.parameters.update(event.data)

    def _metrics(self, run: _Run, event: Event) -> None:
        """A resumed run goes over some steps again. Each is logged once."""
        from mlflow.entities import Metric

        steps, new = dict(run.steps), []
        for key, value, time, step in event.data:
            if step > steps.get(key, -1):
                steps[key] = step
                new.append(Metric(key, value, time, step))
        if new:
            self.client.log_batch(run.id, metrics=new)
        run.steps = steps

    def _tags(self, run: _Run, event: Event) -> None:
        from mlflow.entities import RunTag

        self.client.log_batch(run.id, tags=[RunTag(key, value) for key, value in event.data.items()])

    def _link(self, run: _Run, event: Event) -> None:
        if other := self.find(event.experiment, event.data["run"]):
            self.client.set_tag(run.id, event.data["tag"], other.id)

    def _artifact(self, run: _Run, event: Event) -> None:
        self.client.log_artifacts(run.id, str(self.spools / event.data))
