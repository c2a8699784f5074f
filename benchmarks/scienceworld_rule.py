"""A baseline for ScienceWorld's 30 tasks that learns nothing: one short rule over the policy's own belief and mask."""

from typing import Any

import numpy as np

from pipeline.actions.observations import TimeStep
from pipeline.belief.gate import Option
from pipeline.evaluation.players import Player
from pipeline.games.scienceworld.full.episode import RememberedEpisode


def choose(episode: RememberedEpisode) -> Option:
    """Focus on what the task names first, and until that is in sight, search."""
    house = episode.game.house
    gate = episode.gate
    named = [option for option in gate.open("focus") if house.mentions(house.things[option.first])]
    if named and house.focus is None:
        return named[0]
    return (gate.open("search" if house.focus is None else "wait") or gate.open("wait"))[0]


class RulePlayer(Player):
    """Plays `choose` in every row."""

    def act(self, timestep: TimeStep, rows: np.ndarray) -> np.ndarray:
        env: Any = self.env
        options = [choose(env.episodes[row]) for row in rows.tolist()]
        return np.array([[(option.point, option.operator)] for option in options], np.int64)
