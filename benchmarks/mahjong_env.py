"""Random legal play on one core, with an observation and a mask at every step: ours against RLCard's mahjong.

The headline leaves hints out, since RLCard's observation is raw tiles too. The hinted figures add the derived
features and the critic's, as training uses them. Rates are per second of processor time.
"""

from typing import Any

import numpy as np
from numba import njit

from benchmarks.timing import Play, side_by_side
from pipeline.games.mahjong import Mahjong, MahjongSettings
from pipeline.games.mahjong.batch import as_picks

GAMES = 512
WINNING_SETS = 4


@njit
def _sample(masks: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """A uniform choice among each row's legal indices."""
    chosen = np.zeros(len(masks), np.int64)
    for row in range(len(masks)):
        count = 0
        for index in range(masks.shape[1]):
            count += masks[row, index]
        to_skip, index = int(draws[row] * count), -1
        while to_skip >= 0:
            index += 1
            to_skip -= masks[row, index]
        chosen[row] = index
    return chosen


def _ours(*, hints: bool) -> Play:
    batch, rng = Mahjong(MahjongSettings(hints=hints)).make(GAMES), np.random.default_rng(0)
    batch.reset(np.arange(GAMES), np.arange(GAMES))

    def play() -> int:
        masks = batch.observe().action_mask.legal[:, 0]
        done = np.flatnonzero(batch.step(as_picks(_sample(masks, rng.random(GAMES)))).terminated)
        batch.reset(done, rng.integers(2**31, size=len(done)))
        return GAMES

    return play


def is_over(game: Any) -> bool:
    """As RLCard's `is_over`, but its slow judge sees only the hands with enough tiles to win."""
    for player in game.players:
        missing = WINNING_SETS - len(player.pile)
        if (missing <= 0 or len(player.hand) >= 3 * missing + 2) and game.judger.judge_hu(player)[0]:
            return True
    return not game.dealer.deck


def _rlcard() -> Play:
    import rlcard

    env, rng = rlcard.make("mahjong", config={"seed": 0}), np.random.default_rng(0)

    def play() -> int:
        (state, _), steps = env.reset(), 0
        while not is_over(env.game):
            legal = list(state["legal_actions"])
            state, _ = env.step(legal[int(rng.random() * len(legal))])
            steps += 1
        return steps

    return play


def measure() -> dict[str, float]:
    players = {"plain": _ours(hints=False), "hinted": _ours(hints=True), "theirs": _rlcard()}
    plain, hinted, theirs = side_by_side(players).values()
    return {
        "mahjong_env_vs_rlcard": plain / theirs,
        "mahjong_env_hinted_vs_rlcard": hinted / theirs,
        "mahjong_env_steps_per_s": plain,
        "mahjong_env_hinted_steps_per_s": hinted,
        "rlcard_mahjong_steps_per_s": theirs,
    }
