"""Events on their way to the store: one folder for each pipeline run, locked while its process lives."""

import json
import shutil
import time
import uuid
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from pipeline.errors import InputError
from pipeline.files import remove, write_text, writing_to
from pipeline.tracking.store import Event, Store

METRICS_AT_ONCE = 1_000
REFUSALS = ("INVALID_PARAMETER_VALUE", "INVALID_STATE", "RESOURCE_DOES_NOT_EXIST")
"""MLflow's codes for a request that would fail however often it was sent."""
RUNNING = "running"
"""What stays of a delivered `open` event until its run ends, so that a killed run can be marked."""


def now() -> int:
    return int(time.time() * 1000)


class Spool:
    """Raises `Timeout` if another process has it. Make and release one only under the store's lock."""

    def __init__(self, store: Store, key: str) -> None:
        self.store, self.folder = store, store.spools / key
        self.folder.mkdir(exist_ok=True)
        self._journal, self._lock = self.folder / "events.jsonl", FileLock(self.folder / "lock")
        self._lock.acquire(blocking=False)

    def add(self, event: Event) -> None:
        with writing_to(self._journal), self._journal.open("a", encoding="utf-8") as journal:
            journal.write(_line(event))

    def keep(self, path: Path) -> str:
        """Copy a file or folder, for an `artifact` event."""
        holder = self.folder / uuid.uuid4().hex
        holder.mkdir()
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if file.is_file():
                copy = holder / file.relative_to(path.parent)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)
        return f"{self.folder.name}/{holder.name}"

    def end_open_runs(self, status: str) -> None:
        """For the runs of a process that died. They end at the last moment that it was heard from."""
        running: dict[str, Event] = {}
        last = 0
        for event in self._events():
            last = max(last, event.time)
            _follow(running, event)
        for event in running.values():
            self.add(replace(event, kind="end", time=last, data=status))

    def deliver(self) -> None:
        """Raises what the store raised. Uploads come last, so that one which keeps failing holds nothing else up."""
        running: dict[str, Event] = {}
        uploads, last = [], 0
        for event in _merged(self._events()):
            last = max(last, event.time)
            _follow(running, event)
            if event.kind == "artifact":
                uploads.append(event)
            elif event.kind != RUNNING:
                self._apply(event)
        left = [replace(event, kind=RUNNING, time=last, data=None) for event in running.values()]
        try:
            while uploads:
                self._apply(uploads[0])
                del uploads[0]
        finally:
            write_text(self._journal, "".join(map(_line, left + uploads)))
        for holder in self.folder.iterdir():
            if holder.is_dir():
                remove(holder)

    def release(self) -> bool:
        """Whether nothing is left to deliver."""
        self._lock.release()
        empty = next(self._events(), None) is None
        if empty:
            remove(self.folder)
        return empty

    def _apply(self, event: Event) -> None:
        try:
            self.store.apply(event)
        except Exception as error:
            if getattr(error, "error_code", None) not in REFUSALS and not isinstance(error, InputError):
                raise
            warnings.warn(f"MLflow refused a run's {event.kind}: {error}", stacklevel=1)

    def _events(self) -> Iterator[Event]:
        if not self._journal.exists():
            return
        with self._journal.open(encoding="utf-8", errors="replace") as journal:
            for line in journal:
                try:
                    yield Event(**json.loads(line))
                except ValueError:
                    continue  # blank, or cut off by a kill or a full disk


def deliver_abandoned(store: Store) -> int:
    """Deliver what ended processes left, oldest first, and mark their open runs as killed. Returns how many did."""
    count = 0
    with store.lock:
        for folder in sorted(store.spools.iterdir(), key=lambda folder: folder.stat().st_mtime):
            try:
                spool = Spool(store, folder.name)
            except Timeout:
                continue
            try:
                spool.end_open_runs("KILLED")
                spool.deliver()
            finally:
                count += spool.release()
    return count


def _line(event: Event) -> str:
    """The line break comes first, which parts it from a line that was cut off."""
    return "\n" + json.dumps(vars(event))


def _follow(running: dict[str, Event], event: Event) -> None:
    if event.kind in ("open", RUNNING):
        running[event.run] = event
    elif event.kind == "end":
        running.pop(event.run, None)


def _merged(events: Iterator[Event]) -> Iterator[Event]:
    """Neighbouring metrics of one run as one event, since each call to MLflow costs milliseconds."""
    held = None
    for event in events:
        if held and held.kind == event.kind == "metrics" and held.run == event.run and len(held.data) < METRICS_AT_ONCE:
            held = replace(event, data=held.data + event.data)
            continue
        if held:
            yield held
        held = event
    if held:
        yield held
