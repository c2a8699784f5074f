"""The batch simulator: the contract's methods over the kernels."""

from typing import NamedTuple

import numpy as np

from pipeline.actions.constraints import PickRules
from pipeline.actions.observations import TimeStep
from pipeline.actions.picks import NO_PICK
from pipeline.envs.contract import BatchEnv, EpisodeStats, StepResult
from pipeline.errors import IllegalActionError
from pipeline.games.city.drawing import draw
from pipeline.games.city.experts import EXPERTS, expert_picks
from pipeline.games.city.invariants import violations
from pipeline.games.city.observer import Observer
from pipeline.games.city.rules import LEGAL, REFUSALS, advance, begin, build, first_refusal
from pipeline.games.city.scenario import CityRow, Scenario
from pipeline.games.city.state import LOT, NONE, empty_state
from pipeline.settings import require

_VACANT = np.array((NONE, NONE, NONE, False, np.inf, np.inf), LOT)
"""A slot with no building on it or near it."""


class Asset(NamedTuple):
    """A building. Its id is its slot; `month` is -1 if it stood from the start."""

    id: int
    agent: str
    size: str
    cost: float
    income: float
    month: int


class CityBatch(BatchEnv):
    """A batch of city episodes. It checks the arguments, and the kernels in `rules.py` do the playing."""

    def __init__(self, scenario: Scenario, size: int) -> None:
        self.scenario = scenario
        self.spec = scenario.spec
        self.size = size
        agents, types = scenario.economy.buildings.shape
        self.maps = scenario.map_source.empty(size)
        self.state = empty_state(size, agents, scenario.map_source.slot_count, types, scenario.rules.months)
        self._rules = scenario.rules
        self._observer = Observer(scenario.settings, scenario.rules, self.state, scenario.conflict_width)

    def reset(self, rows: np.ndarray, seeds: np.ndarray) -> None:
        rows = self._indices(rows)
        seeds = np.array(seeds, np.int64)
        state = self.state
        require(seeds.shape == rows.shape, f"{len(rows)} rows need as many seeds, got {seeds.size}")
        for array in (state.clock, state.accounts, state.owned, state.history):
            array[rows] = 0
        state.lots[rows] = _VACANT
        self.scenario.map_source.fill(self.maps, rows, seeds)
        begin(self._rules, self.scenario.economy, self.maps, state, rows)

    def observe(self) -> TimeStep:
        return self._observer.observe(self.maps.sites)

    def step(self, picks: np.ndarray) -> StepResult:
        rows = np.flatnonzero(self.state.clock["playing"])
        self.build(rows, np.array(picks, np.int64, order="C"))
        return self.end_decisions(rows)

    def build(self, rows: np.ndarray, picks: np.ndarray) -> None:
        """The first half of a step: judge and build `rows` of int64 [size, K, 2], while time stands still."""
        rows = self._indices(rows)
        if picks.ndim != 3 or picks.shape[::2] != (self.size, 2):
            raise IllegalActionError(f"picks must have shape ({self.size}, K, 2), got {picks.shape}")
        verdict, row, position = first_refusal(self._rules, self.maps.sites, self.state, rows, picks)
        if verdict != LEGAL:
            clock = self.state.clock[row]
            slot, kind = picks[row, position]
            raise IllegalActionError(
                f"row {row}, month {clock['month']}, {self.spec.seats[clock['seat']]}: "
                f"pick {position + 1} (slot {slot}, type {kind}) is illegal: {REFUSALS[verdict]}"
            )
        build(self._rules, self.maps.sites, self.state, rows, picks)

    def end_decisions(self, rows: np.ndarray) -> StepResult:
        """The second half of a step: reward the builds of these playing rows, and pass the turn."""
        playing = self.state.clock["playing"].copy()
        rewards = np.zeros(self.state.accounts.shape)
        duration = np.zeros(self.size, np.float32)
        advance(self._rules, self.state, self._indices(rows), rewards, duration)
        terminated = playing & ~self.state.clock["playing"]
        return StepResult(
            rewards, terminated, truncated=np.zeros_like(playing), duration=duration, rejected=np.zeros_like(playing)
        )

    def results(self, rows: np.ndarray) -> EpisodeStats:
        """Each agent's score and metrics. Counts include the buildings that stood from the start."""
        accounts = self.state.accounts[rows]
        lots = self.state.lots[rows]
        owned = self.state.owned[rows]
        mine = lots["owner"][:, None] == np.arange(accounts.shape[1])[:, None]
        metrics = {
            "buildings": accounts["buildings"],
            **{f"count_{name}": owned[..., kind] for kind, name in enumerate(self.scenario.settings.types)},
            "monthly_income": accounts["income"] + accounts["transfer"],
            "debt_penalty": accounts["penalties"],
            "last_build_month": np.where(mine, lots["built"][:, None], NONE).max(2),
        }
        scores = accounts["budget"] - self.scenario.economy.agents["budget"] - accounts["penalties"]
        return EpisodeStats(scores, {name: values.astype(float) for name, values in metrics.items()})

    def expert(self, name: str, rows: np.ndarray, rules: PickRules) -> np.ndarray:
        require(name in EXPERTS, f"the city has no expert {name!r}; it has {', '.join(EXPERTS)}")
        return expert_picks(name, self._rules, self.maps.sites, self.state, self._indices(rows), rules)

    def place(self, row: int, point: int, atype: int) -> None:
        """Build one pick while time stands still."""
        if point == NO_PICK:
            raise IllegalActionError(f"row {row}: there is no slot {point}")
        self.build(np.array([row]), self._lone_pick(row, point, atype))

    def accepts(self, row: int, point: int, atype: int) -> bool:
        rows = self._indices([row])
        picks = self._lone_pick(row, point, atype)
        return point != NO_PICK and first_refusal(self._rules, self.maps.sites, self.state, rows, picks)[0] == LEGAL

    def round_trip(self, row: int, atype: int) -> int:
        """Turn a type into the id that a plan gives the acting agent's building, and back."""
        ids = self.scenario.building_ids
        _, kind = np.argwhere(ids == ids[self.state.clock["seat"][row], atype])[0]
        return int(kind)

    def snapshot(self, row: int) -> dict[str, np.ndarray]:
        return {name: column[row, ...].copy() for name, column in self._columns().items()}

    def restore(self, row: int, snapshot: dict[str, np.ndarray]) -> None:
        for name, column in self._columns().items():
            column[row] = snapshot[name]

    def violations(self, row: int) -> list[str]:
        return violations(self.view(row))

    def draw(self, row: int) -> str:
        return draw(self.view(row))

    def view(self, row: int) -> CityRow:
        """One row's map and state."""
        return CityRow.of(self.scenario, self.maps, self.state, row)

    def assets(self, row: int) -> list[Asset]:
        """The buildings of a row, by slot."""
        lots = self.state.lots[row]
        types = list(self.scenario.settings.types)
        assets = []
        for slot in np.flatnonzero(lots["owner"] != NONE).tolist():
            owner, kind, month = lots[["owner", "kind", "built"]][slot].item()
            cost, income, _ = self.state.terms[row, owner, slot, kind].item()
            assets.append(Asset(slot, self.spec.seats[owner], types[kind], cost, income, month))
        return assets

    def income_history(self, row: int) -> dict[str, list[float]]:
        """What each agent has collected in each month so far."""
        collected = self.state.history[row, :, : self.state.clock["month"][row]]
        return dict(zip(self.spec.seats, collected.tolist(), strict=True))

    def _lone_pick(self, row: int, point: int, atype: int) -> np.ndarray:
        picks = np.full((self.size, 1, 2), NO_PICK, np.int64)
        picks[row, 0] = point, atype
        return picks

    def _indices(self, rows: np.ndarray | list[int]) -> np.ndarray:
        """Kernels check no bounds, so a row outside the batch must raise here."""
        return np.arange(self.size)[np.asarray(rows, np.int64)]

    def _columns(self) -> dict[str, np.ndarray]:
        """The whole state as views of plain dtypes, which can go into a checkpoint."""
        columns: dict[str, np.ndarray] = {}
        for name, array in (self.maps._asdict() | self.state._asdict()).items():
            fields = array.dtype.names
            columns |= {f"{name}.{field}": array[field] for field in fields} if fields else {name: array}
        return columns
