"""One instance of a Gymnasium, AEC or Parallel environment, played one decision at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import Space

from pipeline.envs.external.spaces import walk
from pipeline.envs.external.values import Malformed
from pipeline.errors import InputError
from pipeline.settings import require

Report = tuple[Any, ...]
"""One decision: terminated, truncated, duration, rejected, and then each seat's reward."""
TERMINATED, TRUNCATED, DURATION, REJECTED, REWARDS = range(5)

STEP = ("observation", "reward", "terminated", "truncated", "info")
REJECTION_KEYS = frozenset({"invalid_action", "illegal_action", "illegal_move"})


class Driver(ABC):
    """After `reset` or `step`, `observation` and `info` are those of `seat`, who is to act."""

    library: ClassVar[str]
    view: ClassVar[tuple[str, ...]] = ("observation", "info", "seat")
    """The attributes that belong in a snapshot."""

    seats: tuple[str, ...] = ("player",)

    def __init__(self, env: Any) -> None:
        self.env = env
        self.layers = list(_layers(env))
        self.observation: Any = None
        self.info: Any = {}
        self.seat = 0
        self.mask_owner = self.owner("action_masks")

    @abstractmethod
    def spaces(self, layer: Any) -> list[tuple[Space[Any], Space[Any]]]:
        """The observation and action space of each seat."""

    @abstractmethod
    def reset(self, seed: int) -> None: ...

    @abstractmethod
    def step(self, action: Any) -> Report: ...

    def in_game(self, seat: int) -> bool:
        """Whether the seat would play on, if the episode were not cut short."""
        return True

    def observation_of(self, seat: int) -> Any:
        """What a seat that is in the game sees now, whoever is to act."""
        return self.observation

    def was_shown(self, seat: int) -> bool:
        """Whether the seat has had a turn with that very observation."""
        return seat == self.seat

    def find(self, name: str) -> Any:
        """An attribute of the outermost wrapper that has it, or None."""
        owner = self.owner(name)
        return None if owner is None else getattr(owner, name)

    def owner(self, name: str) -> Any:
        return next((layer for layer in self.layers if name in dir(layer)), None)

    def samplers(self) -> list[Space[Any]]:
        """The distinct spaces that the environment might draw from."""
        outer, inner = self.spaces(self.env), self.spaces(self.layers[-1])
        parts = (part for pair in outer + inner for space in pair for _, part in walk(space))
        return list({id(part): part for part in parts if isinstance(part, Space)}.values())

    def save(self) -> dict[str, Any]:
        return deepcopy({name: getattr(self, name) for name in self.view})

    def load(self, saved: dict[str, Any]) -> None:
        vars(self).update(deepcopy(saved))


class GymDriver(Driver):
    library = "Gymnasium"

    def spaces(self, layer: Any) -> list[tuple[Any, Any]]:
        return [(getattr(layer, "observation_space", None), getattr(layer, "action_space", None))]

    def reset(self, seed: int) -> None:
        self.observation, self.info = _results(self.env.reset(seed=seed), ("observation", "info"))

    def step(self, action: Any) -> Report:
        self.observation, reward, terminated, truncated, self.info = _results(self.env.step(action), STEP)
        return bool(terminated), bool(truncated), 1.0, _reports_invalid(self.info), _number(reward)


class ZooDriver(Driver):
    library = "PettingZoo"

    def __init__(self, env: Any) -> None:
        from pettingzoo.utils.wrappers import TerminateIllegalWrapper

        super().__init__(env)
        self._agents = list(env.possible_agents)
        self._seat_of = {agent: seat for seat, agent in enumerate(self._agents)}
        self._referees = [layer for layer in self.layers if isinstance(layer, TerminateIllegalWrapper)]
        self.seats = tuple(map(str, self._agents))
        require(self.seats, "possible_agents is empty")

    def spaces(self, layer: Any) -> list[tuple[Space[Any], Space[Any]]]:
        return [(layer.observation_space(agent), layer.action_space(agent)) for agent in layer.possible_agents]

    def _add(self, totals: list[float], rewards: Mapping[Any, Any]) -> list[float]:
        for agent, reward in rewards.items():
            totals[self._seat_of[agent]] += _number(reward)
        return totals

    def _rejected(self, infos: Iterable[Any]) -> bool:
        return any(referee._terminated for referee in self._referees) or any(map(_reports_invalid, infos))


