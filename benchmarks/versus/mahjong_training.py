"""Mahjong self-play, ours beside MaskablePPO's: whole loops with logging, and where our time goes.

Both have layers of one width, and the same rollout, minibatch and epochs. Every step is a learner's decision.
"""

import time
from dataclasses import replace
from statistics import median
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.timing import SEEDS, Stopwatch
from benchmarks.versus import ours, peer
from benchmarks.versus.overhead import Sampler
from benchmarks.versus.peer_envs import Batched, OnePick
from pipeline.envs.mahjong import Mahjong, MahjongSettings
from pipeline.learn.descent import Descent, make_optimizer
from pipeline.learn.devices import choose_precision
from pipeline.learn.ppo import PPO
from pipeline.learn.settings import Opponents, PPOSettings, TrainerSettings
from pipeline.policy.network import Network
from pipeline.policy.settings import PolicySettings

WIDTH, SECONDS = 256, 6.0
RECIPE = ours.Recipe(
    PolicySettings(hidden=WIDTH, critic="shared", critic_hidden=WIDTH),
    PPOSettings(
        total_steps=10**9,
        num_envs=256,
        num_steps=64,
        update_epochs=2,
        minibatch_size=1_024,
        target_kl=None,
        opponents=Opponents(latest=1, past=0, random=0),
    ),
    TrainerSettings(accelerator="cpu"),
)
MOST_WORKERS = 16
"""The peer's subprocess vector has a process for each environment, so it gets fewer of them, for more steps each."""


def _ours(game: Mahjong, precision: Any, seed: int) -> tuple[Stopwatch, float]:
    recipe, watch = (
        replace(RECIPE, trainer=replace(RECIPE.trainer, precision=precision)),
        Stopwatch.for_seconds(SECONDS),
    )
    with Sampler(lambda: len(watch.laps) > 1) as sampler:
        ours.train(game, recipe.decoder(game, seed), recipe, seed, watch)
    return watch, sampler.share


def _peer(game: Mahjong, vector: str, width: int, seed: int) -> Stopwatch:
    ppo, watch = RECIPE.ppo, Stopwatch.for_seconds(SECONDS / 2)
    count = MOST_WORKERS if vector == "subproc" else ppo.num_envs
    env = Batched(game, count) if vector == "batched" else peer.VECTORS[vector](lambda: OnePick(game), count)
    sizes: dict[str, Any] = {
        "n_steps": ppo.steps_per_update // count,
        "n_epochs": ppo.update_epochs,
        "batch_size": ppo.minibatch_size,
    }
    peer.train(peer.build(env, [width, width], seed, **sizes), ppo.total_steps, watch)
    return watch


def _width_for(network: Network) -> int:
    """The peer multiplies every feature by its first layers. This width leaves it no more weights than we have."""
    inputs, actions = network.observations.size, network.actions.layout.size
    most = sum(parameter.numel() for parameter in network.parameters())
    return max(w for w in range(8, WIDTH + 1, 8) if 2 * (inputs + w + 2) * w + (w + 1) * (actions + 1) <= most)


def _product_peak(dtype: torch.dtype) -> float:
    """FLOP/s: the best of several shapes, and of several tries of each."""
    rates = []
    for rows, size in ((1_024, 256), (1_024, 512), (1_024, 1_024), (2_048, 2_048)):
        left, right = torch.randn(rows, size).to(dtype), torch.randn(size, size).to(dtype)
        for _ in range(4):
            began = time.perf_counter()
            torch.mm(left, right)
            rates.append(2 * rows * size**2 / (time.perf_counter() - began))
    return max(rates)


def _share_of_peak(game: Mahjong, precision: str, seed: int) -> float:
    """Useful are the matrix products of the same update in float32, where nothing is padded."""
    decoder, reduced = RECIPE.decoder(game, seed), precision != "32-true"
    optimizer = make_optimizer(decoder.network, RECIPE.ppo)
    step = Descent(optimizer, RECIPE.ppo)
    with game.make(RECIPE.ppo.num_envs) as env:
        ppo, seconds = PPO(env, decoder, RECIPE.ppo, seed), []
        rollout = ppo.collect()
        with FlopCounterMode(display=False) as counter:
            ppo.learn(rollout, optimizer, step)
        for _ in range(3):
            began = time.perf_counter()
            with torch.autocast("cpu", enabled=reduced, cache_enabled=False):
                ppo.learn(rollout, optimizer, step)
            seconds.append(time.perf_counter() - began)
    return counter.get_total_flops() / median(seconds) / _product_peak(torch.bfloat16 if reduced else torch.float32)


def measure() -> dict[str, float]:
    game = Mahjong(MahjongSettings())
    network = RECIPE.decoder(game, 0).network
    auto = choose_precision(RECIPE.trainer, torch.device("cpu"), network)
    tried = {vector: _peer(game, vector, WIDTH, 0).steady_rate for vector in (*peer.VECTORS, "batched")}
    best, rows = max(tried, key=tried.__getitem__), []
    for seed in SEEDS:
        (mixed, overhead), (plain, _) = _ours(game, auto, seed), _ours(game, "32-true", seed)
        theirs, narrow = (_peer(game, best, width, seed) for width in (WIDTH, _width_for(network)))
        watches = {"ours": mixed, "ours_float32": plain, "peer": theirs, "narrow_peer": narrow}
        rows.append(
            {f"train_{name}_steps_per_s": watch.steady_rate for name, watch in watches.items()}
            | {f"train_{name}_set_up": watches[name].set_up for name in ("ours", "peer")}
            | {"tracking_overhead": overhead, "update_share_of_peak": _share_of_peak(game, auto, seed)}
            | {"update_share_of_peak_float32": _share_of_peak(game, "32-true", seed)}
        )
    figures = {name: median(row[name] for row in rows) for name in rows[0]}
    ratios = {"": ("ours", "peer"), "_float32": ("ours_float32", "peer"), "_equal_weights": ("ours", "narrow_peer")}
    for suffix, (side, other) in ratios.items():
        ratio = figures[f"train_{side}_steps_per_s"] / figures[f"train_{other}_steps_per_s"]
        figures[f"train_vs_maskable_ppo{suffix}"] = ratio
    figures["train_in_bfloat16"] = float(auto != "32-true")
    return figures | {f"train_peer_{vector}_steps_per_s": rate for vector, rate in tried.items()}
