"""A user's game under a belief, on the hypergraph that the first release's manual shows. Never edit it."""

from pathlib import Path

from pipeline.belief.environment import BeliefEnvironment
from pipeline.belief.game import Ending, Game, Result, Task
from pipeline.belief.settings import GameSettings


class GateGame(Game):
    def begin(self, seed):
        self.over = self.at_gate = self.bag_shown = False
        return Task("gate", "enter", "open the gate", 12)

    def perform(self, act):
        self.bag_shown = act.operator == "bag"
        self.at_gate |= act.operator == "approach"
        self.over = act.operator == "cut"
        return Result(0 if self.bag_shown else 1)

    def ground(self):
        for relation, value in (("at_gate", self.at_gate), ("gate_open", self.over), ("attacked", False)):
            self.belief.tell(0, relation, value)
        if self.bag_shown:
            saw = self.belief.add("tool", "saw", 0)
            self.belief.tell(0, "bag_known", True)
            self.belief.tell(saw, "held", True)
            self.belief.tell(saw, "sharpness", 0.9)

    def text(self):
        return "A gate."

    def ending(self):
        return Ending(self.over, float(self.over))

    def distance(self, first, second):
        return 1.0

    def advise(self, gate):
        return gate.options[0]


class Gatehouse(BeliefEnvironment):
    settings_type = GameSettings

    def __init__(self, settings):
        super().__init__(settings, "gate", Path(__file__).with_suffix(".yaml"), ["gate"])

    def make_game(self, belief):
        return GateGame(belief)
