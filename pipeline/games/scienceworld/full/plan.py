"""A gold path as a plan in our operators. The path is rewritten by what its commands say, never by its task."""

import re
from dataclasses import dataclass, replace
from itertools import groupby

from pipeline.games.scienceworld.commands import LONG_WAIT_TICKS
from pipeline.games.scienceworld.gold import Step, step_of

SHORT_WAIT = 2
"""Up to so many ticks are waited out one by one. A longer pause is a watch."""
_PAUSES = ("wait", "wait_long", "look_at", "measure", "water")
_TAP = re.compile(r"\b(sink|bathtub)$")
_TERMINAL = re.compile(r"(?:(anode|cathode|terminal \d) (?:in|on) )?(.*?)(?: (anode|cathode|terminal \d))?")


@dataclass(frozen=True)
class Move:
    """One step of a plan: an operator, the `words` for its arguments, and the `room` where the gold path took it.

    A pause lasted `ticks` in the gold path. With `for_focus`, it went on until the thing in focus changed.
    """

    operator: str
    words: str
    room: str
    ticks: int = 0
    for_focus: bool = False

    @property
    def step(self) -> Step:
        """The command that the words came from, which says how to cut them into arguments."""
        return Step({"load": "move", "fill": "move"}.get(self.operator, self.operator), self.words)


def plan_of(path: list[str], first_room: str, *, self_watering: bool) -> list[Move]:
    """Walks become each move's room, looks and readings are left to the queries, and pauses become watches."""
    moves = _placed(path, first_room)
    if self_watering:
        moves = _without_watering(moves)
    moves = _with_fills(_without_gathering(_without_repeats(moves)))
    planned = []
    for kind, group in groupby(moves, key=lambda move: "pause" if move.operator in _PAUSES else move.operator):
        run = list(group)
        planned += _pause(run) if kind == "pause" else _links(run) if kind == "connect" else run
    return planned


def _placed(path: list[str], room: str) -> list[Move]:
    moves = []
    for step in filter(None, map(step_of, path)):
        if step.operator in ("go", "teleport"):
            room = step.words
        elif step.room and step.operator == "close":
            moves.append(Move("shut_doors", "", room))
        elif step.operator == "use" and step.words.startswith("thermometer"):
            moves.append(Move("measure", "", room))
        elif step.operator == "read" and moves and moves[-1].operator == "pick_up":
            moves[-1] = Move("read", "", room)  # a text can be read where it lies
        elif not step.room and step.operator not in ("look_around", "inventory"):
            moves.append(Move(step.operator, step.words, room))
    return moves


def _without_watering(moves: list[Move]) -> list[Move]:
    """From turning a tap on to turning it off, with pouring in between. Only the time that it took is kept."""
    moves = list(moves)
    start = None
    for at, move in enumerate(moves):
        if move.operator == "activate" and _TAP.search(move.words):
            start = at
        elif move.operator == "deactivate" and start is not None:
            if any(each.operator == "pour" for each in moves[start:at]):
                moves[start : at + 1] = [Move("water", "", move.room)] * (at + 1 - start)
            start = None
    return moves


def _without_repeats(moves: list[Move]) -> list[Move]:
    """A search picks up its vessel again in every room, and doors are shut one by one."""
    kept: list[Move] = []
    for move in moves:
        again = kept and (kept[-1].operator, kept[-1].words) == (move.operator, move.words)
        if not (again and move.operator in ("pick_up", "shut_doors")):
            kept.append(move)
    return kept


def _without_gathering(moves: list[Move]) -> list[Move]:
    """A run of things moved to one vessel, only to be taken out again. They can be taken from where they lie."""
    kept = []
    for vessel, group in groupby(moves, key=lambda move: move.operator == "move" and move.words.split(" to ")[-1]):
        run = list(group)
        kept += [] if vessel and len(run) > 2 else run
    return kept


def _with_fills(moves: list[Move]) -> list[Move]:
    """The commands of the macros `fill` and `load` become those macros."""
    kept = []
    at = 0
    while at < len(moves):
        move = moves[at]
        ahead = [each.operator for each in moves[at : at + 4]]
        taken = 1
        if ahead[:2] == ["open", "move"] and moves[at + 1].words.endswith(f" to {move.words}"):
            move = replace(moves[at + 1], operator="load")
            taken = 3 if ahead[2:3] == ["activate"] else 2
        elif ahead[:2] == ["move", "activate"] and move.words.endswith(f" to {moves[at + 1].words}"):
            filling = _TAP.search(move.words)
            move = replace(move, operator="fill" if filling else "load")
            taken = 4 if filling and ahead[2:] == ["deactivate", "pick_up"] else 2
        kept.append(move)
        at += taken
    return kept


def _pause(run: list[Move]) -> list[Move]:
    operators = [move.operator for move in run]
    ticks = sum(LONG_WAIT_TICKS if operator == "wait_long" else 1 for operator in operators)
    room = run[0].room
    if "measure" in operators:
        watch = "watch_long" if "wait_long" in operators else "watch"
        return [Move(watch, "", room, ticks, for_focus=True)] if "look_at" in operators else []
    if set(operators) == {"look_at"}:  # something is on its way, and a part of that shows its speed
        return [Move("wait_long", "", room)] if ticks > SHORT_WAIT else []
    if ticks <= SHORT_WAIT:
        return [move for move in run if move.operator == "wait"]
    return [Move("watch", "", room, ticks)]


def _links(run: list[Move]) -> list[Move]:
    """Each wire's two commands become one link, from a cathode or a terminal 2. The words of each are `a to b`."""
    ends: dict[str, dict[bool, str]] = {}
    for move in run:
        first, second = (_TERMINAL.fullmatch(words) for words in move.words.split(" to ", 1))
        assert first
        assert second
        wire, part = (first, second) if first[2].endswith("wire") else (second, first)
        ends.setdefault(wire[2], {})[(part[1] or part[3]) in ("cathode", "terminal 2")] = part[2]
    return [replace(run[0], words=f"{end[True]} to {end[False]}") for end in ends.values() if len(end) == 2]
