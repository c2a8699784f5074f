"""Whether ScienceWorld holds the two NetHack members to its pace in `experiment=joint`.

Each side runs PPO's updates from a new policy, with the same rows for NetHack. Seconds are those of the wall clock,
since the question is one of waiting. The sides take turns, so that a change in the machine hits all alike.
"""

import time
from contextlib import ExitStack
from functools import partial
from statistics import median

from pipeline.composition import compose_config
from pipeline.envs.loading import load_environment
from pipeline.learn.descent import Descent, make_optimizer
from pipeline.learn.ppo import PPO
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import Network
from pipeline.policy.settings import Decoding

FAST, SLOW = ("minihack", "nethack"), "scienceworld"
WARM_ROUNDS, ROUNDS = 3, 7
SIDES = {
    "alone": (4, [f"env.members.{SLOW}=null", "ppo.num_envs=12"]),
    "lagging": (4, []),
    "in_step": (1, [f"env.members.{SLOW}.lag=1"]),
}
"""Each side's updates in a round, and its overrides."""


class Side:
    def __init__(self, overrides: list[str], stack: ExitStack) -> None:
        config = compose_config(["experiment=joint", "effort=full", *overrides])
        env = stack.enter_context(load_environment(config.env).make(config.ppo.num_envs))
        env.allow_lag(config.ppo.num_steps)
        network = Network.seeded(env.spec.observations, env.spec.actions, config.policy, 0)
        self.ppo = PPO(env, Decoder(network, Decoding.of(config.multi_action, env.spec.actions)), config.ppo, 0)
        self.optimizer = make_optimizer(network, config.ppo)
        self.step = Descent(self.optimizer, config.ppo)

    def rates(self, updates: int) -> tuple[float, float]:
        """Decisions a second in the fast members, and in the slow one."""
        began, learn = time.perf_counter(), partial(self.ppo.learn, optimizer=self.optimizer, descend=self.step)
        rows = [learn(self.ppo.collect()) for _ in range(updates)]
        seconds = time.perf_counter() - began
        fast = sum(row[f"env_{name}_decisions"] for row in rows for name in FAST)
        return fast / seconds, sum(row.get(f"env_{SLOW}_decisions", 0) for row in rows) / seconds


def measure() -> dict[str, float]:
    with ExitStack() as stack:
        sides = {name: (Side(overrides, stack), updates) for name, (updates, overrides) in SIDES.items()}
        rounds = [
            {name: side.rates(updates) for name, (side, updates) in sides.items()} for _ in range(WARM_ROUNDS + ROUNDS)
        ][WARM_ROUNDS:]
    figures = {f"joint_fast_steps_per_s_{name}": median(rates[name][0] for rates in rounds) for name in SIDES}
    for name in ("lagging", "in_step"):
        figures[f"joint_slow_steps_per_s_{name}"] = median(rates[name][1] for rates in rounds)
        figures[f"joint_{name}_vs_alone"] = median(rates[name][0] / rates["alone"][0] for rates in rounds)
    return figures
