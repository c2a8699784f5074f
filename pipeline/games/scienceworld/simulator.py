"""The simulator's worlds, reached without the package's Python class.

That class starts a JVM for each world, builds all 30 tasks at each reset, and lists the valid actions at each step.
`tests/scienceworld/test_game.py` holds these worlds against its own.
"""

import json
import threading
import weakref
from functools import cached_property
from importlib.metadata import version
from typing import Any, NamedTuple

from pipeline.belief.cache import Cache
from pipeline.errors import EnvironmentFault
from pipeline.games.scienceworld.jvm import Jvm

FAMILIES = (
    *("ChangeOfState", "ElectricCircuit", "ElectricalConductivity", "ElectricalConductivity2", "FindLivingNonLiving"),
    *("GrowPlant", "ChemistryMix", "ChemistryMixPaint", "LifeSpan", "IdentifyLifeStages1", "IdentifyLifeStages2"),
    *("InclinedPlane1", "InclinedPlane2", "InclinedPlane3", "MendelianGenetics1", "MendelianGenetics2"),
    *("UseInstrumentThermometer", "UseInstrumentThermometer2", "UseInstrumentThermometer3"),
)
"""In the order in which the package builds them. They draw from one generator, so each depends on those before it."""
_DRAWS_NOTHING = {"LifeSpan"}
TELEPORT = "teleport to "
BUILT_OBJECTS = 10**7
"""More objects than a world starts with. The objects' numbers decide the order of every set."""
STEP_OBJECTS = 10**4
"""More objects than a step makes."""


class Variation(NamedTuple):
    """One instance of a task. `simplifications` is a list with commas, as the package takes it."""

    task: str
    number: int
    simplifications: str


class Splits(NamedTuple):
    """The numbers of a task's variations, in the package's three sets."""

    train: list[int]
    dev: list[int]
    test: list[int]


class Reply(NamedTuple):
    """The simulator's answer to a command. `score` runs to 100, and is -100 once the task has failed."""

    text: str
    score: int
    completed: bool


class Meaning(NamedTuple):
    """An object's description, and that of what it is in."""

    description: str
    container: str


class Simulator:
    """What builds worlds in one JVM. Use `shared`: a JVM takes seconds to start, and longer to reach its speed."""

    _running: "weakref.ref[Simulator] | None" = None
    _starting = threading.Lock()

    @classmethod
    def shared(cls) -> "Simulator":
        """The running simulator, or a new one. It stops when nothing holds it any longer."""
        with cls._starting:
            running = cls._running() if cls._running else None
            if running is None or running.jvm.process.poll() is not None:
                running = cls()
                cls._running = weakref.ref(running)
            return running

    def __init__(self) -> None:
        self.jvm = Jvm()
        self._splits: dict[str, Splits] = {}
        self._gold = Cache("gold-paths", "scienceworld", version("scienceworld"))
        self._simplifications = ""
        # Each dot of a Java name is a round trip, so the names are looked up once.
        with self.jvm.calling() as classes:
            root = classes.scienceworld
            self._interface = root.runtime.pythonapi.PythonInterface()
            self._maker = self._interface.taskMaker()
            self._families = {name: getattr(root.tasks.specifictasks, f"Task{name}").registerTasks for name in FAMILIES}
            self._house = root.environments.EnvironmentMaker
            self._session = root.runtime.AgentInterface
            self._history = root.goldagent.RunHistory
            self.match_class = root.input.InputMatch
            self.some = classes.scala.Some
            self.map_class = classes.scala.collection.mutable.HashMap
            self.parser = root.input.InputParser
            self.objects = _module(classes.scala.reflect, "ClassTag").apply(root.struct.EnvObject._java_lang_class)
            self._simplifier = classes.main.scala.scienceworld.runtime.SimplifierProcessor
            self._random = _module(classes.scala.util, "Random")
            self._numbers = _module(classes.util, "UniqueIdentifier")

    def splits(self, task: str) -> Splits:
        """A task's training, development and test variations."""
        if task not in self._splits:
            with self.jvm.calling():
                _assign(self._interface, "taskStr", task)
                sets = self._interface.getSets()
                parts = (sets._1(), sets._2(), sets._3())
                self._splits[task] = Splits(*([*map(int, part.mkString(" ").split())] for part in parts))
        return self._splits[task]

    def load(self, variation: Variation, seed: int) -> "World":
        """Build a new world of a variation."""
        with self.jvm.calling():
            return World(self, variation, self._build(variation), seed)

    def gold_path(self, variation: Variation) -> list[str]:
        """The package's own solution, which it works out by playing a world of its own. It is kept on disk."""
        if (stored := self._gold.get(key := repr(tuple(variation)))) is None:
            with self.jvm.calling():
                session = self._build(variation)
                interface = self._interface
                _assign(interface, "agentInterface", self.some(session))
                _assign(interface, "agent", self.some(session.agent()))
                _assign(interface, "currentHistory", self._history("", 0, 0, "", "", ""))
                path = self._maker.createGoldActions(variation.task, variation.number, interface)._1()
                self._gold.put(key, stored := "\n".join(path).encode())
        return stored.decode(errors="replace").splitlines()

    def turn_to(self, simplifications: str, seed: int, first_number: int) -> None:
        """Set the statics that all worlds share: the simplifications, the generator and the next object's number."""
        if simplifications != self._simplifications:
            self._simplifier.parseSimplificationStr(simplifications)
            self._simplifications = simplifications
        self._random.setSeed(seed)
        _assign(self._numbers, "count", first_number)

    def _build(self, variation: Variation) -> Any:
        """The steps of the package's `load`, but for the tasks that come after this one."""
        task, number, simplifications = variation
        family = self._maker.getTask(task).get().getClass().getSimpleName().removeprefix("Task")
        self.turn_to("", number, 0)
        for name in [family] if family in _DRAWS_NOTHING else FAMILIES[: FAMILIES.index(family) + 1]:
            self._families[name](self._maker)
        self._random.setSeed(number)
        house = self._house.mkKitchenEnvironment(number)
        universe = house._1()
        agent = house._2()
        made = self._maker.doTaskSetup(task, number, universe, agent)
        if made._1().isEmpty():
            raise EnvironmentFault(f"ScienceWorld cannot set up variation {number} of {task}: {made._2()}")
        session = self._session(universe, agent, made._1().get(), simplifications)
        self._simplifications = session.simplificationStr()
        return session


