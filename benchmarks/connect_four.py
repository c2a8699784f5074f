"""Connect-four opponents to name in `evaluation.opponent`, and a policy's share of optimal moves.

    python -m benchmarks.connect_four outputs/pettingzoo/policy

That needs `pip install bitbully open_spiel`. Of the opponents, only `open_spiel_mcts` needs either.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pettingzoo

import maskwright
from benchmarks import alpha_beta
from benchmarks.alpha_beta import COLUMNS, LINES, ROWS, STRIDE, bitboards

MCTS_SIMULATIONS = 1_000
POSITIONS = 400
KEPT_SHARE = 0.2
"""Of a game's positions. Neighbours are much alike."""
RANDOM_MOVES = 4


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


def best_columns(plies: int, observation: dict) -> list[int]:
    """By a minimax that sees only wins and losses within `plies` moves."""
    own, other = bitboards(observation)
    values = {column: _value(own | cell, other, plies - 1, -plies) for column, cell in _drops(own | other).items()}
    return [column for column, value in values.items() if value == max(values.values())]


def minimax(plies: int, observation: dict, mask: Any) -> int:
    """Breaks ties at random."""
    return int(np.random.choice(best_columns(plies, observation)))


def centre_first(plies: int, observation: dict, mask: Any) -> int:
    """The same minimax with one line of knowledge: of equal columns it takes the most central."""
    return min(best_columns(plies, observation), key=lambda column: abs(column - COLUMNS // 2) + np.random.random() / 2)


two_plies = partial(minimax, 2)
four_plies = partial(minimax, 4)
two_plies_centre = partial(centre_first, 2)
four_plies_centre = partial(centre_first, 4)


def open_spiel_mcts(observation: dict, mask: Any) -> int:
    """OpenSpiel's compiled MCTS, with the settings of its own example: one random rollout a leaf, and the solver on."""
    import pyspiel

    game = pyspiel.load_game("connect_four")
    state = game.new_initial_state()
    for column in _moves_to(observation["observation"]):
        state.apply_action(column)
    seed = np.random.randint(2**31)
    rollouts = pyspiel.RandomRolloutEvaluator(1, seed)
    bot = pyspiel.MCTSBot(game, rollouts, 2.0, MCTS_SIMULATIONS, 1_000, True, seed, False)
    return int(bot.step(state))


def _moves_to(board: np.ndarray) -> list[int]:
    """Some order of moves that builds the board, [6, 7, 2], which is found by taking stones off the top in turn."""
    dead_ends = set()

    def unplay(heights: tuple[int, ...], plane: int) -> list[int] | None:
        if not any(heights):
            return []
        for column, height in enumerate(heights):
            lower = (*heights[:column], height - 1, *heights[column + 1 :])
            if height and board[ROWS - height, column, plane] and lower not in dead_ends:
                if (earlier := unplay(lower, 1 - plane)) is not None:
                    return [*earlier, column]
                dead_ends.add(lower)
        return None

    moves = unplay(tuple(board.sum((0, 2)).tolist()), plane=1)
    assert moves is not None, "no game leads to this board"
    return moves


def critical_positions() -> Iterator[tuple[Any, set[int]]]:
    """Games in play, each with the columns that keep its value under perfect play, where some column does not.

    They come from games of `four_plies` against itself after a random opening, so no policy has shaped them.
    """
    import bitbully

    solver = bitbully.BitBully()
    np.random.seed(0)
    game = pettingzoo.make("aec", "classic/connect_four-v3")
    while True:
        game.reset()
        played = ""
        while not any(game.terminations.values()):
            seen = game.last()[0]
            column = np.random.randint(COLUMNS) if len(played) < RANDOM_MOVES else four_plies(seen, None)
            if len(played) >= RANDOM_MOVES and np.random.random() < KEPT_SHARE:
                values = {
                    move: np.sign(score) for move, score in solver.score_all_moves(bitbully.Board(played)).items()
                }
                if len(set(values.values())) > 1:
                    yield game, {move for move, value in values.items() if value == max(values.values())}
            game.step(column)
            played += str(column)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("policy", type=Path, help="from `maskwright run experiment=pettingzoo env.id=connect_four_v3`")
    policy = maskwright.load_policy(parser.parse_args().policy)

    def by_sight(function: Callable[[dict, Any], int]) -> Callable[[Any], int]:
        return lambda game: function(game.last()[0], game.last()[0]["action_mask"])

    with maskwright.Searcher(policy, "connect_four_v3", simulations=128) as searcher:
        players = {
            "network": by_sight(policy.act),
            "search": searcher.act,
            "random": by_sight(lambda _, mask: np.random.choice(np.flatnonzero(mask))),
            "two plies": by_sight(two_plies),
            "four plies": by_sight(four_plies),
            "two plies, centre first": by_sight(two_plies_centre),
            "four plies, centre first": by_sight(four_plies_centre),
            "OpenSpiel's MCTS": by_sight(open_spiel_mcts),
            "alpha-beta, shallow": by_sight(alpha_beta.shallow),
            "alpha-beta, deep": by_sight(alpha_beta.deep),
        }
        optimal = dict.fromkeys(players, 0)
        for _, (game, best) in zip(range(POSITIONS), critical_positions(), strict=False):
            state = np.random.get_state()  # so that the positions do not depend on who is asked
            for name, player in players.items():
                optimal[name] += player(game) in best
            np.random.set_state(state)
    for name, count in optimal.items():
        print(f"{name}: {count / POSITIONS:.1%} of {POSITIONS:,} moves are optimal")


if __name__ == "__main__":
    main()
