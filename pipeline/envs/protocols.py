"""What a `BatchEnv` may do beyond its four required methods. Each protocol unlocks one feature.

A batch has an ability if it defines the protocol's methods, with or without inheriting from it.
One that knows only at run time, as an adapter does, raises `Unsupported` from the method.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, Literal, Protocol, TypeVar, cast

import numpy as np

from pipeline.actions.constraints import PickRules, Refine
from pipeline.actions.observations import TimeStep
from pipeline.envs.contract import BatchEnv, Unsupported

P = TypeVar("P")
Copying = Literal["hooks", "attributes", "replay"]
"""How a user's game is copied: by its own `save_snapshot`, attribute by attribute, or by playing its moves again."""


class Experts(Protocol):
    """Scripted players, to clone and to compare with."""

    def expert(self, name: str, rows: np.ndarray, rules: PickRules) -> np.ndarray:
        """The picks, [n, K, 2], of one of `Environment.experts`."""


class MaskCallback(Protocol):
    """A mask that depends on the step's earlier picks. `ActionSpec.refined` says that it must be asked."""

    def refine(self, rows: np.ndarray, picks: np.ndarray) -> np.ndarray:
        """bool [n, P, T], which narrows the action mask after `picks` [n, k, 2], for k >= 0."""


class SeatViews(Protocol):
    """A cheaper `observe`, for when scripted players hold some of the seats."""

    def observe_for(self, seats: np.ndarray) -> TimeStep:
        """As `observe`, but observations are read only where the seat to act is true in `seats`, bool [size, S]."""


class FinalViews(Protocol):
    """Every agent's last observation in a truncated episode, to bootstrap its value from."""

    def final_views(self, rows: np.ndarray, seat: int) -> tuple[np.ndarray, TimeStep]:
        """Returns bool [n], true where `seat` was still in the game, and what it sees in those rows alone.

        Call it at most once for each seat, after `observe`. The next call may reuse the arrays.
        """


class Snapshots(Protocol):
    """Saving and restoring a row. The checks branch from snapshots, and training resumes exactly from them."""

    def snapshot(self, row: int) -> Any:
        """A copy of a row's whole state. A dict of numeric NumPy arrays also goes into checkpoints."""

    def restore(self, row: int, snapshot: Any) -> None:
        """Put a snapshot from any row of an equally configured batch into this row."""


class StateCopies(Protocol):
    """Lets tree search branch in an unchanged game. A batch without it is branched by its `Snapshots`."""

    def copy_states(self, rows: np.ndarray, copying: Copying) -> list[Any]:
        """The state of each of these games, which are in play."""

    def load_states(self, rows: np.ndarray, states: Sequence[Any]) -> None:
        """Put states from any equally configured batch into these rows. A row that is given None sits out."""


class HiddenInformation(Protocol):
    """Lets tree search look ahead in a game with hidden cards or dice, without reading them."""

    def resample_hidden(self, rows: np.ndarray, seeds: np.ndarray) -> None:
        """Redraw all that the seat to act cannot see, the chance to come included.

        The result depends on what that seat sees and on the row's seed alone. Its observation and mask stay.
        """


class Histories(Protocol):
    """Lets training keep its best episode."""

    def episode(self, row: int) -> tuple[int, np.ndarray] | None:
        """The seed of the row's episode and its picks so far, [steps, K, 2]. None where they are not known."""


class Transcripts(Protocol):
    """Lets a solution be written in the user's own terms."""

    def transcript(self, row: int) -> tuple[list[Any], Any]:
        """The actions of the row's episode as the user's `step` took them, and its last `info`."""


class SinglePicks(Protocol):
    """Lets the rollback check compare a step of several picks with the same picks one by one."""

    def place(self, row: int, point: int, atype: int) -> None:
        """Apply one pick while time stands still. The row's next `step` completes the decision."""


class Validator(Protocol):
    """Lets the checks find the legal actions that a mask hides."""

    def accepts(self, row: int, point: int, atype: int) -> bool:
        """The rules' own verdict on a first pick, reached without the mask. Changes nothing."""


