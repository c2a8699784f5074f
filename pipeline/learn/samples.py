"""What a rollout hands to the update."""

from dataclasses import dataclass, field

import numpy as np

from pipeline.policy.decisions import Choices, Distributions
from pipeline.records import Array, Record


@dataclass(frozen=True)
class Samples(Record):
    """N decisions on the device. Each array is float32 [N], but for `state`, which is [N, H].

    state   a recurrent policy's memory before the decision
    anchor  the clone's view of the decision
    weight  its importance weight, which is 1 unless it was sampled before the last update
    """

    choices: Choices
    log_prob: Array
    values: Array = None
    advantages: Array = None
    returns: Array = None
    state: Array = None
    anchor: Distributions | None = None
    weight: Array = None


@dataclass
class Tally:
    """What a rollout saw, for the curves and for messages."""

    scores: list[np.ndarray] = field(default_factory=list)
    picks: int = 0
    decisions: int = 0
    rejected: int = 0
    largest_reward: float = 0.0


@dataclass(frozen=True)
class Rollout:
    """`stream` [N] is equal for decisions that one seat made one after another in one episode.

    `spans` is how many times `ppo.num_steps` were played: more than once only until some decision is complete.
    """

    samples: Samples
    stream: np.ndarray
    tally: Tally
    spans: int = 1
