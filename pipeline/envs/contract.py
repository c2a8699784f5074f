"""The one door for every environment, built in or a user's."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from pipeline.actions.constraints import PickRules, Refine
from pipeline.actions.layout import ActionLayout, ActionSpec
from pipeline.actions.migration import Migration
from pipeline.actions.observations import ObservationSpec, Turn
from pipeline.records import Record

if TYPE_CHECKING:
    from pipeline.envs.external.codec import Codec

SEED_BLOCK, SEED_LIMIT = 2**20, 2**31
"""Episodes' seeds lie below the limit: a block for evaluation, a block for validation, and the rest for training."""


class Unsupported(NotImplementedError):
    """An optional part of the contract is missing. Checks show the text as their reason for skipping."""


@dataclass(frozen=True)
class EnvSpec:
    """`competitive` seats are rivals, scored one by one; other seats are a team whose scores add up."""

    name: str
    actions: ActionSpec
    observations: ObservationSpec
    seats: tuple[str, ...] = ("player",)
    competitive: bool = False


@dataclass(frozen=True)
class Outcome(Record):
    """One step of B environments with S seats. Rows that sat out hold zeros.

    rewards     float64 [B, S]  what each seat learns from, whoever acted
    terminated  bool [B]
    truncated   bool [B]        cut short: the next `observe` shows the state to bootstrap from
    duration    float32 [B]     game time that passed, the exponent of the discount
    rejected    bool [B]        the environment reported the action as invalid, and did not raise
    """

    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    duration: np.ndarray
    rejected: np.ndarray

    @property
    def done(self) -> np.ndarray:
        return self.terminated | self.truncated


@dataclass(frozen=True)
class Results:
    """Finished episodes. `scores` and each figure are float64 [n, S], free of shaping and scaling."""

    scores: np.ndarray
    figures: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Bound:
    """No play of one seed scores above `value`. `plan`, picks [steps, K, 2], scores `objective`."""

    value: float
    objective: float
    plan: np.ndarray


