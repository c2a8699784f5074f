"""Writes the room and what is carried into the belief."""

import numpy as np

from pipeline.belief.atoms import Belief
from pipeline.games.scienceworld.parser import Room, Sighting
from pipeline.games.scienceworld.tracking import Thing, Tracker
from pipeline.games.scienceworld.vocabulary import ROOMS, is_named, terminals_of, traits_of

LOOKS = ("container", "openable", "closed", "device", "on", "burning", "filled", "several", "wet", "held")
"""Known of a carried thing only when the inventory is read."""
KNOWN = ("fixed", "fluid", "vessel", "tool", "spade", "ground", "edible", "readable", "flushable", "tap", "named")
PLACED = ("here", "focused", "bears_focus", "receives", "wired")
_THING = LOOKS + KNOWN + PLACED
_ROOM = ("here", "visited", "named", "door", "door_open")


class Scene(Tracker):
    """The things in the room, those known to be carried, and the one in focus. The rest are forgotten."""

    def __init__(self, belief: Belief, task: str, *, wiring: bool) -> None:
        super().__init__(belief)
        self.task = task
        self.wiring = wiring
        self.terminals: dict[tuple[Thing, str], int] = {}
        self.connected: set[int] = set()
        self._visited: set[str] = set()
        self._columns = {
            kind: np.array([belief.kinds.column(kind, name) for name in names])
            for kind, names in (("thing", _THING), ("room", _ROOM))
        }

    def relocate(self, thing: Thing, into: Thing | None, room: str | None) -> None:
        """Moving a thing pulls out its wires."""
        super().relocate(thing, into, room)
        self.disconnect(thing)

    def disconnect(self, thing: Thing) -> None:
        """Note that a thing's terminals have lost their wires."""
        self.connected -= {entity for (owner, _), entity in self.terminals.items() if owner is thing}

    def update(self, room: Room, inventory: list[Sighting] | None) -> None:
        """Match a room, and the inventory if it was read, to the known things, and write them into the belief."""
        self.room = room.name
        self._visited.add(room.name)
        for thing in list(self.things.values()):
            if thing.room not in (None, room.name) and thing is not self.focus:
                self._forget(thing)
        seen = self._follow(room.things, room.name) + ([] if inventory is None else self._follow(inventory, None))
        if self.wiring:
            self._write_terminals()
        self._write_things(set(seen))
        rows = [
            (
                name == room.name,
                name in self._visited,
                is_named(name, self.task),
                name in room.doors,
                room.doors.get(name),
            )
            for name in ROOMS
        ]
        self.belief.see(self.rooms[ROOMS[0]], self._columns["room"], np.array(rows, bool).astype(np.float32))
        self.belief.tell(0, "has_focus", self.focus is not None)
        self.belief.tell(0, "carries_focus", self.focus is not None and self.focus.room is None)
        if inventory is not None:
            self.belief.tell(0, "inventory_known", True)

    def _write_things(self, seen: set[Thing]) -> None:
        start, end = self.belief.kinds.span("thing")
        values = np.full((end - start, len(_THING)), np.nan, np.float32)
        focus = self.focus
        wired = {owner for (owner, _), entity in self.terminals.items() if entity in self.connected}
        for entity, thing in self.things.items():
            traits = thing.traits
            carried = thing.room is None
            # Nothing may go into what it holds itself, so neither what is in focus nor what is carried can.
            enclosed = thing.parent is not None and (carried or any(outer is focus for outer in thing.around()))
            derived = {
                "filled": bool(thing.sighting.contents),
                "several": len(thing.sighting.contents) > 1,
                "wet": any("fluid" in traits_of(inner.name) for inner in thing.sighting.contents),
                "held": carried,
                "named": is_named(thing.name, self.task),
                "here": thing.room in (None, self.room)
                and not any("closed" in outer.traits for outer in thing.around()),
                "focused": thing is focus,
                "bears_focus": focus is not None and focus.parent is thing,
                "receives": "container" in traits and "closed" not in traits and not enclosed,
                "wired": thing in wired,
            }
            values[entity - start] = [derived.get(name, name in traits) for name in _THING]
            if thing not in seen:
                values[entity - start, : len(LOOKS)] = np.nan
                if carried and thing.parent and not self.belief.value(entity, "held"):
                    values[entity - start, _THING.index("held")] = 1  # it came with its container
        self.belief.see(start, self._columns["thing"], values)

    def _write_terminals(self) -> None:
        belief = self.belief
        start, end = self.belief.kinds.span("terminal")
        wanted = [
            (thing, name)
            for thing in self.things.values()
            if thing.room == self.room
            for name in terminals_of(thing.name, focused=thing is self.focus)
        ][: end - start]
        for key in [key for key in self.terminals if key not in wanted]:
            belief.remove(self.terminals[key])
            self.connected.discard(self.terminals.pop(key))
        for thing, name in wanted:
            if (thing, name) not in self.terminals:
                self.terminals[thing, name] = belief.add("terminal", name)
            entity = self.terminals[thing, name]
            belief.tell(entity, "on_wire", name.endswith(" wire"))
            belief.tell(entity, "connected", entity in self.connected)
            belief.tell(entity, "named", is_named(thing.name, self.task))
