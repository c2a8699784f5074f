"""A validated hypergraph: names for people, and tables for the kernels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.belief import tables
from pipeline.belief.kinds import Kinds
from pipeline.belief.schema import Goal, Operator, Variant, read_document
from pipeline.belief.settings import BeliefSettings
from pipeline.belief.tables import ANY, EQUAL, EXECUTE, FIRST, MACRO, NOBODY, QUERY, SECOND, UNEQUAL
from pipeline.errors import InputError
from pipeline.settings import require, unknown

MOST_EDGES = 1_000
MOST_CONDITIONS = 10_000
_CONDITION = re.compile(r"(not\s+)?(\w+)\.(\w+)(?:\s*(==|!=|<=|>=|<|>)\s*(-?\d+(?:\.\d+)?|\w+))?")


@dataclass(frozen=True)
class Edge:
    """One way to perform an operator, as it is written. `name` is `operator` or `operator/variant`."""

    name: str
    operator: str
    variant: str
    role: int
    written: Variant
    cost: float


@dataclass(frozen=True)
class CompiledGoal:
    """A goal, by numbers: `serving` indexes the edges that count toward confidence, `subgoals` the goals."""

    index: int
    text: str
    serving: np.ndarray
    subgoals: tuple[int, ...]


class Hypergraph:
    """A game's entities, goals and operators, read from its YAML file and checked.

    `operators` lists execute actions, queries and macros, which are the layout's types, and then the links.
    A file that says `extends: true` is laid over the last of `beneath`.
    """

    def __init__(self, path: Path, settings: BeliefSettings, beneath: Sequence[Path] = ()) -> None:
        self.path = path
        self.settings = settings
        document = read_document(path, beneath)
        self.wording: list[str] = []
        self._conditions: list[tuple] = []
        self._topics: list[tuple] = []
        self._steps: list[tuple] = []
        try:
            sections = (document.execute, document.queries, document.macros, document.links)
            self.sections = [tuple(section) for section in sections]
            self.operators = [name for section in sections for name in section]
            self.types = len(self.operators) - len(document.links)
            self.kinds = Kinds(document.kinds, self.operators, settings.decay)
            self._compile_edges(sections)
            self._compile_goals(document.goals)
            self.danger = self._span(document.danger, {}, "danger")
            self.conditions = np.array(self._conditions, tables.CONDITION)
            self.topics = np.array(self._topics, tables.TOPIC)
            self.steps = np.array(self._steps, tables.STEP)
            self.achieves = self._achievers()
            self._require_playable()
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def _compile_edges(self, sections: tuple[dict[str, Operator | None], ...]) -> None:
        repeated = {name for name in self.operators if self.operators.count(name) > 1}
        require(not repeated, f"operators must have names of their own, but these repeat: {', '.join(repeated)}")
        for name in self.settings.macro_thresholds:
            if name not in sections[MACRO]:
                unknown("env.belief.macro_thresholds", "macro", name, sections[MACRO])
        written = {
            name: (role, found or Operator()) for role, part in enumerate(sections) for name, found in part.items()
        }
        self.named = [edge for name, (role, operator) in written.items() for edge in _edges_of(name, role, operator)]
        require(len(self.named) <= MOST_EDGES, f"there are more than {MOST_EDGES:,} edges")
        self.index = {edge.name: number for number, edge in enumerate(self.named)}
        self.edges = np.zeros(len(self.named), tables.EDGE)
        for row, edge in zip(self.edges, self.named, strict=True):
            self._fill(row, edge, written[edge.operator][1])

    def _fill(self, row: Any, edge: Edge, operator: Operator) -> None:
        settings = self.settings
        written = edge.written
        name = edge.name
        arguments = written.arguments
        require(len(arguments) <= 2, f"{name} has more than two arguments")
        require(bool(written.chain) == (edge.role == MACRO), f"{name}: macros have a chain, and nothing else does")
        require(bool(written.settles) == (edge.role == QUERY), f"{name}: queries say what they settle, and no other")
        require(not written.effects or edge.role != QUERY, f"{name}: a query has no effects")
        row["operator"] = self.operators.index(edge.operator)
        row["role"] = edge.role
        row["cost"] = edge.cost
        row["threshold"] = settings.macro_thresholds.get(edge.operator, settings.confident)
        row["tier"] = 10 * operator.level + operator.priority
        row["risky"] = written.risky
        row["enabled"] = {QUERY: settings.queries, MACRO: settings.macros}.get(edge.role, True)
        spans = [self.kinds.span(kind, name) for kind in arguments.values()]
        row["first"], row["second"] = [*spans, (NOBODY, 0), (NOBODY, 0)][:2]
        depth = {text: _depth(self._condition(text, arguments, name)) for text in written.needs}
        start, _ = row["needs"] = self._span(sorted(depth, key=depth.__getitem__), arguments, name)
        row["needs_first"], row["needs_second"] = (start + sum(d < limit for d in depth.values()) for limit in (1, 2))
        row["scene"] = self._span(written.scene, arguments, name) if written.scene else row["needs"]
        sure = [text for text in written.effects if not text.endswith("?")]
        unsure = [text.removesuffix("?") for text in written.effects if text.endswith("?")]
        start, _ = row["effects"] = self._span(sure + unsure, arguments, name, effects=True)
        row["effects_unsure"] = start + len(sure)
        listings = [self.kinds.written[kind].listed_by for kind in arguments.values()]
        row["listings"] = self._span([text for text in listings if text], {}, name)
        row["topics"] = _extend(self._topics, [self._topic(text, arguments, name) for text in written.settles])
        row["chain"] = _extend(self._steps, [self._step(text, arguments, name) for text in written.chain])
        if written.chain:
            firm = [self.named[step[0]].role for step in self._steps[-len(written.chain) :] if not step[3]]
            require(set(firm) - {QUERY}, f"{name}: a chain needs a link that is neither optional nor a query")

    def _compile_goals(self, goals: dict[str, Goal]) -> None:
        require(goals, "there is no goal")
        self.goals = dict[str, CompiledGoal]()
        names = list(goals)
        for index, (name, goal) in enumerate(goals.items()):
            for wanted in goal.served_by:
                if wanted not in self.index and wanted not in self.operators:
                    unknown(f"goal {name}", "operator", wanted, [*self.index, *self.operators])
            for wanted in set(goal.subgoals) - set(names):
                unknown(f"goal {name}", "goal", wanted, names)
            # An edge that is always feasible would keep confidence at 1, and queries shut for ever.
            serving = [
                number
                for number, edge in enumerate(self.named)
                if {edge.name, edge.operator} & set(goal.served_by) and edge.written.needs and edge.role != QUERY
            ]
            self.goals[name] = CompiledGoal(
                index, goal.text, np.array(serving, np.int32), tuple(map(names.index, goal.subgoals))
            )
        self.reached = np.array([self._span(goal.reached, {}, f"goal {n}") for n, goal in goals.items()], tables.SPAN)

    def _span(self, texts: Any, arguments: dict[str, str], where: str, *, effects: bool = False) -> tuple[int, int]:
        conditions = [self._condition(text, arguments, where, effect=effects) for text in texts]
        self.wording += texts
        require(len(self.wording) <= MOST_CONDITIONS, f"there are more than {MOST_CONDITIONS:,} conditions")
        return _extend(self._conditions, conditions)

    def _condition(self, text: str, arguments: dict[str, str], where: str, *, effect: bool = False) -> tuple:
        match = _CONDITION.fullmatch(text.strip())
        if match is None or (match[1] and match[4]):
            raise InputError(f"{where}: {text!r} is not `[not] subject.relation` or `subject.relation < value`")
        negated, subject, relation, test, value = match.groups()
        entity, kind = self._subject(subject, arguments, where)
        column = self.kinds.column(kind, relation, where)
        require(not effect or test in (None, "=="), f"{where}: the effect {text!r} must set a value, with ==")
        if test is None and effect:
            return entity, column, EQUAL, float(not negated), NOBODY
        if test is None:
            return entity, column, EQUAL if negated else UNEQUAL, 0.0, NOBODY
        if value.lstrip("-")[0].isdigit():
            require(re.fullmatch(r"[-\d.]+", value), f"{where}: {value!r} in {text!r} is not a number")
            return entity, column, tables.TESTS[test], float(value), NOBODY
        return entity, column, tables.TESTS[test], 0.0, self._subject(value, arguments, where)[0]

    def _subject(self, name: str, arguments: dict[str, str], where: str) -> tuple[int, str]:
        if name in arguments:
            return (FIRST, SECOND)[list(arguments).index(name)], arguments[name]
        if name not in self.kinds.single:
            unknown(where, "argument or single entity", name, [*arguments, *self.kinds.single])
        return self.kinds.single[name], name

    def _topic(self, text: str, arguments: dict[str, str], where: str) -> tuple:
        subject, _, relation = text.partition(".")
        entity, kind = self._subject(subject, arguments, where) if subject in arguments else (ANY, subject)
        return entity, self.kinds.span(kind, where), self.kinds.column(kind, relation, where)

    def _step(self, text: str, arguments: dict[str, str], where: str) -> tuple:
        name = text.rstrip("?+*")
        if name not in self.index:
            unknown(where, "edge", name, self.index)
        link = self.named[self.index[name]]
        mark = text[len(name) :]
        require(link.role != MACRO, f"{where}: a chain cannot hold the macro {name}")
        require(len(mark) <= 1, f"{where}: {text!r} has more than one mark")
        own = dict(zip(arguments.items(), (FIRST, SECOND), strict=False))
        first, second = [*(own.get(argument, ANY) for argument in link.written.arguments.items()), ANY, ANY][:2]
        return self.index[name], first, second, mark in ("?", "*"), mark in ("+", "*")

    def _achievers(self) -> np.ndarray:
        """bool [conditions, edges]: an effect of the edge would meet the condition, on some entity of its kind."""
        kinds = np.array([self.kinds.kind_of(max(subject, 0)) for subject in self.conditions["subject"]], object)
        for row, edge in zip(self.edges, self.named, strict=True):
            for part in ("needs", "scene", "effects"):
                for number in range(*row[part].item()):
                    if (subject := self.conditions["subject"][number]) < 0:
                        kinds[number] = list(edge.written.arguments.values())[int(subject == SECOND)]
        self._about = list(zip(kinds.tolist(), self.conditions["column"].tolist(), strict=True))
        wanted = self.conditions
        achieves = np.zeros((len(self.conditions), len(self.edges)), bool)
        for number, row in enumerate(self.edges):
            for effect in range(*row["effects"].item()):
                gap = wanted["value"][effect] - wanted["value"]
                met = np.choose(wanted["test"], [gap == 0, gap != 0, gap < 0, gap <= 0, gap > 0, gap >= 0])
                same = (kinds == kinds[effect]) & (wanted["column"] == wanted["column"][effect])
                achieves[:, number] |= same & (met | (wanted["other"] != NOBODY))
        return achieves

    def relations_in(self, part: str) -> set[tuple[str, int]]:
        """(kind, column) of whatever the edges' `needs`, `scene` or `effects` name."""
        return {self._about[number] for row in self.edges for number in range(*row[part].item())}

    def _require_playable(self) -> None:
        always = [e for e in self.named if e.role == EXECUTE and not (e.written.needs or e.written.arguments)]
        require(always, "one execute action must have no argument and no precondition, so that no mask is empty")
        settled = {(self.kinds.kind_of(span[0]), column) for _, span, column in self._topics}
        settled |= self.relations_in("effects")
        for edge in {edge for goal in self.goals.values() for edge in goal.serving.tolist()}:
            for number in (n for part in ("needs", "scene") for n in range(*self.edges[edge][part].item())):
                kind, column = self._about[number]
                require(
                    not self.kinds.relation(kind, column).hidden or (kind, column) in settled,
                    f"{self.named[edge].name} depends on {self.wording[number]!r}, which is hidden, "
                    "and no query or effect can settle it",
                )


def _edges_of(name: str, role: int, operator: Operator) -> list[Edge]:
    require(re.fullmatch(r"\w+", name), f"the name {name!r} may hold only letters, digits and _")
    edges = []
    for label, found in (operator.variants or {"": None}).items():
        own = found or Variant()
        lists = {
            key: getattr(operator, key) + getattr(own, key) for key in ("needs", "scene", "effects", "settles", "chain")
        }
        merged = replace(own, arguments=operator.arguments | own.arguments, risky=operator.risky or own.risky, **lists)
        edges.append(Edge(f"{name}/{label}" if label else name, name, label, role, merged, operator.cost))
    return edges


def _depth(condition: tuple) -> int:
    """How many arguments must be chosen before it can be tested."""
    named = (condition[0], condition[-1])
    return 2 if SECOND in named else int(FIRST in named)


def _extend(table: list[tuple], rows: list[tuple]) -> tuple[int, int]:
    table += rows
    return len(table) - len(rows), len(table)
