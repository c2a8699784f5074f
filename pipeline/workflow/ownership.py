"""Which files in an output folder are ours, and what becomes of an earlier run's.

A file is known by how it begins, and not by a record of what was written: DVC's checkouts and copied folders have none.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import count
from pathlib import Path

from pipeline.data.headers import MANIFEST
from pipeline.files import remove
from pipeline.settings import require
from pipeline.workflow.outputs import SKIPPED

EARLIER_RUNS = "earlier-runs"
BYTES_READ = 2**20

_STAMPED = rb'\A\{\s*"(format|written_by)": "maskwright-'
_CHECKPOINT = rb"\APK[\s\S]*?maskwright-checkpoint"
SIGNATURES = {
    **dict.fromkeys(("trajectories", "clone", "policy", "last_policy", "game.json", "replays/*.json"), _STAMPED),
    **dict.fromkeys(("checkpoint.ckpt", ".cloning.ckpt"), _CHECKPOINT),
    **{f"curves/{name}.json": rb'\A\[(\]|\s*\{\s*"step": \d+,)' for name in ("bc", "ppo", "validation")},
    **{
        f"checks/{stage}.json": rb'\A\{\s*"settings": "\w+",\s*"findings"'
        for stage in ("validate", "mask_regression", "rollback")
    },
    "solution.json": _STAMPED,
    "solution.html": rb'content="maskwright-solution"',
    "instances.csv": rb"\Ainstance,reference,random,",
    "checks.json": rb'\A\{\s*"passed": \w+,\s*"checks"',
    "solutions.json": rb'\A\{\s*"skipped": .*,\s*"solved"',
    "metrics.json": rb'\A\{\s*"random": \{[\s\S]*"illegal_actions"',
    "report.html": rb"<title>Maskwright: ",
    "config.yaml": rb"\Aexperiment: .*\s+effort: .*\s+seed: \d+\s+out_dir: [\s\S]*\nsources:",
    ".progress.json": rb'\A\{\s*"identity": "\w*",\s*"run"',
}
"""Each output, and a pattern that ours match. A folder is known by its manifest."""

TOURNAMENT_SIGNATURES = {"tournament.json": _STAMPED, "tournament.html": rb"<title>Maskwright tournament: "}
"""A run leaves these where they are."""

RESULTS = ("trajectories", "clone", "policy", "last_policy", "checkpoint.ckpt", "metrics.json")
"""An earlier run that left one of these is kept. One that left only the checks' findings is replaced."""

_STORED_PART = re.compile(rf"{re.escape(MANIFEST)}|{re.escape(SKIPPED)}|weights\.safetensors|\d+\.npz|\.DS_Store")


def require_ours(root: Path, names: Iterable[str], trusted: Collection[str] = ()) -> None:
    """Refuse a folder in which writing the named outputs would replace a user's file.

    `trusted` are outputs that an unfinished run is known to have written, though they may be damaged since.
    """
    foreign = [str(path) for path, name in _existing(root, names) if not _is_ours(path, name, name in trusted)]
    lock = root / ".lock"
    if lock.is_file() and lock.stat().st_size:
        foreign.append(str(lock))
    require(
        not foreign,
        f"this run would replace {', '.join(foreign)}, which Maskwright did not write, or not all of. "
        "Choose another out_dir, or move your files",
    )


def require_apart(root: Path, names: Iterable[str], inputs: Iterable[Path]) -> None:
    """Refuse an input that is, or lies inside, one of the named outputs."""
    outputs = [path for path, _ in _existing(root, names)]
    for source in inputs:
        for output in outputs:
            require(
                not source.resolve().is_relative_to(output.resolve()),
                f"{source} is an input, but this run would write its own {output}. Choose another out_dir",
            )


def set_aside(root: Path, keep: Collection[str] = (), inputs: Iterable[Path] = ()) -> Path | None:
    """Clear our outputs from `root`, but for those named in `keep` and those that hold `inputs`.

    Returns the folder that they were moved to, or None where there was no result among them and they were deleted.
    """
    needed = [source.resolve() for source in inputs]
    leaving = [
        (path, name)
        for path, name in _existing(root, SIGNATURES)
        if name not in keep and _is_ours(path, name) and not any(each.is_relative_to(path.resolve()) for each in needed)
    ]
    if not any(name in RESULTS and not (path / SKIPPED).exists() for path, name in leaving):
        for path, _ in leaving:
            remove(path)
        return None
    folder = next(path for number in count(1) if not (path := root / EARLIER_RUNS / str(number)).exists())
    for path, _ in leaving:
        target = folder / path.relative_to(root)
        target.parent.mkdir(parents=True, exist_ok=True)
        path.rename(target)
    return folder


def _existing(root: Path, names: Iterable[str]) -> Iterator[tuple[Path, str]]:
    return ((path, name) for name in names for path in sorted(root.glob(name)))


def _is_ours(path: Path, name: str, trusted: bool = False) -> bool:
    if path.is_dir():
        parts = list(path.iterdir())
        if path.is_symlink() or path.suffix or not all(_STORED_PART.fullmatch(part.name) for part in parts):
            return False
        if parts in ([], [path / SKIPPED]):
            return True
        path = path / MANIFEST
    if trusted or not path.is_file():
        return trusted
    with path.open("rb") as stream:
        return re.search((SIGNATURES | TOURNAMENT_SIGNATURES)[name], stream.read(BYTES_READ)) is not None