class AecDriver(ZooDriver):
    def reset(self, seed: int) -> None:
        self.env.reset(seed=seed)
        self._look(self.env.agent_selection)

    def step(self, action: Any) -> Report:
        env, actor = self.env, self._agents[self.seat]
        env.step(action)
        rejected = self._rejected([env.infos.get(actor, {})])
        rewards = self._add([0.0] * len(self._agents), env.rewards)
        while True:
            agents, terminations, truncations = env.agents, env.terminations, env.truncations
            dead = [agent for agent in agents if terminations[agent] or truncations[agent]]
            selected, over = env.agent_selection, len(dead) == len(agents)
            if over or selected not in dead:
                break
            env.step(None)
            self._add(rewards, env.rewards)
        cut = [agent for agent in dead if not terminations[agent]] if over else []
        if agents:
            self._look(cut[0] if cut and selected not in cut else selected)
        return over and not cut, bool(cut), 1.0, rejected, *rewards

    def in_game(self, seat: int) -> bool:
        agent = self._agents[seat]
        return agent in self.env.agents and not self.env.terminations[agent]

    def observation_of(self, seat: int) -> Any:
        return self.observation if seat == self.seat else self.env.observe(self._agents[seat])

    def _look(self, agent: Any) -> None:
        self.seat = self._seat_of[agent]
        self.observation, self.info = self.env.observe(agent), self.env.infos.get(agent, {})


class ParallelDriver(ZooDriver):
    """Agents choose one after another, each from the same moment, and time passes after the last."""

    view = (*Driver.view, "_observations", "_infos", "_waiting", "_chosen", "_in_game")

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.mask_owner = None  # `action_masks()` could not say whose mask it returns

    def reset(self, seed: int) -> None:
        self._observations, self._infos = _results(self.env.reset(seed=seed), ("observations", "infos"))
        self._in_game = set(self.env.agents)
        self._begin(list(self.env.agents))

    def step(self, action: Any) -> Report:
        rewards = [0.0] * len(self._agents)
        self._chosen[self._waiting.pop(0)] = action
        if self._waiting:
            self._look(self._waiting[0])
            return False, False, 0.0, False, *rewards
        chosen = self._chosen
        self._observations, earned, terminations, truncations, self._infos = _results(self.env.step(chosen), STEP)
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
            self._look(agents[0])

    def _look(self, agent: Any) -> None:
        self.seat = self._seat_of[agent]
        self.observation, self.info = self._observations[agent], self._infos.get(agent, {})


def drive(env: Any) -> Driver:
    if isinstance(env, gymnasium.Env):
        return GymDriver(env)
    from pettingzoo import AECEnv, ParallelEnv

    if isinstance(env, AECEnv | ParallelEnv):
        return AecDriver(env) if isinstance(env, AECEnv) else ParallelDriver(env)
    raise InputError(
        f"expected one gymnasium.Env, pettingzoo.AECEnv or pettingzoo.ParallelEnv, got a {type(env).__name__}"
    )


def _layers(env: Any) -> Iterator[Any]:
    """The wrappers from the outside in, and then the environment itself."""
    while env is not None:
        yield env
        inner = vars(env).get("env", vars(env).get("aec_env"))
        env = inner if env.unwrapped is not env else None


def _results(results: Any, names: tuple[str, ...]) -> Any:
    if not isinstance(results, tuple | list) or len(results) != len(names) or not isinstance(results[-1], dict):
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
