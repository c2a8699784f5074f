"""The city as a mixed-integer program.

A variable says that an agent builds a type on a slot in a month. Branching on those is slow, since for every
slot there are many much like it. What makes the linear relaxation loose is the part of a building that it buys
with each turn's spare cash. So the program is solved twice:

1. With only the number of buildings of each type whole, in each turn while cash is short. That is a
   relaxation, so its dual bound holds for every plan, and is tighter than the full program's for the work.
2. With those numbers fixed and every variable whole, which gives the plan.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from pipeline.envs.contract import Unsupported
from pipeline.games.city.milp import Program, Solution
from pipeline.games.city.scenario import CityRow
from pipeline.games.city.state import NONE


class Option(NamedTuple):
    """A build that may be worth making. `slot` is the first of a group of interchangeable ones."""

    agent: int
    month: int
    kind: int
    slot: int
    cost: float
    income: float


class Formulation:
    """The variables and constraints of some agents, who compete with no others for slots."""

    def __init__(
        self,
        city: CityRow,
        agents: list[int],
        options: list[Option],
        groups: dict[int, list[int]],
        conflicts: np.ndarray,
    ) -> None:
        self._city = city
        self._rules = city.rules
        self._program = Program(city.scenario.settings.solver)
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
            for month in turns_of(city, agent):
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

    def shortlist(self) -> tuple[set[int], float]:
        """The slots that the linear relaxation builds on, and its limit on any plan's gain."""
        linear = _found(self._program.solve([], {}))
        return {option.slot for build, option in self._builds.items() if linear.values[build] > 0}, linear.limit

    def _counts_while_cash_is_short(self) -> list[int]:
        """Up to each agent's last turn at which the linear relaxation leaves it less than a building's cost."""
        slack = _found(self._program.solve([], {})).slack
        dearest = max((option.cost for option in self._builds.values()), default=0.0)
        short = [turn for turn, row in self._cash_rows.items() if slack[row] < dearest + self._rules.max_debt]
        last = dict(sorted(short))
        return [count for (agent, month, _), count in self._counts.items() if month <= last.get(agent, -1)]

    def _limit_slots(self, groups: dict[int, list[int]], conflicts: np.ndarray) -> None:
        program = self._program
        uses = defaultdict(list)
        crowded = set(conflicts.flat)
        for variable, option in self._builds.items():
            uses[option.slot].append((variable, 1.0))
        for slot, terms in uses.items():
            if slot in crowded:
                self._occupied[slot] = program.variable(most=1)
                program.constrain([*terms, (self._occupied[slot], -1)], most=0)
            else:
                program.constrain(terms, most=len(groups[slot]))
        for pair in conflicts:
            if pair[0] in uses and pair[1] in uses:
                program.constrain([(self._occupied[slot], 1) for slot in pair], most=1)

    def _count_picks(self, agent: int, month: int, mine: dict[int, Option]) -> None:
        program = self._program
        kinds = range(len(self._rules.kinds))
        for kind in kinds:
            count = self._counts[agent, month, kind] = program.variable(most=self._rules.max_picks)
            terms = [(build, 1) for build, option in mine.items() if (option.month, option.kind) == (month, kind)]
            program.constrain([*terms, (count, -1)], least=0, most=0)
        program.constrain([(self._counts[agent, month, kind], 1) for kind in kinds], most=self._rules.max_picks)

    def _require_types(self, agent: int, month: int) -> None:
        turns = [turn for turn in turns_of(self._city, agent) if turn <= month]
        for kind, needed in enumerate(self._rules.kinds["requires"]):
            if needed != NONE and not self._city.state.owned[agent, needed]:
                unlocks = [(self._counts[agent, turn, needed], -self._rules.max_picks) for turn in turns]
                self._program.constrain([(self._counts[agent, month, kind], 1), *unlocks], most=0)

    def _limit_cash(self, agent: int, month: int, mine: dict[int, Option]) -> None:
        """After this month's builds the budget is `cash`, less what every build so far has yet to pay back."""
        rules = self._rules
        account = self._city.state.accounts[agent]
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


def turns_of(city: CityRow, agent: int) -> range:
    """The months in which an agent acts."""
    rules = city.rules
    return range(agent % rules.stride, rules.months, rules.stride)
