"""The cost of a five-pick decision over a one-pick decision, with the default policy on the city.

A decision is what a rollout does with a turn: from host arrays to picks, log-probability and value.
Both sides see the same states, one from each fifth month, and STOP is closed so that every pick is made.
"""

import time
from dataclasses import replace
from statistics import median

import numpy as np
import torch

from pipeline.actions.observations import TimeStep
from pipeline.actions.picks import count_picks
from pipeline.evaluation.players import no_picks
from pipeline.games.city import City
from pipeline.games.city.settings import CitySettings
from pipeline.learn.settings import PPOSettings
from pipeline.policy.actor import Actor
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import Network
from pipeline.policy.settings import Decoding, MultiActionSettings, PolicySettings

ROWS = np.arange(PPOSettings().num_envs)
MONTHS = (8, 13, 18, 23, 28)
ROUNDS = 45
AMPLE_BUDGET = 1e6


def sample_timesteps(city: City, rows: np.ndarray = ROWS) -> list[TimeStep]:
    timesteps = []
    with city.make(len(rows)) as env:
        env.reset(rows, rows)
        for month in range(max(MONTHS) + 1):
            if month in MONTHS:
                timestep = env.observe().copy()
                timesteps.append(
                    replace(
                        timestep,
                        action_mask=replace(timestep.action_mask, budget=timestep.action_mask.budget + AMPLE_BUDGET),
                    )
                )
            env.step(no_picks(len(rows), env))
    return timesteps


@torch.no_grad()
def measure() -> dict[str, float]:
    city = City(CitySettings())
    spec, timesteps, generator = city.spec, sample_timesteps(city), torch.Generator().manual_seed(0)
    network = Network.seeded(spec.observations, spec.actions, PolicySettings(), seed=0)
    seconds: dict[int, list[float]] = {1: [], 5: []}
    for _ in range(ROUNDS):
        for count, times in seconds.items():
            settings = MultiActionSettings(max_actions_per_step=count, min_actions_per_step=count)
            actor = Actor(Decoder(network, Decoding.of(settings, spec.actions)), len(ROWS), len(spec.seats), spec.name)
            began, made = time.perf_counter(), []
            for timestep in timesteps:
                picks, decision = actor.decide(timestep, ROWS, generator)
                network.critic(decision.actions.inputs, decision.context)
                made.append(picks)
            times.append(time.perf_counter() - began)
            assert count_picks(np.concatenate(made)).mean() > 0.99 * count
    one, five = (len(ROWS) * len(timesteps) / median(times) for times in seconds.values())
    ratio = median(many / single for single, many in zip(*seconds.values(), strict=True))
    return {"five_picks_vs_one": ratio, "one_pick_decisions_per_s": one, "five_pick_decisions_per_s": five}
