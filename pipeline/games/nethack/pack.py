"""What the hero is believed to carry. It is learned from queries, messages and effects, never from hidden arrays."""

import re
from string import ascii_letters

import numpy as np
from nle import nethack

from pipeline.belief.atoms import Belief
from pipeline.belief.tables import Source
from pipeline.games.nethack.glyphs import named_in
from pipeline.games.nethack.items import Item, read_item

NEARLY_FULL = 20
ENTRY = re.compile(r"(?:^|  )([a-zA-Z]) - (.+?)(?:\.(?=  |$)|$)")
STATE = ("worn", "wielded", "quivered")
TRAITS = (
    "food corpse potion healing scroll wand tool key weapon missile armour wanted cursed empty unpaid wearable "
    "removable best spare"
).split()
_UNDER = {"body": ("cloak",), "shirt": ("cloak", "body")}
"""What must come off before a piece of armour can go on or off."""


class Pack:
    """The hero's inventory, as `items` by entity. `martial` heroes fight better with their hands."""

    def __init__(self, belief: Belief, goal: str, *, martial: bool) -> None:
        self.belief = belief
        self.goal = goal
        self.martial = martial
        self.items: dict[int, Item] = {}
        self.changed = True
        self._start = belief.kinds.span("item")[0]
        self._columns = np.array([belief.kinds.column("item", name) for name in TRAITS])

    def letter(self, entity: int) -> str:
        """The key that selects an item in the game's prompts."""
        return ascii_letters[entity - self._start]

    def read(self, lines: list[str]) -> list[int]:
        """Take in every `a - an item` of these lines or messages."""
        return [self._see(letter, read_item(words)) for line in lines for letter, words in ENTRY.findall(line)]

    def read_all(self, lines: list[str]) -> None:
        """Take in a whole inventory list. What it does not show is gone."""
        for entity in self.items.keys() - set(self.read(lines)):
            self.remove(entity)
        for relation in ("pack_known", "kit_known"):
            self.belief.tell(0, relation, True)
        self.belief.tell(0, "pack_full", len(self.items) == len(ascii_letters))
        self.belief.tell(0, "pack_crowded", len(self.items) >= NEARLY_FULL)
        self.changed = True

    def read_equipment(self, lines: list[str]) -> None:
        """Take in the list of what is in use. What it does not show is neither worn nor wielded."""
        for entity in self.items.keys() - set(self.read(lines)):
            self.change(entity, Source.SEEN, worn=False, wielded=False)
        self.belief.tell(0, "kit_known", True)

    def change(self, entity: int, source: Source = Source.EFFECT, **changes: bool) -> None:
        """Set attributes of an item, and tell the belief those that it has atoms for."""
        if entity in self.items:
            vars(self.items[entity]).update(changes)
            for relation in changes.keys() & STATE:
                self.belief.tell(entity, relation, changes[relation], source)
            self.changed = True

    def use_up(self, entity: int) -> None:
        """Take one from an item's count, and remove it if that was the last."""
        self.items[entity].count -= 1
        if not self.items[entity].count:
            self.remove(entity)

    def remove(self, entity: int) -> None:
        """Take an item out of the pack and out of the belief."""
        self.items.pop(entity, None)
        self.belief.remove(entity)
        self.changed = True

    def doubt(self) -> None:
        """Forget what is held: something was stolen or destroyed, or is not where it was believed to be."""
        self.belief.forget(0, "pack_known")
        for entity in self.items:
            self.belief.forget(entity, "held")

    def first(self, state: str) -> int | None:
        """The first item of which an attribute such as `wielded` is true, or None."""
        return next((entity for entity, item in self.items.items() if getattr(item, state)), None)

    def publish(self) -> None:
        """Tell what follows from the items' names and from each other."""
        if not self.changed:
            return
        self.changed = False
        items = self.items.values()
        worn = {item.sort.slot for item in items if item.worn and item.sort.slot}
        hand = next((item for item in items if item.wielded), None)
        fitting = [item for item in items if not (item.cursed or (item.sort.two_handed and "shield" in worn))]
        best = max(fitting, key=lambda item: (item.sort.damage, item.wielded), default=None)
        best = best if best and best.sort.damage > 1 and not self.martial else None
        traits = np.full((len(ascii_letters), len(TRAITS)), np.nan, np.float32)
        for entity, item in self.items.items():
            traits[entity - self._start] = self._traits(item, worn, hand, best)
        self.belief.see(self._start, self._columns, traits)
        other = next((item for item in items if item.alternate), None)
        pair = [item for item in (hand, other) if item and item.sort.damage > 1 and not item.sort.two_handed]
        facts = {
            "armed": hand is not None,
            "welded": hand is not None and hand.cursed and hand.sort.damage > 0,
            "quiver": any(item.quivered for item in items),
            "alternate": other is not None,
            "two_weapons": len(pair) == 2 and "shield" not in worn,
            "has_corpse": any("corpse" in item.sort.name for item in items),
            "has_wanted": any(named_in(self.goal, item.sort.name) for item in items),
            "in_debt": any(item.price for item in items),
            "jumping_boots": any(item.worn and item.sort.name == "jumping boots" for item in items),
        }
        for relation, value in facts.items():
            self.belief.tell(0, relation, value)

    def _see(self, letter: str, item: Item) -> int:
        slot = ascii_letters.index(letter)
        entity = self._start + slot
        old = self.items.get(self._start + slot)
        if old is None or old.sort != item.sort:
            self.belief.add("item", item.sort.name, slot)
        else:
            item.cursed = item.cursed or old.cursed
            item.empty = item.empty or old.empty
        for state in ("wielded", "quivered", "alternate"):
            if getattr(item, state) and (other := self.first(state)) not in (None, entity):
                self.change(other, Source.SEEN, **{state: False})
        self.items[entity] = item
        self.changed = True
        self.belief.tell(entity, "held", True)
        for relation in STATE:
            self.belief.tell(entity, relation, getattr(item, relation))
        return entity

    def _traits(self, item: Item, worn: set[str], hand: Item | None, best: Item | None) -> tuple[bool, ...]:
        sort = item.sort
        slot = item.sort.slot
        food = sort.kind == nethack.FOOD_CLASS
        corpse = "corpse" in sort.name
        uncovered = slot is not None and worn.isdisjoint(_UNDER.get(slot, ()))
        in_the_way = slot == "shield" and hand is not None and hand.sort.two_handed
        wanted = named_in(self.goal, sort.name)
        kept = (food and not corpse) or sort.kind in (nethack.POTION_CLASS, nethack.WAND_CLASS) or sort.key or wanted
        return (
            food and not corpse and not re.search(r"\b(tin|egg|glob)\b", sort.name),
            corpse,
            sort.kind == nethack.POTION_CLASS,
            sort.kind == nethack.POTION_CLASS and "healing" in sort.name,
            sort.kind == nethack.SCROLL_CLASS,
            sort.kind == nethack.WAND_CLASS,
            sort.usable,
            sort.key,
            sort.kind == nethack.WEAPON_CLASS,
            sort.missile,
            slot is not None,
            wanted,
            item.cursed,
            item.empty,
            item.price > 0,
            uncovered and slot not in worn and not in_the_way,
            uncovered and item.worn and not item.cursed,
            item is best,
            not (kept or item.worn or item.wielded or item.quivered or item is best),
        )
