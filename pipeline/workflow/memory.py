"""Refuses settings that cannot fit in memory, before any is spent on them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

from pipeline.actions.observations import TimeStep, scores_points
from pipeline.config import Config
from pipeline.envs.contract import EnvSpec
from pipeline.policy.settings import Decoding, PolicySettings
from pipeline.settings import require

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
ROLLOUT, NETWORK = "ppo.num_envs or ppo.num_steps", "policy.hidden, policy.layers or policy.critic_hidden"
FLOAT = 4
LIBRARIES = 3 * 2**28
"""What a process takes before it has done anything."""
NAME_BYTES = 600
"""For each action: its name in the layout, in headers and in the checks' results."""
PLAIN_PPO_BYTES = 4_200
"""For each entry of the mask: the rollback check's minibatch of 64, through a softmax that skips no entry."""
POINT_BYTES = 9
"""A kept point's number, and whether it is present."""
COPIES_IN_UPDATE = 5
"""The weights, their gradients, Adam's two moments, and the best so far."""
COPIES_IN_CHECKPOINT = 10
"""Those five, another of the best so far, and the bytes of all that is written."""
COPIES_OF_TURNS = 3
"""Each environment's own arrays, the batch that joins them, and the rows that are taken from it."""
COPIES_OF_ROLLOUT = 2
"""A rollout's steps, and the arrays that they are joined into."""
COPIES_OF_ANCHOR = 3
"""The clone's log-probabilities for a whole rollout: by minibatch, joined, and in order."""
COPIES_OF_LOGITS = 3
"""Logits, their gradient, and their masks and legal indices."""
COPIES_OF_SEGMENTS = 6
"""The same, for logits that are then padded into segments or picks."""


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


def require_memory(config: Config, spec: EnvSpec, timestep: TimeStep, jobs: int = 1) -> None:
    """`timestep` is of one environment. `jobs` like this one run on the machine at once."""
    needs = estimate(config, spec, timestep)
    needed, limit = jobs * _total(needs), memory_limit()
    remedy = f"lower {max(needs, key=needs.__getitem__)}"
    if jobs > 1 and needed < jobs * limit:
        remedy = f"run fewer than {jobs} jobs at once (hydra/launcher=joblib hydra.launcher.n_jobs=N)"
    require(
        needed < limit,
        f"training needs about {needed / 2**30:,.1f} GiB of memory, and {limit / 2**30:,.1f} can be had here: {remedy}",
    )


def estimate(config: Config, spec: EnvSpec, timestep: TimeStep) -> dict[str, int]:
    """Bytes on one node at the peak of a run, by what lowers them."""
    return max(training_needs(config, spec, timestep), _checking_needs(spec, timestep), key=_total)


def training_needs(config: Config, spec: EnvSpec, timestep: TimeStep) -> dict[str, int]:
    """As `estimate`, for PPO alone. Its peak comes in an update or, with many weights, as a checkpoint is written."""
    ppo, trainer = config.ppo, config.trainer
    size = _DecisionSize.of(config, spec, timestep)
    cloned = _starts_from_clone(config)
    anchored = cloned and ppo.anchor_coef > 0
    decisions = ppo.steps_per_update // (len(spec.seats) if spec.competitive else 1)

    timesteps = COPIES_OF_TURNS * ppo.num_envs * sum(array.nbytes for _, array in timestep.arrays())
    rollout = COPIES_OF_ROLLOUT * size.stored * decisions
    rollout += anchored * COPIES_OF_ANCHOR * FLOAT * size.logits * decisions
    minibatch = FLOAT * size.activations * min(ppo.minibatch_size, decisions)
    weights = FLOAT * _count_weights(config.policy, spec) * trainer.devices
    snapshots = ppo.updates // ppo.opponents.snapshot_every if spec.competitive and ppo.opponents.past else 0
    frozen = cloned + min(snapshots, ppo.opponents.pool_size)

    libraries = {"trainer.devices": _process(spec) * trainer.devices}
    updating = {
        ROLLOUT: (timesteps + rollout) // trainer.nodes,
        NETWORK: (COPIES_IN_UPDATE + frozen) * weights,
        "ppo.minibatch_size": minibatch // trainer.nodes,
    }
    saving = {
        ROLLOUT: (timesteps + size.stored * decisions) // trainer.nodes,
        NETWORK: (COPIES_IN_CHECKPOINT + 2 * frozen) * weights,
    }
    return libraries | max(updating, saving, key=_total)


