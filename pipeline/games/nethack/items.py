"""Reads the game's description of an item."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache

from nle import nethack

from pipeline.games.nethack.glyphs import CONTAINERS, KEYS, USEFUL_CLASSES, Thing, objects

_COUNT = re.compile(r"(\d+|an?|the|your) ")
_ADJECTIVES = re.compile(
    r"\b(?:empty|blessed|uncursed|cursed|greased|poisoned|very|thoroughly|rusty|burnt|corroded|rotted|\w+proof|fixed|"
    r"partly \w+|diluted|locked|unlocked|broken|pair of|set of) |[+-]\d+ | (?:named|called) .*"
)
_CLASS_WORDS = {
    "potion": nethack.POTION_CLASS,
    "scroll": nethack.SCROLL_CLASS,
    "wand": nethack.WAND_CLASS,
    "spellbook": nethack.SPBOOK_CLASS,
    "amulet": nethack.AMULET_CLASS,
    "corpse": nethack.FOOD_CLASS,
    "tin": nethack.FOOD_CLASS,
    "egg": nethack.FOOD_CLASS,
    "ring": nethack.RING_CLASS,
}
_NAMED_CLASSES = (nethack.WEAPON_CLASS, nethack.ARMOR_CLASS, nethack.TOOL_CLASS, nethack.FOOD_CLASS)
_SLOTS = {
    "head": "helm|hat|cap$|fedora|pot$|cornuthaum",
    "cloak": "cloak|robe|pall|mantelet|apron|smock|cape|cope|cloth|wrapping",
    "shield": "shield",
    "hands": "gloves|gauntlets",
    "feet": "boots|shoes",
    "shirt": "shirt",
}
_DAMAGE = {
    "two-handed sword|tsurugi|battle-axe|double-headed axe|mattock": 9,
    "long sword|katana|samurai sword|broadsword|scimitar|curved sword|saber": 8,
    "mace|flail|morning star|war hammer|trident|short sword|wakizashi|spear|axe": 6,
    "club|staff|aklys|dagger": 4,
    "knife|scalpel|stiletto|athame": 3,
}
"""A rough order of hand weapons."""
_MISSILES = re.compile("dagger|dart|shuriken|throwing star|arrow|bolt|spear|javelin|rock|flint|knife|boomerang")
_TWO_HANDED = re.compile("two-handed|tsurugi|battle-axe|double-headed|mattock|staff")
_USABLE = re.compile(r"lamp|lantern|whistle|flute|horn$|harp|bell|bugle|drum|stethoscope|mirror|looking glass|camera")


@dataclass(frozen=True)
class Sort:
    """A sort of item: what follows from its plain name."""

    name: str
    kind: int
    slot: str | None
    damage: int
    missile: bool
    two_handed: bool
    key: bool
    usable: bool

    @property
    def thing(self) -> Thing:
        """What it counts as on the floor."""
        if self.name in CONTAINERS:
            return Thing.CONTAINER
        if "corpse" in self.name:
            return Thing.CORPSE
        return Thing.USEFUL if self.key or self.kind in USEFUL_CLASSES else Thing.OTHER


@dataclass
class Item:
    """One entry of the pack, as far as it is known."""

    sort: Sort
    count: int = 1
    worn: bool = False
    wielded: bool = False
    quivered: bool = False
    alternate: bool = False
    cursed: bool = False
    empty: bool = False
    price: int = 0


def read_item(line: str) -> Item:
    """Parse an item from words such as `2 cursed +1 daggers (in quiver)`."""
    words, _, remarks = line.partition(" (")
    count = _COUNT.match(words)
    number = int(count[1]) if count and count[1].isdigit() else 1
    price = re.search(r"(?:unpaid|for sale), (\d+)", remarks)
    return Item(
        sort_of(_ADJECTIVES.sub("", words[count.end() if count else 0 :]), number > 1),
        number,
        worn="being worn" in remarks or "on left" in remarks or "on right" in remarks,
        wielded="weapon in" in remarks or remarks.startswith("wielded"),
        quivered="quiver" in remarks or "at the ready" in remarks,
        alternate="alternate weapon" in remarks or "other hand" in remarks,
        cursed=" cursed " in f" {words}",
        empty=":0)" in remarks,
        price=int(price[1]) if price else 0,
    )


@lru_cache(maxsize=4_096)
def sort_of(name: str, plural: bool) -> Sort:
    """Classify an item by its name, which has no count and no adjectives."""
    if plural:
        name = re.sub(
            r"(?<=ch)es\b|(?<!s)s(?= of | labeled |$)",
            "",
            name.replace("knives", "knife").replace("leaves", "leaf"),
            count=1,
        )
    kind = _classes().get(name)
    if kind is None:
        kind = next((kind for word, kind in _CLASS_WORDS.items() if word in name.split()), nethack.GEM_CLASS)
    slot = next((slot for slot, words in _SLOTS.items() if re.search(words, name)), "body")
    damage = next((damage for words, damage in _DAMAGE.items() if re.search(words, name)), 1)
    weapon = kind == nethack.WEAPON_CLASS
    tool = kind == nethack.TOOL_CLASS
    return Sort(
        name,
        kind,
        slot if kind == nethack.ARMOR_CLASS else None,
        damage * weapon,
        (weapon or kind == nethack.GEM_CLASS) and bool(_MISSILES.search(name)),
        weapon and bool(_TWO_HANDED.search(name)),
        name in KEYS,
        tool and bool(_USABLE.search(name)),
    )


@cache
def _classes() -> dict[str, int]:
    return {words: kind for *names, kind in objects() if kind in _NAMED_CLASSES for words in names}
