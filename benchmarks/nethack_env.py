"""Game steps a second on one core, through belief, mask and features, against nle's own environment.

Both play the full game at random, resets included. Bare nle takes compass moves and searches, and returns only the
arrays that we read. Ours counts the game's commands, however many turns or keys one takes, and queries count as none.
"""

import tempfile
from pathlib import Path

import gymnasium
import numpy as np
import psutil
from nle import nethack

from benchmarks.timing import Play, side_by_side
from pipeline.actions.constraints import PickRules
from pipeline.envs.nethack import NetHack
from pipeline.envs.nethack.game import NetHackGame
from pipeline.envs.nethack.settings import NetHackSettings

GAMES = 16
_LARDER = "\n".join(
    ['MAZE: "mylevel", \' \'', "GEOMETRY:center,center", "MAP", *["." * 9] * 5, "ENDMAP", "BRANCH:(2,2,2,2),(0,0,0,0)"]
    + ["OBJECT:('%',\"lembas wafer\"),(2,2),blessed"] * 40
)
"""A room with food for a whole episode, and nothing to die of."""


def _ours(*, expert: bool) -> Play:
    env, rng, rows = NetHack(NetHackSettings()).make(GAMES), np.random.default_rng(0), np.arange(GAMES)
    env.reset(rows, rows)
    rules = PickRules.of(env.spec.actions)

    def commands() -> int:
        return sum(game.hero.commands for game in games if isinstance(game, NetHackGame))

    def play() -> int:
        env.observe()
        tables = (episode.gate.table for episode in env.episodes.values())
        chosen = [table[int(draw * len(table))] for table, draw in zip(tables, rng.random(GAMES), strict=True)]
        picks = env.expert("", rows, rules) if expert else np.array([[(o["point"], o["operator"])] for o in chosen])
        before = commands()
        done = np.flatnonzero(env.step(picks).done)
        steps = commands() - before
        env.reset(done, rng.integers(2**31, size=len(done)))
        return steps

    games = [episode.game for episode in env.episodes.values()]
    return play


def _bare() -> Play:
    actions = (*nethack.CompassDirection, nethack.Command.SEARCH)
    keys = ("glyphs", "blstats", "message", "tty_chars", "tty_cursor")
    env, rng = gymnasium.make("NetHackScore-v0", actions=actions, observation_keys=keys).unwrapped, np.random.default_rng(0)
    env.reset()

    def play() -> int:
        for action in rng.integers(len(actions), size=100).tolist():
            if any(env.step(action)[2:4]):
                env.reset()
        return 100

    return play


def _memory_growth() -> float:
    """MiB between step 2,000 and step 18,000 of one episode in training, with its turns observed."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "larder.des").write_text(_LARDER)
        env = NetHack(NetHackSettings(tasks=(f"{folder}/larder.des",))).make(1)
        env.set_progress(0.0)
        env.reset(np.array([0]), np.array([0]))
    episode, rng, early = env.episodes[0], np.random.default_rng(0), 0
    while not (episode.out_of_steps or episode.game.over):
        gate, hungry = episode.gate, episode.belief.value(0, "hungry")
        needs = gate.open("inventory") or gate.open("pickup") or (gate.open("eat") if hungry else [])
        option = (needs or gate.open("move/step"))[rng.integers(len(needs or gate.open("move/step")))]
        env.step(np.array([[[option.point, option.operator]]]))
        early = early or (episode.belief.now >= 2_000) * psutil.Process().memory_info().rss
    assert episode.out_of_steps, "the hero died"
    return (psutil.Process().memory_info().rss - early) / 2**20


def measure() -> dict[str, float]:
    rates = side_by_side({"belief": _ours(expert=False), "belief_expert": _ours(expert=True), "bare_nle": _bare()})
    return {
        "belief_vs_bare_nle": rates["belief"] / rates["bare_nle"],
        "belief_expert_vs_bare_nle": rates["belief_expert"] / rates["bare_nle"],
        **{f"{name}_steps_per_s": rate for name, rate in rates.items()},
        "nethack_episode_memory_growth_mib": _memory_growth(),
    }
