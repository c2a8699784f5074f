"""What a player knows of a thing from its name, whatever the task. Nothing here says what lives, or for how long."""

import re
from functools import lru_cache

ROOMS = (
    *("art studio", "bathroom", "bedroom", "foundry", "greenhouse"),
    *("hallway", "kitchen", "living room", "outside", "workshop"),
)
_FRUIT = "apple|apricot|avocado|banana|cherry|grapefruit|lemon|orange|peach|potato|onion|chocolate|marshmallow"
_KINDS = {
    "fixed": r"(^| )(sink|stove|fridge|freezer|oven|toilet|bathtub|furnace|drain|air)$",
    "fluid": r"^(liquid|gaseous) |(^| )(air|steam|water|juice|milk|paint|mercury|ink)$",
    "vessel": r"(^| )(cup|jug|jar|bowl|pot( \d+)?)$",
    "container": r"^inclined plane",
    "lidded": r"(^| )(drawer|glass jar)$",  # shut at first, which the room's description does not say
    "powered": r"(light bulb|motor|buzzer)$",  # on or off, but not by hand
    "tool": r"(^| )(thermometer|lighter)$",
    "spade": r"(^| )shovel$",
    "ground": r"^ground$",
    "edible": rf"^(red )?({_FRUIT})$",
    "readable": r"^(book$|recipe\b)",
    "flushable": r"(^| )toilet$",
    "tap": r"(^| )(sink|bathtub)$",
}
POLARISED = re.compile(r"(battery|light bulb|motor|buzzer|generator|solar panel|switch)$")
_UNSPOKEN = re.compile(r"(?<=stage) with an? .*|(?<=^recipe) .*|^\w+ (?=pillow$)|^blank (?=paper$)")


@lru_cache(maxsize=4_096)
def traits_of(name: str) -> frozenset[str]:
    """What a thing's name says about it, such as `fluid` or `edible`."""
    return frozenset(trait for trait, pattern in _KINDS.items() if re.search(pattern, name))


def terminals_of(name: str, *, focused: bool) -> tuple[str, ...]:
    """The terminals that can be wired. Everything has some, but only components and the focus show them."""
    if POLARISED.search(name):
        return f"anode on {name}", f"cathode on {name}"
    return (f"terminal 1 on {name}", f"terminal 2 on {name}") if focused or name.endswith(" wire") else ()


def referent(name: str) -> str:
    """A thing's name as the game's parser takes it, which is without a few words that the game prints."""
    return _UNSPOKEN.sub("", name)


@lru_cache(maxsize=16_384)
def is_named(name: str, task: str) -> bool:
    """Whether the task's text names a thing. An orange is not named by `the orange box`."""
    return re.search(rf"\b{re.escape(name)}\b(?! (box|paint|light|juice|wire|seed))", task.lower()) is not None
