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

from benchmarks.five_picks import sample_turns
from pipeline.actions.observations import Turn
from pipeline.envs.city import City
from pipeline.learn.devices import choose_device
from pipeline.learn.settings import TrainerSettings
from pipeline.policy.actor import Actor
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import Network
from pipeline.policy.settings import Decoding, MultiActionSettings, PolicySettings

SLOTS, ROWS, ROUNDS = (200, 2_000, 20_000), np.arange(16), 5
STAGES = ("plain", "pruned", "mixed", "compiled")


def _widened(turn: Turn, slots: int) -> Turn:
    """The same state, with its slots repeated."""
    offer, copies = turn.offer, np.arange(slots) % turn.offer.legal.shape[1]
    wide = {name: getattr(offer, name).take(copies, 1) for name in ("legal", "cost", "priority")}
    seen = replace(turn.observation, points=turn.observation.points.take(copies, 1))
    return Turn(seen, replace(offer, **wide), turn.seat)


@torch.no_grad()
def _play(actor: Actor, turns: list[Turn], *, mixed: bool) -> float:
    """Seconds a decision."""
    network, began = actor.decoder.network, time.perf_counter()
    generator = torch.Generator(network.device).manual_seed(0)
    with torch.autocast(network.device.type, torch.bfloat16, enabled=mixed, cache_enabled=False):
        for turn in turns:
            _, decision = actor.decide(turn, ROWS, generator)
            network.critic(decision.choices.scene, decision.context).cpu()
    return (time.perf_counter() - began) / len(turns)


def measure(
    accelerator: Any = "cpu", slots: tuple[int, ...] = SLOTS, stages: tuple[str, ...] = STAGES
) -> dict[str, float]:
    device, spec, figures = choose_device(TrainerSettings(accelerator=accelerator)), City().spec, dict[str, float]()
    actors = {}
    for stage in stages:
        network = Network.seeded(spec.observations, spec.actions, PolicySettings(), seed=0).to(device)
        if stage == "compiled":
            network.compile_layers()
        settings = MultiActionSettings(candidate_topP=None) if stage == "plain" else MultiActionSettings()
        actors[stage] = Actor(Decoder(network, Decoding.of(settings, spec.actions)), len(ROWS), 1, spec.name)
    for count in slots:
        turns = [_widened(turn, count) for turn in sample_turns(City(), ROWS)]
        rounds = [
            {stage: _play(actors[stage], turns, mixed=stage in STAGES[2:]) for stage in stages}
            for _ in range(1 + ROUNDS)
        ]
        figures |= {f"latency_{count}_{stage}_ms": 1e3 * median(row[stage] for row in rounds[1:]) for stage in stages}
        if "compiled" in stages:
            figures.setdefault("latency_compile_seconds", len(turns) * rounds[0]["compiled"])
    return figures


if __name__ == "__main__":
    torch.set_num_threads(1)
    for name, value in measure((sys.argv[1:] or ["cpu"])[0]).items():
        print(f"{name:<32}{value:>10.2f}")