class NamedActions(Protocol):
    """Lets the checks find an encoding that shifts an index."""

    def round_trip(self, row: int, atype: int) -> int:
        """Turn a legal index into the environment's own form of the action, and that back into an index."""


class Invariants(Protocol):
    """Properties of the state for the checks to watch."""

    def violations(self, row: int) -> list[str]:
        """The invariants that this row breaks now."""


class Drawing(Protocol):
    """Pictures for the report's replay."""

    def draw(self, row: int) -> str:
        """One frame: HTML or SVG with inline styles, no scripts and all text escaped."""


class TextRendering(Protocol):
    """The game's own picture for `maskwright play`."""

    def text(self, row: int) -> str:
        """One frame, which may hold ANSI colours."""


class Descriptions(Protocol):
    """Captions for the report's replay."""

    def describe(self, row: int, point: int, atype: int) -> str:
        """A legal pick, in words."""


class Curriculum(Protocol):
    """An environment that changes as training goes on."""

    def set_progress(self, progress: float) -> None:
        """Told the share of training that is done, and 0 when a run starts. Never called for evaluation."""


class TrainingMetrics(Protocol):
    """The environment's own training curves."""

    def training_metrics(self) -> dict[str, float]:
        """Metrics of the steps since the last call."""


class TrainingState(Protocol):
    """What the environment adapts during training, beyond any episode. It goes into checkpoints."""

    def training_state(self) -> Any:
        """JSON data."""

    def load_training_state(self, state: Any) -> None:
        """Take back what `training_state` gave."""


class Lagging(Protocol):
    """Slow rows that fall behind during training, so that they do not hold up the fast ones."""

    def allow_lag(self, rollout_steps: int) -> None:
        """Told, before training starts, that the caller heeds `busy`. The checks never say so."""

    def busy(self) -> np.ndarray | None:
        """bool [size]: rows still playing an earlier pick. They take none, and get its result later."""


class Relabelling(Protocol):
    """Hindsight experience, which PPO imitates in an auxiliary loss."""

    def hindsight(self) -> tuple[TimeStep, np.ndarray] | None:
        """The steps and picks of episodes that failed since the last call, under the goals that they did reach."""


class RolloutScope(Protocol):
    """Set-up that a batch would otherwise repeat at every step."""

    def rollout_scope(self) -> AbstractContextManager[None]:
        """A context around one rollout of training. Results must be the same without it."""


def optional(env: BatchEnv, protocol: type[P]) -> P | None:
    """`env`, if it has the protocol's methods."""
    return cast(P, env) if all(hasattr(env, name) for name in _methods(protocol)) else None


def required(env: BatchEnv, protocol: type[P]) -> P:
    """`env`, which must have the protocol's methods. Raises `Unsupported` otherwise."""
    for name in _methods(protocol):
        if not hasattr(env, name):
            raise Unsupported(f"the environment has no {name}() method")
    return cast(P, env)


def observe_for(env: BatchEnv, seats: np.ndarray) -> TimeStep:
    """`SeatViews.observe_for` where the batch has it, and otherwise `observe`."""
    views = optional(env, SeatViews)
    return env.observe() if views is None else views.observe_for(seats)


def refiner(env: BatchEnv, rows: np.ndarray) -> Refine | None:
    """The mask callback of these rows, where the action space has one."""
    return partial(required(env, MaskCallback).refine, rows) if env.spec.actions.refined else None


def rollout_scope(env: BatchEnv) -> AbstractContextManager[None]:
    """`RolloutScope.rollout_scope` where the batch has it."""
    scope = optional(env, RolloutScope)
    return nullcontext() if scope is None else scope.rollout_scope()


def set_progress(env: BatchEnv, progress: float) -> None:
    """Tell a batch with a curriculum how much of training is done."""
    if (curriculum := optional(env, Curriculum)) is not None:
        curriculum.set_progress(progress)


def allow_lag(env: BatchEnv, rollout_steps: int) -> None:
    """Let a batch with slow rows have them fall behind."""
    if (lagging := optional(env, Lagging)) is not None:
        lagging.allow_lag(rollout_steps)


def _methods(protocol: type) -> list[str]:
    return [name for name in vars(protocol) if name[0] != "_"]
