"""Whatever can act in evaluation: random play, a scripted expert, a policy or a fixed plan."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from pipeline.actions.constraints import PickRules, random_picks
from pipeline.actions.observations import TimeStep
from pipeline.actions.picks import NO_PICK, POINT, TYPE
from pipeline.envs.contract import BatchEnv
from pipeline.envs.protocols import Experts, refiner, required
from pipeline.errors import EnvironmentFault
from pipeline.evaluation.seeds import Stream, stream

if TYPE_CHECKING:
    import torch

    from pipeline.policy.decoder import Decoder
    from pipeline.policy.network import Network


class Player(ABC):
    """Something that chooses actions in some rows of one batch environment."""

    reads_observations = False
    """It needs more than the mask, so the environment must compute its observations."""
    deterministic = False
    """It draws no random numbers itself. Whether an expert does is found by looking into the environment."""

    def __init__(self, env: BatchEnv) -> None:
        self.env = env

    @abstractmethod
    def act(self, timestep: TimeStep, rows: np.ndarray) -> np.ndarray:
        """Picks [n, K, 2] for `rows`. `timestep` is the whole batch's."""

    def reset_state(self, rows: np.ndarray) -> None:  # noqa: B027
        """These rows start new episodes."""


class RandomPlayer(Player):
    """Makes a uniformly random number of uniformly random legal picks."""

    def __init__(self, env: BatchEnv, rules: PickRules, rng: np.random.Generator) -> None:
        super().__init__(env)
        self.rules = rules
        self.rng = rng

    def act(self, timestep: TimeStep, rows: np.ndarray) -> np.ndarray:
        return random_picks(timestep.action_mask.take(rows), self.rules, self.rng, refiner(self.env, rows))


class ExpertPlayer(Player):
    """Asks one of the environment's scripted experts."""

    deterministic = True

    def __init__(self, env: BatchEnv, name: str, rules: PickRules) -> None:
        super().__init__(env)
        self.name = name
        self.rules = rules

    def act(self, timestep: TimeStep, rows: np.ndarray) -> np.ndarray:
        return required(self.env, Experts).expert(self.name, rows, self.rules)


class PolicyPlayer(Player):
    """A policy network. It samples from `generator` or, without one, plays greedily."""

    reads_observations = True

    def __init__(self, env: BatchEnv, decoder: "Decoder", generator: "torch.Generator | None" = None) -> None:
        from pipeline.policy.actor import Actor

        super().__init__(env)
        self.actor = Actor(decoder, env.size, len(env.spec.seats), env.spec.name)
        self.generator = generator
        self.deterministic = generator is None

    def act(self, timestep: TimeStep, rows: np.ndarray) -> np.ndarray:
        picks = no_picks(self.env.size, self.env)
        if len(free := play_forced(self.actor.decoder.network, timestep, rows, picks)):
            chosen, _ = self.actor.decide(only(timestep, free), free, self.generator, refiner(self.env, free))
            picks[free, : chosen.shape[1]] = chosen
        return picks[rows]

    def reset_state(self, rows: np.ndarray) -> None:
        self.actor.reset_state(rows)


class PlanPlayer(Player):
    """Follows `plans`, each [steps, K, 2], one for each episode in the order in which they start."""

    def __init__(self, env: BatchEnv, plans: list[np.ndarray]) -> None:
        super().__init__(env)
        self._waiting = iter(plans)
        self._following = [iter(np.empty(0))] * env.size

    def act(self, timestep: TimeStep, rows: np.ndarray) -> np.ndarray:
        picks = no_picks(len(rows), self.env)
        for decision, row in zip(picks, rows, strict=True):
            planned = next(self._following[row], None)
            if planned is None:
                raise EnvironmentFault(f"{self.env.spec.name}: an episode outlasted the actions that ended it before")
            decision[: len(planned)] = planned
        return picks

    def reset_state(self, rows: np.ndarray) -> None:
        for row in rows:
            self._following[row] = iter(next(self._waiting))


PlayerFactory = Callable[[BatchEnv, int], Player]
"""Makes a player for a batch. The number seeds any random choices that it makes."""


def random_player(env: BatchEnv, seed: int) -> Player:
    """A `PlayerFactory` of uniformly random legal actions."""
    return RandomPlayer(env, PickRules.of(env.spec.actions), stream(seed, Stream.MATCH))


def scripted_player(name: str, env: BatchEnv, seed: int) -> Player:
    """With `name` bound, a `PlayerFactory` of one of the environment's scripted players."""
    return ExpertPlayer(env, name, PickRules.of(env.spec.actions))


def policy_player(decoder: "Decoder", greedy: bool, env: BatchEnv, seed: int) -> PolicyPlayer:
    """With `decoder` and `greedy` bound, a `PlayerFactory` of a policy."""
    import torch

    return PolicyPlayer(env, decoder, None if greedy else torch.Generator(decoder.network.device).manual_seed(seed))


def only(timestep: TimeStep, rows: np.ndarray) -> TimeStep:
    """These rows of a time step. They are ascending, so that asking for all of them copies nothing."""
    return timestep if len(rows) == len(timestep.seat) else timestep.take(rows)


def play_forced(network: "Network", timestep: TimeStep, rows: np.ndarray, picks: np.ndarray) -> np.ndarray:
    """Write into `picks` the moves of the `rows` that have a single legal item. Returns the others.

    A forced move has no gradient, so it needs no network, unless that has a memory to update.
    """
    if not network.items or network.recurrence is not None:
        return rows
    legal = timestep.action_mask.legal[rows, 0]
    forced = np.count_nonzero(legal, 1) == 1
    picks[rows[forced], 0, POINT] = 0
    picks[rows[forced], 0, TYPE] = legal[forced].argmax(1)
    return rows[~forced]


def no_picks(count: int, env: BatchEnv) -> np.ndarray:
    """Decisions with no pick, int64 [count, K, 2], to be filled in."""
    return np.full((count, env.spec.actions.max_picks, 2), NO_PICK, np.int64)


def ask(player: Player, timestep: TimeStep, rows: np.ndarray, picks: np.ndarray) -> None:
    """Write the player's decisions for `rows` into the batch's `picks`."""
    if len(rows):
        chosen = player.act(timestep, rows)
        picks[rows, : chosen.shape[1]] = chosen
