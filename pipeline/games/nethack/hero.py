"""The hero's senses and memory: types commands, and takes in the map and the messages that follow."""

import re
from collections import defaultdict

import numpy as np
from nle import nethack

from pipeline.belief.atoms import Belief
from pipeline.games.nethack import sight
from pipeline.games.nethack.glyphs import Occupant, Terrain, Thing, meanings, named_in
from pipeline.games.nethack.items import Sort, read_item
from pipeline.games.nethack.level_map import (
    DIRECTIONS,
    NOWHERE,
    SHIFTS,
    WAY,
    Place,
    absorb,
    cell_at,
    new_level_map,
    survey,
)
from pipeline.games.nethack.pack import Pack
from pipeline.games.nethack.settings import FULL_GAME
from pipeline.games.nethack.terminal import Answers, Chooser, Reply, Terminal

FIRST_PRAYER = 120
"""The turn from which a prayer in trouble is likely to be heard."""
PRAYER_GAP = 900
"""The turns after one prayer until the next is."""
MOST_REPLIES = 8
LANDMARKS = {Place.STAIRS: "stairs", Place.LOCKED: "locked door", Place.ITEM: "item", Place.MONSTER: "monster"}
_ON_FLOOR = re.compile(r"You (?:see|feel) here (.+?)\.(?:  |$)")
_FEATURE = re.compile(
    r"There is an? (?:(\w+) )?(staircase up|staircase down|ladder up|ladder down|altar|door)\b.*? here"
)
_FEATURES = {"up": Terrain.UP, "down": Terrain.DOWN, "altar": Terrain.ALTAR, "door": Terrain.OPEN_DOOR}
_ATTACKED = re.compile(r" (?:hits|bites|stings|kicks|butts|misses|thrusts|swings)\b")
_LOST = re.compile(
    r" stole | steals | boils? and explodes?| freezes? and shatters?|catch(?:es)? fire and burns?|slips? from"
)
_SHOP = re.compile(r"Welcome(?: again)? to .*'s? .*!|for sale, ")
_KILLED = re.compile(r"You (?:kill|destroy) ")


