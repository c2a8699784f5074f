"""Takes a folder for a sweep. A user's files in it are never replaced, and an earlier sweep's are kept."""

import re
import uuid
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from pipeline.composition import expand_home
from pipeline.console import say
from pipeline.errors import InputError
from pipeline.files import read_json, write_json
from pipeline.parsing import parse, plain
from pipeline.settings import require
from pipeline.sweeps.plan import MOST_JOBS, Plan
from pipeline.sweeps.results import Board
from pipeline.workflow.ownership import BYTES_READ, EARLIER_RUNS

SIGNATURES = {
    "summary.html": rb"<title>Maskwright sweep: ",
    "summary.json": rb'\A\{\s*"ranked_by"',
    "multirun.yaml": rb"\Ahydra:[\s\S]*\bmulti_action:",
    "optimization_results.yaml": rb"\Aname: optuna",
}
"""The files that a sweep or Hydra writes beside the jobs' folders, and a pattern that each matches."""


@dataclass(frozen=True)
class Note:
    """Marks a folder as a sweep's. `run` is the key of its MLflow run, and the folders numbered below `jobs` are its.

    `starts` counts the times that it was started. Older notes have neither count.
    """

    identity: str
    run: str
    jobs: int = MOST_JOBS
    starts: int = MOST_JOBS


def read_note(plan: Plan) -> Note | None:
    """That of the sweep that has the folder, if one has. Refuses a folder in which a user's file is in the way."""
    board = Board(plan.folder)
    try:
        note = parse(Note, read_json(board.note)) if board.note.exists() else None
    except InputError:
        note = None
    foreign = [plan.folder / name for name in SIGNATURES if not _replaceable(plan.folder / name, note)]
    foreign += _job_folders(plan.folder, range(note.jobs if note else 0, plan.jobs))
    if note is None:
        foreign += [path for path in (board.note, board.stop) if path.exists()]
    require(
        not foreign,
        f"this sweep would write over {', '.join(map(str, foreign[:5]))}, which no sweep wrote. "
        "Choose another out_dir, or move your files",
    )
    return note


def next_note(plan: Plan, last: Note | None) -> Note:
    """For this start: the last one's run if it is the same sweep, or else a new run."""
    if last and last.identity == plan.identity:
        return replace(last, starts=last.starts + 1)
    return Note(plan.identity, uuid.uuid4().hex, plan.jobs, starts=1)


def take_over(plan: Plan, last: Note | None, note: Note) -> None:
    """Move another sweep's summary and jobs out of the way. The shared stages stay, and may serve again."""
    if last and last.run != note.run:
        leaving = [plan.folder / name for name in SIGNATURES if (plan.folder / name).exists()]
        leaving += [path for path in _job_folders(plan.folder, range(last.jobs)) if _holds_a_job(path)]
        _require_no_input(plan, leaving)
        target = next(path for number in count(1) if not (path := plan.folder / EARLIER_RUNS / str(number)).exists())
        for path in leaving:
            target.mkdir(parents=True, exist_ok=True)
            path.rename(target / path.name)
        if leaving:
            say(f"The earlier sweep in {plan.folder} is kept in {target}.")
    write_json(Board(plan.folder).note, plain(note))


def _replaceable(path: Path, note: Note | None) -> bool:
    if not path.exists():
        return True
    if note is None or not path.is_file():
        return False
    with path.open("rb") as stream:
        start = stream.read(BYTES_READ)
    return not start or re.search(SIGNATURES[path.name], start) is not None  # a kill can leave Hydra's files empty


def _job_folders(root: Path, numbers: range) -> list[Path]:
    """Whatever stands under these jobs' names, unless it is an empty folder."""
    paths = (root / str(number) for number in numbers)
    return [path for path in paths if path.is_file() or (path.is_dir() and any(path.iterdir()))]


def _holds_a_job(path: Path) -> bool:
    return any((path / name).exists() for name in (".progress.json", ".lock", "log.txt"))


def _require_no_input(plan: Plan, leaving: list[Path]) -> None:
    values = {value.strip("'\" []") for override in plan.overrides for value in override.partition("=")[2].split(",")}
    moved = {path.resolve() for path in leaving}
    for value in sorted(filter(None, values)):
        path = Path(expand_home(value))
        # A bare number is a setting's value far more often than a job's folder.
        if not value.isdecimal() and moved.intersection((path.resolve(), *path.resolve().parents)):
            raise InputError(f"{value} is an input, but belongs to the sweep in {plan.folder}. Choose another out_dir")
