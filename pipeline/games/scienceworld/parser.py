"""The parser: from the game's descriptions to things, what they are in, and what is said of them."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

_ROOM = re.compile(r"is called the (.+?)\.")
_DOOR = re.compile(r"A door to the (.+) \(that is (open|closed)\)")
_BOOK = re.compile(r"A book \((.*?)\) titled \1 by [^,()\n]*?(?=,|\)|\.?\s*$|\.\.)")
_LONG_LIST = re.compile(r"is: \n((?:\t.*\n)+?)\n")
_DETAIL = re.compile(r"its (anode|cathode|terminal \d) is connected to.*| of an? [^.]*\. The artist is listed as .*")
_ARTICLE = re.compile(r"^(a substance called|an?|the) ")
_FIRE = " (on fire)"
_TOKEN = re.compile(
    r"""(?P<contents>\ ?\(containing\ )
      | (?P<listing>\.?\s*(?:On|In)\ the\ [^:.,]+?\ is:\ )
      | (?P<growth>\.?\s*On\ the\ [^:.,]+?\ you\ see:\ |,\ with:\s)
      | \.?\s*The\ [^:.,]+?\ is\ (?P<door>open|closed)\b\.?
      | ,\ which\ is\ (?P<state>turned\ o(?:n|ff)\.?|(?:de)?activated\.?|on|off|open|closed)
      | (?P<remark>,\ which\ is\ flushing|,\ currently\ reading\ [^,.)]*|\s*The\ time\ reads\ [^.]*\.
                  |\ (?:approximately\ \d+%\ down|at\ the\ (?:top|bottom)\ of)\ the\ plane)
      | (?P<end>[.)])
      | ,""",
    re.VERBOSE,
)
_UNLISTED = {"", "nothing", "agent"}


@dataclass(eq=False)
class Sighting:
    """A thing as one description shows it, with what is in it. It is never changed once it is read.

    `traits` are among container, openable, closed, device, on and burning.
    """

    name: str
    traits: set[str] = field(default_factory=set)
    contents: list["Sighting"] = field(default_factory=list)

    @property
    def looks(self) -> str:
        """The whole sighting as text, which is equal for things that cannot be told apart."""
        return " ".join([self.name, *sorted(self.traits), *sorted(f"({inner.looks})" for inner in self.contents)])


class Room(NamedTuple):
    """A room as it is described. `doors` says, by the room behind it, whether each is open."""

    name: str
    things: list[Sighting]
    doors: dict[str, bool]


def read_room(text: str) -> Room | None:
    """Parse a room's description. None for any other text."""
    heading, _, rest = text.partition("\n")
    if (called := _ROOM.search(heading)) is None:
        return None
    doors = {name: state == "open" for name, state in _DOOR.findall(rest)}
    return Room(called[1], read_list(rest.partition("You also see:")[0]), doors)


def read_list(text: str) -> list[Sighting]:
    """The indented lines of a room or the inventory, where a carried table's things have lines of their own."""
    text = _LONG_LIST.sub(lambda found: f"is: {', '.join(map(str.strip, found[1].splitlines()))}.\n", text + "\n")
    return [thing for line in text.splitlines() if line.startswith("\t") for thing in read_things(line)]


@lru_cache(maxsize=8_192)
def read_things(line: str) -> tuple[Sighting, ...]:
    """One description, such as `a bed. On the bed is: a mattress. On the mattress is: a white pillow..`"""
    text = _DETAIL.sub("", _BOOK.sub("a book", " ".join(line.split()))).replace(_FIRE, "*")
    outermost = last = Sighting("")
    within = [outermost]
    at = 0
    for token in [*_TOKEN.finditer(text), None]:
        words = text[at : token.start() if token else None].strip().lower()
        if (name := _ARTICLE.sub("", words.replace("*", ""))) not in _UNLISTED:
            last = Sighting(name, {"burning"} if "*" in words else set())
            within[-1].contents.append(last)
        if token is None:
            break
        at = token.end()
        if token.lastgroup in ("contents", "listing", "growth"):
            last.traits |= set() if token["growth"] else {"container"}
            within.append(last)
        elif token["end"] and len(within) > 1:
            last = within.pop()
        elif state := token["door"] or token["state"]:
            last.traits |= _traits(state.rstrip(".").removeprefix("turned "), door=bool(token["door"]))
    return tuple(outermost.contents)


def _traits(state: str, *, door: bool) -> set[str]:
    if state in ("open", "closed"):
        return {"openable"} | ({"closed"} & {state}) | ({"container"} if door else set())
    return {"device"} | ({"on"} if state in ("on", "activated") else set())
