"""How two layouts differ, by action name."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pipeline.actions.layout import ActionLayout
from pipeline.actions.migration import Migration

SHOWN = 8


@dataclass(frozen=True)
class LayoutDiff:
    """The actions that moved, merged, appeared or vanished between two layouts. Its `str` is for users.

    `merged` maps a new action to the old ones that it took over; a rename is a merge of one.
    """

    old: ActionLayout
    new: ActionLayout
    moved: tuple[str, ...]
    merged: dict[str, tuple[str, ...]]
    appeared: tuple[str, ...]
    vanished: tuple[str, ...]

    def __bool__(self) -> bool:
        return bool(self.moved or self.merged or self.appeared or self.vanished)

    def __str__(self) -> str:
        old = self.old
        new = self.new
        sections = {
            "moved": [f"{_label(run)} {_span(run, old)} -> {_span(run, new)}" for run in _runs(self.moved, old, new)],
            "merged": [
                f"{' + '.join(map(_label, _runs(sources, old)))} -> {name}" for name, sources in self.merged.items()
            ],
            "appeared": [f"{_label(run)} at {_span(run, new)}" for run in _runs(self.appeared, new)],
            "vanished": [f"{_label(run)} from {_span(run, old)}" for run in _runs(self.vanished, old)],
        }
        lines = [f"  {title}: {listing(entries)}" for title, entries in sections.items() if entries]
        heading = f"version {old.version} ({old.size} actions) -> version {new.version} ({new.size} actions)"
        return "\n".join([heading, *(lines or ["  the same names in the same order"])])


def diff_layouts(old: ActionLayout, new: ActionLayout, migration: Migration | None = None) -> LayoutDiff:
    """Compare two layouts by action name. Without a migration, the only merges seen are segments that lost labels."""
    if migration is None:
        collapsed = [segment for segment in old.segments if segment.labels and segment.name in new.index]
        changes = {name: s.name for s in collapsed for name in s.names if name not in new.index}
        migration = Migration(old, new, changes)
    sources = migration.sources
    return LayoutDiff(
        old,
        new,
        moved=tuple(name for name, index in old.index.items() if new.index.get(name, index) != index),
        merged={name: sources[name] for name in new.names if sources[name] not in ((), (name,))},
        appeared=tuple(name for name in new.names if not sources[name]),
        vanished=tuple(name for name in old.names if not migration.successors(name)),
    )


def listing(entries: Sequence[str]) -> str:
    """The first few entries, and how many more there are."""
    rest = f" and {len(entries) - SHOWN:,} more" if len(entries) > SHOWN else ""
    return ", ".join(entries[:SHOWN]) + rest


def _runs(names: Iterable[str], *layouts: ActionLayout) -> list[list[str]]:
    """Group names of one segment that are neighbours in every layout."""
    runs: list[list[str]] = []
    for name in names:
        last = runs[-1][-1] if runs else None
        if (
            last is not None
            and last.partition(":")[0] == name.partition(":")[0]
            and all(layout.index[name] == layout.index[last] + 1 for layout in layouts)
        ):
            runs[-1].append(name)
        else:
            runs.append([name])
    return runs


def _label(run: list[str]) -> str:
    return run[0] if len(run) == 1 else f"{run[0]}..{run[-1].partition(':')[2]}"


def _span(run: list[str], layout: ActionLayout) -> str:
    first = layout.index[run[0]]
    last = layout.index[run[-1]]
    return str(first) if first == last else f"{first}-{last}"