class BatchEnv(ABC):
    """`size` independent episodes. Nothing resets by itself: a finished row sits out until `reset`.

    Rows start out finished. `rows` arguments are int64 [n]. Methods that raise `Unsupported` are optional.
    """

    spec: EnvSpec
    size: int
    heuristic_mask = False
    """The mask is a guess, so a rejected action is a figure of the environment's and not an illegal one."""

    @abstractmethod
    def reset(self, rows: np.ndarray, seeds: np.ndarray) -> None:
        """Start an episode in each row. The seed, below `SEED_LIMIT`, decides all of its chance."""

    @abstractmethod
    def observe(self) -> Turn:
        """The turn of every row. Nothing is legal in a finished one. The next call may reuse the arrays."""

    @abstractmethod
    def step(self, picks: np.ndarray) -> Outcome:
        """Play int64 [size, K, 2], for any K. Built-in simulators raise `IllegalActionError` and change nothing."""

    @abstractmethod
    def results(self, rows: np.ndarray) -> Results:
        """Scores and figures of the episodes that these rows have just finished."""

    def observe_for(self, seats: np.ndarray) -> Turn:
        """As `observe`, but observations are read only where the seat to act is true in `seats`, bool [size, S]."""
        return self.observe()

    def final_views(self, rows: np.ndarray, seat: int) -> tuple[np.ndarray, Turn]:
        """What `seat` sees in rows that were just truncated, so that every seat is valued on its own observation.

        Returns bool [n], true where the seat was still in the game, and the turns of those rows alone.
        Call it at most once for each seat, after `observe`. The next call may reuse the arrays.
        """
        raise Unsupported("the environment shows only the seat that would act next")

    def expert(self, name: str, rows: np.ndarray, rules: PickRules) -> np.ndarray:
        """The picks, [n, K, 2], of one of `Environment.experts`."""
        raise Unsupported("the environment has no expert")

    def refine(self, rows: np.ndarray, picks: np.ndarray) -> np.ndarray:
        """With `ActionSpec.refined`: bool [n, P, T], narrowing the offer after `picks` [n, k, 2], k >= 0."""
        raise Unsupported("the environment has no mask callback")

    def refiner(self, rows: np.ndarray) -> Refine | None:
        return partial(self.refine, rows) if self.spec.actions.refined else None

    def place(self, row: int, point: int, atype: int) -> None:
        """Apply one pick while time stands still. The row's next `step` completes the decision."""
        raise Unsupported("the environment cannot apply a pick without advancing time")

    def snapshot(self, row: int) -> Any:
        """A copy of a row's whole state. A dict of NumPy arrays can also go into checkpoints."""
        raise Unsupported("the environment has no snapshots")

    def restore(self, row: int, snapshot: Any) -> None:
        """Put a snapshot from any row of an equally configured batch into this row."""
        raise Unsupported("the environment has no snapshots")

    def accepts(self, row: int, point: int, atype: int) -> bool:
        """The rules' own verdict on a first pick, reached without the mask. Changes nothing."""
        raise Unsupported("the environment has no validator of its own")

    def round_trip(self, row: int, atype: int) -> int:
        """Turn a legal index into the environment's own form of the action, and that back into an index."""
        raise Unsupported("the environment has no named form of its actions")

    def violations(self, row: int) -> list[str]:
        """The environment's own invariants that this row breaks now."""
        raise Unsupported("the environment declares no invariants")

    def draw(self, row: int) -> str:
        """One frame of a replay: HTML or SVG with inline styles, no scripts and all text escaped."""
        raise Unsupported("the environment cannot draw itself")

    def describe(self, row: int, point: int, atype: int) -> str:
        """A pick that is on offer, in words."""
        raise Unsupported("the environment has no words for its points")

    def set_progress(self, progress: float) -> None:  # noqa: B027
        """Told the share of training that is done, and 0 when a run starts. Never called for evaluation."""

    def allow_lag(self, rollout_steps: int) -> None:  # noqa: B027
        """Told, before training starts, that its caller heeds `busy`. The checks never say so."""

    def busy(self) -> np.ndarray | None:
        """bool [size]: rows still playing an earlier pick. They take none, and get its outcome later."""
        return None

    def training_figures(self) -> dict[str, float]:
        """For the curves: figures of the steps since the last call."""
        return {}

    def training_state(self) -> Any:
        """JSON data that training has adapted, beyond any episode. It goes into checkpoints."""
        return None

    def load_training_state(self, state: Any) -> None:  # noqa: B027
        """Take back what `training_state` gave."""

    def hindsight(self) -> tuple[Turn, np.ndarray] | None:
        """Turns and picks of episodes that failed since the last call, relabelled with goals that they did reach."""
        return None

    def close(self) -> None:  # noqa: B027
        """Release workers and other resources."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()


class Environment(ABC):
    """An environment with its settings. Construction reads its files and raises `InputError` for bad ones."""

    settings_type: ClassVar[type]
    """The dataclass that the `env` section of the config becomes."""

    spec: EnvSpec
    experts: tuple[str, ...] = ()
    """Scripted experts by name. The best on validation seeds is cloned."""

    mask_baseline: Path | None = None
    """The mask baseline that ships with the environment."""

    codec: "Codec | None" = None
    """For a user's environment: the translation of its raw observations, masks and actions."""

    notes: tuple[str, ...] = ()
    """What the user should know about how the environment was read. Validation shows them as a warning."""

    earlier_layouts: tuple[ActionLayout, ...] = ()
    """Older layouts that `under` can still play. Mask regression holds each in lockstep with today's."""

    single_instance = False
    """Only one instance can be open at a time, as with an outside simulator. Close one batch before making another."""

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    def most_rows(self, wanted: int) -> int:
        """The largest batch, up to `wanted`, that `make` can build."""
        return 1 if self.single_instance else wanted

    @abstractmethod
    def make(self, size: int, *, strict: bool = False) -> BatchEnv:
        """`strict` is for the checks: spend time on verifying the contract at every step."""

    def make_unseeded(self, size: int) -> BatchEnv:
        """A batch whose resets leave the global generators and the spaces unseeded."""
        raise Unsupported("the environment draws from no global generator")

    def migration(self, old: ActionLayout) -> Migration:
        """From an older layout to this one. Override it to declare what does not follow from the names."""
        return Migration(old, self.spec.actions.layout)

    def under(self, old: ActionLayout) -> "Environment":
        """The same game, with the same settings and the same chance for a seed, in an older layout."""
        raise Unsupported("the environment cannot be played in an older layout")

    def sources(self) -> list[Path]:
        """The user's files that the environment is made from."""
        return []

    def bound(self, seed: int) -> Bound:
        """A solver's limit on the score of a team."""
        raise Unsupported("the environment has no solver")

    def record(self, seed: int, picks: np.ndarray) -> dict[str, Any]:
        """The episode that `picks`, [steps, K, 2], play from `seed`, in the environment's own JSON format."""
        raise Unsupported("the environment has no format for records")

    def play(self, advise: Callable[[Turn], np.ndarray], *, seed: int, seat: int, record_path: Path | None) -> None:
        """Seat a person in the terminal. `advise` gives a policy's probabilities, [T], for a batch of one."""
        raise Unsupported("the environment cannot be played in the terminal")

    def export_plan(self, seed: int, picks: np.ndarray, folder: Path) -> str:
        """Write one episode, picks [steps, K, 2], as files for its users. Returns a summary."""
        raise Unsupported("the environment has no plans to export")

    def digest(self, figures: dict[str, np.ndarray]) -> dict[str, float]:
        """Reduce figures, each [episodes, scored seats], to those for `metrics.json`."""
        return {name: float(values.mean()) for name, values in figures.items()}
