"""One instance of a Gymnasium, AEC or Parallel environment, played one decision at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import Space

from pipeline.envs.contract import Unsupported
from pipeline.envs.external import old_api
from pipeline.envs.external.array_checks import Malformed
from pipeline.envs.external.spaces import walk
from pipeline.errors import InputError
from pipeline.settings import require

DriverStep = tuple[Any, ...]
"""One decision: terminated, truncated, duration, rejected, and then each seat's reward."""
TERMINATED, TRUNCATED, DURATION, REJECTED, REWARDS = range(5)

STEP = ("observation", "reward", "terminated", "truncated", "info")
REJECTION_KEYS = frozenset({"invalid_action", "illegal_action", "illegal_move"})
_SEQUENCES = (tuple, list)
_PLAIN = (float, int)


class Driver(ABC):
    """One instance of a user's environment, behind an interface that is the same for Gymnasium and PettingZoo.

    After `reset` or `step`, `observation` and `info` are those of `seat`, the index of the agent to act.
    """

    library: ClassVar[str]
    view: ClassVar[tuple[str, ...]] = ("observation", "info", "seat")
    """The attributes that belong in a snapshot."""

    seats: tuple[str, ...] = ("player",)

    def __init__(self, env: Any) -> None:
        self.env = env
        self.layers = list(old_api.layers(env))
        self.observation: Any = None
        self.info: Any = {}
        self.seat = 0
        self.old_traits: set[str] = set()
        """What has had to be translated from the old API so far."""
        self._holders: dict[str, Any] = {}

    @property
    def agent(self) -> Any:
        """PettingZoo's name for the seat to act, and otherwise None."""
        return None

    @abstractmethod
    def spaces(self, layer: Any) -> list[tuple[Space[Any], Space[Any]]]:
        """The observation and action space of each seat."""

    @abstractmethod
    def reset(self, seed: int) -> None:
        """Start the episode of this seed."""

    @abstractmethod
    def step(self, action: Any) -> DriverStep:
        """Play the raw action of the agent to act."""

    def look(self) -> None:
        """Read who is to act and what it sees, in a state that no `reset` or `step` of this driver led to."""
        raise Unsupported("only a turn-based PettingZoo game can be asked what its agent sees")

    def in_game(self, seat: int) -> bool:
        """Whether the seat would play on, if the episode were not cut short."""
        return True

    def observation_of(self, seat: int) -> Any:
        """What a seat that is in the game sees now, whoever is to act."""
        return self.observation

    def was_shown(self, seat: int) -> bool:
        """Whether the seat has already acted on that very observation, or is about to."""
        return seat == self.seat

    def find(self, name: str) -> Any:
        """An attribute of the outermost wrapper that has it, or None."""
        owner = self.owner(name)
        return None if owner is None else getattr(owner, name)

    def owner(self, name: str) -> Any:
        """The outermost wrapper, or the environment itself, that has an attribute of this name. None if none has."""
        return next((layer for layer in self.layers if name in dir(layer)), None)

    def holder(self, name: str) -> Any:
        """As `owner`, but looked up once. Call it after a reset, which may be what sets the attribute."""
        if name not in self._holders:
            self._holders[name] = self.owner(name)
        return self._holders[name]

    def samplers(self) -> list[Space[Any]]:
        """The distinct spaces that the environment might draw from."""
        outer = self.spaces(self.env)
        inner = self.spaces(self.layers[-1])
        parts = (part for pair in outer + inner for space in pair for _, part in walk(space))
        return list({id(part): part for part in parts if isinstance(part, Space)}.values())

    def save(self) -> dict[str, Any]:
        """A copy of the driver's own state, for a snapshot."""
        return deepcopy({name: getattr(self, name) for name in self.view})

    def load(self, saved: dict[str, Any]) -> None:
        """Take back what `save` gave."""
        vars(self).update(deepcopy(saved))


