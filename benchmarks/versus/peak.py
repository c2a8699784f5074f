"""How near the mahjong update comes to the fastest matrix product that this machine has at the same precision."""

import time
from collections.abc import Callable
from functools import partial
from statistics import median

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.timing import SEEDS
from benchmarks.versus.recipes import MAHJONG
from pipeline.games.mahjong import Mahjong, MahjongSettings
from pipeline.learn.devices import choose_precision
from pipeline.learn.optimizer import ClippedAdam
from pipeline.learn.ppo import PPO

SHAPES = ((1_024, 256), (1_024, 512), (1_024, 1_024), (2_048, 2_048))
ROUNDS = 6


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _product_rate(dtype: torch.dtype, rows: int, size: int) -> float:
    left, right = torch.randn(rows, size).to(dtype), torch.randn(size, size).to(dtype)
    return 2 * rows * size**2 / _seconds(partial(torch.mm, left, right))


def _share(game: Mahjong, dtype: torch.dtype, seed: int) -> float:
    """Updates and products take turns, and the best of each counts.

    Useful are torch's matrix products in the same update in float32, where nothing is padded.
    """
    decoder, updates, products = MAHJONG.decoder(game, seed), [], []
    optimizer = ClippedAdam(decoder.network, MAHJONG.ppo)
    with game.make(MAHJONG.ppo.num_envs) as env:
        ppo = PPO(env, decoder, MAHJONG.ppo, seed).start()
        update = partial(ppo.learn, ppo.collect(), optimizer, optimizer.minimise)
        with FlopCounterMode(display=False) as counter:
            update()
        for _ in range(ROUNDS):
            with torch.autocast("cpu", enabled=dtype == torch.bfloat16, cache_enabled=False):
                updates.append(counter.get_total_flops() / _seconds(update))
            products += [_product_rate(dtype, *shape) for shape in SHAPES]
    return max(updates) / max(products)


def measure() -> dict[str, float]:
    game = Mahjong(MahjongSettings())
    auto = choose_precision(MAHJONG.trainer, torch.device("cpu"), MAHJONG.decoder(game, 0).network)
    dtypes = {"": torch.float32 if auto == "32-true" else torch.bfloat16, "_float32": torch.float32}
    return {
        f"update_share_of_peak{suffix}": median(_share(game, dtype, seed) for seed in SEEDS)
        for suffix, dtype in dtypes.items()
    }
