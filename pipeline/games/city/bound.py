"""The best plan for a map, and an upper bound on every plan's score: from an episode to programs, and back to picks."""

import math
import warnings
from collections import defaultdict

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from pipeline.actions.picks import pack
from pipeline.envs.contract import Bound, Unsupported
from pipeline.errors import EnvironmentFault
from pipeline.games.city.formulation import Formulation, Option, turns_of
from pipeline.games.city.scenario import CityRow
from pipeline.games.city.state import NONE

ROUNDING = 1e-6
"""The solver's tolerance: two of its results that differ by no more than this share are the same number."""


def solve(city: CityRow) -> Bound:
    """The best plan that the solver finds for an episode at its first month, and an upper bound on any plan's score."""
    rules = city.rules
    if rules.payer != NONE:
        raise Unsupported("rent transfer makes income depend on the nearest building, which is not linear")
    worthwhile = _worthwhile(city)
    wanted = worthwhile.max((2, 3))
    conflicts = _conflicts(city, wanted.max(0))
    groups = _groups(city, wanted.max(0), conflicts)
    options = _options(city, worthwhile, list(groups))
    builds = []
    objective = 0.0
    limit = 0.0
    for agents in _teams(wanted, conflicts):
        theirs = [option for option in options if option.agent in agents]
        chosen, gain, most = _solve_team(city, agents, theirs, groups, conflicts)
        builds += [option._replace(slot=groups[option.slot].pop()) for option in chosen]
        objective += gain
        limit += _checked_limit(most, gain)
    assured = float(city.state.accounts["income"].sum()) * rules.months
    return Bound(assured + limit, assured + objective, _plan(city, builds))


def _checked_limit(limit: float, gain: float) -> float:
    """The limit and the plan's gain come from different solves, so a plan above the limit shows that one is wrong."""
    if math.isclose(limit, gain, rel_tol=ROUNDING, abs_tol=ROUNDING):
        return gain
    if gain > limit:
        raise EnvironmentFault(
            f"the solver's plan gains {gain:,.2f}, above its own bound of {limit:,.2f}, so the bound is wrong. "
            "Set evaluation.bound_episodes=0 to run without it"
        )
    return limit


def _solve_team(
    city: CityRow, agents: list[int], options: list[Option], groups: dict[int, list[int]], conflicts: np.ndarray
) -> tuple[list[Option], float, float]:
    """A program too large to branch on is cut to the slots that its linear relaxation uses, and keeps that bound."""
    formulation = Formulation(city, agents, options, groups, conflicts)
    most = city.scenario.settings.solver.tight_variables
    if len(options) <= most:
        return formulation.solve()
    warnings.warn(
        f"the program has {len(options):,} variables, over env.solver.tight_variables={most}: the plan uses a "
        "shortlist of slots, and the bound is the linear one, which is a few percent looser",
        stacklevel=2,
    )
    slots, limit = formulation.shortlist()
    chosen, gain, _ = Formulation(city, agents, [o for o in options if o.slot in slots], groups, conflicts).solve()
    return chosen, gain, limit


def _worthwhile(city: CityRow) -> np.ndarray:
    """bool [A, P, T, months]. A build that never pays back only ever lowers cash, unless it unlocks a type."""
    state = city.state
    rules = city.rules
    terms = state.terms
    lots = state.lots
    months = np.arange(rules.months)
    free = (lots["owner"] == NONE) & ~lots["crowded"]
    access = state.access[..., None, None]
    in_turn = (access <= months) & ((months - access) % rules.stride == 0)
    possible = in_turn & (free[:, None] & (terms["cost"] > 0))[..., None]
    pays = terms["income"][..., None] * (rules.months - months) > terms["cost"][..., None]
    unlocks = np.isin(np.arange(len(rules.kinds)), rules.kinds["requires"]) & (state.owned == 0)
    worthwhile = possible & (pays | unlocks[:, None, :, None])
    if (terms["income"][worthwhile.any(3)] < 0).any() or (state.accounts["income"] < 0).any():
        raise Unsupported("the solver cannot handle a standing or required building that loses money monthly")
    return worthwhile


def _conflicts(city: CityRow, wanted: np.ndarray) -> np.ndarray:
    """int [n, 2]: the pairs of wanted slots that are too close for both to be built on."""
    sites = city.map.sites
    slots = np.flatnonzero(wanted)
    spacing = city.rules.spacing
    points = np.column_stack([sites["x"], sites["y"]])
    pairs = slots[KDTree(points[slots]).query_pairs(spacing * 1.000001, output_type="ndarray")]
    return pairs[((points[pairs[:, 0]] - points[pairs[:, 1]]) ** 2).sum(1) < spacing * spacing]


def _groups(city: CityRow, wanted: np.ndarray, conflicts: np.ndarray) -> dict[int, list[int]]:
    """Interchangeable slots, under the first of them. In the flat economy a whole bank is one group."""
    state = city.state
    groups = defaultdict(list)
    crowded = set(conflicts.flat)
    for slot in np.flatnonzero(wanted).tolist():
        likeness = state.access[:, slot].tobytes() + state.terms[:, slot].tobytes()
        groups[slot if slot in crowded else likeness].append(slot)
    return {slots[0]: slots for slots in groups.values()}


def _options(city: CityRow, worthwhile: np.ndarray, slots: list[int]) -> list[Option]:
    found = np.argwhere(worthwhile[:, slots])
    limit = city.scenario.settings.solver.max_variables
    if len(found) > limit:
        raise Unsupported(
            f"the program has {len(found):,} variables, and env.solver.max_variables is {limit:,}. "
            "Raise it, at the price of a long solve, or plan fewer slots or months"
        )
    terms = city.state.terms[["cost", "income"]]
    return [
        Option(agent, month, kind, slots[index], *terms[agent, slots[index], kind].item())
        for agent, index, kind, month in found.tolist()
    ]


def _teams(wanted: np.ndarray, conflicts: np.ndarray) -> list[list[int]]:
    """Agents are solved together if they want, by `wanted` [A, P], the same slot or two that conflict."""
    linked = (wanted @ wanted.T) | (wanted[:, conflicts[:, 0]] @ wanted[:, conflicts[:, 1]].T)
    count, team = connected_components(linked, directed=False)
    return [np.flatnonzero(team == index).tolist() for index in range(count)]


def _plan(city: CityRow, builds: list[Option]) -> np.ndarray:
    """The builds as picks [steps, K, 2], with each type after the one that it requires."""
    rules = city.rules
    agents = range(len(city.scenario.spec.seats))

    def depth(kind: int) -> int:
        return 0 if kind == NONE else 1 + depth(rules.kinds["requires"][kind])

    turns = sorted((month, agent) for agent in agents for month in turns_of(city, agent))
    decisions: dict[tuple[int, int], list[tuple[int, int]]] = {turn: [] for turn in turns}
    for build in sorted(builds, key=lambda build: depth(build.kind)):
        decisions[build.month, build.agent].append((build.slot, build.kind))
    return pack(decisions.values(), rules.max_picks)
