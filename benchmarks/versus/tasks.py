"""The suite: what both trainers race to learn, and how a policy of either is scored.

Scoring is greedy, and off the clock. Each target was fixed from runs of MaskablePPO alone.
"""

from abc import ABC, abstractmethod
from functools import cached_property, partial
from typing import Any, cast

import gymnasium
import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.versus.city import SLOTS, Shortlist, ShortlistCity, ShortlistVector
from benchmarks.versus.connect_four import BothSeats, Columns, Policy, column_rows, points_against_rule
from benchmarks.versus.peer_networks import Lookup, RowScorer
from benchmarks.versus.peer_vectors import LeanVector, PlainVector, TwoProcesses
from benchmarks.versus.views import SHOWN_CITIES, TAXI, RouteTaxi
from pipeline.actions.constraints import PickRules
from pipeline.envs.contract import Environment
from pipeline.envs.external import GymEnvironment, PettingZooEnvironment
from pipeline.envs.external.settings import GymSettings, PettingZooSettings
from pipeline.evaluation.arena import Arena
from pipeline.evaluation.players import ExpertPlayer
from pipeline.evaluation.seeds import validation_seeds
from pipeline.evaluation.settings import EvaluationSettings
from pipeline.games.city import City
from pipeline.games.city.masks import PER_TYPE
from pipeline.games.jobshop.environment import FEATURES
from pipeline.references import locate

VIEWS = "benchmarks.versus.views"


class Task(ABC):
    """A run ends at a score of `target`, or after `limit` seconds of training.

    `views` names the factory of each form of the environment. `vectors` are the peer's vector environments.
    """

    target: float
    limit = 40.0
    views: dict[str, str]
    vectors = ("one_process", "two_processes")
    alternates = False
    """Whether the peer's steps alternate between two opponents."""

    def environment(self, view: str, standardise: bool) -> Environment:
        """The environment as our trainer takes it."""
        return GymEnvironment(GymSettings(factory=self.views[view], normalise=standardise, workers=0))

    def peer_vector(self, view: str, name: str, count: int) -> PlainVector:
        """The environment as MaskablePPO takes it."""
        build = partial(self._vector, view)
        return TwoProcesses(build, count) if name == "two_processes" else build(count)

    def peer_network(self, view: str, vector: PlainVector, widths: list[int], standardise: bool) -> nn.Module:
        """The network that a peer trains."""
        example = torch.zeros(1, *cast(Any, vector.observation_space.shape))
        return RowScorer(partial(self._rows, view), example, widths, standardise)

    def table(self, observations: np.ndarray) -> np.ndarray:
        """Observations of the view `features`, as [B, rows, features]."""
        return observations

    def _vector(self, view: str, count: int) -> PlainVector:
        return LeanVector(locate(self.views[view], view), count)

    def _rows(self, view: str, observations: Tensor) -> tuple[Tensor, Tensor | None]:
        """See `peer_networks.Split`."""
        return observations, None

    @abstractmethod
    def score(self, policy: Policy, view: str) -> float:
        """Higher is better."""


class Taxi(Task):
    """The score is the exact expected return, over every first state."""

    target = 7.0
    views = {"flat": f"{VIEWS}:MaskedTaxi", "features": f"{VIEWS}:RouteTaxi"}  # noqa: RUF012

    def __init__(self) -> None:
        self._taxi = cast(Any, gymnasium.make(TAXI).unwrapped)
        self._states = np.arange(self._taxi.observation_space.n)
        self._masks = np.array([self._taxi.action_mask(state) for state in self._states], bool)
        self._moves = np.array([[move[0][1:] for move in self._taxi.P[state].values()] for state in self._states])

    def peer_network(self, view: str, vector: PlainVector, widths: list[int], standardise: bool) -> nn.Module:
        loaded_and_there, route = RouteTaxi.routes.T
        ones = np.stack([loaded_and_there, loaded_and_there.max() + 1 + route], 1)
        return Lookup(torch.from_numpy(ones), self._masks.shape[1])

    def score(self, policy: Policy, view: str) -> float:
        observations = RouteTaxi.routes if view == "features" else self._states
        after, reward, over = self._moves[self._states, policy(observations, self._masks)].T
        returns = np.zeros(len(after))
        for _ in range(gymnasium.spec(TAXI).max_episode_steps or 0):
            returns = reward + (1 - over) * returns[after]
        return float(returns @ self._taxi.initial_state_distrib)


