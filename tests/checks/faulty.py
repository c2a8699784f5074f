"""Plain Gymnasium environments, each with one fault.

maskwright check experiment=gym env.factory=tests.checks.faulty:EmptyMask
"""

import os
import time
from copy import deepcopy

import gymnasium
import numpy as np
from gymnasium import spaces

LEFT, RIGHT, LEAP, REST = range(4)
MOVES = (-1, 1, 3, 0)
CELLS, LENGTH, WEATHERS = 10, 20, 1000


class Corridor(gymnasium.Env):
    """Correct, and raises on an illegal move. The weather is drawn anew at each step and has no effect."""

    action_names = ("left", "right", "leap", "rest")

    def __init__(self):
        self.action_space = spaces.Discrete(len(self.action_names))
        self.observation_space = spaces.Box(0, WEATHERS, (2,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell, self.steps, self.weather = int(self.np_random.integers(3)), 0, 0
        return self.observe(), {}

    def observe(self):
        return np.array([self.cell, self.weather], np.float32)

    def move(self, action):
        return MOVES[action]

    def fits(self, action):
        return 0 <= self.cell + self.move(action) < CELLS

    def action_masks(self):
        return np.array([self.fits(action) for action in range(self.action_space.n)])

    def draw_weather(self):
        return int(self.np_random.integers(WEATHERS))

    def step(self, action):
        if not self.fits(action):
            raise ValueError("that is a wall")
        self.cell += self.move(action)
        self.steps += 1
        self.weather = self.draw_weather()
        return self.observe(), float(self.cell == CELLS - 1), False, self.steps == LENGTH, {}


class Hooked(Corridor):
    """Correct, with every optional hook."""

    def accepts_action(self, action):
        return self.fits(action)

    def action_to_name(self, action):
        return self.action_names[action]

    def action_from_name(self, name):
        return self.action_names.index(name)

    def broken_invariants(self):
        return [] if 0 <= self.cell < CELLS else ["outside the corridor"]

    def save_snapshot(self):
        return self.cell, self.steps, self.weather, deepcopy(self.np_random.bit_generator.state)

    def load_snapshot(self, snapshot):
        self.cell, self.steps, self.weather, self.np_random.bit_generator.state = snapshot


class OutsideSpace(Corridor):
    def observe(self):
        return super().observe() - 10 * (self.cell == 7)


class NanReward(Corridor):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, np.nan if self.cell == 7 else reward, *rest


class HugeReward(Corridor):
    def __init__(self, scale=1e20):
        super().__init__()
        self.scale = scale

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, -self.scale * reward, *rest


class SoftMask(Corridor):
    def action_masks(self):
        return super().action_masks() * (0.5 if self.cell == 7 else 1.0)


class TwoMasks(Corridor):
    def reset(self, **arguments):
        return super().reset(**arguments)[0], {"action_mask": self.action_masks()}

    def step(self, action):
        stale = self.action_masks()
        return *super().step(action)[:4], {"action_mask": stale}


class EmptyMask(Corridor):
    def action_masks(self):
        return super().action_masks() & (self.cell != 7)


class RareEmptyMask(Corridor):
    def action_masks(self):
        return super().action_masks() & (self.weather != 777)


class LeapsTheWall(Corridor):
    def action_masks(self):
        return super().action_masks() | (np.arange(4) == LEAP)


class RareRaise(Corridor):
    def step(self, action):
        if self.weather == 777 and action == REST:
            raise RuntimeError("no rest in a storm")
        return super().step(action)


class RaisesAtOnce(Corridor):
    def step(self, action):
        if self.steps == 0 and action == RIGHT:
            raise RuntimeError("not so fast")
        return super().step(action)


class Rejects(LeapsTheWall):
    def step(self, action):
        fits = self.fits(action)
        return *super().step(action if fits else REST)[:4], {"invalid_action": not fits}


class Hangs(Corridor):
    def step(self, action):
        if self.cell == 7:
            time.sleep(3600)
        return super().step(action)


class HidesRest(Hooked):
    def action_masks(self):
        return super().action_masks() & ((np.arange(4) != REST) | (self.cell != 7))


class Unseeded(Corridor):
    def draw_weather(self):
        return os.urandom(1)[0]


class Leaky(Corridor):
    """Its footprints outlive the reset."""

    footprints = 0

    def draw_weather(self):
        self.footprints += 1
        return self.footprints % WEATHERS


class GlobalChance(Corridor):
    """Only a warning."""

    def draw_weather(self):
        return np.random.randint(WEATHERS)


class Twins(Corridor):
    """A warning, or with `env.exclusive=true` a failure."""

    action_names = (*Corridor.action_names, "forward")

    def move(self, action):
        return (*MOVES, 1)[action]


class LateEffect(Twins):
    """Correct: `forward` looks like `right` at first, but changes the next weather."""

    def reset(self, **arguments):
        self.hurried = False
        return super().reset(**arguments)

    def draw_weather(self):
        return 0 if self.hurried else super().draw_weather()

    def step(self, action):
        result = super().step(action)
        self.hurried = action == 4
        return result


class DeadAction(Twins):
    """Only a warning."""

    def move(self, action):
        return (*MOVES, CELLS)[action]


class Misnamed(Hooked):
    def action_from_name(self, name):
        return RIGHT if name == "leap" else super().action_from_name(name)


class SnapshotWithoutChance(Hooked):
    def load_snapshot(self, snapshot):
        self.cell, self.steps, self.weather, _ = snapshot


class LosesCoins(Hooked):
    def broken_invariants(self):
        return ["a coin is missing"] if self.cell == 7 else []
