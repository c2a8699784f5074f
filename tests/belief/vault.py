"""A game small enough to work out by hand: walk to a door, unlock it with a key from a pocket, and leave."""

from pathlib import Path

import numpy as np

from pipeline.belief.environment import BeliefEnvironment
from pipeline.belief.game import Ending, Game, Result, Task
from pipeline.belief.settings import GameSettings
from pipeline.parsing import parse

GRAPH = Path(__file__).with_name("vault.yaml")
LIMIT = 30
ROW = np.array([0])


class VaultGame(Game):
    """Seed 1 rings an alarm at the door, seed 2 has a key that does not fit, and seed 3 a door that swings shut."""

    def begin(self, seed):
        self.seed = seed
        self.over = False
        self.shown = False
        self.state = dict.fromkeys(("at_door", "door_open", "outside", "alarm"), False)
        return Task("vault", "escape", "get out of the vault", LIMIT)

    def perform(self, act):
        match act.operator:
            case "pockets":
                self.shown = True
            case "mirror":
                self.belief.tell(0, "rested", True)
            case "walk":
                self.state |= {"at_door": True, "alarm": self.seed == 1}
                return Result(2)
            case "unlock":
                self.state["door_open"] = self.seed not in (2, 3)
                return Result(1, refused=self.seed == 2)
            case "leave":
                self.state["outside"] = self.over = True
        return Result(int(act.operator in ("wait", "leave")))

    def ground(self):
        for relation, value in self.state.items():
            self.belief.tell(0, relation, value)
        if self.shown:
            self.belief.tell(0, "pockets_known", True)
            for slot, name in enumerate(("brass key", "pebble")):
                thing = self.belief.add("thing", name, slot)
                self.belief.tell(thing, "held", True)
                self.belief.tell(thing, "key", slot == 0)
        self.shown = False

    def text(self):
        return "<b>A vault.</b>"

    def ending(self):
        return Ending(self.state["outside"], float(self.state["outside"]))

    def distance(self, first, second):
        return 1.0

    def advise(self, gate):
        return next(
            found for name in ("break_out", "pockets", "leave", "unlock", "walk", "wait") if (found := gate.open(name))
        )[0]


class Vault(BeliefEnvironment):
    settings_type = GameSettings

    def __init__(self, settings):
        super().__init__(settings, "vault", GRAPH, ["vault"])

    def make_game(self, belief):
        return VaultGame(belief)


class Table:
    """A batch of one, played by the names of its actions."""

    def __init__(self, seed=0, training=False, **settings):
        self.environment = Vault(parse(GameSettings, settings))
        self.env = self.environment.make(1)
        if training:
            self.env.set_progress(0.0)
        self.env.reset(ROW, np.array([seed]))
        self.episode = self.env.episodes[0]
        self.belief = self.episode.belief
        self.gate = self.episode.gate

    @property
    def open(self):
        return {self.episode.graph.operators[option.operator] for option in self.gate.options}

    def play(self, *names):
        for name in names:
            option = self.gate.open(name)[0]
            step_result = self.env.step(np.array([[[option.point, option.operator]]]))
        return step_result
