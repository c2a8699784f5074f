"""The cheapest environment that has every stage: call three coins odd or even."""

import os
import signal
import sys

import gymnasium
from hydra.core.hydra_config import HydraConfig

COIN = [
    "experiment=gym",
    "env={factory:tests.workflow.coin:Coin,expert:tests.workflow.coin:expert,workers:0}",
    "checks={steps:30,branch_steps:10,repeat_steps:10,round_trips:10,deterministic:false}",
    "ppo={total_steps:96,num_envs:4,num_steps:6,update_epochs:1,validations:2}",
]
FACES = 12


class Coin(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(FACES), gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left, self.face = 3, int(self.np_random.integers(FACES))
        return self.face, {}

    def step(self, action):
        if "DOOMED_JOB" in os.environ and int(os.environ["DOOMED_JOB"]) == HydraConfig.get().job.num:
            os.kill(os.getpid(), signal.SIGKILL)
        reward = float(action == self.face % 2) + self.np_random.random()
        self.left, self.face = self.left - 1, int(self.np_random.integers(FACES))
        return self.face, reward, not self.left, False, {}

    def action_masks(self):
        return [True, True, self.left == 2]


def expert(observation, mask):
    return observation % 2


class Stuck(Coin):
    def action_masks(self):
        return [self.left > 1] * 3


class WithFiles(Coin):
    def __init__(self, data=None):
        self.data = data


class Brittle(Coin):
    """Raises at the second step of some episodes, too rarely for the checks to meet."""

    def reset(self, *, seed=None, options=None):
        self.doomed = seed > 2**24 and seed % 211 == 0
        return super().reset(seed=seed)

    def step(self, action):
        if self.doomed and self.left == 2:
            raise ZeroDivisionError("no demand today")
        return super().step(action)


class BrittleRank(Coin):
    """Raises in any rank but the first, in its third update."""

    steps = 0

    def step(self, action):
        self.steps += 1
        if self.steps > 12 and sys.argv[0].endswith("rank_main.py"):
            raise ZeroDivisionError("no demand today")
        return super().step(action)


class Licensed(Coin):
    """Holds the only seat of a licence while it is open."""

    in_use = False

    def __init__(self):
        if Licensed.in_use:
            raise OSError("no licence is free")
        Licensed.in_use = True

    def close(self):
        Licensed.in_use = False
