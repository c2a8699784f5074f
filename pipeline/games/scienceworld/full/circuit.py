"""The wires that the agent has laid. No description of a room shows them."""

from typing import NamedTuple

from pipeline.games.scienceworld.full.names import kinds_of
from pipeline.games.scienceworld.tracking import Thing
from pipeline.games.scienceworld.vocabulary import referent


class Link(NamedTuple):
    """A `wire` from the cathode of `start` to the anode of `end`. Other things have terminals 2 and 1 for those."""

    start: Thing
    wire: Thing
    end: Thing

    def commands(self) -> list[str]:
        """The two commands that lay it."""
        outgoing = "cathode" if "component" in kinds_of(self.start.name) else "terminal 2"
        incoming = "anode" if "component" in kinds_of(self.end.name) else "terminal 1"
        return [
            f"connect {outgoing} on {referent(self.start.name)} to terminal 1 on {self.wire.name}",
            f"connect terminal 2 on {self.wire.name} to {incoming} on {referent(self.end.name)}",
        ]


class Circuit:
    """A circuit in series, which grows from the thing in focus, one link at a time, until it is back there."""

    def __init__(self) -> None:
        self.links: list[Link] = []

    @property
    def closed(self) -> bool:
        """Whether the last link ends where the first began."""
        return bool(self.links) and self.links[-1].end is self.links[0].start

    @property
    def things(self) -> set[Thing]:
        """All that is connected, the wires included."""
        return {thing for link in self.links for thing in link}

    def loose_end(self, focus: Thing | None) -> Thing | None:
        """The thing from which the next link starts, or None."""
        if not self.links:
            return focus
        return None if self.closed else self.links[-1].end

    def takes(self, thing: Thing) -> bool:
        """Whether the next link can end at a thing: a free component, or the circuit's own start."""
        if self.links and thing is self.links[0].start:
            return True
        return "component" in kinds_of(thing.name) and thing not in self.things
