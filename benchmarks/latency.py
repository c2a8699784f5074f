"""The latency of a decision on the city, as pruning, mixed precision and compilation are turned on one at a time.

    python -m benchmarks.latency [cpu|gpu]

A decision takes 16 states from host arrays to picks, log-probabilities and values. This file needs only torch, NumPy
and numba.
"""

import sys
import time
from dataclasses import replace
from statistics import median
from typing import Any

import numpy as np
import torch

from benchmarks.five_picks import sample_timesteps
from pipeline.actions.observations import TimeStep
from pipeline.games.city import City
from pipeline.learn.devices import choose_device
from pipeline.learn.settings import TrainerSettings
from pipeline.policy.actor import Actor
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import Network
from pipeline.policy.settings import Decoding, MultiActionSettings, PolicySettings

SLOTS, ROWS, ROUNDS = (200, 2_000, 20_000), np.arange(16), 5
STAGES = ("plain", "pruned", "mixed", "compiled")


def _widened(timestep: TimeStep, slots: int) -> TimeStep:
    """The same state, with its slots repeated."""
    action_mask, copies = timestep.action_mask, np.arange(slots) % timestep.action_mask.legal.shape[1]
    wide = {name: getattr(action_mask, name).take(copies, 1) for name in ("legal", "cost", "priority")}
    seen = replace(timestep.observation, points=timestep.observation.points.take(copies, 1))
    return TimeStep(seen, replace(action_mask, **wide), timestep.seat)


@torch.no_grad()
def _play(actor: Actor, timesteps: list[TimeStep], *, mixed: bool) -> float:
    """Seconds a decision."""
    network, began = actor.decoder.network, time.perf_counter()
    generator = torch.Generator(network.device).manual_seed(0)
    with torch.autocast(network.device.type, torch.bfloat16, enabled=mixed, cache_enabled=False):
        for timestep in timesteps:
            _, decision = actor.decide(timestep, ROWS, generator)
            network.critic(decision.actions.inputs, decision.context).cpu()
    return (time.perf_counter() - began) / len(timesteps)


def measure(
    accelerator: Any = "cpu", slots: tuple[int, ...] = SLOTS, stages: tuple[str, ...] = STAGES
) -> dict[str, float]:
    device, spec, metrics = choose_device(TrainerSettings(accelerator=accelerator)), City().spec, dict[str, float]()
    actors = {}
    for stage in stages:
        network = Network.seeded(spec.observations, spec.actions, PolicySettings(), seed=0).to(device)
        if stage == "compiled":
            network.compile_layers()
        settings = MultiActionSettings(candidate_topP=None) if stage == "plain" else MultiActionSettings()
        actors[stage] = Actor(Decoder(network, Decoding.of(settings, spec.actions)), len(ROWS), 1, spec.name)
    for count in slots:
        timesteps = [_widened(timestep, count) for timestep in sample_timesteps(City(), ROWS)]
        rounds = [
            {stage: _play(actors[stage], timesteps, mixed=stage in STAGES[2:]) for stage in stages}
            for _ in range(1 + ROUNDS)
        ]
        metrics |= {f"latency_{count}_{stage}_ms": 1e3 * median(row[stage] for row in rounds[1:]) for stage in stages}
        if "compiled" in stages:
            metrics.setdefault("latency_compile_seconds", len(timesteps) * rounds[0]["compiled"])
    return metrics


if __name__ == "__main__":
    torch.set_num_threads(1)
    for name, value in measure((sys.argv[1:] or ["cpu"])[0]).items():
        print(f"{name:<32}{value:>10.2f}")
