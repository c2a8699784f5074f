"""Whether ScienceWorld holds the two NetHack members to its pace in `experiment=joint`.

Each side runs PPO's updates from a new policy, with the same rows for NetHack. Seconds are those of the wall clock,
since the question is one of waiting. The sides take turns, so that a change in the machine hits all alike.
The first updates of each turn warm the JVM up, and are not counted.
"""

from dataclasses import replace
from statistics import median

from pipeline.composition import compose_config
from pipeline.envs.loading import load_environment
from pipeline.envs.protocols import allow_lag
from pipeline.learn.ppo import PPO
from pipeline.learn.training import TrainingRun
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import Network
from pipeline.policy.settings import Decoding

FAST, SLOW = ("minihack", "nethack"), "scienceworld"
ROUNDS = 3
SIDES = {
    "alone": (20, [f"env.members.{SLOW}=null", "ppo.num_envs=12"]),
    "lagging": (20, []),
    "in_step": (5, [f"env.members.{SLOW}.lag=1"]),
}
"""Each side's updates in a round, and its overrides."""
WARM_SHARE = 0.4


def _rates(updates: int, overrides: list[str]) -> tuple[float, float]:
    """Decisions a second in the fast members, and in the slow one."""
    config = compose_config(["experiment=joint", "effort=full", *overrides])
    settings = replace(config.ppo, total_steps=updates * config.ppo.steps_per_update)
    with load_environment(config.env).make(settings.num_envs) as env:
        allow_lag(env, settings.num_steps)
        network = Network.seeded(env.spec.observations, env.spec.actions, config.policy, 0)
        decoder = Decoder(network, Decoding.of(config.multi_action, env.spec.actions))
        history = TrainingRun(PPO(env, decoder, settings, 0), config.trainer).fit().history
    rows = history[1 + round(WARM_SHARE * updates) :]
    seconds = sum(settings.steps_per_update / row["steps_per_second"] for row in rows)
    fast = sum(row[f"env_{name}_decisions"] for row in rows for name in FAST)
    return fast / seconds, sum(row.get(f"env_{SLOW}_decisions", 0) for row in rows) / seconds


def measure() -> dict[str, float]:
    rounds = [{name: _rates(*side) for name, side in SIDES.items()} for _ in range(ROUNDS)]
    metrics = {f"joint_fast_steps_per_s_{name}": median(rates[name][0] for rates in rounds) for name in SIDES}
    for name in ("lagging", "in_step"):
        metrics[f"joint_slow_steps_per_s_{name}"] = median(rates[name][1] for rates in rounds)
        metrics[f"joint_{name}_vs_alone"] = median(rates[name][0] / rates["alone"][0] for rates in rounds)
    return metrics
