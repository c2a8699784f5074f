"""Refuses settings that cannot fit in memory, before any is spent on them."""

from pathlib import Path

import psutil

from pipeline.actions.observations import Turn
from pipeline.config import Config
from pipeline.envs.contract import EnvSpec
from pipeline.settings import require

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
COPIES_OF_WEIGHTS = 6
"""The weights, their gradients, Adam's two moments, the best so far, and the checkpoint being written."""
FLOAT = 4
LIBRARIES = 3 * 2**28
"""What a process takes before it has done anything."""


def memory_limit() -> int:
    """The machine's memory or, where it is less, what a container or a Slurm job is allowed."""
    limits = [psutil.virtual_memory().total]
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):
            name, own = "memory.limit_in_bytes" if controllers else "memory.max", Path(group.lstrip("/"))
            files = [CGROUPS / controllers / level / name for level in (own, *own.parents)]
            texts = [file.read_text().strip() for file in files if file.is_file()]
            limits += [int(text) for text in texts if text.isdecimal()]
    return min(limits)


def require_memory(config: Config, spec: EnvSpec, turn: Turn, jobs: int = 1) -> None:
    """`turn` is of one environment. `jobs` like this one run on the machine at once."""
    needs = estimate(config, spec, turn)
    needed, limit = jobs * sum(needs.values()), memory_limit()
    remedy = f"lower {max(needs, key=needs.__getitem__)}"
    if jobs > 1 and needed < jobs * limit:
        remedy = f"run fewer than {jobs} jobs at once (hydra/launcher=joblib hydra.launcher.n_jobs=N)"
    require(
        needed < limit,
        f"training needs about {needed / 2**30:,.1f} GiB of memory, and {limit / 2**30:,.1f} can be had here: {remedy}",
    )


def estimate(config: Config, spec: EnvSpec, turn: Turn) -> dict[str, int]:
    """Bytes on one node, by the settings that lower them. A rollout is held twice while its steps are joined."""
    ppo, policy, trainer, seen = config.ppo, config.policy, config.trainer, turn.observation
    points = min(turn.offer.legal.shape[1], config.multi_action.candidate_topP or turn.offer.legal.shape[1])
    step = seen.features.nbytes + (0 if seen.critic is None else seen.critic.nbytes)
    step += 0 if seen.points is None else seen.points[0, :points].nbytes
    decisions = ppo.steps_per_update // (len(spec.seats) if spec.competitive else 1)
    turns = ppo.num_envs * sum(array.nbytes for _, array in turn.arrays())
    weights = (policy.layers - 1 + 6 * policy.recurrent) * policy.hidden**2
    weights += (policy.critic_layers - 1) * policy.critic_hidden**2
    critic = policy.critic_layers * policy.critic_hidden
    activations = policy.layers * policy.hidden + critic + points * policy.point_hidden
    return {
        "trainer.devices": LIBRARIES * trainer.devices,
        "ppo.num_envs or ppo.num_steps": (turns + 2 * step * decisions) // trainer.nodes,
        "policy.hidden, policy.layers or policy.critic_hidden": FLOAT * COPIES_OF_WEIGHTS * weights * trainer.devices,
        "ppo.minibatch_size": FLOAT * activations * min(ppo.minibatch_size, decisions) // trainer.nodes,
    }
