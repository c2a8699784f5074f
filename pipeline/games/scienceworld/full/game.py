"""Performs the operators of `hypergraph.yaml` as the game's own commands."""

import re
from collections.abc import Callable

from pipeline.belief.atoms import Belief
from pipeline.belief.game import Act, Result, Task
from pipeline.belief.gate import Gate, Option
from pipeline.belief.tables import NOBODY
from pipeline.games.scienceworld.commands import AMBIGUOUS, LINKS, LONG_WAIT_TICKS, TEMPLATES, choose, send
from pipeline.games.scienceworld.full.circuit import Link
from pipeline.games.scienceworld.full.expert import Expert
from pipeline.games.scienceworld.full.grounding import Grounding
from pipeline.games.scienceworld.full.house import House
from pipeline.games.scienceworld.full.readings import read_time
from pipeline.games.scienceworld.full.task_text import TaskText
from pipeline.games.scienceworld.parser import read_list, read_room
from pipeline.games.scienceworld.scored import ScoredGame
from pipeline.games.scienceworld.simulator import World
from pipeline.games.scienceworld.tracking import Thing

BROKEN = "appears broken"
DEGREES_SCALE = 0.002
TICKS_SCALE = 0.01
_COMMANDS = LINKS | {"wait_on": "wait", "wait_long_on": "wait_long", "measure": "use"}
_QUERIES = ("read", "measure", "look_at")
_MAKES_THINGS = ("wait", "wait_long", "mix", "use")


class FullGame(ScoredGame):
    """One episode after another. The room and the inventory are seen after every command, as the package shows them.

    Every action is one or more of the package's commands, and each counts toward the limit. So does a query.
    """

    def __init__(self, belief: Belief, load: Callable[[int], World], limit: int, *, memory: bool) -> None:
        super().__init__(belief, load, limit)
        self._memory = memory

    def begin(self, seed: int) -> Task:
        task = super().begin(seed)
        wiring = "connect" in self.world.templates
        self.house = House(self.belief, TaskText(task.text), memory=self._memory, wiring=wiring)
        self.ticks = 0
        self.expert: Expert | None = None
        self._observe(spontaneous=False)
        self._first_room = self.house.room
        return task

    def perform(self, act: Act) -> Result:
        arguments = [entity for entity in (act.first, act.second) if entity != NOBODY]
        if act.operator == "travel":
            return self._travel(self.belief.names[act.first], act.budget)
        if act.operator == "connect":
            return self._connect(*(self.house.things[entity] for entity in arguments))
        if act.operator in ("seek", "seek_on"):
            return self._seek(act.budget)
        done = self._command(_COMMANDS.get(act.operator, act.operator), arguments)
        if act.operator not in _QUERIES:
            # That a device is broken is a finding. No mask could have known it, and a macro goes on.
            return Result(1, refused=not (done or self.over or BROKEN in self._reply))
        self.belief.advance(1)
        self._note_answer(act.operator, arguments[-1])
        return Result(0)

    def _command(self, operator: str, arguments: list[int]) -> bool:
        """Send one command, and take in what follows. Returns whether it worked."""
        house = self.house
        things = [house.things[entity] for entity in arguments if entity in house.things]
        self._reply = send(self._step, house, operator, arguments)
        done = re.search(TEMPLATES[operator].done, self._reply) is not None
        for thing in things:
            self.belief.tell(thing.entity, "touched", True)
        if done and things:
            self._apply(operator, *things)
        elif operator in ("activate", "open") and things:
            house.past[things[0]].broken = True
        self.ticks += LONG_WAIT_TICKS if operator == "wait_long" else 1
        self._observe(spontaneous=operator in _MAKES_THINGS)
        return done

    def _apply(self, operator: str, thing: Thing, other: Thing | None = None) -> None:
        """What no description shows."""
        house = self.house
        match operator:
            case "focus":
                house.attend(thing)
            case "pick_up":
                house.relocate(thing, None, None)
                house.at_hand = thing
            case "put_down":
                house.relocate(thing, None, house.room)
                house.past[thing].placed = True
            case "move" if other:
                house.relocate(thing, other, other.room)
                house.past[thing].placed = True
                house.past[other].received = True
            case "pour" if other:
                for inner in [each for each in house.near if each.parent is thing]:
                    house.relocate(inner, other, other.room)
                house.past[thing].placed = True
                house.past[other].received = True
            case "open" | "close":
                thing.opened = operator == "open"
            case "activate":
                house.past[thing].unread = True
            case "disconnect":
                house.relocate(thing, thing.parent, thing.room)

    def _note_answer(self, query: str, entity: int) -> None:
        house = self.house
        if entity not in house.things:  # it boiled away
            return
        if query == "read":
            house.task.read_recipe(self._reply)
        elif query == "measure":
            measured = house.readings.note_temperature(self._reply)
            self.belief.tell(entity, "temperature", house.readings.temperatures[-1] * DEGREES_SCALE if measured else 0)
        else:
            house.past[house.things[entity]].unread = False
            self.belief.tell(entity, "time", (read_time(self._reply) or 0) * TICKS_SCALE)

    def _travel(self, goal: str, budget: int) -> Result:
        """Teleport if the game allows it. Otherwise walk, by the doors seen so far, and open those on the way."""
        house = self.house
        if "teleport" in self.world.templates:
            return Result(1, refused=not self._command("teleport", [house.rooms[goal]]) and not self.over)
        steps = 0
        while house.room != goal and steps < budget and not self.over and (room := house.way_to(goal)):
            steps += 1
            if not self._command("go" if house.doors[house.room][room] else "open", [house.rooms[room]]):
                return Result(steps, refused=not self.over)
        return Result(steps)

    def _seek(self, budget: int) -> Result:
        place = self.house.unsearched()
        if isinstance(place, Thing):
            self._command("open", [place.entity])
            return Result(1)
        return self._travel(str(place), budget)

    def _connect(self, start: Thing, end: Thing) -> Result:
        link = Link(start, self.house.spare_wires()[0], end)
        steps = 0
        for command in link.commands():
            self._reply = self._step(command)
            if self._reply.startswith(AMBIGUOUS):
                self._reply = self._step(choose(self._reply, command))
            steps += 1
            done = re.search(TEMPLATES["connect"].done, self._reply) is not None
            if self.over or not done:
                break
        if done:
            self.house.circuit.links.append(link)
        self.ticks += steps
        self._observe(spontaneous=False)
        return Result(steps, refused=not done and not self.over)

    def _observe(self, *, spontaneous: bool) -> None:
        self._look = self.world.look()
        self._inventory = self.world.inventory()
        if room := read_room(self._look):  # a simulator that has given up shows only its error
            self.house.update(room, read_list(self._inventory), spontaneous=spontaneous)
            self.house.readings.note_slides(self._look, self.ticks)

    def ground(self) -> None:
        Grounding(self.house).write()

    def distance(self, first: int, second: int) -> float:
        return -1.0

    def advise(self, gate: Gate) -> Option:
        self.expert = self.expert or Expert(self.world, self.house, self._first_room)
        return self.expert.advise(gate)