class ConnectFour(Task):
    """Self-play. The score is the share of the points against a player that wins or blocks when it can.

    `flat` and `board` are the same game: we read `board` with convolutions, and the peer either column by column.
    """

    target = 0.25
    views = dict.fromkeys(("flat", "board"), f"{VIEWS}:connect_four") | {"features": f"{Columns.__module__}:Columns"}
    alternates = True

    def environment(self, view: str, standardise: bool) -> Environment:
        return PettingZooEnvironment(PettingZooSettings(factory=self.views[view], workers=0))

    def _vector(self, view: str, count: int) -> PlainVector:
        return LeanVector(BothSeats, count)

    def _rows(self, view: str, observations: Tensor) -> tuple[Tensor, Tensor | None]:
        return column_rows(observations)

    def score(self, policy: Policy, view: str) -> float:
        if view != "features":
            return points_against_rule(policy)
        return points_against_rule(
            lambda boards, masks: policy(column_rows(torch.from_numpy(boards))[0].numpy(), masks)
        )


class Minimising(Task):
    """The score is the share by which the `objective` is below the textbook rule's, on the validation seeds.

    The rule is the first action of the view `flat`.
    """

    objective: str
    episodes: int

    def score(self, policy: Policy, view: str) -> float:
        return 1 - self._mean(policy, view) / self._of_rule

    @cached_property
    def _of_rule(self) -> float:
        return self._mean(lambda _, masks: masks.argmax(1), "flat")

    def _mean(self, policy: Policy, view: str) -> float:
        envs = [locate(self.views[view], view)() for _ in range(self.episodes)]
        seeds = validation_seeds(self.episodes).tolist()
        playing = {env: env.reset(seed=seed)[0] for env, seed in zip(envs, seeds, strict=True)}
        total = 0.0
        while playing:
            actions = policy(np.array(list(playing.values())), np.array([env.action_masks() for env in playing]))
            for env, action in zip(list(playing), actions.tolist(), strict=True):
                playing[env], _, over, _, info = env.step(action)
                if over:
                    total += float(info[self.objective])
                    del playing[env]
        return total / self.episodes


class JobShop(Minimising):
    """Ten jobs on ten machines, against most work remaining."""

    target = 0.04
    views = {"flat": f"{VIEWS}:JobShortlist", "table": f"{VIEWS}:JobTable", "features": f"{VIEWS}:JobRows"}  # noqa: RUF012
    objective = "makespan"
    episodes = 40

    def _rows(self, view: str, observations: Tensor) -> tuple[Tensor, Tensor | None]:
        return observations.reshape(len(observations), -1, len(FEATURES)), None


class Tour(Minimising):
    """Twenty cities, against the nearest neighbour."""

    target = 0.055
    views = {"flat": f"{VIEWS}:NearestCities", "table": "examples.tour:Tour", "features": f"{VIEWS}:CityRows"}  # noqa: RUF012
    objective = "length"
    episodes = 128

    def _rows(self, view: str, observations: Tensor) -> tuple[Tensor, Tensor | None]:
        if view == "table":
            return observations, observations[:, :, :2].mul(observations[:, :, 3:4]).sum(1)  # where it stands
        return observations[:, :-1].unflatten(1, (SHOWN_CITIES, -1)), observations[:, -1:]


class CityFromScratch(Task):
    """The score is a share of the best scripted expert's, on validation maps. Both sides step our batch simulator."""

    target = 0.95
    views = dict.fromkeys(("flat", "features"), "")
    _seeds = validation_seeds(8)

    def __init__(self) -> None:
        self._city = City()

    def environment(self, view: str, standardise: bool) -> Environment:
        return ShortlistCity(self._city, standardise, as_table=view == "features")

    def table(self, observations: np.ndarray) -> np.ndarray:
        return self._rows("features", torch.from_numpy(observations))[0].numpy()

    def _vector(self, view: str, count: int) -> PlainVector:
        return ShortlistVector(self._city, count)

    def _rows(self, view: str, observations: Tensor) -> tuple[Tensor, Tensor | None]:
        """A row for each slot and type of building."""
        first = -1 - SLOTS * len(self._city.spec.observations.point_features)
        slots = observations[:, first:-1].unflatten(1, (SLOTS, -1))
        builds = slots[:, :, : len(self._city.settings.types) * PER_TYPE]
        return builds.reshape(len(slots), -1, PER_TYPE), observations[:, :first]

    @cached_property
    def _of_expert(self) -> float:
        batch = self._city.make(len(self._seeds))
        expert = ExpertPlayer(batch, "best_of_two", PickRules.of(batch.spec.actions))
        return float(Arena(batch, self._seeds, EvaluationSettings(), None).play(expert, audit=False).scores.sum())

    def score(self, policy: Policy, view: str) -> float:
        rows = np.arange(len(self._seeds))
        shortlist = Shortlist(self._city, len(rows))
        shortlist.batch.reset(rows, self._seeds)
        while shortlist.batch.state.clock["playing"].any():
            shortlist.play(policy(*shortlist.look()))
        return float(shortlist.batch.results(rows).scores.sum()) / self._of_expert


TASKS: dict[str, type[Task]] = {
    "taxi": Taxi,
    "connect_four": ConnectFour,
    "jobshop": JobShop,
    "tour": Tour,
    "city": CityFromScratch,
}
