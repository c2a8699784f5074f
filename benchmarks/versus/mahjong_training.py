"""Mahjong self-play, ours beside MaskablePPO's: whole loops with logging, and where our time goes.

Both have layers of one width, and the same rollout, minibatch and epochs. Every step is a learner's decision.
Both have the same precision, and two cores: ours as two ranks, and the peer in the fastest of its layouts.
"""

from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

import torch
from stable_baselines3.common.vec_env import VecEnv

from benchmarks.timing import SEEDS, Stopwatch, torch_threads
from benchmarks.versus import ours, peer
from benchmarks.versus.overhead import Sampler
from benchmarks.versus.peer_envs import Batched, OnePick
from benchmarks.versus.peer_vectors import TwoProcesses
from benchmarks.versus.recipes import MAHJONG, WIDTH, equal_width
from pipeline.games.mahjong import Mahjong, MahjongSettings
from pipeline.learn.devices import choose_precision

SECONDS = 5.0
CORES = 2
MOST_WORKERS = 16
"""The peer's subprocess vector has a process for each environment, so it gets fewer of them, for more steps each."""


def _ours(game: Mahjong, precision: Any, seed: int) -> tuple[Stopwatch, float]:
    recipe = replace(MAHJONG, trainer=replace(MAHJONG.trainer, precision=precision, devices=CORES, threads=1))
    watch = Stopwatch.for_seconds(SECONDS)
    with Sampler(lambda: len(watch.laps) > 1) as sampler:
        ours.train(partial(Mahjong, game.settings), recipe.decoder(game, seed), recipe, seed, watch)
    return watch, sampler.share


def _peer(game: Mahjong, vector: str, width: int, precision: Any, seed: int) -> Stopwatch:
    count = MOST_WORKERS if vector == "subproc" else MAHJONG.ppo.num_envs
    env: VecEnv
    if vector in peer.VECTORS:
        env = peer.VECTORS[vector](lambda: OnePick(game), count)
    else:
        env = Batched(game, count) if vector == "batched" else TwoProcesses(partial(Batched, game), count)
    model = peer.build(env, [width, width], seed, bfloat16=precision != "32-true", **MAHJONG.peer_sizes(count))
    watch = Stopwatch.for_seconds(SECONDS / 2)
    with torch_threads(1 if vector == "two_processes" else CORES):
        peer.train(model, MAHJONG.ppo.total_steps, watch)
    return watch


def measure() -> dict[str, float]:
    game = Mahjong(MahjongSettings())
    network = MAHJONG.decoder(game, 0).network
    auto = choose_precision(MAHJONG.trainer, torch.device("cpu"), network)
    narrow = equal_width(network)
    vectors = (*peer.VECTORS, "batched", "two_processes")
    tried = {vector: _peer(game, vector, narrow, auto, 0).steady_rate for vector in vectors}
    best = max(tried, key=tried.__getitem__)
    rows = []
    for seed in SEEDS:
        mixed, overhead = _ours(game, auto, seed)
        watches = {
            "ours": mixed,
            "narrow_peer": _peer(game, best, narrow, auto, seed),
            "peer": _peer(game, best, WIDTH, auto, seed),
            "ours_float32": _ours(game, "32-true", seed)[0],
            "peer_float32": _peer(game, best, WIDTH, "32-true", seed),
        }
        rows.append(
            {f"train_{name}_steps_per_s": watch.steady_rate for name, watch in watches.items()}
            | {"tracking_overhead": overhead}
        )
    metrics = {name: median(row[name] for row in rows) for name in rows[0]}
    ratios = {
        "": ("ours", "peer"),
        "_float32": ("ours_float32", "peer_float32"),
        "_equal_weights": ("ours", "narrow_peer"),
    }
    for suffix, (side, other) in ratios.items():
        ratio = metrics[f"train_{side}_steps_per_s"] / metrics[f"train_{other}_steps_per_s"]
        metrics[f"train_vs_maskable_ppo{suffix}"] = ratio
    metrics["train_in_bfloat16"] = float(auto != "32-true")
    return metrics | {f"train_peer_{vector}_steps_per_s": rate for vector, rate in tried.items()}