class Hero:
    """The player in one episode: its pack, its maps of the levels, and the keyboard.

    `deeds` are the facts that stay true once they have happened.
    """

    pack_type = Pack

    def __init__(self, terminal: Terminal, belief: Belief, seed: int) -> None:
        self.terminal = terminal
        self.belief = belief
        self.goal = terminal.dungeon.task.text
        self.role = terminal.dungeon.character[:3]
        self.pack = self.pack_type(belief, self.goal, martial=self.role == "mon")
        self.ways = np.zeros(len(Place), WAY)
        self.directions = [belief.add("direction", name) for name in DIRECTIONS]
        self.spells: dict[int, tuple[str, int]] = {}
        self.deeds = dict.fromkeys(("ate", "dressed", "killed", "opened", "in_shop"), False)
        self.replies: list[Reply] = []
        self.steps = 0
        self.next_prayer = FIRST_PRAYER
        self.price_here = 0
        self.two_weapons = False
        self.too_little_gold = 0
        self.blocked_for = 0
        self._maps: dict[tuple[int, int], np.ndarray] = defaultdict(new_level_map)
        self._level = (0, 0)
        self.at = NOWHERE
        self._grounded_at = NOWHERE
        self._prepare_sight()
        belief.tell(belief.add("manner", "at length"), "prolonged", True)
        self._take_in(terminal.start(seed))

    def _prepare_sight(self) -> None:
        kinds = self.belief.kinds
        parts = {"direction": sight.DIRECTION, "here": sight.HERE, "level": sight.LEVEL, "self": sight.SELF}
        self._sights = [
            (
                kinds.span(kind)[0],
                np.array([kinds.column(kind, name) for name in names]),
                np.zeros((len(DIRECTIONS) if kind == "direction" else 1, len(names)), np.float32),
            )
            for kind, names in parts.items()
        ]
        self._buffers = tuple(values for _, _, values in self._sights)
        self.here = kinds.single["here"]
        self.level = kinds.single["level"]
        self._landmarks: dict[Place, int] = {}
        self._own = [
            *self.deeds,
            "deep",
            "descended",
            "in_trouble",
            "prayer_safe",
            "can_pay",
            "can_jump",
            "whole_game",
            "can_dual_wield",
            "time_used",
        ]
        self._own_columns = np.array([kinds.column("self", name) for name in self._own])
        self._fleeting = [kinds.column("direction", name) for name in ("identified", "trap_named", "trap_leads_down")]

    def command(self, keys: str, answers: Answers = (), choose: Chooser | None = None, *, timed: bool = True) -> Reply:
        """Type a command, and take in what follows. A timed one is one game step, or as many as the turns it took."""
        reply = self.terminal.command(keys, answers, choose)
        self.steps += max(reply.turns, timed)
        self._take_in(reply)
        return reply

    def status(self, index: int) -> int:
        """One value of the status line, by its `NLE_BL_` index."""
        return self.terminal.last_status.item(index)

    def direction(self, entity: int) -> int:
        """The place in `DIRECTIONS` of a direction's entity."""
        return entity - self.directions[0]

    def beside(self, direction: int) -> int:
        """The cell next to the hero in a direction."""
        return self.at + SHIFTS.item(direction)

    def calm(self, cell: int) -> None:
        """Note that the monster on a cell is peaceful. So, until one attacks, are those like it on this level."""
        if self.cells["occupant"][cell] > Occupant.PEACEFUL:
            self.meanings["occupant"][self.cells["glyph"][cell]] = self.cells["occupant"][cell] = Occupant.PEACEFUL
            self.look_around()

    def alarmed(self) -> bool:
        """Whether a monster is close enough to break off a walk."""
        return sight.danger(self.cells, self.at)

    def thing_of(self, sort: Sort) -> Thing:
        """What a sort of item counts as on the floor."""
        return sort.thing

    def look_around(self) -> None:
        """Find the ways to every kind of place anew, after the map has changed."""
        survey(self.cells, self.at, bool(self.status(sight.CONDITION) & sight.FLOATING), self.ways)

    def _first_meanings(self) -> np.ndarray:
        """What each glyph stands for, before any monster is found to be peaceful."""
        return meanings(self.goal).copy()

    def _take_in(self, reply: Reply) -> None:
        if reply.messages or reply.lines:
            self.replies = [*self.replies[1 - MOST_REPLIES :], reply]
        text = reply.text
        self.deeds["killed"] |= bool(text and _KILLED.search(text))
        if self.terminal.over and not self.terminal.won:
            return
        status = self.terminal.last_status.tolist()
        if (level := (status[nethack.NLE_BL_DNUM], status[nethack.NLE_BL_DLEVEL])) != self._level:
            self._enter(level)
        before = self.at
        self.at = cell_at(status[nethack.NLE_BL_X], status[nethack.NLE_BL_Y])
        if text and _ATTACKED.search(text) and not sight.danger(self.cells, self.at):
            self.meanings = self._first_meanings()
        absorb(self.cells, self.terminal.glyphs, self.meanings, self.at, bool(status[sight.CONDITION] & sight.BLIND))
        if before != self.at:
            self._arrive()
        if text or reply.lines:
            self._read(text, reply.lines)
        self.look_around()

    def _enter(self, level: tuple[int, int]) -> None:
        self._level = level
        self.at = NOWHERE
        self.deeds["in_shop"] = False
        self.cells = self._maps[level]
        self.meanings = self._first_meanings()
        self._things = self.cells["thing"]
        self._terrain = self.cells["terrain"]
        self.belief.forget(self.level)

    def _arrive(self) -> None:
        """Whatever lies here, the game will say so."""
        self._things[self.at] = self.price_here = self.blocked_for = 0
        if self.deeds["in_shop"] and self._terrain[self.at] == Terrain.CORRIDOR:
            self.deeds["in_shop"] = False

    def _read(self, text: str, lines: list[str]) -> None:
        cell = self.cells[self.at]
        shown = "  ".join([text, *lines[:2]])
        if " - " in text:
            self.pack.read([text])
        if "here" in shown:
            if feature := _FEATURE.search(shown):
                cell["terrain"] = Terrain.DOORWAY if feature[1] == "broken" else _FEATURES[feature[2].split()[-1]]
            heading = next((at for at, line in enumerate(lines) if line.startswith("Things that")), None)
            if names := _ON_FLOOR.findall(text) or (lines[heading + 1 :] if heading is not None else []):
                self._see_floor(names)
            elif "objects here" in text:
                cell["thing"] = Thing.NONE if " no objects" in text else Thing.OTHER
                cell["inspected"] = True
        if _SHOP.search(text):
            self.deeds["in_shop"] = True
        if "for inventory" in text.lower():
            self.cells["shunned"][self.at + SHIFTS] = True
        if _LOST.search(text):
            self.pack.doubt()

    def _see_floor(self, names: list[str]) -> None:
        items = [read_item(name) for name in names]
        cell = self.cells[self.at]
        cell["thing"] = max(self.thing_of(item.sort) for item in items)
        self.price_here = sum(item.price for item in items)
        cell["wanted"] = any(named_in(self.goal, item.sort.name) for item in items)
        cell["inspected"] |= self.price_here > 0 or cell["thing"] < Thing.CONTAINER  # whatever it looks like from afar

    def ground(self) -> None:
        """Write what the hero now sees and knows into the belief."""
        belief = self.belief
        terminal = self.terminal
        sight.see_all(self.cells, self.meanings, self.at, terminal.last_status, self.ways, self._buffers)
        if self.at != self._grounded_at:
            self._grounded_at = self.at
            start = self.directions[0]
            belief.atoms["confidence"][start : start + len(DIRECTIONS), self._fleeting] = 0
            belief.forget(self.here, "examined")
        for entity, columns, values in self._sights:
            belief.see(entity, columns, values)
        self.pack.publish()
        self._ground_self()
        self._ground_landmarks()
        power = self.status(nethack.NLE_BL_ENE)
        for entity, (_, level) in self.spells.items():
            belief.tell(entity, "affordable", power >= 5 * level)

    def _ground_self(self) -> None:
        belief = self.belief
        depth = self.status(nethack.NLE_BL_DEPTH)
        gold = self.status(nethack.NLE_BL_GOLD)
        belief.tell(self.here, "affordable", 0 < self.price_here <= gold)
        values = (
            *self.deeds.values(),
            depth >= (self.terminal.dungeon.target_depth or np.inf),
            depth > 1,
            belief.value(0, "critical") or belief.value(0, "weak"),
            self.status(nethack.NLE_BL_TIME) >= self.next_prayer,
            self.deeds["in_shop"]
            and gold > self.too_little_gold
            and 0 < sum(item.price for item in self.pack.items.values()) <= gold,
            self.role == "kni" or belief.value(0, "jumping_boots"),
            self.terminal.dungeon.task.name == FULL_GAME,
            self.role in ("arc", "bar", "kni", "rog", "sam", "tou", "val") and not self.two_weapons,
            belief.now / self.terminal.dungeon.task.limit,
        )
        belief.see(0, self._own_columns, np.array([values], np.float32))

    def _ground_landmarks(self) -> None:
        cells = self.ways["cell"].tolist()
        for place, name in LANDMARKS.items():
            if cells[place] == NOWHERE and place in self._landmarks:
                self.belief.remove(self._landmarks.pop(place))
            elif cells[place] != NOWHERE and place not in self._landmarks:
                self._landmarks[place] = self.belief.add("landmark", name)

    def distance_to(self, landmark: int) -> int:
        """The steps to a landmark's entity."""
        return next(
            int(self.ways["distance"][place]) for place, entity in self._landmarks.items() if entity == landmark
        )
