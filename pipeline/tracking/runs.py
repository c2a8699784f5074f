"""What the pipeline logs through. No call here fails, or waits for long, because the store is away."""

import os
import subprocess
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from filelock import Timeout

from pipeline.console import say
from pipeline.errors import InputError
from pipeline.parsing import flatten
from pipeline.tracking.causes import cause_of, is_out_of_reach
from pipeline.tracking.settings import TrackingSettings
from pipeline.tracking.spool import Spool, deliver_abandoned, now
from pipeline.tracking.store import Event, Store
from pipeline.tracking.views import save_view, ui_address

FLUSH_SECONDS = 5.0
PATIENCE = 20
"""After a failed delivery, the next waits this many times as long as that one took."""
LONGEST_PARAMETER = 6_000


class RunLog:
    """One MLflow run."""

    def __init__(self, tracker: "Tracker", key: str) -> None:
        self.tracker = tracker
        self.key = key

    def metrics(self, values: Mapping[str, Any], step: int = 0) -> None:
        """Nested keys are joined with dots, and whatever is not a number is left out. A key's steps must rise."""
        numbers = {key: value for key, value in flatten(values).items() if isinstance(value, int | float)}
        self.send("metrics", [(_key(key), float(value), now(), int(step)) for key, value in numbers.items()])

    def parameters(self, values: Mapping[str, Any]) -> None:
        self.send("parameters", _texts(flatten(values)))

    def tags(self, values: Mapping[str, Any]) -> None:
        self.send("tags", _texts(values))

    def link(self, tag: str, key: str) -> None:
        """Tag this run with MLflow's id of another."""
        self.send("link", {"tag": tag, "run": key})

    def artifact(self, path: Path) -> None:
        if self.tracker.enabled:
            self.send("artifact", self.tracker.spool.keep(path))

    def end(self, status: str, error: str | None = None) -> None:
        if error is not None:
            self.tags({"error": error})
        self.send("end", status)

    def send(self, kind: str, data: Any) -> None:
        if self.tracker.enabled:
            self.tracker.spool.add(Event(kind, self.tracker.experiment, self.key, now(), data))
            self.tracker.flush(soon=kind == "open")


class Tracker:
    """The runs of one process: the one that `key` names, and its children.

    Runs that an earlier process left open under that key end as `abandoned`.
    """

    enabled = True

    def __init__(self, experiment: str, key: str, abandoned: str = "KILLED") -> None:
        self.experiment = experiment
        self.store = Store()
        try:
            with self.store.lock:
                self.spool = Spool(self.store, key)
        except Timeout:
            raise InputError("another process is carrying on this very run, from a copy of its out_dir") from None
        self.spool.end_open_runs(abandoned)
        self._due = 0.0
        self._failure: str | None = None  # the cause, while deliveries fail

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._due = 0.0
        self.flush()
        with self.store.lock:
            delivered = self.spool.release()
        if not delivered:
            note = "Part of this run has not reached MLflow. The next run sends it, and so does `maskwright sync`"
            warnings.warn(f"{note}. {self._failure}" if self._failure else note, stacklevel=1)

    def connect(self, *, required: bool) -> None:
        """Send what other processes left. A new run requires the store, so that a wrong address shows at once."""
        try:
            self.store.experiment_id(self.experiment)
        except Exception as error:
            if required or isinstance(error, InputError):
                raise InputError(
                    f"cannot open the MLflow store (see MLFLOW_TRACKING_URI): {cause_of(error)}"
                ) from error
        else:
            with suppress(Exception):  # what is not delivered stays where it is
                deliver_abandoned(self.store)

    def open(self, key: str, name: str, tags: Mapping[str, Any], parent: str | None = None) -> RunLog:
        """Start the run, or carry it on."""
        log = RunLog(self, key)
        log.send("open", {"name": name[:LONGEST_PARAMETER], "tags": _texts(tags), "parent": parent})
        return log

    @contextmanager
    def running(self, key: str, name: str, tags: Mapping[str, Any], parent: str | None = None) -> Iterator[RunLog]:
        """The run ends as finished, failed or killed, according to how the block ends."""
        log = self.open(key, name, tags, parent)
        try:
            yield log
        except BaseException as error:
            with suppress(OSError):  # on a full disk, the next process to come by marks the run
                log.end(*(("FAILED", str(error)) if isinstance(error, Exception) else ("KILLED",)))
            raise
        log.end("FINISHED")

    def show_link(self, sweep: str | None = None) -> None:
        """Print the link to the experiment's runs, or to those of the sweep with this key. The store may be away."""
        self.flush(soon=True)
        if self._failure is not None:
            return
        with suppress(Exception):
            parent = self.store.find(self.experiment, sweep) if sweep else None
            view = save_view(self.store, self.store.experiment_id(self.experiment), parent.id if parent else None)
            address = ui_address(self.store.uri)
            say(f"MLflow{'' if self.store.is_server else ', once `maskwright ui` runs'}: {address}{view}")

    def flush(self, *, soon: bool = False) -> None:
        """Deliver if it is time to. `soon` brings that forward, unless the store is away."""
        began = time.monotonic()
        if began < self._due and (self._failure is not None or not soon):
            return
        try:
            self.spool.deliver()
        except Exception as error:
            if self._failure is None:
                state = "is out of reach" if is_out_of_reach(error) else "cannot store everything"
                warnings.warn(f"MLflow {state}, so its records wait on disk. {cause_of(error)}", stacklevel=1)
            self._failure = cause_of(error)
        else:
            self._failure = None
        ended = time.monotonic()
        patience = 0.0 if self._failure is None else PATIENCE * (ended - began)
        self._due = ended + max(FLUSH_SECONDS, patience)


class NoTracker(Tracker):
    """For `tracking.enabled=false`: it neither imports MLflow nor writes a file."""

    enabled = False

    def __init__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        pass

    def connect(self, *, required: bool) -> None:
        pass

    def show_link(self, sweep: str | None = None) -> None:
        pass


def open_tracker(settings: TrackingSettings, key: str, abandoned: str = "KILLED") -> Tracker:
    """The tracker that the `tracking` section asks for."""
    return Tracker(settings.experiment, key, abandoned) if settings.enabled else NoTracker()


def git_tags() -> dict[str, str]:
    """Empty outside a repository."""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        described = subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return {}
    commit, _, dirty = described.partition("-")
    tags = {"mlflow.source.git.commit": commit, "git_commit": commit, "git_dirty": str(bool(dirty)).lower()}
    return tags | ({"dvc_experiment": os.environ["DVC_EXP_NAME"]} if "DVC_EXP_NAME" in os.environ else {})


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    return {_key(key): str(value)[:LONGEST_PARAMETER] for key, value in values.items()}


def _key(name: str) -> str:
    """MLflow allows few characters in a key, and users name their own agents and actions."""
    return "".join(char if char.isalnum() or char in "_-. " else "_" for char in name)[:250]
