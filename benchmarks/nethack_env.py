"""Game steps a second on one core, through belief, mask and features, against nle's own environment.

Both play 16 full games in turn, at random, with resets. Bare nle takes compass moves and searches, and returns only the
arrays that we read. On both sides a command is one game step, or as many as the turns that it took, and a query is
none. Some of our commands last ten turns, so a second ratio counts each command once. A lone bare game stays in the
processor's cache, and is given too.
"""

import tempfile
from collections import Counter
from pathlib import Path
from typing import Any
from unittest.mock import patch

import gymnasium
import numpy as np
import psutil
from nle import nethack

from benchmarks.timing import Play, side_by_side
from pipeline.actions.constraints import PickRules
from pipeline.envs.protocols import Experts, required, set_progress
from pipeline.games.nethack import NetHack
from pipeline.games.nethack.hero import Hero
from pipeline.games.nethack.settings import NetHackSettings

GAMES = 16
_LARDER = "\n".join(
    ["MAZE: \"mylevel\", ' '", "GEOMETRY:center,center", "MAP", *["." * 9] * 5, "ENDMAP", "BRANCH:(2,2,2,2),(0,0,0,0)"]
    + ["OBJECT:('%',\"lembas wafer\"),(2,2),blessed"] * 40
)
"""A room with food for a whole episode, and nothing to die of."""
_tally = Counter[str]()


class _CountingHero(Hero):
    """Adds each command that is no query to the tally."""

    def command(self, *arguments: Any, timed: bool = True, **options: Any) -> Any:
        _tally["commands"] += timed
        return super().command(*arguments, timed=timed, **options)


def _ours(*, expert: bool = False, by_command: bool = False) -> Play:
    env, rng, rows = NetHack(NetHackSettings()).make(GAMES), np.random.default_rng(0), np.arange(GAMES)
    env.reset(rows, rows)
    rules = PickRules.of(env.spec.actions)

    def play() -> int:
        env.observe()
        tables = (episode.gate.table for episode in env.episodes.values())
        chosen = [table[int(draw * len(table))] for table, draw in zip(tables, rng.random(GAMES), strict=True)]
        picks = (
            required(env, Experts).expert("", rows, rules)
            if expert
            else np.array([[(o["point"], o["operator"])] for o in chosen])
        )
        _tally.clear()
        step_result = env.step(picks)
        steps, done = (
            _tally["commands"] if by_command else int(step_result.duration.sum()),
            np.flatnonzero(step_result.done),
        )
        env.reset(done, rng.integers(2**31, size=len(done)))
        return steps

    return play


def _bare(games: int) -> Play:
    actions, rng = (*nethack.CompassDirection, nethack.Command.SEARCH), np.random.default_rng(0)
    keys = ("glyphs", "blstats", "message", "tty_chars", "tty_cursor")
    envs = [gymnasium.make("NetHackScore-v0", actions=actions, observation_keys=keys).unwrapped for _ in range(games)]
    statuses = [env.reset()[0]["blstats"] for env in envs]  # every step overwrites them

    def play() -> int:
        steps = 0
        for at, action in enumerate(rng.integers(len(actions), size=8 * GAMES).tolist()):
            env, status = envs[at % games], statuses[at % games]
            began = status.item(nethack.NLE_BL_TIME)
            over = any(env.step(action)[2:4])
            steps += max(status.item(nethack.NLE_BL_TIME) - began, 1)
            if over:
                env.reset()
        return steps

    return play


def _memory_growth() -> float:
    """MiB between step 2,000 and step 18,000 of one episode in training, with its turns observed."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "larder.des").write_text(_LARDER)
        env = NetHack(NetHackSettings(tasks=(f"{folder}/larder.des",))).make(1)
        set_progress(env, 0.0)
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
    with patch("pipeline.games.nethack.game.Hero", _CountingHero):
        ours = {"belief": _ours(), "belief_command": _ours(by_command=True), "belief_expert": _ours(expert=True)}
        rates = side_by_side(ours | {"bare_nle": _bare(GAMES), "one_bare_nle": _bare(1)})
    return {
        **{f"{name}_vs_bare_nle": rates[name] / rates["bare_nle"] for name in ours},
        "belief_vs_one_bare_nle": rates["belief"] / rates["one_bare_nle"],
        **{f"{name}_steps_per_s": rate for name, rate in rates.items()},
        "nethack_episode_memory_growth_mib": _memory_growth(),
    }
