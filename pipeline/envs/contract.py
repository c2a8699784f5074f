"""The interface that every environment implements, built in or a user's.

An `Environment` holds the settings and makes batches. A `BatchEnv` plays episodes, many at a time.
What a batch may do besides is in `protocols.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import TracebackType
from typing import Any, ClassVar, Literal, Protocol, Self

import numpy as np

from pipeline.actions.layout import ActionLayout, ActionSpec
from pipeline.actions.migration import Migration
from pipeline.actions.observations import ObservationSpec, TimeStep
from pipeline.aliases import adopt_renamed_method, renamed_field
from pipeline.errors import EnvironmentFault
from pipeline.records import Record

SEED_BLOCK = 2**20
SEED_LIMIT = 2**31
"""Episodes' seeds lie below the limit: a block for evaluation, a block for validation, and the rest for training."""
Split = Literal["train", "validation", "test"]
Information = Literal["perfect", "hidden", "unknown"]
"""perfect  every seat sees the whole state, and nothing is left to chance once the game has begun
hidden   some of the state or the chance to come is unseen, and the batch can redraw it: see `HiddenInformation`
unknown  neither is promised
"""


class Unsupported(NotImplementedError):
    """The environment lacks an optional ability. A check that needs it is skipped, with this text as the reason."""


class EnvironmentHang(EnvironmentFault):
    """A call into the environment did not return in time. Each attempt to repeat it costs a whole timeout."""


@dataclass(frozen=True)
class Objective:
    """The metric by which episodes are ranked, in place of their score."""

    name: str
    minimise: bool = False


@dataclass(frozen=True)
class EnvSpec:
    """An environment's action space, observation space and agents.

    `seats` names the agents. `competitive` ones are rivals, scored one by one. Others are a team, whose scores add up.
    """

    name: str
    actions: ActionSpec
    observations: ObservationSpec
    seats: tuple[str, ...] = ("player",)
    competitive: bool = False
    objective: Objective | None = None

    def fitness(self, scores: np.ndarray, metrics: dict[str, np.ndarray]) -> np.ndarray:
        """[n]: what n episodes are ranked by, where higher is better. `scores`, [n], serve without an objective."""
        if self.objective is None:
            return scores
        values = metrics[self.objective.name][:, 0]
        return -values if self.objective.minimise else values


@dataclass(frozen=True)
class StepResult(Record):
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
        """bool [B]: the episode is over, terminated or truncated."""
        return self.terminated | self.truncated


@renamed_field("figures", "metrics")
@dataclass(frozen=True)
class EpisodeStats:
    """The results of n finished episodes. `scores` and each metric are float64 [n, S], free of shaping and scaling.

    `measures` names the metrics that are the user's own. They get training curves, and are NaN where not given.
    """

    scores: np.ndarray
    metrics: dict[str, np.ndarray] = field(default_factory=dict)
    measures: tuple[str, ...] = ()

    @classmethod
    def joined(cls, parts: Sequence["EpisodeStats"], order: np.ndarray) -> "EpisodeStats":
        """The episodes of all the parts, in this order."""

        def column(name: str) -> np.ndarray:
            return np.concatenate([part.metrics.get(name, np.full_like(part.scores, np.nan)) for part in parts])[order]

        names = dict.fromkeys(name for part in parts for name in part.metrics)
        measures = dict.fromkeys(name for part in parts for name in part.measures)
        scores = np.concatenate([part.scores for part in parts])[order]
        return cls(scores, {name: column(name) for name in names}, tuple(measures))


Outcome = StepResult
Results = EpisodeStats
"""The names in the first release."""


@dataclass(frozen=True)
class Instance:
    """A problem that is read from a file. `reference` is its best known objective or, without one, score."""

    name: str
    path: Path
    reference: float | None = None


@dataclass(frozen=True)
class Bound:
    """A solver's answer for one seed. No play scores above `value`. `plan`, picks [steps, K, 2], scores `objective`."""

    value: float
    objective: float
    plan: np.ndarray


class RawCodec(Protocol):
    """An adapter's translation of a user's raw observations, masks and actions. A saved policy stores it."""

    @property
    def masked(self) -> bool:
        """False for an environment that has no mask at all."""

    def to_json(self) -> dict[str, Any]:
        """The stored form."""


