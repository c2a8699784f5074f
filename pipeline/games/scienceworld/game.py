"""ScienceWorld as the belief layer plays it."""

import re

from pipeline.belief.game import Act, Result, Task
from pipeline.belief.gate import Gate, Option
from pipeline.belief.tables import NOBODY
from pipeline.games.scienceworld.commands import LINKS, TEMPLATES, send
from pipeline.games.scienceworld.expert import Expert
from pipeline.games.scienceworld.parser import read_list, read_room
from pipeline.games.scienceworld.scene import Scene
from pipeline.games.scienceworld.scored import ScoredGame

_CHANGES_CONTENTS = {"move", "put_down", "pour", "dunk", "mix", "eat", "open", "close", "activate", "deactivate"}


class ScienceWorldGame(ScoredGame):
    """One ScienceWorld episode after another, behind the belief layer.

    The room is seen after every command, as the package shows it. The inventory is not.
    """

    def begin(self, seed: int) -> Task:
        task = super().begin(seed)
        world = self.world
        self.scene = Scene(self.belief, world.description, wiring="connect" in world.templates)
        self._look = world.look()
        self._expert: Expert | None = None
        self.belief.tell(0, "can_teleport", "teleport" in world.templates)
        return task

    def perform(self, act: Act) -> Result:
        operator = LINKS.get(act.operator, act.operator)
        arguments = [entity for entity in (act.first, act.second) if entity != NOBODY]
        if operator == "inventory":
            self._reply = ""
            self._inventory = self.world.inventory()
            return Result(0)
        if operator == "look_at":
            self._reply = send(self.world.ask, self.scene, operator, arguments)
            self._inventory = self.world.inventory() if self.scene.things[act.first].room is None else ""
            self.belief.tell(act.first, "examined", True)
            return Result(0)
        return self._command(operator, arguments)

    def _command(self, operator: str, arguments: list[int]) -> Result:
        things = [self.scene.things[entity] for entity in arguments if entity in self.scene.things]
        was_carried = [thing.room is None for thing in things]
        nested = any(thing.room is None and thing.parent for thing in things)
        self._reply = send(self._step, self.scene, operator, arguments)
        done = re.search(TEMPLATES[operator].done, self._reply) is not None
        if self._expert:
            self._expert.note(operator, arguments)
        if done:
            self._apply(operator, arguments)
        # Whoever rummages in what is carried sees it, but not whoever hands over a whole thing.
        whole = operator in ("move", "put_down") and not nested and not any(was_carried[1:])
        rummaged = any(was_carried) and (not done or (operator in _CHANGES_CONTENTS and not whole))
        self._look = self.world.look()
        self._inventory = self.world.inventory() if rummaged else ""
        return Result(1, refused=not done and not self.over)

    def _apply(self, operator: str, arguments: list[int]) -> None:
        """What no description shows."""
        scene = self.scene
        things = [scene.things.get(entity) for entity in arguments]
        match operator, things:
            case "connect", _:
                scene.connected.update(arguments)
            case _, [None, *_]:
                pass
            case "focus", [thing]:
                scene.focus = thing
            case "pick_up", [thing] if thing:
                scene.relocate(thing, None, None)
            case "put_down", [thing] if thing:
                scene.relocate(thing, None, scene.room)
            case "move", [thing, into] if thing and into:
                scene.relocate(thing, into, into.room)
            case "open" | "close", [thing] if thing:
                thing.opened = operator == "open"
            case "disconnect", [thing] if thing:
                scene.disconnect(thing)

    def ground(self) -> None:
        if room := read_room(self._look):  # a simulator that has given up shows only its error
            self.scene.update(room, read_list(self._inventory) if self._inventory else None)

    def distance(self, first: int, second: int) -> float:
        """To a room: 0 here, 1 through a door, and else unknown."""
        return 0.0 if self.belief.value(first, "here") else 1.0 if self.belief.value(first, "door") else -1.0

    def advise(self, gate: Gate) -> Option:
        self._expert = self._expert or Expert(self.world, self.scene)
        return self._expert.advise(gate)
