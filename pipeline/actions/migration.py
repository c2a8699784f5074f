"""What each action of an old layout is called in a new one.

An action that keeps its name needs no declaration, wherever it moved. The rest are declared by name:

    {
        "jump": "leap",                                   # renamed
        "fire:left": "fire", "fire:right": "fire",        # merged
        "use": Depends(("eat", "drink"), holds_a_drink),  # decided by the state
        "taunt": None,                                    # dropped, with no successor
    }
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np

from pipeline.actions.layout import ActionLayout
from pipeline.actions.observations import TimeStep
from pipeline.actions.picks import NO_PICK, TYPE
from pipeline.errors import InputError
from pipeline.settings import require

NO_SUCCESSOR = -1


@dataclass(frozen=True)
class Depends:
    """An old action whose successor depends on the state.

    `choose` maps a `TimeStep` of B rows in the old layout to positions in `targets`, int or bool [B].
    It needs no environment, so it serves stored trajectories as well as live play. Its answer
    is used only in rows where the action is legal.
    """

    targets: tuple[str, ...]
    choose: Callable[[TimeStep], np.ndarray]


Changes: TypeAlias = Mapping[str, str | Depends | None]


@dataclass(frozen=True)
class Migration:
    """The mapping from an old layout's actions to a new one's, which converts masks and picks.

    It may leave old actions out, which `uncovered` lists. Converting one of those is an error.
    """

    old: ActionLayout
    new: ActionLayout
    changes: Changes = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, change in self.changes.items():
            require(name in self.old.index, f"the migration maps {name!r}, which the old layout lacks")
            require(
                isinstance(change, str | Depends | None),
                f"the migration must map {name!r} to a name, a Depends or None, got {change!r}",
            )
            for target in self.successors(name):
                require(
                    target in self.new.index,
                    f"the migration maps {name!r} to {target!r}, which the new layout lacks",
                )

    def successors(self, name: str) -> tuple[str, ...]:
        """Every new action that an old one can become."""
        change = self.changes.get(name, name if name in self.new.index else None)
        if isinstance(change, Depends):
            return change.targets
        return () if change is None else (change,)

    @cached_property
    def uncovered(self) -> tuple[str, ...]:
        """Old actions that neither kept their name nor were declared."""
        return tuple(n for n in self.old.names if n not in self.new.index and n not in self.changes)

    @cached_property
    def sources(self) -> dict[str, tuple[str, ...]]:
        """For each new action, the old ones that can become it: none if it is new, several for a merge."""
        found: dict[str, tuple[str, ...]] = dict.fromkeys(self.new.names, ())
        for name in self.old.names:
            for target in self.successors(name):
                found[target] += (name,)
        return found

    @cached_property
    def dependent(self) -> dict[str, Depends]:
        """The old actions whose successor depends on the state."""
        return {name: change for name, change in self.changes.items() if isinstance(change, Depends)}

    @cached_property
    def fixed(self) -> np.ndarray:
        """int64 [old size]: the new index, or `NO_SUCCESSOR` where there is none or the state decides."""
        successors = [() if name in self.dependent else self.successors(name) for name in self.old.names]
        return np.array([self.new.index[names[0]] if names else NO_SUCCESSOR for names in successors])

    def table(self, timestep: TimeStep) -> np.ndarray:
        """int64 [B, old size]: the new index of each action that is legal in these old time steps."""
        table = np.tile(self.fixed, (len(timestep.seat), 1))
        offered = timestep.action_mask.legal.any(1)
        for name, change in self.dependent.items():
            column = self.old.index[name]
            rows = offered[:, column]
            if rows.any():
                targets = np.array([self.new.index[target] for target in change.targets])
                table[rows, column] = targets[np.asarray(change.choose(timestep), np.int64)[rows]]
        return table

    def convert_mask(self, table: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """bool [B, P, old size] as [B, P, new size]. Actions with no successor leave no trace."""
        converted = np.zeros((*mask.shape[:2], self.new.size), bool)
        rows, points, types = np.nonzero(mask & (table != NO_SUCCESSOR)[:, None])
        converted[rows, points, table[rows, types]] = True
        return converted

    def convert_picks(self, table: np.ndarray, picks: np.ndarray) -> np.ndarray:
        """int64 [B, K, 2] with the new types, in the same order."""
        made = picks[..., TYPE] != NO_PICK
        types = np.take_along_axis(table, picks[..., TYPE] * made, axis=1)
        lost = picks[..., TYPE][made & (types == NO_SUCCESSOR)]
        if lost.size:
            raise InputError(f"{self.old.names[lost[0]]} has no successor in the new layout")
        converted = picks.copy()
        converted[..., TYPE][made] = types[made]
        return converted
