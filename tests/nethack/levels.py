"""Small levels made for one test, and a player who names its actions. What is true is asked of the game itself."""

import numpy as np
from nle import nethack

from benchmarks.nethack_soak import at_top_level
from pipeline.games.nethack import NetHack
from pipeline.parsing import parse

ROW = np.array([0])
ROOM = ["---------", "|.......|", "|.......|", "|.......|", "---------"]
TWO_ROOMS = ["---------", "|...|...|", "|...+...|", "|...|...|", "---------"]
SHOP = ["-----------", "|...|.....|", "|...+.....|", "|...|.....|", "-----------"]
CAVEMAN = "cav-hum-neu-mal"
MONK = "mon-hum-neu-mal"
KNIGHT = "kni-hum-law-mal"
ROGUE = "rog-hum-cha-mal"
WIZARD = "wiz-hum-neu-mal"
HEALER = "hea-hum-neu-mal"
TOURIST = "tou-hum-neu-mal"


def level(*features, plan=ROOM, start=(2, 2)):
    x, y = start
    head = ["MAZE: \"mylevel\", ' '", "FLAGS:hardfloor", "GEOMETRY:center,center", "MAP", *plan, "ENDMAP"]
    light = f'REGION:(0,0,{len(plan[0]) - 1},{len(plan) - 1}),lit,"ordinary"'
    return "\n".join([*head, light, f"BRANCH:({x},{y},{x},{y}),(0,0,0,0)", *features])


def thing(symbol, name, x=2, y=2, extra="uncursed"):
    return f"OBJECT:('{symbol}',\"{name}\"),({x},{y}),{extra}"


def monster(symbol, name, x=3, y=2, mood="hostile"):
    return f"MONSTER:('{symbol}',\"{name}\"),({x},{y}),{mood},asleep"


def enter_shop(play):
    """A healer, who starts out rich, standing on the first ware."""
    player = play(level("DOOR:open,(4,2)", 'REGION:(5,1,9,3),lit,"food shop"', plan=SHOP, start=(3, 2)), HEALER)
    player.do("inventory")
    assert player.masked("shop_trade")
    for _ in range(12):
        if player.believes("here", "affordable"):
            return player
        player.do(*(["wait"] if player.masked("move", "east") else ["move", "east"]))
    raise AssertionError("\n".join(player.hero.terminal.screen()))


class Player:
    """The confidence gate is off, so that an action is open exactly when its preconditions hold."""

    def __init__(self, task, character=CAVEMAN, seed=1, kind=NetHack, **settings):
        settings = {"tasks": [str(task)], "character": character, "belief": {"gate": False}} | settings
        self.env = kind(parse(kind.settings_type, settings)).make(1)
        self.env.reset(ROW, np.array([seed]))
        self.episode = self.env.episodes[0]
        self.belief = self.episode.belief
        self.hero = self.episode.game.hero
        self.said = ""
        self.start = (0, 0)
        self.start = self.position

    def options(self, name, *words):
        found = self.episode.gate.open(name)
        names = [[self.belief.names[entity] for entity in (o.first, o.second) if entity >= 0] for o in found]
        return [option for option, own in zip(found, names, strict=True) if all(map(_matches, words, [*own, "", ""]))]

    def masked(self, name, *words):
        return not self.options(name, *words)

    def do(self, name, *words):
        option = self.options(name, *words)[0]
        turn = self.turn
        game = self.episode.game
        said = []
        perform = type(game).perform

        def listening(act):
            result = perform(game, act)
            said.append(game.text())
            return result

        game.perform = listening
        step_result = self.env.step(np.array([[[option.point, option.operator]]]))
        self.said = "\n".join(said)
        if name in self.episode.graph.sections[1]:
            assert (self.turn, step_result.duration[0]) == (turn, 0)
        assert self.episode.game.over or at_top_level(self.hero.terminal)
        return step_result

    def works(self, name, *words):
        return not self.do(name, *words).rejected[0]

    def until(self, done, name, *words, tries=40):
        for _ in range(tries):
            self.do(name, *words)
            if done():
                return True
        return False

    def status(self, name):
        return self.hero.status(getattr(nethack, f"NLE_BL_{name}"))

    @property
    def turn(self):
        return self.status("TIME")

    @property
    def position(self):
        return self.status("X") - self.start[0], self.status("Y") - self.start[1]

    @property
    def pack(self):
        """The game's own list, which the belief does not get to see."""
        return "\n".join(self.hero.terminal.command("i").lines)

    def shown(self, right, down=0):
        """The screen's character at this offset from the starting place."""
        return self.hero.terminal.screen()[self.start[1] + down + 1].ljust(80)[self.start[0] + right]

    def believes(self, entity, relation):
        (found,) = [e for e in np.flatnonzero(self.belief.alive).tolist() if _matches(entity, self.belief.names[e])]
        return self.belief.value(found, relation, None)


def _matches(word, name):
    return word == name or (word.startswith("*") and word[1:] in name)
