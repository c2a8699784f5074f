"""A baseline for ScienceWorld's 30 tasks that learns nothing: a script for each kind of task.

It has the policy's belief, mask and macros, and some common sense. The task's text tells it which script to follow.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pipeline.actions.observations import TimeStep
from pipeline.belief.gate import Option
from pipeline.envs.contract import BatchEnv
from pipeline.evaluation.players import Player
from pipeline.games.scienceworld.full.episode import RememberedEpisode
from pipeline.games.scienceworld.full.names import stage_of
from pipeline.games.scienceworld.tracking import Thing
from pipeline.games.scienceworld.vocabulary import ROOMS

Steps = Iterator[Option]
SCRIPTS = {
    "melting point": "melting_point",
    "measure the temperature": "temperature",
    "state of matter": "change_state",
    "conductive": "conductivity",
    "turn on": "power",
    "life span": "life_span",
    "life stages": "life_stages",
    "find a": "find",
    "to grow": "grow",
    "inclined": "planes",
    "recipe": "recipe",
    "paint": "paint",
    "dominant": "genetics",
}
"""The first of these phrases that is in a task's text chooses the method of `Script`."""
BY_LIFE_SPAN = (
    *("dragonfly", "ant", "mouse", "chameleon", "hedgehog", "chipmunk", "rabbit", "frog", "toad"),
    *("wolf", "beaver", "bear", "parrot", "elephant", "crocodile", "tortoise"),
)
"""Animals, from the shortest life to the longest."""
YOUNG = {"frog": "tadpole", "toad": "tadpole", "butterfly": "caterpillar", "moth": "caterpillar|butterfly"}
"""Other words in the names of a species' early stages. The game calls a moth's egg and pupa a butterfly's."""
PRIMARIES = {"orange": ("red", "yellow"), "green": ("blue", "yellow"), "violet": ("red", "blue")}
STOVE = ("kitchen", "stove")
OVEN = ("kitchen", "oven")
FURNACE = ("foundry", "blast furnace")
FREEZER = ("workshop", "ultra low temperature freezer")
PATIENCE = 12
"""The most times that a script waits or searches for one thing."""


