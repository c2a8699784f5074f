"""What the task's description and a recipe say about things. Both are text that the game shows to any player."""

import re
from functools import lru_cache
from typing import NamedTuple

from pipeline.games.scienceworld.full.names import kind_word, modifiers, synonyms, unlabelled, words_of

MOST_PHRASES = 8
_BOUND = re.compile(r"(above|below) (-?\d+(?:\.\d+)?) degrees")
_RECIPE = re.compile(r"you need to mix (.+?)\.")
_ENDS_A_NAME = r"(?=$|[^\w\s-]| (?:is|has|in|from|by|to|and|or|with)\b)"


class Bound(NamedTuple):
    """A range of temperatures: above the `threshold` for a `sign` of 1, and below it for -1."""

    sign: int
    threshold: float

    def fit(self, reading: float) -> int:
        """1 for a reading within the range, and else -1."""
        return self.sign if reading > self.threshold else -self.sign


class TaskText:
    """A task's description, cut into phrases, which are its sentences. `ingredients` come from a recipe, once read."""

    def __init__(self, description: str) -> None:
        self.phrases = tuple(re.split(r"(?<=\.)\s+", description.lower().strip()))
        self.ingredients: frozenset[str] = frozenset()
        self._words = set(words_of(" ".join(self.phrases)))
        self._traits = set(words_of(unlabelled(description)))

    def read_recipe(self, text: str) -> None:
        """Take the ingredients from a recipe's text. Any other text changes nothing."""
        if found := _RECIPE.search(" ".join(text.lower().split())):
            self.ingredients = frozenset(found[1].split(", "))

    def mentions(self, name: str) -> tuple[int, ...]:
        """The numbers of the phrases that name a thing or a room. `the orange box` does not name an orange."""
        return _mentions(self.phrases, name)

    def bound(self, name: str) -> Bound | None:
        """The range in the phrase that ends with this name: `If it is above 50 degrees, use the red box`."""
        for phrase in (self.phrases[at] for at in self.mentions(name)):
            if (found := _BOUND.search(phrase)) and name in phrase[found.end() :]:
                return Bound(1 if found[1] == "above" else -1, float(found[2]))
        return None

    def is_kin(self, name: str) -> bool:
        """Whether the task mentions a thing's kind, in whatever state or stage."""
        return kind_word(name) in self._words

    def describes(self, name: str) -> bool:
        """Whether the task has a word that sets a thing apart from its kind."""
        return not self._traits.isdisjoint(modifiers(name))

    def ingredient(self, name: str) -> frozenset[str]:
        """The recipe's ingredient that a thing is, as a set of one or none."""
        return self.ingredients & synonyms(name)


@lru_cache(maxsize=65_536)
def _mentions(phrases: tuple[str, ...], name: str) -> tuple[int, ...]:
    if not any(synonym in phrase for synonym in synonyms(name) for phrase in phrases):
        return ()
    pattern = re.compile(rf"(?<![\w-])(?:{'|'.join(map(re.escape, synonyms(name)))}){_ENDS_A_NAME}")
    return tuple(at for at, phrase in enumerate(phrases) if pattern.search(phrase))
