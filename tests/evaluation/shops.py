"""One fixed instance of a tiny scheduling problem, and variants whose chance shows in few episodes."""

import random
import threading

import gymnasium
import numpy as np

JOBS = 4
RARE = 0.02
SHARED = np.random.default_rng()


class Shop(gymnasium.Env):
    """Job j done at step t pays j * t, so the best order pays 14."""

    observation_space = gymnasium.spaces.MultiBinary(JOBS)
    action_space = gymnasium.spaces.Discrete(JOBS)
    finished = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.waiting = np.ones(JOBS, np.int8)
        self.begin(seed)
        return self.waiting.copy(), {}

    def step(self, action):
        reward = float(action * (JOBS - self.waiting.sum()))
        self.waiting[action] = 0
        done = not self.waiting.any()
        Shop.finished += done
        return self.waiting.copy(), reward + 100 * (done and self.lucky()), done, False, {}

    def action_masks(self):
        return self.waiting > 0

    def begin(self, seed):
        pass

    def lucky(self):
        return False


class LateDraw(Shop):
    def lucky(self):
        return self.np_random.random() < RARE


class GlobalDraw(Shop):
    def lucky(self):
        return random.random() < RARE


class OwnGenerator(Shop):
    def begin(self, seed):
        self.parts = {"dice": random.Random(seed)}

    def lucky(self):
        return self.parts["dice"].random() < RARE


class OwnSpace(Shop):
    def begin(self, seed):
        self.noise = gymnasium.spaces.Box(0, 1, seed=seed)

    def lucky(self):
        return self.noise.sample()[0] < RARE


class ModuleGenerator(Shop):
    def begin(self, seed):
        SHARED.bit_generator.state = np.random.default_rng(seed).bit_generator.state

    def lucky(self):
        return SHARED.random() < RARE


class SealedAtReset(Shop, gymnasium.utils.EzPickle):
    def __init__(self):
        gymnasium.utils.EzPickle.__init__(self)

    def begin(self, seed):
        self.sealed = seed == 77

    def lucky(self):
        return self.sealed


class Opaque(Shop):
    def begin(self, seed):
        self.connection = threading.Lock()


class TwoStarts(Shop):
    """One seed in five starts with a job done."""

    def begin(self, seed):
        self.waiting[3] = seed % 5 > 0


def in_order(observation, mask):
    return 0 if mask is None else int(np.argmax(mask))


def rarely_careless(observation, mask):
    return int(np.flatnonzero(mask)[-1 if np.random.random() < RARE / 2 else 0])


class Unmasked(gymnasium.Env):
    """One step, in which any action will do."""

    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, float(action), True, False, {}
