"""The jobs of a sweep compute each upstream stage once for each distinct setting of it."""

import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from filelock import FileLock

from pipeline.files import read_json, remove, replacing, tidy, write_json
from pipeline.parsing import parse, plain
from pipeline.workflow.progress import Receipt

RECEIPT = "receipt.json"


def fetch_or_make(shelf: Path, stage: str, writes: Iterable[str], folder: Path, make: Callable[[], Receipt]) -> Receipt:
    """Bring the stage's files to `folder`. The first job to ask makes them, while the others wait.

    `shelf` is a folder of the stage and its settings alone. If that job fails or dies, the next in line tries.
    """
    shelf.mkdir(parents=True, exist_ok=True)
    stored = shelf / "files"
    with FileLock(shelf / "lock"):
        tidy(shelf)
        if (stored / RECEIPT).is_file():
            receipt = parse(Receipt, read_json(stored / RECEIPT), str(stored))
            if receipt.holds(stored, stage):
                for name in writes:
                    remove(folder / name)
                _copy(receipt.files, stored, folder)
                return receipt
        receipt = make()
        with replacing(stored) as draft:
            _copy(receipt.files, folder, draft)
            write_json(draft / RECEIPT, plain(receipt))
        return receipt


def _copy(names: Iterable[str], source: Path, target: Path) -> None:
    """Hard links take no room, and are safe because no file of ours is ever rewritten in place."""
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(source / name, target / name)
        except OSError:  # many network and removable file systems have none
            shutil.copyfile(source / name, target / name)
