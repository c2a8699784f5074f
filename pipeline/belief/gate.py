"""From a belief and a goal to the options that are open."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from pipeline.belief.atoms import Belief, tell
from pipeline.belief.confidence import appraise, path_length
from pipeline.belief.feasibility import bind, entity_of, hold, support, wanted_value
from pipeline.belief.hypergraph import CompiledGoal, Hypergraph
from pipeline.belief.kinds import OPERATOR
from pipeline.belief.masking import fill_options
from pipeline.belief.tables import ANY, NOBODY, OPTION, STANDING, Source
from pipeline.errors import EnvironmentFault

MOST_OPTIONS = 4_096


class Option(NamedTuple):
    """An edge with its arguments, which are entities or NOBODY. `operator` is the type of the pick."""

    operator: int
    edge: int
    first: int
    second: int
    point: int = NOBODY


class Gate:
    """Decides which options are open under a belief, and so makes the action mask.

    `update` fills `options`, `standing` (a `STANDING` record), `verdicts` (by operator) and `reached` (by goal).
    """

    def __init__(self, graph: Hypergraph, belief: Belief) -> None:
        self.graph = graph
        self.belief = belief
        settings = graph.settings
        self._limits = (settings.known, settings.confident, settings.uncertainty)
        self._options = np.zeros(MOST_OPTIONS, OPTION)
        self._standing = np.zeros(1, STANDING)
        self._found = np.zeros((MOST_OPTIONS, 2), np.int64)
        self._needed = np.zeros(graph.kinds.shape, bool)
        self._unmet, self._ever_met = np.zeros((2, len(graph.conditions)), bool)
        self._operators = {name: number for number, name in enumerate(graph.operators)}
        self.verdicts = np.zeros(len(graph.operators), np.int8)
        self.reached = np.zeros(len(graph.goals), bool)
        self.standing: Any = self._standing[0]
        self.begin(next(iter(graph.goals.values())))

    def begin(self, aim: CompiledGoal) -> None:
        """Start an episode toward a goal. Nothing is open until `update`."""
        self.aim = aim
        self.table = self._options[:0]
        self._ever_met[:] = False
        self._asked = self._options[:0]
        self._asked_at = NOBODY
        self._listed: list[Option] | None = None

    def note_query(self, option: Option) -> None:
        """Shut a query that was just asked until time passes, so that no run of queries is endless."""
        self._asked = np.append(self._asked_now(), np.array([tuple(option)], OPTION))
        self._asked_at = self.belief.now

    def _asked_now(self) -> np.ndarray:
        return self._asked if self._asked_at == self.belief.now else self._asked[:0]

    def update(self) -> None:
        """Work out the open options anew, after the belief has changed."""
        graph = self.graph
        belief = self.belief
        count = _update(
            belief.atoms,
            belief.alive,
            (graph.conditions, graph.edges, graph.topics, graph.steps, graph.achieves, graph.reached),
            (self._needed, self._unmet, self._ever_met, self._found),
            self.aim.serving,
            (self.aim.index, graph.kinds.spans[OPERATOR][0], belief.now),
            self._asked_now(),
            self._limits,
            graph.settings.gate,
            (self._options, self.verdicts, self.reached, self._standing),
        )
        if count == MOST_OPTIONS:
            raise EnvironmentFault(f"{graph.path} opens {MOST_OPTIONS:,} options or more: add preconditions")
        self.table = self._options[:count]
        self._listed = None

    @property
    def options(self) -> list[Option]:
        """Every open option, as of the last `update`."""
        if self._listed is None:
            self._listed = [*map(Option._make, self.table.tolist())]
        return self._listed

    def open(self, name: str) -> list[Option]:
        """The open options of an operator or, given `operator/variant`, of that edge."""
        if name in self._operators:
            return [option for option in self.options if option.operator == self._operators[name]]
        return [option for option in self.options if option.edge == self.graph.index.get(name)]

    def pick(self, point: int, atype: int) -> Option | None:
        """The open option that a pick means, or None if it is masked."""
        at = _find(self.table, point, atype)
        return None if at == NOBODY else Option._make(self.table[at].item())

    def feasible(self, edge: int, first: int = ANY, second: int = ANY) -> Option | None:
        """The edge with the first arguments that meet its preconditions, whatever the confidence."""
        graph = self.graph
        belief = self.belief
        found = _first_binding(
            belief.atoms, belief.alive, graph.conditions, graph.edges, edge, first, second, self._limits[0]
        )
        return None if found[0] == ANY else Option(self._operators[graph.named[edge].operator], edge, *found)

    def supports(self, span: tuple[int, int], first: int = NOBODY, second: int = NOBODY) -> np.ndarray:
        """The confidence that each of a span of conditions holds."""
        return _supports(self.belief.atoms, self.graph.conditions, *span, first, second)

    def assume_effects(self, option: Option) -> None:
        """Write the effects of an option that was performed into the belief."""
        graph = self.graph
        belief = self.belief
        settings = self.graph.settings
        rules = (settings.effect_confidence, settings.conflict_margin)
        _assume(
            belief.atoms, graph.conditions, graph.edges, option.edge, option.first, option.second, belief.now, rules
        )


@njit(cache=True)
def _update(
    atoms: np.ndarray,
    alive: np.ndarray,
    graph: tuple,
    scratch: tuple,
    serving: np.ndarray,
    numbers: tuple[int, int, int],
    asked: np.ndarray,
    limits: tuple[float, float, float],
    gated: bool,
    results: tuple,
) -> int:
    conditions, edges, topics, steps, achieves, goals = graph
    needed, unmet, ever_met, found = scratch
    goal, operators, now = numbers
    known = limits[0]
    options, verdicts, reached, standings = results
    standing = standings[0]
    appraise(atoms, alive, conditions, edges, serving, operators, now, known, needed, unmet, ever_met, standing)
    standing.path_length = path_length(atoms, conditions, edges, achieves, serving, goals[goal], unmet, known)
    fill_options(
        atoms, alive, conditions, edges, topics, steps, needed, asked, limits, gated, found, options, verdicts, standing
    )
    for number, span in enumerate(goals):
        reached[number] = span.end > span.start and hold(atoms, conditions, span.start, span.end, NOBODY, NOBODY, known)
    return standing.options


@njit(cache=True)
def _find(options: np.ndarray, point: int, atype: int) -> int:
    for at, option in enumerate(options):
        if option.point == point and option.operator == atype:
            return at
    return NOBODY


@njit(cache=True)
def _first_binding(
    atoms: np.ndarray,
    alive: np.ndarray,
    conditions: np.ndarray,
    edges: np.ndarray,
    edge: int,
    first: int,
    second: int,
    least: float,
) -> tuple[int, int]:
    found = np.full((1, 2), ANY)
    bind(atoms, alive, conditions, edges[edge], (first, second), least, found)
    return found[0, 0], found[0, 1]


@njit(cache=True)
def _supports(atoms: np.ndarray, conditions: np.ndarray, start: int, end: int, first: int, second: int) -> np.ndarray:
    supports = np.empty(end - start)
    for number in range(start, end):
        supports[number - start] = support(atoms, conditions[number], first, second)
    return supports


@njit(cache=True)
def _assume(
    atoms: np.ndarray,
    conditions: np.ndarray,
    edges: np.ndarray,
    edge: int,
    first: int,
    second: int,
    now: int,
    rules: tuple,
) -> None:
    for effect in conditions[edges[edge].effects.start : edges[edge].effects_unsure]:
        entity = entity_of(effect.subject, first, second)
        value = wanted_value(effect, first, second)
        tell(atoms, entity, effect.column, value, rules[0], Source.EFFECT.value, now, rules[1])
