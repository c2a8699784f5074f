"""A connect-four policy beside a shallow minimax: `python -m benchmarks.connect_four outputs/pettingzoo/policy`."""

import argparse
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from pettingzoo.classic import connect_four_v3

import maskwright

ROWS = 6
COLUMNS = 7
STRIDE = ROWS + 1
"""A board is an integer with a bit for each cell, column by column from the bottom. A spare bit ends each column."""
LINES = (1, STRIDE - 1, STRIDE, STRIDE + 1)
CELL_BITS = 1 << (np.arange(COLUMNS) * STRIDE + np.arange(ROWS)[::-1, None])
PLIES = (2, 4)
Play = Callable[[dict, str], int]
"""From PettingZoo's observation and the agent's name to a column."""


def _has_four(board: int) -> bool:
    for step in LINES:
        pairs = board & (board >> step)
        if pairs & (pairs >> 2 * step):
            return True
    return False


def _drops(taken: int) -> dict[int, int]:
    """The lowest free cell of each column that has one."""
    cells = {column: (taken + (1 << column * STRIDE)) & ~taken for column in range(COLUMNS)}
    return {column: cell for column, cell in cells.items() if cell != 1 << (column * STRIDE + ROWS)}


def _value(mover: int, other: int, plies: int, enough: int) -> int:
    """Negamax, for the player who has just moved, with `plies` still to search. A sooner win is worth more.

    The search stops once the value is known to be at most `enough`.
    """
    if _has_four(mover):
        return plies + 1
    if plies == 0:
        return 0
    worst = plies + 1
    replies = _drops(mover | other)
    for cell in replies.values():
        worst = min(worst, -_value(other | cell, mover, plies - 1, -worst))
        if worst <= enough:
            break
    return worst if replies else 0


def minimax(plies: int, rng: np.random.Generator, observation: dict, agent: str) -> int:
    """Sees only wins and losses within `plies` moves, and chooses at random among equal columns."""
    own, other = (int((observation["observation"][..., plane] * CELL_BITS).sum()) for plane in (0, 1))
    values = {column: _value(own | cell, other, plies - 1, -plies) for column, cell in _drops(own | other).items()}
    return int(rng.choice([column for column, value in values.items() if value == max(values.values())]))


def _random(rng: np.random.Generator, observation: dict, agent: str) -> int:
    return int(rng.choice(np.flatnonzero(observation["action_mask"])))


def match(player: Play, opponent: Play, seeds: int) -> Counter[int]:
    """How often the player's reward was 1, 0 and -1. Each seed is played from both seats."""
    env = connect_four_v3.env()
    results = Counter[int]()
    for seed in range(seeds):
        for seat in env.possible_agents:
            env.reset(seed=seed)
            while not any(env.terminations.values()):
                agent = env.agent_selection
                env.step((player if agent == seat else opponent)(env.observe(agent), agent))
            results[int(env.rewards[seat])] += 1
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy", type=Path, help="from `maskwright run experiment=pettingzoo env.id=connect_four_v3`")
    parser.add_argument("--seeds", type=int, default=500)
    given = parser.parse_args()
    policy = maskwright.load_policy(given.policy)
    rng = np.random.default_rng(0)
    searches: dict[str, Play] = {f"{plies}-ply minimax": partial(minimax, plies, rng) for plies in PLIES}
    players: dict[str, Play] = {
        "policy": lambda seen, agent: int(policy.act(seen, seen["action_mask"], seat=agent)),
        "random": partial(_random, rng),
        **searches,
    }
    pairs = [(name, "random") for name in ("policy", *searches)] + [("policy", name) for name in searches]
    for name, opponent in pairs:
        results = match(players[name], players[opponent], given.seeds)
        won, drawn, lost = (results[reward] / results.total() for reward in (1, 0, -1))
        print(f"{name} against {opponent}: won {won:.1%}, drawn {drawn:.1%}, lost {lost:.1%}", flush=True)


if __name__ == "__main__":
    main()
