"""Random legal play in NetHack: how often the game refuses each action, and whether a prompt is ever left open.

    python -m benchmarks.nethack_soak [DECISIONS]

Half of the decisions are in the MiniHack suite and half in the full game. Each is uniform over the open options.
"""

import sys
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from nle import nethack

from pipeline.belief.tables import CLASSES, EXECUTE, QUERY
from pipeline.games.nethack import NetHack
from pipeline.games.nethack.game import NetHackGame
from pipeline.games.nethack.settings import FULL_GAME, NetHackSettings
from pipeline.games.nethack.tasks import SUITE
from pipeline.games.nethack.terminal import Terminal

HEROES = ("mon-hum-neu-mal", "mon-hum-neu-mal", "wiz-hum-neu-mal", "ran-hum-neu-mal", "sam-hum-law-mal")
"""Of the full game. A Monk alone would seldom fire, cast or fight with two weapons."""


@dataclass
class Soak:
    """`faults` are prompts left open and queries that took a turn. `offered` counts options where a class is open."""

    tried: Counter[str] = field(default_factory=Counter)
    refused: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)
    offered: dict[str, list[int]] = field(default_factory=lambda: {name: [] for name in (*CLASSES, "all")})

    def play(self, settings: NetHackSettings, decisions: int, rng: np.random.Generator) -> None:
        episode = NetHack(settings).make_episode()
        game = episode.game
        assert isinstance(game, NetHackGame)
        episode.begin(seed := int(rng.integers(2**31)))
        for _ in range(decisions):
            options, turn = episode.gate.options, game.hero.status(nethack.NLE_BL_TIME)
            for name, count in zip(self.offered, [*episode.gate.standing["offered"], len(options)], strict=True):
                self.offered[name] += [count] if count else []
            option = options[rng.integers(len(options))]
            name, played = episode.graph.operators[option.operator], episode.play(option)
            if played.role == EXECUTE:
                self.tried[name] += 1
                self.refused[name] += played.refused
            if played.role == QUERY and game.hero.status(nethack.NLE_BL_TIME) != turn:
                self.faults.append(f"{name} took a turn (seed {seed})")
            if not game.over and not at_top_level(game.hero.terminal):
                self.faults.append(f"{name} left a prompt open (seed {seed}): {game.text()}")
            if game.over or episode.out_of_steps:
                episode.begin(seed := int(rng.integers(2**31)))
        game.close()


def at_top_level(terminal: Terminal) -> bool:
    """Only there does the game call these keys unknown. It does not repeat a message, hence two."""
    terminal.press("%")
    first = terminal.message
    terminal.press("]")
    return first in ("", "Unknown command '%'.") and terminal.message == "Unknown command ']'."


def soak(decisions: int, seed: int = 0) -> Soak:
    found, rng = Soak(), np.random.default_rng(seed)
    found.play(NetHackSettings(tasks=tuple(SUITE)), decisions // 2, rng)
    for hero in HEROES:
        found.play(NetHackSettings(tasks=(FULL_GAME,), character=hero), decisions // 2 // len(HEROES), rng)
    return found


def main(decisions: int = 200_000) -> None:
    found = soak(decisions)
    for name, tried in [*found.tried.most_common(), ("all", found.tried.total())]:
        refused = found.refused.total() if name == "all" else found.refused[name]
        print(f"{name:<14}{tried:>9,} played {refused:>7,} refused {refused / tried:>7.2%}")
    for name, counts in found.offered.items():
        low, middle, high = np.percentile(counts, [10, 50, 90])
        spread = f"median {middle:.0f}, 10% to 90% {low:.0f} to {high:.0f}"
        print(f"{name:<8} open in {len(counts) / decisions:.1%} of states: {spread}")
    print(f"{len(found.faults)} faults", *found.faults, sep="\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