def _checking_needs(spec: EnvSpec, timestep: TimeStep) -> dict[str, int]:
    """Of the checks, only the comparison with plain PPO takes much. It applies where a step may be one pick."""
    compared = spec.actions.min_picks <= 1 and not spec.actions.per_segment
    pairs = timestep.action_mask.legal.size
    return {"the number of actions": _process(spec) + compared * PLAIN_PPO_BYTES * pairs}


def _process(spec: EnvSpec) -> int:
    return LIBRARIES + NAME_BYTES * spec.actions.layout.size


def _total(needs: dict[str, int]) -> int:
    return sum(needs.values())


def _starts_from_clone(config: Config) -> bool:
    collect = config.collect
    demonstrated = config.env.get("expert") or collect.policy or collect.trajectories or collect.minari
    return bool(config.ppo.init or (config.bc.enabled and demonstrated))


@dataclass(frozen=True)
class _DecisionSize:
    """What one decision takes: bytes `stored` in a rollout, its `logits`, and its floats in a minibatch's pass."""

    stored: int
    logits: int
    activations: int

    @classmethod
    def of(cls, config: Config, spec: EnvSpec, timestep: TimeStep) -> Self:
        policy, seen = config.policy, timestep.observation
        _, points, types = timestep.action_mask.legal.shape
        stored = seen.features.nbytes + (0 if seen.critic is None else seen.critic.nbytes) + FLOAT * policy.hidden
        activations = seen.features.size + policy.layers * policy.hidden + policy.critic_layers * policy.critic_hidden
        if not scores_points(spec.observations, spec.actions):
            copies = COPIES_OF_SEGMENTS if spec.actions.per_segment else COPIES_OF_LOGITS
            return cls(stored + types, types, activations + copies * types)

        decoding = Decoding.of(config.multi_action, spec.actions)
        points = min(points, decoding.settings.candidate_topP or points)
        picks = decoding.rules.max_picks
        logits = picks * (points * types if decoding.flat else points + types)
        stored += logits + points * POINT_BYTES + (0 if seen.points is None else seen.points[0, :points].nbytes)
        activations += COPIES_OF_SEGMENTS * logits
        activations += COPIES_OF_LOGITS * (points * (policy.point_hidden + types) + picks * types * policy.key_size)
        return cls(stored, logits, activations)


def _count_weights(policy: PolicySettings, spec: EnvSpec) -> int:
    """Those of the layers that can grow large. A grid's convolutions leave few inputs, whatever its size."""
    seen, types = spec.observations, spec.actions.layout.size
    inputs = sum(field.size if field.kind == "vector" else sum(field.categories) for field in seen.fields)
    trunk = (inputs + (policy.layers - 1) * policy.hidden) * policy.hidden
    head = types * policy.hidden
    if scores_points(seen, spec.actions):
        trunk += (seen.points + types) * policy.point_hidden + policy.hidden**2
        head = types * (policy.point_hidden + 1) * policy.key_size
    recurrence = 6 * policy.hidden**2 if policy.recurrent else 0
    critic_inputs = policy.hidden + seen.critic_features
    critic = (critic_inputs + (policy.critic_layers - 1) * policy.critic_hidden) * policy.critic_hidden
    trunks = 2 if policy.critic == "separate" else 1
    return trunks * trunk + head + recurrence + (critic if policy.critic_layers else 0)
