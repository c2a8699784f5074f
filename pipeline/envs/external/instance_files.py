"""Named instances: the files of each split, and their reference values."""

import csv
import glob
import math
import os
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

from pipeline.actions.diff import listing
from pipeline.envs.contract import Split
from pipeline.envs.external.settings import InstanceSettings
from pipeline.errors import InputError
from pipeline.files import file_digest
from pipeline.settings import require

SPLITS: tuple[Split, ...] = ("train", "validation", "test")
MOST_INSTANCES = 100_000


def list_instances(settings: InstanceSettings) -> dict[Split, tuple[Path, ...]]:
    """Each split's files. One without a list takes that of the split before it."""
    reference = Path(settings.reference).resolve() if settings.reference else None
    found: dict[Split, tuple[Path, ...]] = {}
    paths: tuple[Path, ...] = ()
    for split in SPLITS:
        given = getattr(settings, split)
        entries = [given] if isinstance(given, str) else given
        listed = (path for entry in entries for path in _expand(entry, f"env.instances.{split}"))
        paths = tuple(dict.fromkeys(path for path in listed if path.resolve() != reference)) or paths
        require(len(paths) <= MOST_INSTANCES, f"env.instances.{split} lists over {MOST_INSTANCES:,} files")
        found[split] = paths
    return found


def instance_names(paths: Sequence[Path]) -> list[str]:
    """Each file's name without its suffix or, where two would be the same, its whole path with dashes."""
    stems = [path.stem for path in paths]
    if len({stem.lower() for stem in stems}) == len(stems):
        return stems
    return ["-".join(path.parts[bool(path.anchor) :]) for path in paths]


def overlaps(lists: dict[Split, tuple[Path, ...]]) -> Iterator[str]:
    """A sentence for each two splits that hold files with the same content."""
    digests = {path: file_digest(path) for paths in lists.values() for path in paths}
    for first, second in combinations(SPLITS, 2):
        earlier = {digests[path] for path in lists[first]}
        if shared := [path.name for path in lists[second] if digests[path] in earlier]:
            yield f"{len(shared):,} of the {second} instances are also in {first}, so not unseen: {listing(shared)}."


def read_references(path: Path, instances: Sequence[Path]) -> dict[Path, float]:
    """From a table with an instance's name and its value in each row. Rows that name no instance are passed over."""
    require(path.is_file(), f"env.instances.reference: {path} does not exist")
    spellings = zip(instances, instance_names(instances), strict=True)
    known = {name.lower(): instance for instance, own in spellings for name in (own, instance.name, str(instance))}
    values: dict[Path, float] = {}
    for number, line in enumerate(path.read_text(encoding="utf-8-sig", errors="replace").splitlines(), 1):
        delimiter = next((each for each in ";\t," if each in line), " ")
        name, *cells = [
            cell.strip() for row in csv.reader([line], delimiter=delimiter) for cell in row if cell.strip()
        ] or [""]
        if instance := known.get(name.lower()):
            value = _reference(cells, f"{path}, line {number}")
            require(
                values.setdefault(instance, value) == value, f"{path}, line {number}: {name} has another value above"
            )
    require(values, f"no row of {path} starts with the name of a test instance, such as {instances[0].stem}")
    return values


def _reference(cells: list[str], where: str) -> float:
    require(len(cells) == 1, f"{where}: expected a name and one value, got {len(cells)} values after the name")
    whole, comma, fraction = cells[0].partition(",")
    require(not comma or len(fraction) != 3, f"{where}: the comma in {cells[0]} may mark decimals or thousands")
    try:
        value = float(f"{whole}.{fraction}" if comma else whole)
    except ValueError:
        raise InputError(f"{where}: {cells[0]!r} is no number") from None
    require(math.isfinite(value), f"{where}: {cells[0]!r} is no number")
    return value


def _expand(entry: str, key: str) -> list[Path]:
    """A file, the visible files of a folder, or the files that match a pattern, in the order of their names."""
    if os.path.isfile(entry):  # noqa: PTH113  (pathlib raises on a text that is too long for a name)
        return [Path(entry)]
    pattern = f"{glob.escape(entry)}/*" if os.path.isdir(entry) else entry  # noqa: PTH112
    paths = sorted(path for name in glob.glob(pattern, recursive=True) if (path := Path(name)).is_file())  # noqa: PTH207
    require(paths, f"{key}: no file matches {entry}")
    return paths
