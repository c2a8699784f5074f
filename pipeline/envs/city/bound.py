"""The best plan for a map, and a limit on every plan's score, from a mixed-integer program.

A variable says that an agent builds a type on a slot in a month. Branching on those is slow, since for every
slot there are many much like it. What makes the linear relaxation loose is the part of a building that it buys
with each turn's spare cash. So the program is solved twice:

1. With only the number of buildings of each type whole, in each turn while cash is short. That is a
   relaxation, so its dual bound holds for every plan, and is tighter than the full program's for the work.
2. With those numbers fixed and every variable whole, which gives the plan.
"""

from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from pipeline.actions.picks import pack
from pipeline.envs.city.program import Program, Solution
from pipeline.envs.city.state import NONE
from pipeline.envs.contract import Bound, Unsupported

if TYPE_CHECKING:
    from pipeline.envs.city.batch import CityBatch


class Option(NamedTuple):
    """A build that may be worth making. `slot` is the first of a group of interchangeable ones."""

    agent: int
    month: int
    kind: int
    slot: int
    cost: float
    income: float


def solve(batch: "CityBatch") -> Bound:
    """`batch` is one row at its first month."""
    rules = batch.city.rules
    if rules.payer != NONE:
        raise Unsupported("rent transfer makes income depend on the nearest building, which is not linear")
    worthwhile = _worthwhile(batch)
    wanted = worthwhile.max((2, 3))
    conflicts = _conflicts(batch, wanted.max(0))
    groups = _groups(batch, wanted.max(0), conflicts)
    options = _options(batch, worthwhile, list(groups))
    builds, objective, limit = [], 0.0, 0.0
    for agents in _teams(wanted, conflicts):
        model = Model(batch, agents, [option for option in options if option.agent in agents], groups, conflicts)
        chosen, gain, most = model.solve()
        builds += [option._replace(slot=groups[option.slot].pop()) for option in chosen]
        objective, limit = objective + gain, limit + most
    assured = float(batch.state.accounts["income"][0].sum()) * rules.months
    return Bound(assured + max(limit, objective), assured + objective, _plan(batch, builds))


class Model:
    """The program of some agents, who compete with no others for slots."""

    def __init__(
        self,
        batch: "CityBatch",
        agents: list[int],
        options: list[Option],
        groups: dict[int, list[int]],
        conflicts: np.ndarray,
    ) -> None:
        self._batch, self._rules = batch, batch.city.rules
        self._program = Program(batch.city.settings.solver)
        self._builds: dict[int, Option] = {}
        for option in options:
            net_value = option.income * (self._rules.months - option.month) - option.cost
            self._builds[self._program.variable(net_value, len(groups[option.slot]))] = option
        self._counts: dict[tuple[int, int, int], int] = {}
        self._occupied: dict[int, int] = {}
        self._cash_rows: dict[tuple[int, int], int] = {}
        self._limit_slots(groups, conflicts)
        for agent in agents:
            mine = {variable: option for variable, option in self._builds.items() if option.agent == agent}
            for month in _turns(batch, agent):
                self._count_picks(agent, month, mine)
                self._require_types(agent, month)
                self._limit_cash(agent, month, mine)

    def solve(self) -> tuple[list[Option], float, float]:
        """The plan's builds, its gain, and the limit on any plan's."""
        counts = self._counts_while_cash_is_short()
        whole = [*counts, *self._occupied.values()]
        relaxed = _found(self._program.solve(whole, {}))
        numbers = {count: round(relaxed.values[count]) for count in counts}
        whole += self._builds
        plan = _found(
            self._program.solve(whole, {count: (number, number) for count, number in numbers.items()})
            or self._program.solve(whole, {})
        )
        copies = {variable: round(plan.values[variable]) for variable in self._builds}
        # A solution that a limit cut short may overstate its penalties, so price the builds exactly.
        exact = _found(self._program.solve([], {variable: (n, n) for variable, n in copies.items()}))
        chosen = [option for variable, option in self._builds.items() for _ in range(copies[variable])]
        return chosen, exact.gain, relaxed.limit

    def _counts_while_cash_is_short(self) -> list[int]:
        """Up to each agent's last turn at which the linear relaxation leaves it less than a building's cost."""
        slack = _found(self._program.solve([], {})).slack
        dearest = max((option.cost for option in self._builds.values()), default=0.0)
        short = [turn for turn, row in self._cash_rows.items() if slack[row] < dearest + self._rules.max_debt]
        last = dict(sorted(short))
        return [count for (agent, month, _), count in self._counts.items() if month <= last.get(agent, -1)]

    def _limit_slots(self, groups: dict[int, list[int]], conflicts: np.ndarray) -> None:
        program, uses, crowded = self._program, defaultdict(list), set(conflicts.flat)
        for variable, option in self._builds.items():
            uses[option.slot].append((variable, 1.0))
        for slot, terms in uses.items():
            if slot in crowded:
                self._occupied[slot] = program.variable(most=1)
                program.constrain([*terms, (self._occupied[slot], -1)], most=0)
            else:
                program.constrain(terms, most=len(groups[slot]))
        for pair in conflicts:
            if pair[0] in uses:
                program.constrain([(self._occupied[slot], 1) for slot in pair], most=1)

    def _count_picks(self, agent: int, month: int, mine: dict[int, Option]) -> None:
        program, kinds = self._program, range(len(self._rules.kinds))
        for kind in kinds:
            count = self._counts[agent, month, kind] = program.variable(most=self._rules.max_picks)
            terms = [(build, 1) for build, option in mine.items() if (option.month, option.kind) == (month, kind)]
            program.constrain([*terms, (count, -1)], least=0, most=0)
        program.constrain([(self._counts[agent, month, kind], 1) for kind in kinds], most=self._rules.max_picks)

    def _require_types(self, agent: int, month: int) -> None:
        turns = [turn for turn in _turns(self._batch, agent) if turn <= month]
        for kind, needed in enumerate(self._rules.kinds["requires"]):
            if needed != NONE and not self._batch.state.owned[0, agent, needed]:
                unlocks = [(self._counts[agent, turn, needed], -self._rules.max_picks) for turn in turns]
                self._program.constrain([(self._counts[agent, month, kind], 1), *unlocks], most=0)

    def _limit_cash(self, agent: int, month: int, mine: dict[int, Option]) -> None:
        """After this month's builds the budget is `cash`, less what every build so far has yet to pay back."""
        rules, account = self._rules, self._batch.state.accounts[0, agent]
        cash = account["budget"] + account["income"] * month
        so_far = {build: option for build, option in mine.items() if option.month <= month}
        owed = {build: option.cost - option.income * (month - option.month) for build, option in so_far.items()}
        self._cash_rows[agent, month] = self._program.constrain(owed.items(), most=cash + rules.max_debt)
        if rules.max_debt > 0:
            debt = self._program.variable(-rules.debt_penalty_coef)
            terms = [(build, owed[build] - option.income * (option.month < month)) for build, option in so_far.items()]
            self._program.constrain([*terms, (debt, -1)], most=cash + account["income"])


