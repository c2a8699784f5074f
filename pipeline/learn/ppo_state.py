"""What a checkpoint holds of PPO besides the network and the optimiser, so that a run resumes exactly."""

import json
import warnings
import zlib
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pipeline.envs.contract import BatchEnv, Unsupported
from pipeline.envs.protocols import Snapshots, TrainingState, optional, required
from pipeline.learn.collectors import MultiAgentCollector
from pipeline.learn.ppo import PPO
from pipeline.search.episodes import Episode


def save_state(ppo: PPO) -> dict[str, Any]:
    """Tensors and plain data, which load with `weights_only=True`."""
    collector = ppo.collector
    env = optional(ppo.env, TrainingState)
    return {
        "updates": ppo.updates,
        "steps_over": ppo.steps % ppo.settings.steps_per_update,
        "best_episode": json.dumps(collector.best_episode and collector.best_episode.to_json()),
        "rngs": json.dumps([rng.bit_generator.state for rng in _rngs(ppo)]),
        "generator": collector.generator.get_state(),
        "clone": None if ppo.clone is None else ppo.clone.state_dict(),
        "league": collector.league.state_dict(),
        "memory": None if collector.actor.state is None else collector.actor.state.cpu(),
        "awaits_reward": collector.first_reward.awaited,
        "open_decisions": collector.carried.state_dict() if isinstance(collector, MultiAgentCollector) else {},
        "episodes": {} if ppo.settings.grouped else _save_episodes(ppo.env),
        "environment": json.dumps(None if env is None else env.training_state()),
    }


def start_from(ppo: PPO, state: dict[str, Any]) -> None:
    """In place of `PPO.start`. Without saved episodes, training carries on from fresh ones."""
    ppo.pretrained = state["clone"] is not None
    ppo.start()
    collector = ppo.collector
    ppo.steps = state["updates"] * ppo.settings.steps_per_update + state.get("steps_over", 0)
    collector.best_episode = Episode.from_json(json.loads(state.get("best_episode", "null")))
    for rng, saved in zip(_rngs(ppo), json.loads(state["rngs"]), strict=True):
        rng.bit_generator.state = saved
    _load_generator(ppo, state["generator"].cpu())
    collector.first_reward.awaited = state.get("awaits_reward", False)
    if ppo.clone is not None:
        ppo.clone.load_state_dict(state["clone"])
    collector.league.load_state_dict(state["league"])
    if (adapted := json.loads(state["environment"])) is not None:
        required(ppo.env, TrainingState).load_training_state(adapted)
    if not state["episodes"]:
        collector.restart(np.arange(ppo.env.size))
        return
    arrays = {name: values.cpu().numpy() for name, values in state["episodes"].items()}
    for row in range(ppo.env.size):
        required(ppo.env, Snapshots).restore(row, {name: values[row, ...] for name, values in arrays.items()})
    if collector.actor.state is not None:
        collector.actor.state.copy_(state["memory"])
    if isinstance(collector, MultiAgentCollector):
        collector.carried.load_state_dict(state.get("open_decisions", {}))


def without_networks(state: dict[str, Any]) -> dict[str, Any]:
    """The state of a rank other than the first. Its clone and its past opponents are the same as the first's."""
    return state | {"clone": None, "league": state["league"] | {"pool": []}}


def with_networks(own: dict[str, Any], first: dict[str, Any]) -> dict[str, Any]:
    """Undoes `without_networks`."""
    return own | {
        "clone": first["clone"],
        "league": own["league"] | {"pool": first["league"]["pool"]},
        "episodes": None if first["episodes"] is None else own["episodes"],  # a migration drops them
    }


def _rngs(ppo: PPO) -> list[np.random.Generator]:
    return [ppo.collector.rng, ppo.collector.league.rng, ppo.rng]


def _load_generator(ppo: PPO, saved: Tensor) -> None:
    """A CPU's generator and CUDA's are different algorithms, which the sizes of their states tell apart."""
    generator = ppo.collector.generator
    if saved.shape == generator.get_state().shape:
        generator.set_state(saved)
        return
    generator.manual_seed(zlib.crc32(saved.numpy().tobytes()))
    if not ppo.ranks.rank:
        warnings.warn(
            f"the checkpoint was written on another kind of device. Training resumes on {ppo.network.device.type} "
            "with new random numbers for its sampling, so it is not bit-exact",
            stacklevel=1,
        )


def _save_episodes(env: BatchEnv) -> dict[str, Tensor] | None:
    """Every row's snapshot, stacked. None unless all are dicts of numeric arrays with the same names and shapes."""
    snapshots = []
    for row in range(env.size):
        try:
            snapshots.append(required(env, Snapshots).snapshot(row))
        except Unsupported:
            return None
        shapes = _array_shapes(snapshots[-1])
        if shapes is None or shapes != _array_shapes(snapshots[0]):
            return None
    return {name: torch.from_numpy(np.stack([snapshot[name] for snapshot in snapshots])) for name in snapshots[0]}


def _array_shapes(snapshot: Any) -> dict[str, tuple[int, ...]] | None:
    if not isinstance(snapshot, dict):
        return None
    arrays = {name: np.asarray(value) for name, value in snapshot.items() if isinstance(value, _NUMBERS)}
    numeric = len(arrays) == len(snapshot) and all(array.dtype.kind in "biuf" for array in arrays.values())
    return {name: array.shape for name, array in arrays.items()} if numeric else None


_NUMBERS = np.ndarray | np.generic | int | float
