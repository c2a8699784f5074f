"""What both trainers race to learn, and how a policy of either is scored. Scoring is greedy, and off the clock."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, cast

import gymnasium
import numpy as np
import torch
from stable_baselines3.common.vec_env import VecEnv

from benchmarks.versus.peer import VECTORS
from benchmarks.versus.peer_city import SLOTS, Shortlist, ShortlistEnv, ShortlistVector
from benchmarks.versus.peer_envs import TAXI, MaskedTaxi
from pipeline.actions.constraints import ActionMask
from pipeline.actions.observations import Observation
from pipeline.actions.picks import TYPE
from pipeline.envs.contract import Environment
from pipeline.envs.external import GymEnvironment
from pipeline.envs.external.settings import GymSettings
from pipeline.evaluation.arena import Arena
from pipeline.evaluation.seeds import validation_seeds
from pipeline.evaluation.settings import EvaluationSettings
from pipeline.games.city import City
from pipeline.policy.decoder import Decoder
from pipeline.policy.settings import MultiActionSettings


class Task(ABC):
    """A run ends at a score of `target`, or after `limit` CPU seconds of training."""

    environment: Environment
    target: float
    limit: float
    multi_action = MultiActionSettings()
    vectors: tuple[str, ...] = tuple(VECTORS)
    """The peer's vector environments. The first costs the least CPU time, and so runs the race."""

    @abstractmethod
    def peer_env(self) -> gymnasium.Env: ...

    def peer_vector(self, name: str, count: int) -> VecEnv:
        return VECTORS[name](self.peer_env, count)

    @abstractmethod
    def score_ours(self, decoder: Decoder) -> float: ...

    @abstractmethod
    def score_peer(self, model: Any) -> float: ...


class Taxi(Task):
    """The score is the exact expected return, over every first state."""

    target, limit = 7.0, 60.0

    def __init__(self) -> None:
        self.environment = GymEnvironment(GymSettings(id=TAXI))
        self._taxi = cast(Any, gymnasium.make(TAXI).unwrapped)
        self._states = np.arange(self._taxi.observation_space.n)
        self._masks = np.array([self._taxi.action_mask(state) for state in self._states], bool)
        self._moves = np.array([[move[0][1:] for move in self._taxi.P[state].values()] for state in self._states])

    def peer_env(self) -> gymnasium.Env:
        return MaskedTaxi()

    @torch.no_grad()
    def score_ours(self, decoder: Decoder) -> float:
        seen = Observation(torch.tensor(self._states[:, None], dtype=torch.float32))
        return self._expected(
            decoder.decide(seen, ActionMask(torch.tensor(self._masks[:, None])), None).picks[:, 0, TYPE]
        )

    def score_peer(self, model: Any) -> float:
        return self._expected(model.predict(self._states, action_masks=self._masks, deterministic=True)[0])

    def _expected(self, actions: Any) -> float:
        after, reward, over = self._moves[self._states, np.asarray(actions)].T
        returns = np.zeros(len(after))
        for _ in range(gymnasium.spec(TAXI).max_episode_steps or 0):
            returns = reward + (1 - over) * returns[after]
        return float(returns @ self._taxi.initial_state_distrib)


class CityFromScratch(Task):
    """The score is the share of the solver's bound on four validation maps. Both sides see only the best slots."""

    environment: City
    target, limit = 0.9, 150.0
    multi_action = MultiActionSettings(candidate_topP=SLOTS)
    vectors = ("batched", *VECTORS)
    _seeds = validation_seeds(4)

    def __init__(self) -> None:
        self.environment = City()
        self._arena = Arena(self.environment.make(len(self._seeds)), self._seeds, EvaluationSettings(), None)

    @cached_property
    def _bound(self) -> float:
        return sum(self.environment.bound(seed).value for seed in self._seeds.tolist())

    def peer_env(self) -> gymnasium.Env:
        return ShortlistEnv(self.environment)

    def peer_vector(self, name: str, count: int) -> VecEnv:
        return ShortlistVector(self.environment, count) if name == "batched" else super().peer_vector(name, count)

    def score_ours(self, decoder: Decoder) -> float:
        return float(self._arena.play(self._arena.policy(decoder), audit=False).scores.sum()) / self._bound

    def score_peer(self, model: Any) -> float:
        rows = np.arange(len(self._seeds))
        shortlist = Shortlist(self.environment, len(rows))
        shortlist.batch.reset(rows, self._seeds)
        while shortlist.batch.state.clock["playing"].any():
            observations, masks = shortlist.look()
            shortlist.play(model.predict(observations, action_masks=masks, deterministic=True)[0])
        return float(shortlist.batch.results(rows).scores.sum()) / self._bound


TASKS: dict[str, type[Task]] = {"taxi": Taxi, "city": CityFromScratch}
