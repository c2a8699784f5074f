"""The expert, which follows a variation's gold path with the options that are open."""

from collections.abc import Iterator

from pipeline.belief.gate import Gate, Option
from pipeline.belief.tables import NOBODY
from pipeline.games.scienceworld.full.house import House
from pipeline.games.scienceworld.full.names import kinds_of, stage_of
from pipeline.games.scienceworld.full.plan import Move, plan_of
from pipeline.games.scienceworld.gold import splits, thing_of
from pipeline.games.scienceworld.simulator import World
from pipeline.games.scienceworld.tracking import Thing

PATIENCE = 12
"""Decisions to spend on one move of the plan, before it is given up."""
QUESTIONS = {"read": "texts_read", "measure": "temperature_known", "look_at": "time_known"}
_NEEDS_HAND = ("move", "pour", "dunk", "load", "fill")
_TAKES_NOTHING = ("wait", "wait_long", "shut_doors")


class Expert:
    """Follows one episode's plan, and asks whenever a query would tell it something new.

    It searches for a thing that the task names and that is not in sight, where the gold path wanders.
    Advice changes nothing in the world or the belief. The expert moves on only when its advice is played.
    """

    def __init__(self, world: World, house: House, first_room: str) -> None:
        self._world = world
        self._house = house
        self._plan = plan_of(world.gold_path(), first_room, self_watering="selfWatering" in world.simplifications)
        self._at = 0
        self._focus_name = ""
        self._start_move()

    def _move_on(self) -> None:
        finished = self._plan[self._at]
        if self._house.focus and (finished.operator == "focus" or finished.for_focus):
            self._focus_name = self._house.focus.name
        self._at += 1
        self._start_move()

    def _start_move(self) -> None:
        self._decisions = 0
        self._ticks = 0
        self._changed = False
        self._meant: list[Thing] | None = None
        self._completes: Option | None = None

    def note(self, option: Option, ticks: int) -> None:
        """Take note of a decision that was played, and of the ticks that it took."""
        self._decisions += 1
        self._ticks += ticks
        self._changed = self._house.noticed
        if option == self._completes:
            self._move_on()

    def advise(self, gate: Gate) -> Option:
        """A query that is due, or else the open option for the next move that is still needed and possible."""
        for query, atom in QUESTIONS.items():
            if not self._house.belief.value(0, atom) and (asked := gate.open(query)):
                return asked[0]
        while self._at < len(self._plan):
            self._completes = None
            if self._decisions < PATIENCE and (option := self._option(gate, self._plan[self._at])):
                return option
            self._move_on()
        last = self._plan[-1].operator if self._plan else ""
        return _offered(gate, last if last == "watch_long" else "watch") or gate.open("wait")[0]

    def _option(self, gate: Gate, move: Move) -> Option | None:
        """None once the move is done, needless or impossible."""
        house = self._house
        if move.operator == "open" and self._is_rummaging():
            return None
        if move.room != house.room:
            room = house.rooms[move.room]
            unheard_of = move.room not in house.doors and not house.task.mentions(move.room)
            search = self._at and unheard_of and self._is_wanted(move) and _offered(gate, "search")
            return search or _offered(gate, "travel", room)
        if move.operator in ("watch", "watch_long"):
            return None if self._has_watched(move) else _offered(gate, move.operator) or _offered(gate, "wait")
        if move.operator == "read":  # it was asked on arrival
            return None
        if move.operator in _TAKES_NOTHING:
            self._completes = _offered(gate, move.operator)
            return self._completes
        return self._act(gate, move)

    def _act(self, gate: Gate, move: Move) -> Option | None:
        if move.operator == "connect":
            move = self._next_link()
        if self._meant is None or not all(thing in self._house.near for thing in self._meant):
            self._meant = self._arguments(move)
        if (meant := self._meant) is None:
            return self._await(gate, move)
        if move.operator == "move":
            meant = [meant[0], self._box_for_reading(meant[1])]
        entities = [thing.entity for thing in meant]
        if move.operator in _NEEDS_HAND and meant[0] is not self._house.at_hand:
            return _offered(gate, "pick_up", entities[0]) if meant[0] is not meant[1] else None
        self._completes = _offered(gate, move.operator, *entities)
        if move.operator == "load" and not self._completes:
            self._completes = _offered(gate, "move", *entities)
        return self._completes

    def _box_for_reading(self, box: Thing) -> Thing:
        """Our way is shorter than the gold path's, so a thing has had less time to cool, and may belong elsewhere."""
        house = self._house
        if not (house.task.bound(box.name) and (readings := house.readings.temperatures)):
            return box
        bounds = {thing: house.task.bound(thing.name) for thing in house.near}
        return next((thing for thing, bound in bounds.items() if bound and bound.fit(readings[-1]) > 0), box)

    def _await(self, gate: Gate, move: Move) -> Option | None:
        """The move's thing is not there: it is shut away, or has yet to grow."""
        house = self._house
        if self._is_wanted(move) and isinstance(house.unsearched(), Thing):
            return _offered(gate, "search")
        growing = any(stage_of(thing.name) is not None for thing in house.near)
        follows_watch = self._at and self._plan[self._at - 1].operator == "watch"
        return _offered(gate, "watch") if growing and (move.operator == "focus" or follows_watch) else None

    def _has_watched(self, move: Move) -> bool:
        focus = self._house.focus
        if self._at == len(self._plan) - 1:
            return False
        if move.for_focus:
            return focus is None or focus.name != self._focus_name or self._ticks >= move.ticks
        following = self._plan[self._at + 1]
        if following.operator == "focus" and not self._house.task.mentions(following.words):
            return self._arguments(following) is not None
        return self._ticks >= move.ticks or (self._changed and following.operator not in ("focus", "move"))

    def _is_rummaging(self) -> bool:
        """Whether this `open` is one of those by which the gold path looks for a thing that the task names."""
        following = next((move for move in self._plan[self._at :] if move.operator != "open"), None)
        return following is not None and self._is_wanted(following) and "hive" not in self._plan[self._at].words

    def _is_wanted(self, move: Move) -> bool:
        name = move.words.partition(" in ")[0].partition(" containing ")[0]
        task = self._house.task
        wanted = task.mentions(name) or task.ingredient(name)
        return move.operator in ("focus", "pick_up") and bool(wanted) and "thermometer" not in kinds_of(name)

    def _next_link(self) -> Move:
        """The links may be laid in any order, and ours starts from the circuit's loose end."""
        plan = self._plan
        start = self._house.circuit.loose_end(self._house.focus)
        for at in range(self._at, len(plan)):
            if plan[at].operator == "connect" and (meant := self._arguments(plan[at])) and meant[0] is start:
                plan.insert(self._at, plan.pop(at))
                break
        return plan[self._at]

    def _arguments(self, move: Move) -> list[Thing] | None:
        for shortened in (False, True):
            for names in splits(move.step):
                things = [self._thing(name, move.operator, shortened=shortened) for name in names]
                if all(things):
                    return [thing for thing in things if thing]
        return None

    def _thing(self, name: str, operator: str, *, shortened: bool) -> Thing | None:
        """The likeliest of the things that a name can mean."""
        for words in _without_places(name) if shortened else [name]:
            found = [thing for meant in self._world.meanings(words) if (thing := thing_of(meant, self._house))]
            if found:
                return max(found, key=lambda thing: self._preference(thing, words, operator))
        return None

    def _preference(self, thing: Thing, words: str, operator: str) -> tuple[bool, ...]:
        past = self._house.past[thing]
        carried = thing.room is None
        return thing.name == words, not past.placed, carried == (operator != "pick_up"), past.newborn


def _without_places(name: str) -> Iterator[str]:
    """`cup containing soil in sink`, `cup containing soil` and `cup`. A stage of life is not a place."""
    yield name
    for separator in (" in ", " containing "):
        while separator in name and not name.rpartition(separator)[2].startswith("the "):
            name = name.rpartition(separator)[0]
            yield name


def _offered(gate: Gate, operator: str, first: int = NOBODY, second: int = NOBODY) -> Option | None:
    return next((option for option in gate.open(operator) if (option.first, option.second) == (first, second)), None)
