"""Writes what is known of the house into the belief. `hypergraph.yaml` says what each relation means."""

import numpy as np

from pipeline.games.scienceworld.full.house import House
from pipeline.games.scienceworld.full.names import STAGES, kinds_of, stage_of
from pipeline.games.scienceworld.tracking import Thing
from pipeline.games.scienceworld.vocabulary import ROOMS

NOT_ON_SCREEN = ("touched", "temperature", "time")
"""The relations of a thing that only an action or a query sets."""
TAP_GIVES = "water"
SPEED_SCALE = 10.0


class Grounding:
    """The atoms of one moment. `write` states them."""

    def __init__(self, house: House) -> None:
        self.house = house
        self.belief = house.belief
        self.task = house.task
        self._within: dict[Thing, list[Thing]] = {thing: [] for thing in house.near}
        for thing in house.near:
            if thing.parent:
                self._within[thing.parent].append(thing)
        vessels = [thing for thing in house.near if "vessel" in kinds_of(thing.name)]
        self._bowl = max(vessels, key=lambda vessel: (vessel.room is None, len(self._gathered(vessel))), default=None)
        self._missing = self.task.ingredients - (self._gathered(self._bowl) if self._bowl else set())
        stages = [stage_of(thing.name) for thing in house.near if house.is_kin(thing)]
        self._next_stage = min((at for at in stages if at is not None and at > house.focus_stage), default=None)
        self._wired = house.circuit.things

    def write(self) -> None:
        """State what is seen now. What was seen in other rooms is left to fade."""
        self._write_things()
        self._write_rooms()
        self._write_self()

    def _write_things(self) -> None:
        house = self.house
        columns = self.belief.kinds.columns["thing"]
        start, _ = self.belief.kinds.span("thing")
        values = np.full((max(house.things, default=start) + 1 - start, len(columns)), np.nan, np.float32)
        values[:, columns["here"]] = 0
        for thing in house.near:
            row = values[thing.entity - start]
            row[:] = 0
            for name, value in self._atoms(thing).items():
                if value and name in columns:
                    row[columns[name]] = value
        values[:, [columns[name] for name in NOT_ON_SCREEN]] = np.nan
        self.belief.see(start, np.arange(len(columns)), values)

    def _atoms(self, thing: Thing) -> dict[str, float]:
        traits = (thing.traits - {"fluid", "readable"}) | kinds_of(thing.name)
        atoms: dict[str, float] = dict.fromkeys(traits, 1.0)
        return atoms | self._looks(thing, traits) | self._role(thing, traits) | self._dealings(thing)

    def _looks(self, thing: Thing, traits: set[str]) -> dict[str, float]:
        contents = thing.sighting.contents
        stage = stage_of(thing.name)
        in_hand = any(outer is self.house.at_hand for outer in thing.around())
        return {
            "here": True,
            "held": thing.room is None,
            "inside": thing.parent is not None,
            "receives": "container" in traits and "closed" not in traits and not in_hand,
            "filled": bool(contents),
            "several": len(contents) > 1,
            "wet": any("fluid" in kinds_of(inner.name) for inner in contents),
            "staged": stage is not None,
            "stage": (stage or 0) / len(STAGES),
            "next_stage": stage is not None and stage == self._next_stage and self.house.is_kin(thing),
        }

    def _role(self, thing: Thing, traits: set[str]) -> dict[str, float]:
        task = self.task
        within = [inner.name for inner in self._within[thing]] + [TAP_GIVES] * ("tap" in traits)
        atoms: dict[str, float] = {
            "named": bool(self.house.mentions(thing)),
            "kin": self.house.is_kin(thing),
            "described": task.describes(thing.name),
            "holds_named": any(map(task.mentions, within)),
            "holds_kin": any(map(task.is_kin, within)),
        }
        if bound := task.bound(thing.name):
            readings = self.house.readings.temperatures
            atoms |= {"bound": bound.sign, "fits": bound.fit(readings[-1]) if readings else 0}
        if task.ingredients:
            atoms["ingredient"] = self._is_missing(thing.name)
            atoms["holds_ingredient"] = any(map(self._is_missing, within))
            atoms["gathered"] = len(self._gathered(thing)) / len(task.ingredients)
        return atoms

    def _dealings(self, thing: Thing) -> dict[str, float]:
        house = self.house
        past = house.past[thing]
        atoms: dict[str, float] = {
            "focused": thing is house.focus,
            "bears_focus": house.focus is not None and house.focus.parent is thing,
            "at_hand": thing is house.at_hand,
            "loose_end": thing is house.circuit.loose_end(house.focus),
            "wirable": house.circuit.takes(thing),
            "wired": thing in self._wired,
            "broken": past.broken,
            "newborn": past.newborn,
            "was_focused": past.was_focused,
            "placed": past.placed,
            "received": past.received,
        }
        speeds = house.readings.speeds
        if (speed := speeds.get(thing.name)) is not None:
            atoms |= {"timed": True, "speed": speed * SPEED_SCALE}
            atoms |= {"fastest": speed > min(speeds.values()), "slowest": speed < max(speeds.values())}
        return atoms

    def _gathered(self, thing: Thing) -> set[str]:
        return {found for inner in self._within[thing] for found in self.task.ingredient(inner.name)}

    def _is_missing(self, name: str) -> bool:
        return not self._missing.isdisjoint(self.task.ingredient(name))

    def _write_rooms(self) -> None:
        house = self.house
        tell = self.belief.tell
        doors = house.doors[house.room]
        for name in ROOMS:
            room = house.rooms[name]
            tell(room, "here", name == house.room)
            tell(room, "visited", name in house.doors)
            tell(room, "door", name in doors)
            tell(room, "door_open", doors.get(name, False))
        lying = [thing for thing in house.near if thing.room]
        room = house.rooms[house.room]
        tell(room, "holds_named", any(map(house.mentions, lying)))
        tell(room, "holds_ingredient", any(self._is_missing(thing.name) for thing in lying))
        tell(room, "holds_focus", house.focus in lying)

    def _write_self(self) -> None:
        house = self.house
        task = self.task
        lamps = [thing for thing in self._wired if "powered" in kinds_of(thing.name)]
        atoms: dict[str, float] = {
            "noticed": house.noticed,
            "unsearched": house.unsearched() is not None,
            "spare_wire": bool(house.spare_wires()),
            "circuit_closed": house.circuit.closed,
            "circuit_live": any("on" in thing.traits for thing in lamps),
            "recipe_read": bool(task.ingredients),
            "recipe_complete": bool(task.ingredients) and not self._missing,
            "focus_changed": house.focus_changed,
            "trend": house.readings.trend,
            "offspring": bool(house.offspring),
            "offspring_stage": max((stage_of(child.name) or 0 for child in house.offspring), default=0) / len(STAGES),
            "offspring_described": sum(house.offspring.values()) / max(len(house.offspring), 1),
        }
        for name, value in atoms.items():
            self.belief.tell(0, name, value)
        for name, is_open in self._questions().items():
            if is_open:
                self.belief.forget(0, name)
            else:
                self.belief.tell(0, name, True)

    def _questions(self) -> dict[str, bool]:
        """For each of the three atoms that confidence rests on, whether a query could tell something new."""
        house = self.house
        known = self.belief.settings.known
        held = [thing for thing in house.near if thing.room is None]
        thermometers = [thing for thing in held if "thermometer" in kinds_of(thing.name)]
        focus = house.focus if thermometers and house.focus in house.near and house.focus not in thermometers else None
        stopped = [thing for thing in held if "clock" in kinds_of(thing.name) and "on" not in thing.traits]
        return {
            "texts_read": not self.task.ingredients and any("readable" in kinds_of(each.name) for each in house.near),
            "temperature_known": focus is not None and self.belief.confidence(focus.entity, "temperature") < known,
            "time_known": any(house.past[clock].unread for clock in stopped),
        }
