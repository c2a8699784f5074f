"""What the heading of a column says: the quantity that it names, and its unit."""

import math
import re
from typing import NamedTuple

HEIGHT = "z"
METRES = {
    **dict.fromkeys("m metre metres meter meters".split(), 1.0),
    **dict.fromkeys("km kilometre kilometres kilometer kilometers".split(), 1000.0),
    **dict.fromkeys("ft foot feet".split(), 0.3048),
    **dict.fromkeys("yd yard yards".split(), 0.9144),
    "cm": 0.01,
    "mm": 0.001,
}
"""Metres in each unit of length."""
DEGREES = {
    **dict.fromkeys("° deg degs degree degrees".split(), 1.0),
    **dict.fromkeys("rad rads radian radians".split(), math.degrees(1)),
    "gon": 0.9,
}
"""Degrees in each unit of angle."""
_QUANTITIES = {
    **dict.fromkeys("x easting".split(), "x"),
    **dict.fromkeys("y northing".split(), "y"),
    **dict.fromkeys("z height elevation elev altitude alt".split(), HEIGHT),
    **dict.fromkeys("angle rotation rot orientation theta yaw heading bearing azimuth".split(), "angle"),
    "level": "level",
}
_FILLERS = set("coord coords coordinate coordinates pos position point centre center slot in".split())
_WORD = re.compile(r"[^\W_]+|°")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


class Heading(NamedTuple):
    """A cell of a header or of a row of units. A `plain` one starts with the quantity's own name, as "X (m)" does."""

    text: str
    quantity: str | None
    unit: str | None
    plain: bool


def read_heading(text: str) -> Heading:
    """Reads "angle (rad)", "angle_rad", "AngleRad" and "rotation/rad" alike. "x_old" names no quantity."""
    words = _WORD.findall(_CAMEL_HUMP.sub(" ", text).replace("º", "°").lower())
    units = [word for word in words if word in METRES or word in DEGREES]
    unit = units[-1] if units else None
    first = re.split(r"[ (\[]", text.lower())[0]
    if first in _QUANTITIES.values():
        return Heading(text, first, unit, plain=True)
    named = {_QUANTITIES.get(word) for word in words if word not in units and word not in _FILLERS}
    quantity = named.pop() if len(named) == 1 else None
    return Heading(text, quantity, unit, plain=False)


def places_of(quantity: str, headings: list[Heading]) -> list[int]:
    """The columns that name a quantity. Beside an "angle", a "rotation" is some other column."""
    places = [place for place, heading in enumerate(headings) if heading.quantity == quantity]
    return [place for place in places if headings[place].plain] or places
