"""Small environments with known answers and, on request, faults. Workers import them by name."""

import ctypes
import os
import random
import signal
import threading
import time

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

from pipeline.actions.constraints import PickRules, random_picks
from pipeline.actions.observations import TimeStep
from pipeline.envs.external import PickSpace
from pipeline.envs.external.minari import Episode
from pipeline.envs.protocols import refiner


def start(batch, seeds=None):
    rows = np.arange(batch.size)
    batch.reset(rows, rows if seeds is None else np.array(seeds))
    return batch


def choose(*types):
    """One pick at point 0 for each row."""
    return np.array([[(0, atype)] for atype in types])


def playthrough(batch, steps):
    """Every array of some random play with resets, as lists."""
    rng, rules, rows, seen = np.random.default_rng(0), PickRules.of(batch.spec.actions), np.arange(batch.size), []
    start(batch)
    for step in range(steps):
        timestep = batch.observe()
        seen += [array.tolist() for _, array in timestep.arrays()]
        step_result = batch.step(random_picks(timestep.action_mask, rules, rng, refiner(batch, rows)))
        seen += [array.tolist() for _, array in step_result.arrays()]
        done = np.flatnonzero(step_result.done)[::-1]
        seen.append(batch.results(done).scores.tolist())
        batch.reset(done, 100 * step + done)
    return seen


class Still(gymnasium.Env):
    """Shows one observation and one info for ever, pays 1 a step, and keeps the actions in `log`."""

    def __init__(self, space=None, observation=0, actions=None, info=None, log=None):
        self.observation_space = spaces.Discrete(1) if space is None else space
        self.action_space = spaces.Discrete(3) if actions is None else actions
        self.observation, self.info, self.log = observation, info or {}, [] if log is None else log

    def reset(self, *, seed=None, options=None):
        return self.observation, self.info

    def step(self, action):
        self.log.append(action)
        return self.observation, 1.0, False, False, self.info


class Counter(gymnasium.Env):
    """Counts to 5 and pays the action. It reuses its arrays. `fault` strikes at step 2 of seed 1."""

    action_space = spaces.Discrete(3)
    observation_space = spaces.Dict({"clock": spaces.Dict({"count": spaces.Box(0, 5, (1,))})})

    def __init__(self, fault=None, delay=0.0):
        self.fault, self.delay, self.lock = fault, delay, threading.Lock()
        self.count, self.mask = np.zeros(1, np.float32), np.ones(3, bool)

    def reset(self, *, seed=None, options=None):
        self.seed, self.count[0] = seed, 0
        return {"clock": {"count": self.count}}, {}

    def action_masks(self):
        self.mask[:] = np.arange(3) != self.count[0] % 3
        return self.mask

    def step(self, action):
        time.sleep(self.delay)
        self.count += 1
        fault = self.fault if (self.seed, self.count[0]) == (1, 2) else None
        STRIKES.get(fault, lambda: None)()
        shown = np.array([np.nan]) if fault == "nan" else self.count
        reward = np.inf if fault == "reward" else action
        return {"clock": {"count": shown}}, reward, self.count[0] == 5, False, {"illegal_move": fault == "refuse"}


def _spin():
    while True:
        try:  # noqa: SIM105
            time.sleep(1)
        except Exception:
            pass


def _freeze():
    """A hang that no signal handler can end, as in compiled code."""
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGALRM})
    while True:
        ctypes.PyDLL(None).sleep(60)


STRIKES = {"raise": lambda: 1 / 0, "hang": _spin, "freeze": _freeze, "die": lambda: os._exit(7)}


class Licensed(Counter):
    """One instance in a process can hold the licence, which it takes at `moment`."""

    holder = None

    def __init__(self, moment="construction"):
        super().__init__()
        if moment == "construction":
            self._take()

    def _take(self):
        if Licensed.holder not in (None, self):
            raise OSError("the licence is taken")
        Licensed.holder = self

    def reset(self, *, seed=None, options=None):
        self._take()
        return super().reset(seed=seed)

    def close(self):
        if Licensed.holder is self:
            Licensed.holder = None


class Tally(Still):
    """Pays the number of steps since a reset, which all instances in a process count together."""

    steps = 0

    def reset(self, *, seed=None, options=None):
        Tally.steps = 0
        return 0, {}

    def step(self, action):
        Tally.steps += 1
        return 0, Tally.steps, False, False, {}


