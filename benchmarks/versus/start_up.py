"""Seconds from starting Python to the end of the first mahjong update, with numba's cache empty and then filled.

The peer plays our simulator, and so compiles it too.
"""

import os
import subprocess
import sys
import tempfile
import time
from statistics import median

import torch

from benchmarks.timing import SEEDS, Stopwatch
from benchmarks.versus.recipes import MAHJONG, WIDTH
from pipeline.games.mahjong import Mahjong, MahjongSettings


def _first_update(side: str, seed: int) -> None:
    """Each side imports only its own trainer."""
    torch.set_num_threads(1)
    game, watch, count = Mahjong(MahjongSettings()), Stopwatch(lambda *_: True), MAHJONG.ppo.num_envs
    if side == "ours":
        from benchmarks.versus import ours

        ours.train(game, MAHJONG.decoder(game, seed), MAHJONG, seed, watch)
    else:
        from benchmarks.versus import peer, peer_envs

        model = peer.build(peer_envs.Batched(game, count), [WIDTH, WIDTH], seed, **MAHJONG.peer_sizes(count))
        peer.train(model, MAHJONG.ppo.total_steps, watch)


def _seconds(side: str, seed: int, cache: str) -> float:
    command, began = [sys.executable, "-m", __name__, side, str(seed)], time.perf_counter()
    subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
    return time.perf_counter() - began


def measure() -> dict[str, float]:
    metrics: dict[str, float] = {}
    for side in ("ours", "peer"):
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = _seconds(side, 0, cache), median(_seconds(side, seed, cache) for seed in SEEDS)
        metrics |= {f"start_up_{side}_seconds": warm, f"compile_{side}_seconds": cold - warm}
    return metrics


if __name__ == "__main__":
    _first_update(sys.argv[1], int(sys.argv[2]))
