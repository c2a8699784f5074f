"""What the agent knows of the house: the things of every room that it has seen, and what it did with them."""

from collections import defaultdict
from dataclasses import dataclass

from pipeline.belief.atoms import Belief
from pipeline.games.scienceworld.full.circuit import Circuit
from pipeline.games.scienceworld.full.names import kind_word, kinds_of, stage_of
from pipeline.games.scienceworld.full.readings import Readings
from pipeline.games.scienceworld.full.task_text import TaskText
from pipeline.games.scienceworld.parser import Room, Sighting
from pipeline.games.scienceworld.tracking import LIKENESSES, Place, Thing, Tracker
from pipeline.games.scienceworld.vocabulary import ROOMS


@dataclass
class Past:
    """What has happened to one thing. `first_name` is what it was called when first seen."""

    first_name: str = ""
    newborn: bool = False
    broken: bool = False
    was_focused: bool = False
    placed: bool = False
    received: bool = False
    unread: bool = False
    """A stopwatch has run since it was last looked at."""


class House(Tracker):
    """The known state of one episode. Without `memory`, things in other rooms are forgotten, but for the focus.

    near       the things in the room and in the inventory
    offspring  the seeds that the first plants bore, and whether each has shown a trait that the task mentions
    at_hand    the thing that was last picked up or focused on. Only it can be moved, which keeps the pairs few
    noticed    whether the last command showed a new or changed thing that the task mentions
    doors      for each visited room, whether the door to each neighbour is open
    """

    likenesses = (
        *LIKENESSES[:3],
        lambda seen, parent: (kind_word(seen.name), parent),  # it has melted, or grown
        lambda seen, parent: (stage_of(seen.name) is not None or seen.name, parent),  # a frog's egg is now a tadpole
    )

    def __init__(self, belief: Belief, task: TaskText, *, memory: bool, wiring: bool) -> None:
        super().__init__(belief)
        self.task = task
        self.memory = memory
        self.wiring = wiring
        self.past = defaultdict[Thing, Past](Past)
        self.readings = Readings()
        self.circuit = Circuit()
        self.doors: dict[str, dict[str, bool]] = {}
        self.offspring: dict[Thing, bool] = {}
        self.near: list[Thing] = []
        self.at_hand: Thing | None = None
        self.noticed = False
        self.focus_changed = False
        self.focus_stage = -1
        self._names_seen: set[tuple[str, bool]] = set()

    def attend(self, thing: Thing) -> None:
        """Note that the agent has focused on a thing. A fluid is handled by its vessel."""
        self.focus = thing
        self.focus_changed = False
        self.past[thing].was_focused = True
        self.at_hand = thing.parent if "fluid" in kinds_of(thing.name) and thing.parent else thing
        if (stage := stage_of(thing.name)) is not None:
            self.focus_stage = stage

    def relocate(self, thing: Thing, into: Thing | None, room: str | None) -> None:
        """Moving a thing pulls out its wires."""
        super().relocate(thing, into, room)
        self.circuit.links = [link for link in self.circuit.links if thing not in link]

    def update(self, room: Room, inventory: list[Sighting], *, spontaneous: bool) -> None:
        """Match what is seen to the known things. With `spontaneous`, a new thing is not one that came into view."""
        self.room = room.name
        self.doors[room.name] = room.doors
        for thing in [] if self.memory else list(self.things.values()):
            if thing.room not in (None, room.name) and thing is not self.focus:
                self._forget(thing)
        names = {thing: thing.name for thing in self.things.values()}
        self.near = self._follow(room.things, room.name) + self._follow(inventory, None)
        self.noticed = False
        for thing in self.near:
            past = self.past[thing]
            if thing not in names:
                past.first_name = thing.name
                past.newborn = spontaneous
                if spontaneous and stage_of(thing.name) == 0 and thing.parent and not self.past[thing.parent].newborn:
                    self.offspring[thing] = False
                self.noticed |= self.is_wanted(thing) or (spontaneous and self._is_news(thing))
            elif thing.name != names[thing]:
                past.was_focused = False
                self.belief.forget(thing.entity, "temperature")
                self.focus_changed |= thing is self.focus
                self.noticed |= thing is self.focus or self._is_news(thing)
        for child in self.offspring.keys() & self.near:
            parts = [inner.name for inner in child.sighting.contents if stage_of(inner.name) is None]
            self.offspring[child] |= any(map(self.task.describes, [child.name, *parts]))
        self._names_seen |= {(thing.name, self.past[thing].newborn) for thing in self.near}

    def _is_news(self, thing: Thing) -> bool:
        """Whether this is the first of its name and generation, and of a kind that the task mentions."""
        return self.is_kin(thing) and (thing.name, self.past[thing].newborn) not in self._names_seen

    def mentions(self, thing: Thing) -> tuple[int, ...]:
        """The task's phrases that name a thing, as it is now or as it was."""
        return self.task.mentions(thing.name) or self.task.mentions(self.past[thing].first_name)

    def is_kin(self, thing: Thing) -> bool:
        """Whether the task mentions a thing's kind, by its name now or by its first."""
        return self.task.is_kin(thing.name) or self.task.is_kin(self.past[thing].first_name)

    def is_wanted(self, thing: Thing) -> bool:
        """Whether the task or the recipe names a thing."""
        return bool(self.mentions(thing) or self.task.ingredient(thing.name))

    def spare_wires(self) -> list[Thing]:
        """The wires in the room that are not in use. There are none if the game has no `connect`."""
        if not self.wiring:
            return []
        taken = self.circuit.things | {self.focus}
        return [thing for thing in self.near if "wire" in kinds_of(thing.name) and thing.room and thing not in taken]

    def unsearched(self) -> Thing | str | None:
        """Where a search goes next: a closed container here, or else a room that was never visited."""
        for thing in self.near:
            # A hive has bees, and the game shows nothing of what is in a drawer.
            if {"closed", "container"} <= thing.traits and not self.past[thing].broken and "hive" not in thing.name:
                return thing
        return next((room for room in ROOMS if room not in self.doors), None)

    def way_to(self, goal: str) -> str | None:
        """The next room on the shortest known way to a room or, if none is known, to the nearest unvisited one."""
        first_steps = {room: room for room in self.doors[self.room]}
        waiting = list(first_steps)
        for room in waiting:
            beyond = [other for other in self.doors.get(room, ()) if other != self.room and other not in first_steps]
            first_steps |= dict.fromkeys(beyond, first_steps[room])
            waiting += beyond
        unvisited = (step for room, step in first_steps.items() if room not in self.doors)
        return first_steps.get(goal) or next(unvisited, None)

    def _match(self, level: list[Place], missing: list[Thing]) -> list[Thing | None]:
        """Ice that melts keeps no word of its name. So the focus, if it is gone, is whatever took its place."""
        found = super()._match(level, missing)
        if self.focus and self.focus.parent and self.focus in missing:
            for at, (_, parent) in enumerate(level):
                if found[at] is None and parent is self.focus.parent:
                    found[at] = self.focus
                    missing.remove(self.focus)
                    break
        return found