class Script:
    """Plays one episode. Each script is a generator of options, which sees the effect of each before it goes on."""

    def __init__(self, episode: RememberedEpisode) -> None:
        self.gate = episode.gate
        self.belief = episode.belief
        self.house = episode.game.house
        self.text = episode.task.text.lower()

    def play(self) -> Steps:
        """The task's script, and then waiting until the episode ends."""
        yield from getattr(self, next(name for phrase, name in SCRIPTS.items() if phrase in self.text))()
        while True:
            yield self.gate.open("wait")[0]

    def do(self, operator: str, *arguments: Thing | str | None) -> Steps:
        """An operator on things or a room, after any query that is due. It is left out if the mask forbids it."""
        for query in ("read", "measure"):
            yield from self.gate.open(query)[:1]
        wanted = [each.entity if isinstance(each, Thing) else self.house.rooms.get(each or "") for each in arguments]
        yield from [each for each in self.gate.open(operator) if [each.first, each.second][: len(wanted)] == wanted][:1]

    def said(self, pattern: str) -> str:
        """A pattern's group in the task's text, or the empty string."""
        return found[1] if (found := re.search(pattern, self.text)) else ""

    def all(self, pattern: str = "", atom: str = "here") -> list[Thing]:
        """The things within reach whose name has a pattern, and of which an atom holds."""
        named = [thing for thing in self.house.near if re.search(pattern, thing.name)]
        return [thing for thing in named if self.belief.value(thing.entity, atom) > 0]

    def one(self, pattern: str = "", atom: str = "here") -> Thing | None:
        """The first of `all`, or None."""
        return next(iter(self.all(pattern, atom)), None)

    def wait_for(self, condition: Callable[[], object]) -> Steps:
        """Let time pass until a condition holds."""
        for _ in range(PATIENCE):
            if condition():
                return
            yield from self.do("wait_long")

    def seek(self, pattern: str = "", atom: str = "here") -> Steps:
        """Get within reach of a thing: where it was last seen, or else wherever a search finds it."""
        for _ in range(PATIENCE):
            if self.one(pattern, atom):
                return
            seen = [thing.room for thing in self.house.things.values() if pattern and re.search(pattern, thing.name)]
            yield from self.do("travel", seen[0]) if seen else self.do("search")

    def take(self, pattern: str, room: str = "") -> Steps:
        """Pick a thing up, looking first in a room."""
        yield from self.do("travel", room)
        yield from self.seek(pattern)
        yield from self.do("pick_up", self.one(pattern))

    def put(self, thing: Thing | None, into: str, room: str = "") -> Steps:
        """Carry a thing to a room, and move it into a container."""
        yield from self.do("pick_up", thing)
        yield from self.do("travel", room)
        yield from self.do("move", thing, self.one(into))

    def focus(self, pattern: str, atom: str = "here") -> Steps:
        """Focus on a thing, if it is within reach."""
        yield from self.do("focus", self.one(pattern, atom))

    def focus_on_subject(self, name: str) -> Steps:
        """Find the thing that the task is about, and focus on it."""
        pattern = f"^(solid |liquid )?{name.removeprefix('solid ')}$"
        yield from self.do("travel", self.said(r"located around the ([a-z ]+)\.") or "kitchen")
        yield from self.seek(pattern)
        yield from self.focus(pattern)

    def is_fluid(self, thing: Thing | None) -> bool:
        """Whether a thing is within reach, and a liquid or a gas."""
        return thing in self.all(atom="fluid")

    def expose(self, room: str, device: str) -> Steps:
        """Load the focus into a heater or a freezer, and wait until it changes its state."""
        subject = self.house.focus
        if subject is None:
            return
        if not self.is_fluid(subject) and subject.parent is not self.one("metal pot"):  # a cup would melt
            yield from self.put(subject, "metal pot")
        name = subject.name
        yield from self.do("pick_up", subject.parent)
        yield from self.do("travel", room)
        yield from self.do("load", subject.parent, self.one(device))
        for wait in ("watch", "watch", "watch_long", "watch_long"):
            if subject.name == name and not self.one(device, "broken"):
                yield from self.do(wait)

    def melt(self) -> Steps:
        """Melt the focus. The furnace comes last, since it sets some substances alight."""
        for heater in (STOVE, OVEN, FURNACE):
            if not self.is_fluid(self.house.focus):
                yield from self.expose(*heater)

    def change_state(self) -> Steps:
        """Boil the substance, or take it both ways between solid and liquid until the task is done."""
        yield from self.take("metal pot", "kitchen")
        yield from self.focus_on_subject(self.said(r"(?:boil|melt|freeze|matter of) ([a-z ]+)\."))
        for _ in range(3):
            if "to boil" in self.text:
                yield from self.expose(*FURNACE)
            else:
                yield from self.melt_or_freeze()

    def melt_or_freeze(self) -> Steps:
        """Freeze the focus if it is a liquid, and else melt it."""
        yield from self.expose(*FREEZER) if self.is_fluid(self.house.focus) else self.melt()

    def measure_subject(self) -> Steps:
        """Focus on the thermometer, and then on the substance, which makes `measure` due."""
        yield from self.take("thermometer", "kitchen")
        yield from self.focus("thermometer")
        yield from self.focus_on_subject(self.said(r" of (.+?), which"))

    def temperature(self) -> Steps:
        """Measure the substance, and move it to the box for that reading."""
        yield from self.measure_subject()
        subject = self.house.at_hand
        yield from self.do("pick_up", subject)
        yield from self.do("travel", self.said(r"boxes are located around the ([a-z ]+)"))
        yield from self.do("move", subject, self.one(atom="fits"))

    def melting_point(self) -> Steps:
        """Measure the substance just after it melts or freezes, and focus on the box for that reading."""
        yield from self.take("metal pot", "kitchen")
        yield from self.measure_subject()
        yield from self.melt_or_freeze()
        yield from self.do("travel", self.said(r"boxes are located around the ([a-z ]+)"))
        yield from self.focus("box", "fits")

    def wire(self, *parts: Thing | None) -> Steps:
        """Connect the focus and other parts in a loop, and let the current flow."""
        for part in (*parts, self.house.focus):
            yield from self.do("connect", self.one(atom="loose_end"), part)
        yield from self.do("activate", parts[-1])
        yield from self.do("wait")
        yield from self.do("wait")

    def conductivity(self) -> Steps:
        """Wire the substance in series with a battery and a lamp, and see whether the lamp lights."""
        yield from self.focus_on_subject(self.said("determine if (.+?) is"))
        subject = self.house.at_hand
        yield from self.do("pick_up", subject)
        yield from self.do("travel", "workshop")
        yield from self.do("put_down", subject)
        yield from self.wire(self.one("light bulb|motor|buzzer"), self.one("battery"))
        verdict = "conductive" if self.belief.value(0, "circuit_live") else "nonconductive"
        yield from self.put(subject, self.said(rf" {verdict}, place it in the (\w+ box)"))

    def power(self) -> Steps:
        """Wire the device to a source. A renewable one works only outside."""
        yield from self.do("travel", "workshop")
        yield from self.focus(self.said(r"focus on the ([a-z ]+)\."))
        source = self.one("solar panel" if " renewable" in self.text else "(gas|nuclear) generator")
        if " renewable" in self.text:
            source = source or self.one("wind generator")
            parts = [self.house.focus, source, *self.all(atom="wire")]
            for part in parts:
                yield from self.do("pick_up", part)
            yield from self.do("travel", "outside")
            for part in parts:
                yield from self.do("put_down", part)
        yield from self.wire(source if "renewable" in self.text else self.one("battery"))

    def life_span(self) -> Steps:
        """Focus on the animals that the task asks for, the longest-lived first."""
        yield from self.do("travel", "outside")
        animals = [animal for species in BY_LIFE_SPAN for animal in self.all(rf"\b{species}\b")]
        for word, chosen in (("longest", animals[-1:]), ("shortest", animals[:1])):
            if word in self.text and chosen:
                yield from self.do("focus", *chosen)

    def life_stages(self) -> Steps:
        """Focus on each stage in order, and wait for those that are not there yet."""
        species = self.said(r"stages of the (.+?)(?: plant)?,")
        yield from self.do("travel", "outside")
        for _ in range(PATIENCE):
            kin = self.all(rf"\b({species}|{YOUNG.get(species, species)})\b", "staged")
            stages = {stage_of(thing.name) or 0: thing for thing in kin}
            later = [stage for stage in stages if stage > self.house.focus_stage]
            yield from self.do("focus", stages[min(later)]) if later else self.do("watch")

    def find(self) -> Steps:
        """Take a plant, a young animal or the thermometer to the box."""
        is_plant = "plant" in self.text
        is_alive = "non-living" not in self.text
        yield from self.do("travel", "greenhouse" if is_plant else "outside" if is_alive else "kitchen")
        yield from self.focus(" stage" if is_plant else "egg|baby" if is_alive else "thermometer")
        found = self.house.focus
        room = next(room for room in ROOMS if room in self.text)
        yield from self.put(found.parent if found and is_plant else found, self.said(r"(\w+ box)"), room)

    def sow(self, pots: list[Thing], atom: str = "held") -> Steps:
        """Move a seed of which an atom holds into each pot."""
        for pot in pots:
            seeds = [seed for seed in self.all("seed$", atom) if not self.house.past[seed].placed]
            yield from self.put(next(iter(seeds or self.all("seed$", "held")), None), f"{pot.name}$")

    def pollinate(self) -> Steps:
        """Let the bees out, and keep them in the greenhouse."""
        yield from self.do("shut_doors")
        yield from self.do("open", self.one("bee hive"))

    def grow(self) -> Steps:
        """Sow in pots with soil, and wait. A fruit needs several plants, and bees."""
        yield from self.take("seed jar", self.said(r"found in the ([a-z ]+)"))
        yield from self.take("shovel", "greenhouse")
        yield from self.do("travel", "greenhouse")
        fruit = self.said(r"focus on the grown (\w+)")
        pots = self.all("flower pot")[: 3 if fruit else 1]
        for pot in pots:
            if not any(soil.parent is pot for soil in self.all("soil")):
                yield from self.do("travel", "outside")
                yield from self.do("use", self.one("shovel"), self.one("ground"))
                yield from self.put(self.one("soil"), f"{pot.name}$", "greenhouse")
        yield from self.sow(pots)
        yield from self.pollinate() if fruit else self.focus("seed$", "placed")
        for _ in range(PATIENCE):
            yield from self.do("watch")
            yield from self.focus(f"^(red )?{fruit}$", "newborn")

    def paint(self) -> Steps:
        """Mix a secondary colour. For a tertiary one, add a primary to that."""
        goal = self.said(r"create (\S+) paint")
        secondary = next(colour for colour in PRIMARIES if colour in goal)
        yield from self.do("travel", "art studio")
        bowl = next((vessel for vessel in self.all(atom="vessel") if not vessel.sighting.contents), None)
        rounds = [(secondary, PRIMARIES[secondary]), (goal, tuple(set(goal.split("-")) - {secondary}))]
        for result, colours in rounds:
            for colour in colours:
                if not self.one(f"^{colour} paint"):
                    yield from self.do("open", self.one("cupboard"))
                cup = next((paint.parent for paint in self.all(f"^{colour} paint")), None)
                yield from self.do("pick_up", cup)
                yield from self.do("pour", cup, bowl)
            yield from self.do("mix", bowl)
            yield from self.focus(f"^{result} paint")

    def recipe(self) -> Steps:
        """Read the recipe, gather its ingredients in the metal pot, and mix them."""
        yield from self.take("metal pot", "kitchen")
        pot = self.one("metal pot")
        yield from self.take("recipe", self.said(r"near the ([a-z ]+)"))
        for name in sorted(self.house.task.ingredients, key=lambda name: (name != "water", name)):
            if name == "water":
                yield from self.take("metal pot", "kitchen")
                yield from self.do("fill", pot, self.one("sink"))
                continue
            yield from self.seek(f"^(red )?{name}$")
            found = self.one(f"^(red )?{name}$")
            if found and self.is_fluid(found):
                yield from self.do("pick_up", found.parent)
                yield from self.do("pour", found.parent, pot)
            else:
                yield from self.put(found, "metal pot")
        yield from self.do("mix", pot)
        yield from self.focus("^" + self.said("'(.+)'") + "$")

    def planes(self) -> Steps:
        """Let a block slide down each plane, and compare the speeds."""
        yield from self.take("block$|brick$", "workshop")
        block = self.house.at_hand
        for plane in self.all("inclined plane"):
            yield from self.put(block, f"{plane.name}$")
            yield from self.do("wait_long")
        yield from self.focus("inclined plane", "fastest" if self.said("(steepest|least)") else "slowest")

    def genetics(self) -> Steps:
        """Cross the two pure lines, and grow one of their seeds. It shows only the dominant trait."""
        trait = self.said(r"whether (\w+)")
        part = self.said(r"whether \w+ (\w+)").replace("plant", "height").replace("leaf", "leaves")
        yield from self.take("seed jar", "greenhouse")
        *_, first, second, nursery = self.all("flower pot")
        yield from self.sow([first, second])
        yield from self.pollinate()
        yield from self.wait_for(lambda: self.one("seed$", "newborn"))
        yield from self.put(self.one("seed$", "newborn"), f"{nursery.name}$")

        def looks() -> list[str]:
            return [thing.name for thing in self.all(rf"\b{part}\b") if nursery in thing.around()]

        yield from self.wait_for(looks)
        verdict = "dominant" if any(trait in name.split() for name in looks()) else "recessive"
        yield from self.focus(self.said(rf"is {verdict}, focus on the (\w+ box)"))


class RulePlayer(Player):
    """Follows a `Script` in every row."""

    def __init__(self, env: BatchEnv) -> None:
        super().__init__(env)
        self._steps: dict[int, Steps] = {}

    def act(self, timestep: TimeStep, rows: np.ndarray) -> np.ndarray:
        env: Any = self.env
        for row in rows.tolist():
            if not env.episodes[row].history:
                self._steps[row] = Script(env.episodes[row]).play()
        options = [next(self._steps[row]) for row in rows.tolist()]
        return np.array([[(option.point, option.operator)] for option in options], np.int64)
