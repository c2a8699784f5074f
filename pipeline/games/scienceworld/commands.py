"""Our operators in the game's words, and the answer to its question of which thing was meant."""

import re
from collections.abc import Callable
from difflib import SequenceMatcher
from typing import NamedTuple

from pipeline.games.scienceworld.tracking import Tracker
from pipeline.games.scienceworld.vocabulary import referent

AMBIGUOUS = "Ambiguous request"
UNPARSED = "No known action"
LONG_WAIT_TICKS = 11
"""The ticks that `wait` lets pass: its own, and the ten that it announces."""
_CHOICE = re.compile(r"^(\d+):\s(.*)$", re.MULTILINE)


class Template(NamedTuple):
    """How to say an operator to the game. The pattern `done` is found in the reply to a command that worked."""

    words: str
    done: str


_MOVED = "You move the"
TEMPLATES = {
    "wait": Template("wait1", "You decide"),
    "wait_long": Template("wait", "You decide"),
    "look_around": Template("look around", "is called the"),
    "go": Template("go to {}", "You move"),
    "teleport": Template("teleport to {}", "You teleport"),
    "open": Template("open {}", "now open|already open"),
    "close": Template("close {}", "now closed|already closed"),
    "focus": Template("focus on {}", "You focus"),
    "pick_up": Template("pick up {}", _MOVED),
    "put_down": Template("put down {}", _MOVED),
    "move": Template("move {} to {}", _MOVED),
    "pour": Template("pour {} into {}", "You pour"),
    "dunk": Template("dunk {} into {}", "You dunk"),
    "mix": Template("mix {}", "produce"),
    "activate": Template("activate {}", "now activated|already activated"),
    "deactivate": Template("deactivate {}", "now deactivated|already deactivated"),
    "use": Template("use {} on {}", "^(?!No known action|I'm not sure)"),
    "eat": Template("eat {}", "delicious"),
    "read": Template("read {}", "^(?!No known action|It's not clear)"),
    "flush": Template("flush {}", "^(?!No known action|It's not clear)"),
    "connect": Template("connect {} to {}", "now connected"),
    "disconnect": Template("disconnect {}", "disconnected"),
    "look_at": Template("look at {}", ""),
}
LINKS = {"open_other": "open", "start_other": "activate", "stop_other": "deactivate", "take_back": "pick_up"}
"""Operators that macros use with other arguments or preconditions."""


def send(say: Callable[[str], str], scene: Tracker, operator: str, arguments: list[int]) -> str:
    """Say an operator with its arguments, and return the reply.

    If the game asks which thing was meant, that takes no time, so the question and the answer are one step.
    """
    words = TEMPLATES[operator].words
    names = [_name(scene, operator, entity) for entity in arguments]
    told_apart = [_told_apart(scene, *pair) for pair in zip(arguments, names, strict=True)]
    reply = say(words.format(*told_apart))
    if reply.startswith(UNPARSED) and told_apart != names:
        reply = say(words.format(*names))
    if reply.startswith(AMBIGUOUS):
        meant = words.format(*(_in_full(scene, *pair) for pair in zip(arguments, names, strict=True)))
        reply = say(choose(reply, meant))
    return reply


def choose(question: str, meant: str) -> str:
    """The number of the choice that reads most like `meant`."""

    def likeness(choice: tuple[str, str]) -> float:
        return SequenceMatcher(None, _words(meant), _words(choice[1]), autojunk=False).ratio()

    return max(_CHOICE.findall(question), key=likeness)[0]


def _words(text: str) -> list[str]:
    return re.findall(r"[\w-]+", text.lower())


def _name(scene: Tracker, operator: str, entity: int) -> str:
    name = scene.belief.names[entity]
    if name in scene.rooms and entity not in scene.things:
        return f"door to {name}" if operator in ("open", "close") else name
    return referent(name)


def _told_apart(scene: Tracker, entity: int, name: str) -> str:
    """The game's question says where each namesake is, but not what is in it."""
    thing = scene.things.get(entity)
    if thing and "vessel" in thing.traits and sum(other.name == thing.name for other in scene.things.values()) > 1:
        return (
            f"{name} containing {' and '.join(sorted({inner.name for inner in thing.sighting.contents})) or 'nothing'}"
        )
    return name


def _in_full(scene: Tracker, entity: int, name: str) -> str:
    """As the game spells out a choice: `orange (in bowl, in counter, in kitchen)`."""
    if (thing := scene.things.get(entity)) is None:
        return name
    places = [other.name for other in thing.around()] + (["inventory", "agent"] if thing.room is None else [])
    return f"{name} (in {', in '.join([*places, scene.room])})"
