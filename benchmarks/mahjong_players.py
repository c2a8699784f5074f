"""Mahjong's players, each against three of another: `python -m benchmarks.mahjong_players [POLICY...]`.

With policies, it plays each against three experts and against three defenders.
With none, it plays the scripted players against each other, and then the expert with one line of its code changed.
The best such change is chosen on validation seeds. Every figure but those is from the evaluation seeds.
"""

import inspect
import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from scipy import stats

from pipeline.actions.observations import TimeStep
from pipeline.data.policies import SavedPolicy
from pipeline.evaluation.matches import play_match
from pipeline.evaluation.players import ExpertPlayer, Player, PolicyPlayer
from pipeline.evaluation.seeds import evaluation_seeds, validation_seeds
from pipeline.games.mahjong import Mahjong, MahjongSettings, expert, study
from pipeline.games.mahjong.batch import DEFENDER, EXPERT, MahjongBatch, as_picks
from pipeline.games.mahjong.tables import tables
from pipeline.policy.decoder import Decoder
from pipeline.policy.settings import Decoding, MultiActionSettings

DEALS = 30_000
VALIDATION_DEALS = 8_000
TABLES = 2_048

LAYS_DOWN = "is_special(game, tile) and tile != game.wild"
IS_IDLE = "study.hand.more_than[0] and 1 < study.distance[best_row(game, study)] <= study.distance[tile]"
IS_CHEAP = "game.doublings[game.actor] + study.hand.spares + study.hand.wilds <= 3"
CHANGES = {
    "claims for nothing only when ready": ("NEAR = 2", "NEAR = 1"),
    "counts pongable tiles twice": ("-study.useful[row]", "-study.useful[row] - study.pongs[row]"),
    "keeps idle reds and skins": (LAYS_DOWN, f"{LAYS_DOWN} and not ({IS_IDLE})"),
    "keeps them in a cheap hand": (LAYS_DOWN, f"{LAYS_DOWN} and not ({IS_IDLE} and {IS_CHEAP})"),
}
"""Each is a piece of one line of the expert's source, and what replaces it."""


class ChangedExpert(Player):
    """The expert, compiled anew in `folder` with `old` replaced by `new`."""

    env: MahjongBatch

    def __init__(self, env: MahjongBatch, old: str, new: str, folder: Path) -> None:
        super().__init__(env)
        source = f"from {study.__name__} import *\n{inspect.getsource(expert)}\n{inspect.getsource(study.best_row)}"
        assert source.count(old) == 1, f"the expert has changed: {old!r} occurs {source.count(old)} times"
        path = folder / f"changed_expert_{len(list(folder.glob('*.py')))}.py"
        path.write_text(source.replace(old, new))
        self.choose = runpy.run_path(str(path), run_name=__name__)["choose"]
        self.study = np.zeros(1, study.STUDY)[0]

    def act(self, timestep: TimeStep, rows: np.ndarray) -> np.ndarray:
        chosen = np.zeros(len(rows), np.int64)
        self.choose(self.env.games, tables()[0], self.env.codec.packed[0], self.study, rows, chosen)
        return as_picks(chosen)


def _decoding(env: MahjongBatch) -> Decoding:
    return Decoding.of(MultiActionSettings(), env.spec.actions)


def report(env: MahjongBatch, name: str, player: Player, opponent: str, seeds: np.ndarray) -> float:
    """Print the mean score with its 95% interval and some rates, and return it."""
    match = play_match(env, player, seeds, ExpertPlayer(env, opponent, _decoding(env).rules), audit=False)
    mean = float(match.scores.mean())
    low, high = stats.norm.interval(0.95, mean, stats.sem(match.scores))
    wins, deal_ins, big_wins = (match.metrics[metric].mean() for metric in ("win", "deal_in", "big_win"))
    print(
        f"{name:<50} against {opponent:<9}{mean:+6.1f} ({low:.1f} to {high:.1f}) on {match.episodes:,} hands: "
        f"wins {wins:.1%}, deal-ins {deal_ins:.1%}, big among wins {big_wins / wins:.1%}",
        flush=True,
    )
    return mean


def compare_scripts(env: MahjongBatch) -> None:
    for name, opponent in ((DEFENDER, EXPERT), (EXPERT, DEFENDER)):
        report(env, name, ExpertPlayer(env, name, _decoding(env).rules), opponent, evaluation_seeds(DEALS))
    with tempfile.TemporaryDirectory() as folder:
        players = {name: ChangedExpert(env, old, new, Path(folder)) for name, (old, new) in CHANGES.items()}
        seeds = validation_seeds(VALIDATION_DEALS)
        scores = {name: report(env, f"validation: {name}", player, EXPERT, seeds) for name, player in players.items()}
        best = max(scores, key=scores.__getitem__)
        report(env, best, players[best], EXPERT, evaluation_seeds(DEALS))


def main(policies: list[str]) -> None:
    torch.set_num_threads(1)
    env = Mahjong(MahjongSettings()).make(TABLES)
    if not policies:
        compare_scripts(env)
    for folder in policies:
        policy = SavedPolicy.load(Path(folder))
        policy.header.require_fit(env.spec, Path(folder))
        player = PolicyPlayer(env, Decoder(policy.network, _decoding(env)))
        for opponent in (EXPERT, DEFENDER):
            report(env, folder, player, opponent, evaluation_seeds(DEALS))


if __name__ == "__main__":
    main(sys.argv[1:])
