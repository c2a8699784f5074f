"""What a model is asked about, and the one gate through which its statements become atoms."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

from pipeline.belief.atoms import Belief
from pipeline.belief.kinds import SELF

MOST_CHARACTERS = 6_000
MOST_SUBJECTS = 64
LARGEST_NUMBER = 1e9
PLAYER = "the player"


class Statement(NamedTuple):
    """One claim as a model gave it, so each part may be anything."""

    subject: Any
    relation: Any
    value: Any


class Reading(NamedTuple):
    """What a model made of a passage.

    `statements` have passed `Passage.value_of`. `fault` describes a reply of which nothing could be used.
    """

    statements: list[Statement]
    discarded: int
    fault: str | None = None


class Topic(NamedTuple):
    """A relation that the text may state of a subject."""

    type: str
    phrase: str


@dataclass(frozen=True)
class Passage:
    """A text, with what a model may state about it.

    `entities` holds, by name, the single entities and those that the text mentions. Namesakes share statements.
    """

    text: str
    entities: dict[str, list[int]]
    topics: dict[tuple[str, str], Topic]

    def value_of(self, statement: Statement) -> float | None:
        """The atom's value, or None unless the statement is about a topic and its value is of the topic's type."""
        subject, relation, value = statement
        if not (isinstance(subject, str) and isinstance(relation, str) and (subject, relation) in self.topics):
            return None
        match self.topics[subject, relation].type, value:
            case "flag", bool():
                return float(value)
            case "number", int() | float() if not isinstance(value, bool) and abs(value) <= LARGEST_NUMBER:
                return float(value)
            case "entity", str() if value != subject and value in self.entities:
                return float(self.entities[value][0])
        return None

    def sift(self, statements: list[Statement], given: int) -> Reading:
        """Keep the valid statements, once each, unless they contradict each other. The model gave `given` in all."""
        found: dict[tuple[str, str], dict[float, Statement]] = {}
        for statement in statements:
            if (value := self.value_of(statement)) is not None:
                found.setdefault(statement[:2], {})[value] = statement
        kept = [statement for values in found.values() if len(values) == 1 for statement in values.values()]
        return Reading(kept, given - len(kept))


class Reader(ABC):
    """A language model that turns passages into statements."""

    name: str
    """For messages."""

    @abstractmethod
    def read(self, passage: Passage) -> Reading:
        """Ask the model about a passage's topics."""


def mentions(text: str, name: str) -> bool:
    """Whether a text holds a name as whole words, any of which may be plural, as in "2 potions of healing"."""
    words = " ".join(f"{re.escape(word)}(e?s)?" for word in name.split())
    return re.search(rf"(?<!\w){words}(?!\w)", text, re.IGNORECASE) is not None


def passage_of(text: str, belief: Belief) -> Passage:
    """Pair a text with the stated relations of the entities that it mentions."""
    kinds = belief.kinds
    text = text.strip()[:MOST_CHARACTERS]
    entities = dict[str, list[int]]()
    topics = dict[tuple[str, str], Topic]()
    for kind, relations in kinds.relations.items():
        stated = {
            name: Topic(relation.type, kinds.phrase(kind, column))
            for column, (name, relation) in enumerate(relations.items())
            if relation.stated
        }
        for entity in belief.entities(kind) if stated and text else ():
            name = PLAYER if kind == SELF else belief.names[entity].lower()
            room = name in entities or len(entities) < MOST_SUBJECTS
            if room and name and (kind in kinds.single or mentions(text, name)):
                entities.setdefault(name, []).append(entity)
                topics |= {(name, relation): topic for relation, topic in stated.items()}
    return Passage(text, entities, topics)
