"""Environments and extensions as a user would write them."""

import gymnasium
import numpy as np
import torch
from lightning.pytorch import Callback

SMALL = {
    "effort": "smoke",
    "checks": {"steps": 200, "branch_steps": 50, "repeat_steps": 50},
    "ppo": {"num_envs": 8, "num_steps": 16, "minibatch_size": 64, "validation_episodes": 8, "lr": 1e-2, "gamma": 0.5},
    "evaluation.episodes": 16,
    "policy.hidden": 16,
    "trainer.accelerator": "cpu",
    "tracking.enabled": False,
}
UPDATE = 8 * 16


class Match(gymnasium.Env):
    """Pays 1 for naming the digit that is shown, four times. The digit after it is illegal."""

    observation_space = gymnasium.spaces.Discrete(4)
    action_space = gymnasium.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = 4
        return self.show(), {}

    def show(self):
        self.digit = int(self.np_random.integers(4))
        return self.digit

    def action_masks(self):
        return mask_of(self.digit)

    def step(self, action):
        assert self.action_masks()[action]
        reward = float(action == self.digit)
        self.left -= 1
        return self.show(), reward, not self.left, False, {}


def mask_of(digit):
    return np.arange(4) != (digit + 1) % 4


class AfterUpdate(Callback):
    """Calls `action(trainer)` after that many updates."""

    def __init__(self, updates=0, action=None):
        self.updates = updates
        self.action = action
        self.outputs = []

    def on_train_batch_end(self, trainer, module, outputs, batch, batch_idx):
        self.outputs.append(outputs)
        if len(self.outputs) == self.updates:
            self.action(trainer)


class ReturnHead(torch.nn.Module):
    """An auxiliary loss with weights of its own."""

    name = "return_head"

    def __init__(self):
        super().__init__()
        self.out = torch.nn.Linear(16, 1)
        self.progress = []

    def prepare(self, rollout, progress):
        self.progress.append(progress)

    def forward(self, minibatch, scores):
        return (self.out(scores.features)[:, 0] - minibatch.returns).square().mean()
