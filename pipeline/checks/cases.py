"""A fault, with all that it takes to show it again."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from pipeline.actions.diff import listing
from pipeline.checks.settings import MAX_INSTANCES, MAX_STEPS
from pipeline.envs.contract import EnvSpec
from pipeline.settings import Settings, ranged

Pick: TypeAlias = tuple[int, int]
"""A (point, type) pair."""
Decision: TypeAlias = tuple[Pick, ...]
"""The picks of one step."""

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
"""The kind of a fault. Replays store these words.

violation   an observation, mask or reward breaks the spec
empty       nothing is legal where a pick is required
raises      a legal action raises or hangs
rejected    a legal action is reported invalid
refused     the validator refuses a legal action
hidden      the validator accepts a masked-out action
diverges    the same seed and actions give another result
twins       two actions always lead to the same state
round_trip  an index comes back from its named action as another
restored    play from a snapshot differs
invariant   one of the environment's invariants is broken
accepted    the environment takes a masked-out action, though it rejects most
two_masks   one observation comes with two masks
shared      instances share state
"""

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
"""The check that reports each symptom."""


@dataclass(frozen=True)
class Trace:
    """A seed and the decisions played from it: an episode, or the start of one."""

    seed: int
    actions: tuple[Decision, ...] = ()

    def then(self, decision: Decision) -> "Trace":
        """This trace with one more decision."""
        return Trace(self.seed, (*self.actions, decision))

    def until(self, steps: int) -> "Trace":
        """The first `steps` decisions of this trace."""
        return Trace(self.seed, self.actions[:steps])


@dataclass(frozen=True, kw_only=True)
class SideBySide(Settings):
    """Legal play by several instances side by side, all decided by one seed. `steps` counts those of all."""

    seed: int = ranged(0, 0)
    instances: int = ranged(2, 2, MAX_INSTANCES)
    steps: int = ranged(1, 1, MAX_STEPS)


@dataclass(frozen=True)
class Case:
    """A fault and the way to it. It shows at the end of `trace`. Other fields belong to the symptom named beside them.

    choices  empty: the picks after which nothing is legal; twins: the two decisions; accepted: the decision
    earlier  diverges: the episodes that the instance played before; two_masks: the other way to the observation
    cut      restored: the number of steps before the snapshot
    waiver   violation: the override under which the run could go on
    company  shared: the play side by side that shows it
    alone    restored: no second instance may be opened
    hangs    the environment hung, so each rerun costs a whole timeout
    """

    symptom: Symptom
    trace: Trace
    cause: str = ""
    choices: tuple[Decision, ...] = ()
    earlier: tuple[Trace, ...] = ()
    cut: int = 0
    waiver: str | None = None
    company: SideBySide | None = None
    alone: bool = False
    hangs: bool = False


def describe_decision(spec: EnvSpec, decision: Decision) -> str:
    """A decision by name. Points are named only where there can be several."""
    names = spec.actions.layout.names
    seen = spec.observations
    pointed = seen.point_features or seen.points > 1
    picks = [f"{names[atype]} at point {point}" if pointed else names[atype] for point, atype in decision]
    return " + ".join(picks) or "no pick"


def describe_picks(spec: EnvSpec, picks: list[Pick]) -> str:
    """The first few of these picks by name, for a message."""
    return listing([describe_decision(spec, (pick,)) for pick in picks])


def describe_trace(spec: EnvSpec, trace: Trace) -> str:
    """A sentence that gives the seed, the step and the last few actions."""
    if not trace.actions:
        return f"Seed {trace.seed}, at the reset."
    count = len(trace.actions)
    shown = 6
    last = ", ".join(describe_decision(spec, decision) for decision in trace.actions[-shown:])
    return f"Seed {trace.seed}, step {count}: {'..., ' if count > shown else ''}{last}."
