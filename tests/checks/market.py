"""A small environment written straight to the contract, with several picks a step and faults to plant."""

from dataclasses import dataclass

import numpy as np

from pipeline.actions.constraints import ActionMask
from pipeline.actions.layout import ActionLayout, ActionSpec, Segment
from pipeline.actions.observations import Field, Observation, ObservationSpec, TimeStep
from pipeline.actions.picks import unpack
from pipeline.envs.contract import BatchEnv, Environment, EnvSpec, EpisodeStats, StepResult
from pipeline.settings import Settings

STALLS, DAYS, BUDGET = 3, 6, 4.0
GOODS = ActionLayout((Segment("buy", ("egg", "ham", "jam")),), exclusive=True)
MENU = ActionLayout((Segment("main", ("egg", "ham")), Segment("side", ("jam", "tea"))), exclusive=True)
ACTIONS = {
    "budget": ActionSpec(GOODS, min_picks=0, max_picks=3, occupies_point=True),
    "pairs": ActionSpec(GOODS, min_picks=2, max_picks=2, occupies_point=True),
    "refined": ActionSpec(GOODS, min_picks=1, max_picks=3, refined=True),
    "segments": ActionSpec(MENU, min_picks=2, max_picks=2, per_segment=True),
}


@dataclass(frozen=True, kw_only=True)
class MarketSettings(Settings):
    kind: str = "budget"
    fault: str = ""


class Market(Environment):
    """Two seats take turns to buy goods at stalls. Stalls 0 and 1 do not serve the same customer."""

    settings_type = MarketSettings
    prices = (1.0, 2.0, 3.0, 1.0)

    def __init__(self, settings):
        super().__init__(settings)
        points = 1 if settings.kind == "segments" else STALLS
        fields = (Field("stock", (points * ACTIONS[settings.kind].layout.size,)), Field("day", (1,)))
        self.spec = EnvSpec("market", ACTIONS[settings.kind], ObservationSpec(fields, points=points), ("a", "b"))

    def make(self, size, *, strict=False):
        return MarketBatch(self, size)


class MarketBatch(BatchEnv):
    def __init__(self, market, size):
        self.spec, self.size = market.spec, size
        self.kind, self.fault = market.settings.kind, market.settings.fault
        self.stock = np.zeros((size, self.spec.observations.points, self.spec.actions.layout.size))
        self.day = np.full(size, DAYS)
        self.cost = np.broadcast_to(market.prices[: self.stock.shape[2]], self.stock.shape)

    def reset(self, rows, seeds):
        self.day[rows] = 0
        for row, seed in zip(rows, seeds, strict=True):
            self.stock[row] = np.random.default_rng(seed).integers(50, 90, self.stock.shape[1:])

    def observe(self):
        legal = np.broadcast_to((self.day < DAYS)[:, None, None], self.stock.shape).copy()
        features = np.column_stack([self.stock.reshape(self.size, -1), self.day]).astype(np.float32)
        if self.fault == "infinite":
            features[self.day == 3, -1] = np.inf
        if self.fault == "short_mask":
            legal = legal[:, :, 1:]
        if self.fault == "empty_side":
            legal[self.day == 2, :, 2:] = False
        action_mask = ActionMask(legal)
        if self.kind in ("budget", "pairs"):
            rivals = [[-1], [-1], [-1]] if self.fault == "undeclared_conflict" else [[1], [0], [-1]]
            budget = np.full(self.size, 3.0 if self.fault == "dead_end" else BUDGET)
            action_mask = ActionMask(legal, self.cost, budget, np.tile(rivals, (self.size, 1, 1)))
        return TimeStep(Observation(features), action_mask, self.day % 2)

    def refine(self, rows, picks):
        """No good is bought twice."""
        allowed = np.ones((len(rows), *self.stock.shape[1:]), bool)
        for index, decision in enumerate(picks):
            for _, good in unpack(decision)[-1 if self.fault == "forgetful" else 0 :]:
                allowed[index, :, good] = False
        return allowed

    def step(self, picks):
        live, rewards = self.day < DAYS, np.zeros((self.size, 2))
        for row in np.flatnonzero(live):
            decision = unpack(picks[row])
            self.enforce(decision)
            for stall, good in decision:
                good = 2 if self.fault == "tea_is_jam" and good == 3 else good
                self.stock[row, stall, good] -= 1
                rewards[row, self.day[row] % 2] += 1
        self.day += live
        never = np.zeros(self.size, bool)
        return StepResult(rewards, live & (self.day == DAYS), never, live.astype(np.float32), never)

    def enforce(self, decision):
        if self.kind in ("budget", "pairs") and {0, 1} <= {stall for stall, _ in decision}:
            raise ValueError("stalls 0 and 1 are rivals")
        if self.kind == "refined" and len({good for _, good in decision}) < len(decision):
            raise ValueError("a good was bought twice")

    def results(self, rows):
        return EpisodeStats(np.zeros((len(rows), 2)))

    def snapshot(self, row):
        stock = self.stock[row] if self.fault == "shared_snapshot" else self.stock[row].copy()
        return {"stock": stock, "day": self.day[row]}

    def restore(self, row, snapshot):
        self.stock[row], self.day[row] = snapshot["stock"], snapshot["day"]
