"""The kernel that decides which execute actions, queries and macros are open."""

from typing import Any

import numpy as np
from numba import njit

from pipeline.belief.feasibility import bind, chain_holds, entity_of, hold
from pipeline.belief.kinds import RESOLVED
from pipeline.belief.tables import ANY, EXECUTE, LINK, QUERY, Verdict

NO_TIER = 100
IDLE, ADDRESSES, HELPS = range(3)


@njit(cache=True)
def fill_options(
    atoms: np.ndarray,
    alive: np.ndarray,
    conditions: np.ndarray,
    edges: np.ndarray,
    topics: np.ndarray,
    steps: np.ndarray,
    needed: np.ndarray,
    asked: np.ndarray,
    limits: tuple[float, float, float],
    gated: bool,
    found: np.ndarray,
    options: np.ndarray,
    verdicts: np.ndarray,
    standing: Any,
) -> None:
    """List the open options, and give each operator a verdict. `found` is scratch space.

    `limits` are those of known, of confident and of uncertainty. `asked` holds the options that were queried at this
    moment. If there are more options than fit, `standing.options` is the size of the list.
    """
    known, confident, most_uncertain = limits
    unsure = standing.confidence < confident
    asking = unsure or standing.uncertainty > most_uncertain
    verdicts[:] = Verdict.SWITCHED_OFF
    standing.edges = 0
    count = 0
    last_tier = NO_TIER
    for index in range(len(edges)):
        edge = edges[index]
        if not edge.enabled:
            continue
        bindings = bind(atoms, alive, conditions, edge, (ANY, ANY), known, found)
        standing.edges += bindings > 0
        verdicts[edge.operator] = max(verdicts[edge.operator], Verdict.INFEASIBLE.value)
        for at in range(0 if edge.role == LINK else bindings):
            first = found[at, 0]
            second = found[at, 1]
            verdict = Verdict.OPEN
            if edge.role == EXECUTE:
                guarded = gated and unsure and edge.risky
                if guarded and not hold(atoms, conditions, edge.needs.start, edge.needs.end, first, second, confident):
                    verdict = Verdict.TOO_RISKY
            elif edge.role == QUERY:
                use = _use(atoms, alive, topics, edge, (first, second), needed, (known, confident)) if gated else HELPS
                if use == IDLE or _listed(asked, len(asked), edge.operator, first, second):
                    verdict = Verdict.NOTHING_TO_SETTLE
                elif gated and not asking:
                    verdict = Verdict.HIGH_CONFIDENCE
                elif gated and use == HELPS:
                    last_tier = min(last_tier, edge.tier)
            elif gated and standing.confidence < edge.threshold:
                verdict = Verdict.LOW_CONFIDENCE
            elif not chain_holds(
                atoms, alive, conditions, edges, steps[edge.chain.start : edge.chain.end], (first, second), known
            ):
                verdict = Verdict.CHAIN_BROKEN
            verdicts[edge.operator] = max(verdicts[edge.operator], verdict.value)
            if (
                verdict == Verdict.OPEN
                and count < len(options)
                and not _listed(options, count, edge.operator, first, second)
            ):
                option = options[count]
                option.operator = edge.operator
                option.edge = index
                option.first = first
                option.second = second
                count += 1
    _finish(edges, options, count, last_tier, verdicts, standing)


@njit(cache=True)
def _use(
    atoms: np.ndarray,
    alive: np.ndarray,
    topics: np.ndarray,
    edge: Any,
    arguments: tuple[int, int],
    needed: np.ndarray,
    limits: tuple[float, float],
) -> int:
    """A query addresses any uncertain atom, and helps with one that the goal needs and that is short of confident.

    Without that second band, an atom between the two limits could shut the macros and open no query.
    """
    use = IDLE
    for topic in topics[edge.topics.start : edge.topics.end]:
        own = entity_of(topic.subject, arguments[0], arguments[1])
        for entity in range(topic.entities.start, topic.entities.end):
            if (own == ANY or entity == own) and alive[entity]:
                confidence = atoms[entity, topic.column].confidence
                if needed[entity, topic.column] and confidence < limits[1]:
                    return HELPS
                if confidence < limits[0] or (entity == 0 and topic.column == RESOLVED):
                    use = ADDRESSES
    return use


@njit(cache=True)
def _listed(options: np.ndarray, count: int, operator: int, first: int, second: int) -> bool:
    at = count - 1
    while at >= 0 and (options[at].first != first or options[at].second != second or options[at].operator != operator):
        at -= 1
    return at >= 0


@njit(cache=True)
def _finish(
    edges: np.ndarray, options: np.ndarray, count: int, last_tier: int, verdicts: np.ndarray, standing: Any
) -> None:
    """Drop the queries past the first tier that can help, and number the distinct arguments as points."""
    kept = standing.points = 0
    standing.offered[:] = 0
    for at in range(count):
        option = options[at]
        edge = edges[options[at].edge]
        if edge.role == QUERY and edge.tier > last_tier:
            verdicts[edge.operator] = Verdict.LATER_LEVEL
            continue
        twin = 0
        while twin < kept and (options[twin].first != option.first or options[twin].second != option.second):
            twin += 1
        option.point = options[twin].point if twin < kept else standing.points
        standing.points += twin == kept
        standing.offered[edge.role] += 1
        options[kept] = option
        kept += 1
    standing.options = len(options) if count == len(options) else kept