class World:
    """One episode. Its chance follows from `seed`, whatever the other worlds do in between."""

    def __init__(self, simulator: Simulator, variation: Variation, session: Any, seed: int) -> None:
        self._simulator = simulator
        self.variation = variation
        self._session = session
        self._calling = simulator.jvm.calling
        self._seed = seed
        self._steps = 0
        self.simplifications: str = session.simplificationStr()
        self.description: str = session.getTaskDescription()
        self.templates: str = session.actionHandler().actions().keys().mkString("\n")

    def step(self, command: str) -> Reply:
        """Play a command, and let the world's time pass."""
        with self._calling():
            self._steps += 1
            chance = (self._seed << 24 | self._steps) * 0x9E3779B97F4A7C15 % 2**63
            self._simulator.turn_to(self.simplifications, chance, BUILT_OBJECTS + self._steps * STEP_OBJECTS)
            if command.startswith(TELEPORT) and "teleport" in self.templates:
                command = self._prepare_teleport(command.removeprefix(TELEPORT))
            reply = self._session.step(command)
            if self._session.isInErrorState():
                return Reply(self._session.getErrorStateMessage(), -100, True)
            return Reply(reply._1(), round(100 * reply._2()), reply._3())

    def ask(self, command: str) -> str:
        """A command that only looks, without the tick that `step` would let pass."""
        with self._calling():
            parsed = self._session.processUserInput(command, self._session.universe())
            return self._session.actionHandler().runQueuedActions() if parsed._1() else parsed._2()

    def look(self) -> str:
        """The room's description, which takes no time."""
        with self._calling():
            return self._session.freeActionLook()

    def inventory(self) -> str:
        """The list of what is carried, which takes no time."""
        with self._calling():
            return self._session.freeActionInventory()

    def gold_path(self) -> list[str]:
        """The package's own solution of this variation, as commands."""
        return self._simulator.gold_path(self.variation)

    def meanings(self, name: str) -> list[Meaning]:
        """For reading gold paths: the objects within reach that the parser takes this name for."""
        with self._calling():
            parser = self._simulator.parser
            room = self._session.agent().getContainer().get()
            words = " ".join(word for word in name.split() if word not in ("a", "an", "the"))
            matches = self._session.inputParser().matchObj(words, self._within_reach(parser, room), room)._2()
            return [_meaning(match._2()) for match in matches if not match._1()]

    def valid_actions(self) -> list[tuple[str, list[Meaning | None]]]:
        """For measuring the mask, and slow: the package's list, with what each argument is."""
        with self._calling():
            listed = json.loads(self._session.getValidActionObjectCombinationsJSON())["validActions"]
            parser = self._simulator.parser
            room = self._session.agent().getContainer().get()
            objects = {found.uuid(): _meaning(found) for found in self._within_reach(parser, room)}
        return [(action["action"], [*map(objects.get, action["obj_ids"])]) for action in listed]

    def _within_reach(self, parser: Any, room: Any) -> Any:
        found = parser.collectAccessibleObjects(room, True)
        return found.union(parser.collectAccessibleObjects(self._session.agent(), True)).toArray(
            self._simulator.objects
        )

    def _prepare_teleport(self, room: str) -> str:
        """The parser would try every name of every object in the house, which takes as long as ten steps.

        So it is handed the one match, as if it had asked which was meant. Returns the answer to that question.
        """
        simulator = self._simulator
        session = self._session
        definition = session.actionHandler().actions().apply("teleport to location")
        arguments = simulator.map_class()
        arguments.update("agent", session.agent())
        arguments.update("location", self._rooms[room])
        matches = simulator.jvm.gateway.new_array(simulator.match_class, 1)
        matches[0] = simulator.match_class(definition.triggers().head(), arguments, simulator.some(definition))
        _assign(session.inputParser(), "lastAmbiguousMatches", simulator.some(matches))
        return "0"

    @cached_property
    def _rooms(self) -> dict[str, Any]:
        return _children(self._session.universe())


def _meaning(found: Any) -> Meaning:
    container = found.getContainer()
    return Meaning(found.getDescription(0), container.get().getDescription(0) if container.isDefined() else "")


def _children(place: Any) -> dict[str, Any]:
    return {child.name(): child for child in _each(place.getContainedObjects(False))}


def _each(collection: Any) -> list[Any]:
    iterator = collection.iterator()
    return [iterator.next() for _ in range(collection.size())]


def _module(package: Any, name: str) -> Any:
    """A Scala `object`."""
    return getattr(getattr(package, f"{name}$"), "MODULE$")


def _assign(target: Any, variable: str, value: Any) -> None:
    """Scala's setter."""
    getattr(target, f"{variable}_$eq")(value)
