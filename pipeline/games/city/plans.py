"""Plans as planners take them: a text file a month and one CSV, in their own coordinates."""

import csv
import io
import os
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple, get_type_hints

import numpy as np

from pipeline.actions.picks import unpack
from pipeline.errors import InputError
from pipeline.files import write_text
from pipeline.games.city.batch import CityBatch
from pipeline.games.city.columns import read_text
from pipeline.games.city.state import NEVER
from pipeline.settings import require

TABLE = "builds.csv"
_MONTH_FILE = re.compile(r"month_(\d+)\.txt")


class Build(NamedTuple):
    """A row of the CSV. The budgets are from just before and just after paying for this building."""

    month: int
    agent: str
    type: str
    id: int
    slot: int
    x: float
    y: float
    angle: float
    cost: float
    income: float
    budget_before: float
    budget_after: float

    @property
    def entry(self) -> str:
        """The build as it is written in a month's text file."""
        return f"{self.id}({self.x:z.3f}, {self.y:z.3f}, 0){self.angle:z.2f}"


def export_plan(batch: CityBatch, picks: np.ndarray, folder: Path, sources: list[Path]) -> str:
    """Play `picks` [steps, K, 2] in a batch of one at its first month, and write the plan's files. Returns a summary.

    Nothing is written unless the whole plan is legal. It takes the place of an earlier plan, and of no other file.
    `sources` are the user's files that the map was read from.
    """
    builds = []
    for step, decision in enumerate(picks):
        require(batch.state.clock["playing"][0], f"the plan has {len(picks)} steps; the game ends after {step}")
        builds += _play(batch, decision)
    require(not batch.state.clock["playing"][0], f"the plan stops after {len(picks)} steps, before the game ends")
    months = range(batch.scenario.rules.months)
    files = {_month_file(month): _entries(builds, month) for month in months} | {TABLE: _table(builds)}
    for source in sources:
        clash = source.resolve() in {(folder / name).resolve() for name in files}
        require(not clash, f"the plan would overwrite {source}. Choose another folder")
    earlier = _earlier_plan(folder)
    for name, text in files.items():
        path = folder / name
        in_the_way = os.path.lexists(path) and name not in earlier and _text_of(path) != text
        require(
            not in_the_way,
            f"the plan would overwrite {path}, which maskwright did not write, or which was edited since. "
            "Move it, or choose another out_dir",
        )
    try:
        for name in earlier - files.keys():
            (folder / name).unlink()
        for name, text in files.items():  # the table goes last, since the earlier months are known by it
            write_text(folder / name, text)
    except OSError as error:
        raise InputError(f"cannot write the plan to {folder}: {error}") from None
    return _summary(batch, builds, folder)


def _earlier_plan(folder: Path) -> set[str]:
    """The names of the files that are as `export_plan` left them: a table, and the months that follow from it."""
    text = _text_of(folder / TABLE) or ""
    kinds = get_type_hints(Build).values()
    try:
        rows = list(csv.reader(io.StringIO(text)))[1:]
        builds = [Build(*(kind(cell) for kind, cell in zip(kinds, row, strict=True))) for row in rows]
    except (ValueError, csv.Error):
        return set()
    if _table(builds) != text:
        return set()
    months = [int(found[1]) for path in folder.iterdir() if (found := _MONTH_FILE.fullmatch(path.name))]
    unchanged = [month for month in months if _text_of(folder / _month_file(month)) == _entries(builds, month)]
    return {TABLE, *map(_month_file, unchanged)}


def _text_of(path: Path) -> str | None:
    """None for what no plan leaves: a link, a folder, or a file that is missing or is not text."""
    try:
        return None if path.is_symlink() else read_text(path)
    except InputError:
        return None


def _month_file(month: int) -> str:
    return f"month_{month:02d}.txt"


def _play(batch: CityBatch, decision: np.ndarray) -> list[Build]:
    scenario = batch.scenario
    clock = batch.state.clock[0]
    builds = []
    month = int(clock["month"])
    seat = int(clock["seat"])
    budget = batch.state.accounts["budget"][0, seat]
    coordinates = scenario.map_source.coordinates(batch.view(0).map)
    batch.step(decision[None])
    for slot, kind in unpack(decision):
        cost, income, _ = batch.state.terms[0, seat, slot, kind].item()
        build = Build(
            month=month,
            agent=scenario.spec.seats[seat],
            type=scenario.spec.actions.layout.names[kind],
            id=int(scenario.building_ids[seat, kind]),
            slot=slot,
            x=float(coordinates[slot, 0]),
            y=float(coordinates[slot, 1]),
            angle=float(batch.maps.sites["angle"][0, slot]),
            cost=round(cost, 2),
            income=round(income, 2),
            budget_before=round(budget, 2),
            budget_after=round(budget - cost, 2),
        )
        builds.append(build)
        budget -= cost
    return builds


def _entries(builds: list[Build], month: int) -> str:
    return ", ".join(build.entry for build in builds if build.month == month)


def _table(builds: list[Build]) -> str:
    """Names are words (the settings see to that), so no cell can be read as a formula."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([Build._fields, *builds])
    return text.getvalue()


def _summary(batch: CityBatch, builds: list[Build], folder: Path) -> str:
    scenario = batch.scenario
    scores = batch.results(np.array([0])).scores[0]
    counts = Counter((build.agent, build.type) for build in builds)
    months = scenario.rules.months
    reached = int((batch.state.access[0] < NEVER).any(0).sum())
    lines = [
        f"{len(builds)} buildings in {months} months, for a score of {scores.sum():,.0f}. "
        f"{reached:,} of {scenario.map_source.slot_count:,} slots came into range."
    ]
    for agent, score in zip(scenario.spec.seats, scores, strict=True):
        mix = ", ".join(f"{counts[agent, kind]} {kind}" for kind in scenario.settings.types)
        lines.append(f"  {agent}: {mix}; score {score:,.0f}")
    lines.append(f"Wrote {TABLE} and {_month_file(0)} to {_month_file(months - 1)} in {folder}")
    if (folder / _month_file(months)).exists():
        lines.append(f"{_month_file(months)} and any later months there are not part of this plan.")
    return "\n".join(lines)
