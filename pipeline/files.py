"""Writes that go by rename, so that a kill leaves the old content or the new."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pipeline.errors import InputError

_DRAFT = re.compile(r"\.(.+)\.\d+\.(new|old)")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or folder. It becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft, old = (path.with_name(f".{path.name}.{os.getpid()}.{state}") for state in ("new", "old"))
    try:
        with writing_to(path):
            yield draft
            _sync(draft)
        if draft.is_dir() and path.is_dir():
            path.replace(old)  # a folder cannot be renamed over another
        draft.replace(path)
    finally:
        remove(draft)
        _settle(old, path)


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """A write that fails does not say where it was going. This does."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename is None:
            error.filename = str(path)
        raise


def tidy(folder: Path) -> None:
    """Undo the `replacing` that a kill cut short. Nobody else may be writing to the folder."""
    for path in list(folder.glob(".*")):
        if found := _DRAFT.fullmatch(path.name):
            if found[2] == "old":
                _settle(path, folder / found[1])
            else:
                remove(path)


def _settle(old: Path, path: Path) -> None:
    if path.exists():
        remove(old)
    elif old.exists():
        old.replace(path)


def _sync(path: Path) -> None:
    """Or a node that loses power could keep the rename and lose the content."""
    for file in path.rglob("*") if path.is_dir() else [path]:
        if file.is_file():
            with file.open("rb") as stream:
                os.fsync(stream.fileno())


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, data: Any) -> None:
    write_text(path, json.dumps(data, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}") from None


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def fingerprint(data: Any) -> str:
    """A short digest of JSON data that does not depend on key order."""
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:16]