def _found(solution: Solution | None) -> Solution:
    if solution is None:
        raise Unsupported("the solver found no plan within its node limit. Raise env.solver.nodes")
    return solution


def _turns(batch: "CityBatch", agent: int) -> range:
    rules = batch.city.rules
    return range(agent % rules.stride, rules.months, rules.stride)


def _worthwhile(batch: "CityBatch") -> np.ndarray:
    """bool [A, P, T, months]. A build that never pays back only ever lowers cash, unless it unlocks a type."""
    state, rules = batch.state, batch.city.rules
    terms, lots, months = state.terms[0], state.lots[0], np.arange(rules.months)
    free = (lots["owner"] == NONE) & ~lots["crowded"]
    access = state.access[0][..., None, None]
    in_turn = (access <= months) & ((months - access) % rules.stride == 0)
    possible = in_turn & (free[:, None] & (terms["cost"] > 0))[..., None]
    pays = terms["income"][..., None] * (rules.months - months) > terms["cost"][..., None]
    unlocks = np.isin(np.arange(len(rules.kinds)), rules.kinds["requires"]) & (state.owned[0] == 0)
    worthwhile = possible & (pays | unlocks[:, None, :, None])
    if (terms["income"][worthwhile.any(3)] < 0).any() or (state.accounts["income"][0] < 0).any():
        raise Unsupported("the solver cannot handle a standing or required building that loses money monthly")
    return worthwhile


def _conflicts(batch: "CityBatch", wanted: np.ndarray) -> np.ndarray:
    """int [n, 2]: the pairs of wanted slots that are too close for both to be built on."""
    sites, slots, spacing = batch.maps.sites[0], np.flatnonzero(wanted), batch.city.rules.spacing
    points = np.column_stack([sites["x"], sites["y"]])
    pairs = slots[KDTree(points[slots]).query_pairs(spacing * 1.000001, output_type="ndarray")]
    return pairs[((points[pairs[:, 0]] - points[pairs[:, 1]]) ** 2).sum(1) < spacing * spacing]


def _groups(batch: "CityBatch", wanted: np.ndarray, conflicts: np.ndarray) -> dict[int, list[int]]:
    """Interchangeable slots, under the first of them. In the flat economy a whole bank is one group."""
    state, groups, crowded = batch.state, defaultdict(list), set(conflicts.flat)
    for slot in np.flatnonzero(wanted).tolist():
        likeness = state.access[0, :, slot].tobytes() + state.terms[0, :, slot].tobytes()
        groups[slot if slot in crowded else likeness].append(slot)
    return {slots[0]: slots for slots in groups.values()}


def _options(batch: "CityBatch", worthwhile: np.ndarray, slots: list[int]) -> list[Option]:
    found, limit = np.argwhere(worthwhile[:, slots]), batch.city.settings.solver.max_variables
    if len(found) > limit:
        raise Unsupported(
            f"the program has {len(found):,} variables, and env.solver.max_variables is {limit:,}. "
            "Raise it, at the price of a long solve, or plan fewer slots or months"
        )
    terms = batch.state.terms[0][["cost", "income"]]
    return [
        Option(agent, month, kind, slots[index], *terms[agent, slots[index], kind].item())
        for agent, index, kind, month in found.tolist()
    ]


def _teams(wanted: np.ndarray, conflicts: np.ndarray) -> list[list[int]]:
    """Agents are solved together if they want, by `wanted` [A, P], the same slot or two that conflict."""
    linked = (wanted @ wanted.T) | (wanted[:, conflicts[:, 0]] @ wanted[:, conflicts[:, 1]].T)
    count, team = connected_components(linked, directed=False)
    return [np.flatnonzero(team == index).tolist() for index in range(count)]


def _plan(batch: "CityBatch", builds: list[Option]) -> np.ndarray:
    """The builds as picks [steps, K, 2], with each type after the one that it requires."""
    rules, agents = batch.city.rules, range(len(batch.spec.seats))

    def depth(kind: int) -> int:
        return 0 if kind == NONE else 1 + depth(rules.kinds["requires"][kind])

    turns = sorted((month, agent) for agent in agents for month in _turns(batch, agent))
    decisions: dict[tuple[int, int], list[tuple[int, int]]] = {turn: [] for turn in turns}
    for build in sorted(builds, key=lambda build: depth(build.kind)):
        decisions[build.month, build.agent].append((build.slot, build.kind))
    return pack(decisions.values(), rules.max_picks)
