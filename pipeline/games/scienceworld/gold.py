"""A command of a gold path as one of our operators with its arguments. Only the expert and the benchmarks use this.

Gold paths call things by names that no description shows, so the simulator is asked which thing a name means.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pipeline.games.scienceworld.parser import read_things
from pipeline.games.scienceworld.scene import Scene
from pipeline.games.scienceworld.simulator import Meaning, World
from pipeline.games.scienceworld.tracking import Thing, Tracker

_VERBS = {
    "wait1": "wait",
    "wait": "wait_long",
    "look around": "look_around",
    "go to": "go",
    "teleport to": "teleport",
    "focus on": "focus",
    "pick up": "pick_up",
    "drop": "put_down",
    "put down": "put_down",
    "examine": "look_at",
    "look at": "look_at",
    "look in": "look_at",
    "put": "move",
}
_OWN_NAMES = "open|close|move|pour|dunk|mix|activate|deactivate|use|eat|read|flush|connect|disconnect|inventory"
_COMMAND = re.compile(rf"({'|'.join(_VERBS)}|{_OWN_NAMES})(?: (.*))?")
_BETWEEN = {"move": " to | in ", "pour": " into | in ", "dunk": " into | in ", "use": " on ", "connect": " to "}
_DOOR = "door to "


class Step(NamedTuple):
    """One command of a gold path: our operator, and the `words` that name its arguments."""

    operator: str
    words: str

    @property
    def room(self) -> str | None:
        """Where it leads, or the room behind the door that it opens or closes."""
        if self.operator in ("go", "teleport"):
            return self.words
        return self.words.removeprefix(_DOOR) if self.words.startswith(_DOOR) else None


def step_of(command: str) -> Step | None:
    """Parse a command of a gold path. None for the number that answers the parser's question."""
    found = _COMMAND.fullmatch(command.lower().strip())
    return found and Step(_VERBS.get(found[1], found[1]), found[2] or "")


def arguments_of(step: Step, world: World, scene: Scene) -> list[int] | None:
    """The entities that a step's words name, or None if they name nothing that is in the belief now."""
    if step.room in scene.rooms:
        return [scene.rooms[step.room]]
    for names in splits(step):
        entities = [_entity(name, world, scene) for name in names]
        if None not in entities:
            return [entity for entity in entities if entity is not None]
    return None


def splits(step: Step) -> Iterator[list[str]]:
    """Each way to cut a step's words into the names of its arguments."""
    if step.operator not in _BETWEEN:
        yield [step.words] if step.words else []
        return
    for found in re.finditer(_BETWEEN[step.operator], step.words):
        yield [step.words[: found.start()], step.words[found.end() :]]


def _entity(name: str, world: World, scene: Scene) -> int | None:
    return next((found for meant in world.meanings(name) if (found := entity_of(meant, scene)) is not None), None)


def entity_of(meant: Meaning, scene: Scene) -> int | None:
    """The entity that best matches one of the simulator's objects, or None."""
    seen = read_things(meant.description)
    for (_, name), entity in scene.terminals.items():
        if seen and name == seen[0].name:
            return entity
    thing = thing_of(meant, scene)
    return thing.entity if thing else None


def thing_of(meant: Meaning, scene: Tracker) -> Thing | None:
    """The thing within reach that best matches one of the simulator's objects, or None."""
    seen = read_things(meant.description)
    around = read_things(meant.container)
    if not seen:
        return None
    parent = around[0].name if around else ""
    alike = [
        thing for thing in scene.things.values() if thing.name == seen[0].name and thing.room in (None, scene.room)
    ]
    return max(
        alike,
        key=lambda thing: (
            thing.sighting.looks == seen[0].looks,
            (thing.parent.name if thing.parent else "") == parent,
            (thing.room is None) == ("inventory" in parent),
            thing.parent is None,
        ),
        default=None,
    )
