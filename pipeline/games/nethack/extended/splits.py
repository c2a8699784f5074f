"""Keeps a task's evaluation, validation and training levels apart by their content."""

import zlib

from pipeline.envs.contract import SEED_BLOCK, SEED_LIMIT
from pipeline.errors import EnvironmentFault
from pipeline.games.nethack.terminal import Terminal

EVALUATION, VALIDATION, TRAINING = range(3)
SHARES = (EVALUATION, VALIDATION, TRAINING, TRAINING, TRAINING)
MOST_DRAWS = 1_000


def first_map(terminal: Terminal) -> str:
    """The map's characters as they stand. Unlike glyphs, they do not change with the colours of potions."""
    return "\n".join(terminal.screen()[1:-2])


def seed_in_split(terminal: Terminal, seed: int) -> int:
    """The first of a seed's draws whose opening map belongs to the seed's split. A map's hash decides its split."""
    for drawn in range(seed, seed + MOST_DRAWS * SEED_LIMIT, SEED_LIMIT):
        terminal.start(drawn)
        if SHARES[zlib.crc32(first_map(terminal).encode()) % len(SHARES)] == min(seed // SEED_BLOCK, TRAINING):
            return drawn
    raise EnvironmentFault(f"{terminal.dungeon.task.name} has too few different levels to split")
