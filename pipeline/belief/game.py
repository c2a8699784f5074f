"""What a game supplies. The layer does the rest: macros, computed queries, the mask, rewards and the policy's input."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple

from pipeline.aliases import renamed_field
from pipeline.belief.atoms import Belief
from pipeline.belief.gate import Gate, Option


@dataclass(frozen=True)
class Task:
    """What an episode asks for.

    `goal` names one of the hypergraph's, `text` is what the policy is told, and `limit` counts game steps.
    """

    name: str
    goal: str
    text: str
    limit: int


class Act(NamedTuple):
    """An execute action, a link or one of the game's own queries. It may take up to `budget` game steps."""

    operator: str
    variant: str
    first: int
    second: int
    budget: int


class Result(NamedTuple):
    """What came of an `Act`.

    `steps` is 0 for a query. A `refused` action had none of its effects, and an `incomplete` one not all.
    """

    steps: int
    refused: bool = False
    incomplete: bool = False


@renamed_field("figures", "metrics")
@dataclass(frozen=True)
class Ending:
    """How an episode ended. `score` is free of shaping. Every ending of a game has the same `metrics`."""

    success: bool
    score: float
    metrics: dict[str, float] = field(default_factory=dict)


class Game(ABC):
    """Plays one episode after another, and writes what it perceives into `belief`.

    After `perform`, the layer lets the time pass, assumes the edge's effects, and then calls `ground`.
    """

    over = False
    """The game itself has ended. The layer keeps the step limit."""

    progress = 0.0
    """How far the task has come, where the game can tell. Each new high is rewarded."""

    def __init__(self, belief: Belief) -> None:
        self.belief = belief

    @abstractmethod
    def begin(self, seed: int) -> Task:
        """Start an episode on a cleared belief. `ground` is called next."""

    @abstractmethod
    def perform(self, act: Act) -> Result:
        """Carry out one edge of the hypergraph in the game."""

    @abstractmethod
    def ground(self) -> None:
        """Parse what the game has shown since the last call into atoms."""

    @abstractmethod
    def text(self) -> str:
        """What the last `perform` or `begin` showed, as a language model would read it."""

    @abstractmethod
    def ending(self) -> Ending:
        """How the episode stands, once it is over or out of steps."""

    @abstractmethod
    def distance(self, first: int, second: int) -> float:
        """For `relation_between`: steps between two entities, or from `self` if `second` is NOBODY. -1 is unknown."""

    @abstractmethod
    def advise(self, gate: Gate) -> Option:
        """The expert's choice among `gate.options`."""

    def screen(self) -> str:
        """Plain text for the replay."""
        return self.text()

    def close(self) -> None:  # noqa: B027
        """Release processes and files."""
