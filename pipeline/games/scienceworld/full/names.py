"""What a name says of a thing: its kind, its state of matter and its stage of life. It names no species."""

import re
from functools import lru_cache

from pipeline.games.scienceworld.vocabulary import POLARISED, referent, traits_of

STAGES = (
    "egg|seed",
    "hatchling|seedling|baby|tadpole|caterpillar|larva|larval|nymph",
    "juvenile|pupa|chrysalis",
    "adult",
    "reproducing",
    "dead",
)
"""The words for the stages of life, from the earliest."""
_STAGE = re.compile(rf"\b(?:{'|'.join(f'({words})' for words in STAGES)})\b(?! jar)")
_STATE = re.compile(r"^(solid|liquid|gaseous) ")
_COLOUR = "red|orange|yellow|green|blue|purple|violet|black|brown|white"
_LABEL = re.compile(
    rf"\b(?:{_COLOUR}) (?=box|wire|light)"
    r"| -?\d+(\.\d+)?\b"
    r"|(?:(?<=substance)|(?<=unknown)|(?<=material)|(?<=plane)) \w\b"
)
_FILLER = {"a", "an", "the", "in", "with", "stage", "tree", "plant", "height", "leaves", "unknown", "substance"}
_KINDS = {
    "gas": r"^(gaseous |steam$|air$)",
    "thermometer": r"thermometer$",
    "lighter": r"lighter$",
    "clock": r"stopwatch$",
    "wire": r" wire$",
}


@lru_cache(maxsize=4_096)
def kinds_of(name: str) -> frozenset[str]:
    """`traits_of`, and the traits that measuring and wiring need."""
    kinds = traits_of(name) | {kind for kind, pattern in _KINDS.items() if re.search(pattern, name)}
    if POLARISED.search(name):
        kinds |= {"component"}
    if name.startswith("solid "):
        kinds -= {"fluid"}
    return kinds if name.startswith("recipe") else kinds - {"readable"}  # a book tells nothing that is grounded


@lru_cache(maxsize=4_096)
def stage_of(name: str) -> int | None:
    """A thing's place in `STAGES`, or None if its name gives no stage."""
    found = _STAGE.search(name)
    return found.lastindex - 1 if found and found.lastindex else None


def words_of(text: str) -> list[str]:
    """A text's words, in lower case."""
    return re.findall(r"[a-z]+", text.lower())


@lru_cache(maxsize=4_096)
def kind_word(name: str) -> str:
    """The word that a thing keeps as it melts or grows: `avocado` for a seed, a tree and a fruit alike."""
    head = _STAGE.sub("", name.partition(" in the ")[0])
    words = [word for word in words_of(head) if word not in _FILLER]
    return words[-1] if words else name


@lru_cache(maxsize=4_096)
def modifiers(name: str) -> frozenset[str]:
    """The other words of a name, such as `wrinkly` or `tall`."""
    return frozenset(words_of(_STAGE.sub("", name))) - _FILLER - {kind_word(name)}


def synonyms(name: str) -> set[str]:
    """The ways in which a task or a recipe may refer to a thing."""
    plain = _STATE.sub("", name)
    return {name, plain, referent(name), plain.removeprefix("red ") if "edible" in traits_of(name) else plain}


@lru_cache(maxsize=4_096)
def unlabelled(text: str) -> str:
    """A text without the numbers, letters and colours that only tell like things apart.

    They are drawn anew for each variation, so a policy that read them could only learn answers by heart.
    """
    return _LABEL.sub("", text.lower())
