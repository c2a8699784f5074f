"""Makes learning the same at any scale of rewards."""

import torch
from torch import Tensor

from pipeline.errors import InputError
from pipeline.learn.ranks import Ranks
from pipeline.policy.value_head import ValueHead

SMALLEST_ORDINARY = 1 / 16
LARGEST_ORDINARY = 1_024
"""Rewards between these two sizes suit a new critic, whose values are noise of about 0.05."""
HUGE_REWARD = 1e12
"""Sums of squared returns can overflow float32 from about here on."""
TINY = torch.finfo(torch.float32).tiny


class FirstReward:
    """Waits for the first rollout with a reward in it, and restarts the statistics of returns if they do not suit it.

    Until then the returns are a new critic's own noise. Beside tiny rewards, that would swamp the advantages, and
    the running statistics would never forget it.
    """

    def __init__(self, head: ValueHead, ranks: Ranks, *, enabled: bool) -> None:
        self.head = head
        self.ranks = ranks
        self.awaited = enabled and not head.returns.count

    def restarts_critic(self, largest_reward: float) -> bool:
        """Whether this rollout's largest absolute reward restarts the critic. Values read so far are then void."""
        if not self.awaited:
            return False
        largest = max(self.ranks.gather(largest_reward))
        self.awaited = largest == 0
        if self.awaited or SMALLEST_ORDINARY <= largest <= LARGEST_ORDINARY:
            return False
        self.head.returns.reset()
        return True


def standardise(advantages: Tensor) -> Tensor:
    """Advantages with a mean of 0 and a deviation of 1. The usual epsilon of 1e-8 shrinks with a smaller deviation."""
    std, mean = torch.std_mean(advantages, correction=0)
    epsilon = (1e-4 * std).clamp(TINY, 1e-8)
    return (advantages - mean) / (std + epsilon)


def explained_variance(values: Tensor, returns: Tensor) -> Tensor:
    """1 - Var(returns - values) / Var(returns), with a floor under the latter that follows the rewards' scale."""
    floor = 1e-12 * (values.square() + returns.square()).mean()
    variance = torch.maximum(returns.var(correction=0), floor).clamp_min(TINY)
    return 1 - (returns - values).var(correction=0) / variance


def divergence_error(name: str, steps: int, metrics: dict[str, float], largest_reward: float) -> InputError:
    """What to tell the user of the environment `name` when the loss is no longer finite."""
    what = f"{name}: the loss is no longer finite at step {steps:,}"
    if largest_reward > HUGE_REWARD:
        return InputError(
            f"{what}, because rewards reach {largest_reward:.3g} and their squares overflow float32. "
            f"Scale the rewards to below {HUGE_REWARD:g}"
        )
    return InputError(f"{what} ({metrics}). Lower ppo.lr, or scale very large observations")