class GymDriver(Driver):
    """Drives a `gymnasium.Env`, or an environment of the old gym API through `OldApi`."""

    library = "Gymnasium"

    def __init__(self, env: Any, translated: bool) -> None:
        super().__init__(env)
        self.translator: old_api.OldApi | None = None
        old_spaces = any(old_api.is_old(space, "Space") for space in self.spaces(env)[0])
        if translated or old_spaces or old_api.is_old(env, "Env"):
            self.translate()
        self._find_translator()

    def translate(self) -> None:
        """From here on, accept the old gym API."""
        self.env = old_api.translated(self.env)
        self.layers = list(old_api.layers(self.env))
        self._find_translator()

    def _find_translator(self) -> None:
        self.translator = next((layer for layer in self.layers if isinstance(layer, old_api.OldApi)), None)
        if self.translator:
            self.old_traits = self.translator.traits

    def spaces(self, layer: Any) -> list[tuple[Any, Any]]:
        return [(getattr(layer, "observation_space", None), getattr(layer, "action_space", None))]

    def reset(self, seed: int) -> None:
        self.observation, self.info = _results(self.env.reset(seed=seed), ("observation", "info"))
        if self.env.unwrapped is not self.layers[-1]:  # an `InstanceLoader` has built another
            self.layers = list(old_api.layers(self.env))
            self._holders.clear()

    def step(self, action: Any) -> DriverStep:
        self.observation, reward, terminated, truncated, self.info = _results(self.env.step(action), STEP)
        # The usual cases are settled here: on Taxi, each further call would add 1% to a step.
        rejected = not REJECTION_KEYS.isdisjoint(self.info) and _reports_invalid(self.info)
        return bool(terminated), bool(truncated), 1.0, rejected, reward if type(reward) in _PLAIN else _number(reward)


class ZooDriver(Driver):
    """What the drivers of PettingZoo's two APIs share. Seats are the indices of `possible_agents`."""

    library = "PettingZoo"

    def __init__(self, env: Any) -> None:
        from pettingzoo.utils.wrappers import TerminateIllegalWrapper

        super().__init__(env)
        self._agents = list(env.possible_agents)
        self._seat_of = {agent: seat for seat, agent in enumerate(self._agents)}
        self._referees = [layer for layer in self.layers if isinstance(layer, TerminateIllegalWrapper)]
        self.seats = tuple(map(str, self._agents))
        require(self.seats, "possible_agents is empty")
        self._takes_seed = old_api.takes_seed(env)

    @property
    def agent(self) -> Any:
        return self._agents[self.seat]

    def _reset_env(self, seed: int) -> Any:
        if self._takes_seed:
            return self.env.reset(seed=seed)
        self.old_traits.add(old_api.NO_SEED)
        old_api.seed_by_hand(self.env, seed)
        return self.env.reset()

    def spaces(self, layer: Any) -> list[tuple[Space[Any], Space[Any]]]:
        pairs = ((layer.observation_space(agent), layer.action_space(agent)) for agent in layer.possible_agents)
        return [(old_api.modern_space(seen), old_api.modern_space(chosen)) for seen, chosen in pairs]

    def _add(self, totals: list[float], rewards: Mapping[Any, Any]) -> list[float]:
        for agent, reward in rewards.items():
            totals[self._seat_of[agent]] += _number(reward)
        return totals

    def _rejected(self, infos: Iterable[Any]) -> bool:
        return any(referee._terminated for referee in self._referees) or any(map(_reports_invalid, infos))


class AecDriver(ZooDriver):
    """Drives a turn-based `pettingzoo.AECEnv`. Agents that are out of the game are stepped past."""

    def reset(self, seed: int) -> None:
        self._reset_env(seed)
        self.look()

    def step(self, action: Any) -> DriverStep:
        env = self.env
        actor = self._agents[self.seat]
        env.step(action)
        rejected = self._rejected([env.infos.get(actor, {})])
        rewards = self._add([0.0] * len(self._agents), env.rewards)
        while True:
            agents = env.agents
            terminations = env.terminations
            truncations = env.truncations
            dead = [agent for agent in agents if terminations[agent] or truncations[agent]]
            selected = env.agent_selection
            over = len(dead) == len(agents)
            if over or selected not in dead:
                break
            env.step(None)
            self._add(rewards, env.rewards)
        cut = [agent for agent in dead if not terminations[agent]] if over else []
        if agents:
            self._read_observation(cut[0] if cut and selected not in cut else selected)
        return over and not cut, bool(cut), 1.0, rejected, *rewards

    def in_game(self, seat: int) -> bool:
        agent = self._agents[seat]
        return agent in self.env.agents and not self.env.terminations[agent]

    def observation_of(self, seat: int) -> Any:
        return self.observation if seat == self.seat else self.env.observe(self._agents[seat])

    def look(self) -> None:
        self._read_observation(self.env.agent_selection)

    def _read_observation(self, agent: Any) -> None:
        self.seat = self._seat_of[agent]
        self.observation = self.env.observe(agent)
        self.info = self.env.infos.get(agent, {})


