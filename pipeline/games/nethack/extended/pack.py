"""The pack, with what has been found out about its items."""

import re
from collections import defaultdict
from functools import cache
from string import ascii_letters

import numpy as np
from nle import nethack

from pipeline.belief.atoms import Belief
from pipeline.games.nethack.glyphs import objects
from pipeline.games.nethack.items import Item, Sort, sort_of
from pipeline.games.nethack.pack import TRAITS, Pack

LORE = ("identified", "tried", "ring", "boots", "horn", "suitable", "levitation", "freezing", "deadly")
"""The relations of an item that the extended hypergraph adds, in the order of `_lore`."""
POWERS = {
    "levitation": re.compile("levitation|float in the air"),
    "freezing": re.compile("of cold|frost|lava cools|freezes"),
    "deadly": re.compile("of death|death ray"),
}
"""Each shows in an item's name, or in the message that follows its use."""
LIGHT_SLOTS = ("head", "feet")
"""Armour that hinders no role, and is light enough to carry."""
PLENTY = 10
"""As many items of food count as full provisions."""
_DISCOVERY = re.compile(r"\*? ?(.+) \((.+)\)")


class ExtendedPack(Pack):
    """The hero's inventory, and what using its items has shown.

    `lore` holds, by an item's name, whether it was `tried` and which of the `POWERS` it showed.
    `meals` counts the items of food.
    """

    def __init__(self, belief: Belief, goal: str, *, martial: bool) -> None:
        super().__init__(belief, goal, martial=martial)
        self.lore: dict[str, set[str]] = defaultdict(set)
        self._lore_columns = np.array([belief.kinds.column("item", name) for name in LORE])
        self.meals = 0

    def note_use(self, sort: Sort, message: str) -> None:
        """Remember what came of using an item. The game may now have a name for it, which `known` tells."""
        lore = self.lore[sort.name]
        if not (is_identified(sort) or lore):
            self.belief.forget(0, "names_known")
        lore |= {"tried", *(power for power, words in POWERS.items() if words.search(message))}
        self.changed = True

    def read_discoveries(self, lines: list[str]) -> None:
        """Give their true names to the items that are still called by their looks."""
        for name, looks in (found.groups() for line in lines if (found := _DISCOVERY.fullmatch(line))):
            word = name.partition(" of ")[0]
            for entity, item in self.items.items():
                if item.sort.name in (looks, f"{looks} {word}", f"{word} labeled {looks}"):
                    self.lore[name] |= self.lore[item.sort.name]
                    item.sort = sort_of(name.removeprefix("pair of "), False)
                    self.belief.rename(entity, item.sort.name)
                    self.changed = True

    def wants(self, sort: Sort) -> bool:
        """Whether a ring, a horn or a piece of light armour is worth picking up."""
        taken = any(
            item.sort == sort or (item.worn and sort.slot and item.sort.slot == sort.slot)
            for item in self.items.values()
        )
        return not taken and (sort.slot in LIGHT_SLOTS or sort.kind == nethack.RING_CLASS or _is_horn(sort))

    def publish(self) -> None:
        if not self.changed:
            return
        super().publish()
        lore = np.full((len(ascii_letters), len(LORE)), np.nan, np.float32)
        for entity, item in self.items.items():
            lore[entity - self._start] = self._lore(item.sort)
        self.belief.see(self._start, self._lore_columns, lore)
        self.meals = sum(item.count for entity, item in self.items.items() if self.belief.value(entity, "food"))

    def _traits(self, item: Item, worn: set[str], hand: Item | None, best: Item | None) -> tuple[bool, ...]:
        traits = dict(zip(TRAITS, super()._traits(item, worn, hand, best), strict=True))
        rings = [other for other in self.items.values() if other.worn and other.sort.kind == nethack.RING_CLASS]
        traits["wearable"] |= item.sort.kind == nethack.RING_CLASS and not item.worn and len(rings) < 2
        traits["removable"] |= any(item is ring for ring in rings) and not item.cursed
        return tuple(traits.values())

    def _lore(self, sort: Sort) -> tuple[bool, ...]:
        lore = self.lore[sort.name]
        return (
            is_identified(sort),
            "tried" in lore,
            sort.kind == nethack.RING_CLASS,
            sort.slot == "feet",
            _is_horn(sort),
            sort.slot in LIGHT_SLOTS and sort.name in _plain_armour(),
            *(power in lore or bool(words.search(sort.name)) for power, words in POWERS.items()),
        )


def is_identified(sort: Sort) -> bool:
    """Whether an item's name says what it is, and not only what it looks like."""
    return " of " in sort.name or sort.name in _true_names()


def _is_horn(sort: Sort) -> bool:
    return sort.name in ("horn", "frost horn")


@cache
def _true_names() -> frozenset[str]:
    return frozenset(name for name, _, _ in objects())


@cache
def _plain_armour() -> frozenset[str]:
    """The names and looks of the helmets and boots that are never magical."""
    plain = re.compile("(orcish|dwarvish iron|elven leather) helm|dented pot|(low|high) boots|iron shoes")
    return frozenset(words for name, looks, _ in objects() if plain.fullmatch(name) for words in (name, looks))


@cache
def gear_glyphs() -> list[int]:
    """The glyphs of gold, and of whatever `wants` may say yes to."""
    return [
        nethack.GLYPH_OBJ_OFF + number
        for number, (_, looks, kind) in enumerate(objects())
        if kind in (nethack.COIN_CLASS, nethack.RING_CLASS)
        or looks == "horn"
        or (kind == nethack.ARMOR_CLASS and sort_of(looks, False).slot in LIGHT_SLOTS)
    ]
