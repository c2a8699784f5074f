"""Ways to put the simulator into a state."""

import os

import numpy as np

from pipeline.actions.constraints import PickRules
from pipeline.games.mahjong import Mahjong, MahjongSettings
from pipeline.games.mahjong.batch import as_picks
from pipeline.games.mahjong.invariants import special_flags
from pipeline.games.mahjong.state import OVER
from pipeline.games.mahjong.tables import HONOUR_KEYS
from pipeline.games.mahjong.tiles import TILE_NAMES

TILE = {name: tile for tile, name in enumerate(TILE_NAMES)}


def sample_size(quick, full):
    return full if os.environ.get("MASKWRIGHT_FULL_SAMPLES") == "1" else quick


def dealt(size, first_seed=0, **settings):
    batch = Mahjong(MahjongSettings(**settings)).make(size)
    batch.reset(np.arange(size), first_seed + np.arange(size))
    return batch


def in_play(batch):
    return batch.games["stage"] != OVER


def mixed_actions(batch, rng, expert_share):
    """An index for each row: the expert's with this probability (one for all or one a row), else a random one."""
    rows, types = np.divmod(np.flatnonzero(batch.masks()), batch.codec.layout.size)
    counts = np.bincount(rows, minlength=batch.size)
    places = counts.cumsum() - counts + (rng.random(batch.size) * counts).astype(int)
    actions = np.where(counts > 0, np.append(types, -1)[places], -1)
    expert = np.flatnonzero(rng.random(batch.size) < expert_share)
    actions[expert] = batch.expert("scripted", expert, PickRules.of(batch.spec.actions))[:, 0, 1]
    return actions


def play_out(batch, rng, expert_share):
    """Yield the actions of each step before they are played, until every hand is over."""
    while in_play(batch).any():
        actions = mixed_actions(batch, rng, expert_share)
        yield actions
        batch.step(as_picks(actions))


def reindex(games):
    """Bring the simulator's index of the hands up to date, after a test has edited them."""
    special = special_flags(games)[:, None]
    tiles = np.arange(len(TILE))
    ordinary = games["hands"] * ~special
    for group in range(4):
        counts = ordinary[..., 9 * group : 9 * group + 9]
        games["keys"][..., group] = counts @ 5 ** np.arange(counts.shape[-1]) + HONOUR_KEYS * (group == 3)
        games["more_than"][..., group] = (ordinary > group) @ (1 << tiles)
    games["spares"] = (games["hands"] * (special & (tiles != games["wild"][:, None, None]))).sum(axis=2)