class Careless(gymnasium.Env):
    """Draws from shared generators alone, from step `after` on."""

    action_space = spaces.Discrete(2)
    observation_space = spaces.Box(-1, 1, (1,))

    def __init__(self, source="numpy", after=0):
        self.draw = {"numpy": np.random.random, "random": random.random}.get(source)
        self.after = after

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return self._observe(), {}

    def step(self, action):
        self.steps += 1
        return self._observe(), 0.0, self.steps == self.after + 4, False, {}

    def _observe(self):
        if self.steps < self.after:
            return np.zeros(1)
        return np.array([self.draw()]) if self.draw else self.observation_space.sample()

    def save_snapshot(self):
        return self.steps

    def load_snapshot(self, snapshot):
        self.steps = snapshot


def guess(observation, mask):
    return np.random.choice(np.flatnonzero(mask))


class Shelf(gymnasium.Env):
    """2 + seed % 3 points, each to be opened or, after an opening, filled. Picks must rise by point."""

    action_space = PickSpace(["open", "fill"], features=["index"], max_picks=3)
    observation_space = spaces.Discrete(3)

    def __init__(self, refined=True):
        self.refined = refined

    def reset(self, *, seed=None, options=None):
        self.points, self.steps = 2 + seed % 3, 0
        return 0, {}

    def action_masks(self):
        index = np.arange(self.points)
        action_mask = {"legal": np.ones((self.points, 2)), "features": index[:, None], "requires": [-1, 0]}
        rising = {"refine": lambda picks: index > (picks[-1][0] if picks else -1)}
        return action_mask | {"priority": -index} | (rising if self.refined else {})

    def step(self, action):
        assert self.action_space.contains(action)
        self.steps += 1
        return self.steps, sum(point for point, _ in action), False, self.steps == 2, {}


class Race(ParallelEnv):
    """Each agent earns its action and sees the last actions' sum. `b` falls after step 1; time is up after 2."""

    possible_agents = ("a", "b", "c")
    state_space = spaces.Box(0, 4, (1,))

    def observation_space(self, agent):
        return spaces.Discrete(10)

    def action_space(self, agent):
        return spaces.Discrete(4)

    def state(self):
        return np.array([self.steps])

    def reset(self, seed=None, options=None):
        self.agents, self.steps = list(self.possible_agents), 0
        return dict.fromkeys(self.agents, 0), self._infos()

    def step(self, actions):
        assert list(actions) == self.agents
        self.steps += 1
        seen, infos = dict.fromkeys(self.agents, sum(actions.values())), self._infos()
        fell, late = {agent: agent == "b" for agent in self.agents}, dict.fromkeys(self.agents, self.steps == 2)
        self.agents = [agent for agent in self.agents if not (fell[agent] or late[agent])]
        return seen, dict(actions), fell, late, infos

    def _infos(self):
        return {agent: {"action_mask": [1, 1, 1, agent == "c"]} for agent in self.agents}


class Knockout(AECEnv):
    """The first move puts `b` out at a loss of 1; the third ends the game and pays `c` 5."""

    possible_agents = ("a", "b", "c")

    def observation_space(self, agent):
        return spaces.Discrete(4)

    def action_space(self, agent):
        return spaces.Discrete(2)

    def observe(self, agent):
        return self.moves

    def reset(self, seed=None, options=None):
        self.agents, self.moves, self.agent_selection = list(self.possible_agents), 0, "a"
        self.rewards, self._cumulative_rewards = dict.fromkeys(self.agents, 0), dict.fromkeys(self.agents, 0)
        self.terminations, self.truncations = dict.fromkeys(self.agents, False), dict.fromkeys(self.agents, False)
        self.infos = {agent: {} for agent in self.agents}

    def step(self, action):
        if self.terminations[self.agent_selection]:
            self._was_dead_step(action)
            return
        self.moves += 1
        self._clear_rewards()
        if self.moves == 1:
            self.rewards["b"], self.terminations["b"] = -1, True
        if self.moves == 3:
            self.rewards["c"], self.terminations = 5, dict.fromkeys(self.agents, True)
        self.agent_selection = "c" if self.agent_selection == "a" else "a"
        self._deads_step_first()


def record(environment, seed):
    batch, rng = start(environment.make(1), [seed]), np.random.default_rng(seed)
    timesteps, picks, step_results = [batch.observe().copy()], [], []
    while not (step_results and step_results[-1].done[0]):
        picks.append(random_picks(timesteps[-1].action_mask, PickRules.of(environment.spec.actions), rng))
        step_results.append(batch.step(picks[-1]))
        timesteps.append(batch.observe().copy())
    rewards = np.array([step_result.rewards[0, 0] for step_result in step_results])
    return Episode(
        TimeStep.concat(timesteps), np.concatenate(picks), rewards, bool(step_results[-1].terminated[0]), seed
    )
