"""Whether any line of play beats a tic-tac-toe policy: `python -m benchmarks.tic_tac_toe outputs/pettingzoo/policy`.

The policy is deterministic, so every game that any opponent can have with it is played, perfect play's among them.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pettingzoo

import maskwright


def every_game(player: Callable[[Any], int]) -> Counter[int]:
    """How many of all possible games, from both seats, pay the player 1, 0 and -1. It is given the game in play."""
    game = pettingzoo.make("aec", "classic/tictactoe-v3")
    results = Counter[int]()
    lines: list[tuple[str, list[int]]] = [(seat, []) for seat in game.possible_agents]
    while lines:
        seat, moves = lines.pop()
        game.reset()
        for move in moves:
            game.step(move)
        if any(game.terminations.values()):
            results[int(game.rewards[seat])] += 1
        else:
            legal = np.flatnonzero(game.last()[0]["action_mask"]).tolist()
            lines += [(seat, [*moves, move]) for move in ([player(game)] if game.agent_selection == seat else legal)]
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy", type=Path, help="from `maskwright run experiment=pettingzoo env.id=tictactoe_v3`")
    policy = maskwright.load_policy(parser.parse_args().policy)
    with maskwright.Searcher(policy, "tictactoe_v3", simulations=128) as searcher:
        players = {"network": lambda game: policy.act(game.last()[0], game.last()[0]["action_mask"])}
        for name, player in (players | {"search": searcher.act}).items():
            results = every_game(player)
            print(f"{name}: of {results.total():,} games, won {results[1]}, drew {results[0]} and lost {results[-1]}")


if __name__ == "__main__":
    main()
