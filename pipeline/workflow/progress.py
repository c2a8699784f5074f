"""Who has an output folder, and how far its run has come."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from filelock import FileLock, Timeout

from pipeline.console import say
from pipeline.errors import InputError
from pipeline.files import file_digest, read_json, tidy, write_json
from pipeline.parsing import parse, plain

State = Literal["open", "finished", "failed"]


@contextmanager
def claimed(folder: Path, *, wait: bool = False) -> Iterator[None]:
    """Only one process writes to a folder. The system drops its lock when it dies, however it dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=wait)
    except Timeout:
        raise InputError(f"another run is writing to {folder}: wait for it, or choose another out_dir") from None
    try:
        for place in (folder, folder / "checks", folder / "curves", folder / "replays"):
            tidy(place)
        yield
    finally:
        lock.release()


@dataclass(frozen=True)
class Receipt:
    """A stage under the settings that `key` digests, logged to `run`. `files` has the checksums of what it wrote.

    A `spent` one is from a pipeline run that has ended, so nothing is carried on from it.
    """

    key: str
    run: str
    files: dict[str, str] = field(default_factory=dict)
    spent: bool = False

    def holds(self, folder: Path, stage: str) -> bool:
        """Whether the stage finished, and its files in `folder` are as it left them."""
        if not self.files or not all((folder / name).is_file() for name in self.files):
            return False
        for name, digest in self.files.items():
            if file_digest(folder / name) != digest:
                say(f"{folder / name} is cut off or altered, so {stage} runs again.", "yellow")
                return False
        return True


def checksums(folder: Path, names: tuple[str, ...]) -> dict[str, str]:
    """Of the named files, and of every file in the named folders."""
    paths = [path for name in names for path in (folder / name, *sorted((folder / name).glob("*"))) if path.is_file()]
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in paths}


@dataclass
class Progress:
    """`identity` digests the whole config and the code. `run` and `sweep` are keys of MLflow runs."""

    identity: str = ""
    run: str = ""
    sweep: str | None = None
    state: State = "finished"
    stages: dict[str, Receipt] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return parse(cls, read_json(path), str(path)) if path.exists() else cls()
        except InputError as error:
            raise InputError(f"{error}. Delete that file to start the run afresh") from None

    def write(self, path: Path) -> None:
        write_json(path, plain(self))
