"""The records that the kernels read. A span is the rows `start` to `end` of another table."""

from enum import IntEnum
from typing import Any

import numpy as np

NOBODY = -1
FIRST = -2
"""In place of an entity: an edge's first argument."""
SECOND = -3
"""In place of an entity: an edge's second argument."""
ANY = -4
"""For an argument: whichever entity fits."""

EXECUTE, QUERY, MACRO, LINK = range(4)
CLASSES = ("execute", "query", "macro")
"""The classes of action, in the order of the roles above. A link is only ever played inside a macro."""
EQUAL, UNEQUAL, LESS, AT_MOST, MORE, AT_LEAST = range(6)
TESTS = {"==": EQUAL, "!=": UNEQUAL, "<=": AT_MOST, ">=": AT_LEAST, "<": LESS, ">": MORE}


class Source(IntEnum):
    """Where an atom came from. FUSED: from two sources that agreed, or from a resolved conflict."""

    NEVER = 0
    SEEN = 1
    EFFECT = 2
    MODEL = 3
    FUSED = 4


class Verdict(IntEnum):
    """Why an operator is open or masked. Of an operator's edges, the one that got furthest counts."""

    SWITCHED_OFF = 0
    INFEASIBLE = 1
    CHAIN_BROKEN = 2
    NOTHING_TO_SETTLE = 3
    TOO_RISKY = 4
    LOW_CONFIDENCE = 5
    HIGH_CONFIDENCE = 6
    LATER_LEVEL = 7
    OPEN = 8


def _record(**fields: Any) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


SPAN = _record(start="i8", end="i8")
ATOM = _record(value="f4", confidence="f4", rival_confidence="f4", time="i4", vector="i4", source="i1")
"""`confidence` fades as time passes. In a conflict, `rival_confidence` is the losing side's, and else it is 0."""
CONDITION = _record(subject="i8", column="i8", test="i8", value="f4", other="i8")
"""Compares an atom with `value` or, unless it is NOBODY, with the entity `other`. As an effect, it sets the atom."""
TOPIC = _record(subject="i8", entities=SPAN, column="i8")
"""What a query settles: one relation of its argument or, if the subject is ANY, of all of some entities."""
STEP = _record(edge="i8", first="i8", second="i8", optional="?", repeats="?")
"""A link of a chain. Each argument is FIRST or SECOND of the macro, or ANY."""
EDGE = _record(
    operator="i8",
    role="i8",
    cost="f4",
    threshold="f4",
    tier="i8",
    risky="?",
    enabled="?",
    first=SPAN,
    second=SPAN,
    needs=SPAN,
    needs_first="i8",
    needs_second="i8",
    scene=SPAN,
    effects=SPAN,
    effects_unsure="i8",
    listings=SPAN,
    topics=SPAN,
    chain=SPAN,
)
"""`first` and `second` span the entities that fit each argument, or NOBODY alone.

`needs` is sorted: conditions on no argument, from `needs_first` those on the first, from `needs_second` the rest.
`effects` is sorted too: from `effects_unsure` on, they count for planning and are never assumed.
"""
OPTION = _record(operator="i8", edge="i8", first="i8", second="i8", point="i8")
"""An open option: a `gate.Option` as a record."""
STANDING = _record(
    confidence="f4",
    uncertainty="f4",
    nodes="i8",
    edges="i8",
    unsatisfied="i8",
    path_length="f4",
    newly_met="i8",
    options="i8",
    points="i8",
    offered=("i8", len(CLASSES)),
)
"""What the gate found. `edges` counts the feasible edges, and `offered` the options of each class."""