class BatchEnv(ABC):
    """A vectorised environment: `size` independent episodes, one in each row.

    Nothing resets by itself: a finished row sits out until `reset`. Rows start out finished.
    Arguments called `rows` are int64 [n].
    """

    spec: EnvSpec
    size: int
    heuristic_mask = False
    """The mask is a guess, so a rejected action counts in the environment's metrics and not as an illegal one."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        adopt_renamed_method(cls, "training_figures", "training_metrics")

    @abstractmethod
    def reset(self, rows: np.ndarray, seeds: np.ndarray) -> None:
        """Start an episode in each row. The seed, below `SEED_LIMIT`, decides all of its randomness."""

    @abstractmethod
    def observe(self) -> TimeStep:
        """Every row's observation and action mask. A finished row has no legal action. The arrays may be reused."""

    @abstractmethod
    def step(self, picks: np.ndarray) -> StepResult:
        """Play int64 [size, K, 2], for any K. Built-in simulators raise `IllegalActionError` and change nothing."""

    @abstractmethod
    def results(self, rows: np.ndarray) -> EpisodeStats:
        """Scores and metrics of the episodes that these rows have just finished."""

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

    opponents: tuple[str, ...] = ()
    """Further scripted players, which `Experts` serves too. They play only where a setting names them."""

    information: Information = "unknown"
    """What a copy of the state holds beyond what the seat to act sees. Tree search depends on it."""

    mask_baseline: Path | None = None
    """The mask baseline that ships with the environment."""

    baseline_steps = 2_000
    """The steps that a mask baseline records. Every run replays them, so a slow simulator takes fewer."""

    codec: RawCodec | None = None
    """For a user's environment: the translation of its raw observations, masks and actions."""

    notes: tuple[str, ...] = ()
    """What the user should know about how the environment was read. Validation shows them as a warning."""

    earlier_layouts: tuple[ActionLayout, ...] = ()
    """Older layouts that `under` can still play. Mask regression holds each in lockstep with today's."""

    single_instance = False
    """Only one instance can be open at a time, as with an outside simulator. Close one batch before making another."""

    instances: tuple[Instance, ...] = ()
    """What seeds stand for, in turn. Empty where a seed draws its own instance."""

    step_limit: int | None = None
    """The length at which an adapter truncates episodes that the environment itself does not end."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        adopt_renamed_method(cls, "digest", "aggregate_metrics")

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    def most_rows(self, wanted: int) -> int:
        """The largest batch, up to `wanted`, that `make` can build."""
        return 1 if self.single_instance else wanted

    @abstractmethod
    def make(self, size: int, *, strict: bool = False) -> BatchEnv:
        """Build a batch of `size` rows. `strict` is for the checks: it verifies the contract at every step."""

    def split(self, name: Split) -> "Environment":
        """The environment that serves validation or the test. It may differ from this one in its number of items."""
        return self

    def make_unseeded(self, size: int) -> BatchEnv:
        """A batch whose resets leave the global generators and the spaces unseeded."""
        raise Unsupported("the environment draws from no global generator")

    def migration(self, old: ActionLayout) -> Migration:
        """From an older layout to this one. Override it to declare what does not follow from the names."""
        return Migration(old, self.spec.actions.layout)

    def under(self, old: ActionLayout) -> "Environment":
        """The same game, with the same settings and the same random draws for a seed, in an older layout."""
        raise Unsupported("the environment cannot be played in an older layout")

    def sources(self) -> list[Path]:
        """The user's files that the environment is made from."""
        return []

    def bound(self, seed: int) -> Bound:
        """A solver's limit on the score of a team."""
        raise Unsupported("the environment has no solver")

    def is_same_instance(self, seed: int, other: int) -> bool:
        """Whether two seeds are known to start from one state."""
        return seed == other

    def draws_after_reset(self, seed: int, picks: np.ndarray) -> bool:
        """Whether this episode, picks [steps, K, 2], may draw random numbers as it goes. Search would foresee them."""
        return True

    def record(self, seed: int, picks: np.ndarray) -> dict[str, Any]:
        """The episode that `picks`, [steps, K, 2], play from `seed`, in the environment's own JSON format."""
        raise Unsupported("the environment has no format for records")

    def play(
        self,
        advise: Callable[[TimeStep], np.ndarray],
        *,
        seed: int,
        seat: int,
        record_path: Path | None,
        search: Callable[[BatchEnv], int] | None = None,
    ) -> None:
        """Seat a person in the terminal. `advise` gives a policy's probabilities, [T], for a batch of one.

        `search` gives tree search's action in a batch of one. It is passed only with `search.simulations`.
        """
        raise Unsupported("the environment cannot be played in the terminal")

    def export_plan(self, seed: int, picks: np.ndarray, folder: Path) -> str:
        """Write one episode, picks [steps, K, 2], as files for its users. Returns a summary."""
        raise Unsupported("the environment has no plans to export")

    def aggregate_metrics(self, metrics: dict[str, np.ndarray]) -> dict[str, float]:
        """Reduce the episodes' metrics, each [episodes, scored seats], to the numbers in `metrics.json`."""
        return {name: float(np.nanmean(values)) for name, values in metrics.items()}

    def digest(self, figures: dict[str, np.ndarray]) -> dict[str, float]:
        """The name of `aggregate_metrics` in the first release."""
        return Environment.aggregate_metrics(self, figures)
