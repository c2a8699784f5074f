"""One episode, played by the words that the replay shows."""

import numpy as np

from pipeline.belief.language.passages import Reader, Statement
from pipeline.games.scienceworld import FullScienceWorld, ScienceWorld
from pipeline.games.scienceworld.simulator import Variation
from pipeline.parsing import parse

ROW = np.array([0])


def environment(kind=ScienceWorld, **settings):
    return kind(parse(kind.settings_type, settings))


class Credulous(Reader):
    name = "a reader that says yes to everything"

    def read(self, passage):
        return passage.sift([Statement(*topic, True) for topic in passage.topics], len(passage.topics))


class Player:
    kind = ScienceWorld

    def __init__(self, task="find-animal", number=3, simplifications=("easy",), **settings):
        world = environment(self.kind, tasks=[task], simplifications=simplifications, **settings)
        world.variation = lambda seed: Variation(task, number, ",".join(simplifications))
        self.env = world.make(1)
        self.env.reset(ROW, ROW)
        self.episode = self.env.episodes[0]
        self.game = self.episode.game
        self.belief = self.episode.belief
        self.gate = self.episode.gate

    @property
    def open(self):
        return [self.episode.describe(option) for option in self.gate.options]

    @property
    def things(self):
        return {self.belief.names[entity]: entity for entity in self.belief.entities("thing")}

    def take(self, option):
        self.env.observe()
        return self.env.step(np.array([[[option.point, option.operator]]]))

    def play(self, *actions):
        for action in actions:
            step_result = self.take(self.gate.options[self.open.index(action)])
            assert not step_result.rejected[0], self.game.text()
        return step_result

    def follow_expert(self):
        played = []
        while not (self.game.over or self.episode.out_of_steps):
            option = self.game.advise(self.gate)
            played.append(self.episode.describe(option))
            self.take(option)
        return played


class FullPlayer(Player):
    kind = FullScienceWorld

    def value(self, name, relation):
        return self.belief.value(self.things[name], relation)
