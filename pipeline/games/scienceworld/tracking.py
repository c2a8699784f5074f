"""Follows things from one description to the next, so that each stays one entity of the belief."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

from pipeline.belief.atoms import Belief
from pipeline.games.scienceworld.parser import Sighting
from pipeline.games.scienceworld.vocabulary import ROOMS, traits_of


@dataclass(eq=False)
class Thing:
    """An object that is followed from step to step, as one entity. `room` is None for what is carried."""

    entity: int
    sighting: Sighting
    parent: "Thing | None"
    room: str | None
    opened: bool = False

    @property
    def traits(self) -> set[str]:
        """What is true of it, from its last sighting and from its name."""
        traits = self.sighting.traits | traits_of(self.name)
        if "lidded" in traits:
            traits |= {"openable"} if self.opened else {"openable", "closed"}
        return traits - {"device"} if "powered" in traits else traits

    @property
    def name(self) -> str:
        return self.sighting.name

    def around(self) -> Iterator["Thing"]:
        """What it is in, from the inside out."""
        parent = self.parent
        while parent:
            yield parent
            parent = parent.parent


Place = tuple[Sighting, Thing | None]
"""A sighting, and the thing that it was seen in."""
Likeness = Callable[[Sighting, Thing | None], Hashable]
"""A key that a sighting shares with the known thing that it is."""
LIKENESSES: tuple[Likeness, ...] = (
    lambda seen, parent: (seen.looks, parent),
    lambda seen, parent: (seen.name, parent),
    lambda seen, _: seen.name,
    lambda seen, parent: (seen.name.partition(" in the ")[0].split()[-1], parent),  # it has melted, or grown
)


class Tracker:
    """The known rooms and things, the `room` that the agent is in, and the thing in `focus`.

    Things that cannot be told apart, such as the seeds in a jar, are one entity.
    """

    likenesses = LIKENESSES

    def __init__(self, belief: Belief) -> None:
        self.belief = belief
        self.rooms = {name: belief.add("room", name) for name in ROOMS}
        self.things: dict[int, Thing] = {}
        self.focus: Thing | None = None
        self.room = ""

    def relocate(self, thing: Thing, into: Thing | None, room: str | None) -> None:
        """Note that we have moved a thing, with all that is in it."""
        thing.parent = into
        for other in self.things.values():
            if other is thing or thing in other.around():
                other.room = room

    def _follow(self, sightings: list[Sighting], room: str | None) -> list[Thing]:
        """Level by level, so that a thing's parent is known before it is looked for."""
        missing = [thing for thing in self.things.values() if thing.room == room]
        level: list[Place] = [(seen, None) for seen in sightings]
        found: list[Thing] = []
        while level := list({(seen.looks, parent): (seen, parent) for seen, parent in level}.values()):
            things = [
                self._place(known, *place, room)
                for known, place in zip(self._match(level, missing), level, strict=True)
            ]
            found += filter(None, things)
            level = [(inner, thing) for thing in things if thing for inner in thing.sighting.contents]
        for thing in missing:
            self._forget(thing)
        return found

    def _place(self, thing: Thing | None, seen: Sighting, parent: Thing | None, room: str | None) -> Thing | None:
        """None for a new thing that the belief has no room for."""
        if thing is None:
            start, end = self.belief.kinds.span("thing")
            if len(self.things) == end - start:
                return None
            entity = self.belief.add("thing", seen.name)
            thing = self.things[entity] = Thing(entity, seen, parent, room)
        thing.sighting = seen
        thing.parent = parent
        self.belief.rename(thing.entity, seen.name)
        return thing

    def _forget(self, thing: Thing) -> None:
        self.belief.remove(thing.entity)
        del self.things[thing.entity]
        if thing is self.focus:
            self.focus = None

    def _match(self, level: list[Place], missing: list[Thing]) -> list[Thing | None]:
        """The known thing that each sighting is, by the closest likeness first. It is taken out of `missing`."""
        found: list[Thing | None] = [None] * len(level)
        for likeness in self.likenesses:
            if all(found) or not missing:
                break
            known = {likeness(thing.sighting, thing.parent): thing for thing in missing}
            for at, place in enumerate(level):
                if found[at] is None and (thing := known.pop(likeness(*place), None)):
                    found[at] = thing
                    missing.remove(thing)
        return found