class ParallelDriver(ZooDriver):
    """Drives a `pettingzoo.ParallelEnv`. Agents choose one after another, and time passes after the last."""

    view = (*Driver.view, "_observations", "_infos", "_waiting", "_chosen", "_in_game")

    def reset(self, seed: int) -> None:
        results = self._reset_env(seed)
        if isinstance(results, Mapping):
            self.old_traits.add(old_api.NO_INFO)
            results = results, {}
        self._observations, self._infos = _results(results, ("observations", "infos"))
        self._in_game = set(self.env.agents)
        self._begin(list(self.env.agents))

    def step(self, action: Any) -> DriverStep:
        rewards = [0.0] * len(self._agents)
        self._chosen[self._waiting.pop(0)] = action
        if self._waiting:
            self._read_observation(self._waiting[0])
            return False, False, 0.0, False, *rewards
        chosen = self._chosen
        results = self.env.step(chosen)
        if isinstance(results, tuple) and len(results) == len(STEP) - 1:
            self.old_traits.add(old_api.FOUR_RESULTS)
            results = old_api.five_parallel_results(*results)
        self._observations, earned, terminations, truncations, self._infos = _results(results, STEP)
        alive = [agent for agent in self.env.agents if not (terminations.get(agent) or truncations.get(agent))]
        cut = [agent for agent in chosen if truncations.get(agent) and not terminations.get(agent)]
        self._in_game = {agent for agent in alive + cut if agent in self._observations}
        self._begin(alive or [agent for agent in cut or chosen if agent in self._observations])
        rejected = self._rejected(self._infos.get(agent, {}) for agent in chosen)
        return not alive and not cut, not alive and bool(cut), 1.0, rejected, *self._add(rewards, earned)

    def in_game(self, seat: int) -> bool:
        return self._agents[seat] in self._in_game

    def observation_of(self, seat: int) -> Any:
        return self._observations[self._agents[seat]]

    def was_shown(self, seat: int) -> bool:
        return seat == self.seat or self._agents[seat] in self._chosen

    def _begin(self, agents: list[Any]) -> None:
        self._waiting = agents
        self._chosen: dict[Any, Any] = {}
        if agents:
            self._read_observation(agents[0])

    def _read_observation(self, agent: Any) -> None:
        self.seat = self._seat_of[agent]
        self.observation = self._observations[agent]
        self.info = self._infos.get(agent, {})


def drive(env: Any, translated: bool = False) -> Driver:
    """The driver for an instance of any supported API.

    `translated` is for a Gymnasium environment that is known to follow the old API.
    """
    if isinstance(env, gymnasium.Env) or old_api.is_old(env, "Env"):
        return GymDriver(env, translated)
    from pettingzoo import AECEnv, ParallelEnv

    if isinstance(env, AECEnv | ParallelEnv):
        return AecDriver(env) if isinstance(env, AECEnv) else ParallelDriver(env)
    raise InputError(
        f"expected one gymnasium.Env, pettingzoo.AECEnv or pettingzoo.ParallelEnv, got a {type(env).__name__}"
    )


def _results(results: Any, names: tuple[str, ...]) -> Any:
    if not isinstance(results, _SEQUENCES) or len(results) != len(names) or not isinstance(results[-1], dict):
        raise Malformed(f"it must return ({', '.join(names)}), the last a dict, got {results!r:.80}")
    return results


def _number(reward: Any) -> float:
    try:
        return float(reward.item() if isinstance(reward, np.ndarray) else reward)
    except (TypeError, ValueError):
        raise Malformed(f"the reward must be one number, got {reward!r:.80}") from None


def _reports_invalid(info: Mapping[str, Any]) -> bool:
    if REJECTION_KEYS.isdisjoint(info):
        return False
    return any(np.ndim(info[key]) == 0 and bool(info[key]) for key in REJECTION_KEYS.intersection(info))
