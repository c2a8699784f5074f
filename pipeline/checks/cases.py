"""A fault, with all that it takes to show it again."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from pipeline.actions.diff import listing
from pipeline.checks.settings import MOST_INSTANCES, MOST_STEPS
from pipeline.envs.contract import EnvSpec
from pipeline.settings import Settings, ranged

Pick: TypeAlias = tuple[int, int]
Decision: TypeAlias = tuple[Pick, ...]

Symptom = Literal[
    "violation",
    "empty",
    "raises",
    "rejected",
    "refused",
    "hidden",
    "diverges",
    "twins",
    "round_trip",
    "restored",
    "invariant",
    "accepted",
    "two_masks",
    "shared",
]

CHECK_OF: dict[Symptom, str] = {
    "violation": "contract",
    "empty": "never_empty",
    "raises": "sound",
    "rejected": "sound",
    "refused": "sound",
    "hidden": "complete",
    "diverges": "deterministic",
    "twins": "unambiguous",
    "round_trip": "round_trip",
    "restored": "snapshot",
    "invariant": "invariants",
    "accepted": "hidden_moves",
    "two_masks": "one_mask",
    "shared": "isolated",
}
HUNG = " hung: "


@dataclass(frozen=True)
class Trace:
    """An episode, or the start of one."""

    seed: int
    actions: tuple[Decision, ...] = ()

    def then(self, decision: Decision) -> "Trace":
        return Trace(self.seed, (*self.actions, decision))

    def until(self, steps: int) -> "Trace":
        return Trace(self.seed, self.actions[:steps])


@dataclass(frozen=True, kw_only=True)
class Company(Settings):
    """Legal play by several instances side by side, all decided by one seed. `steps` counts those of all."""

    seed: int = ranged(0, 0)
    instances: int = ranged(2, 2, MOST_INSTANCES)
    steps: int = ranged(1, 1, MOST_STEPS)


@dataclass(frozen=True)
class Case:
    """The fault shows at the end of `trace`.

    choices  empty: the picks after which nothing is legal; twins: the two decisions; accepted: the decision
    earlier  diverges: the episodes that the instance played before; two_masks: the other way to the observation
    cut      restored: the number of steps before the snapshot
    waiver   violation: the override under which the run could go on
    company  shared: the play side by side that shows it
    alone    restored: no second instance may be opened
    """

    symptom: Symptom
    trace: Trace
    cause: str = ""
    choices: tuple[Decision, ...] = ()
    earlier: tuple[Trace, ...] = ()
    cut: int = 0
    waiver: str | None = None
    company: Company | None = None
    alone: bool = False

    @property
    def hangs(self) -> bool:
        """Then each look at it costs a whole timeout."""
        return HUNG in self.cause


def spell(spec: EnvSpec, decision: Decision) -> str:
    """A decision by name. Points are named only where there can be several."""
    names, seen = spec.actions.layout.names, spec.observations
    pointed = seen.point_features or seen.points > 1
    picks = [f"{names[atype]} at point {point}" if pointed else names[atype] for point, atype in decision]
    return " + ".join(picks) or "no pick"


def spell_each(spec: EnvSpec, picks: list[Pick]) -> str:
    return listing([spell(spec, (pick,)) for pick in picks])


def locate_in_words(spec: EnvSpec, trace: Trace) -> str:
    if not trace.actions:
        return f"Seed {trace.seed}, at the reset."
    count, shown = len(trace.actions), 6
    last = ", ".join(spell(spec, decision) for decision in trace.actions[-shown:])
    return f"Seed {trace.seed}, step {count}: {'..., ' if count > shown else ''}{last}."
