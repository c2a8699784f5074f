"""Settings in the form that the kernels read."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np

from pipeline.games.city import state
from pipeline.games.city.settings import Building, CitySettings
from pipeline.games.city.state import METRES_PER_UNIT, NEVER, NONE, Economy, Rules
from pipeline.settings import require

_REWARDS = {"monthly": state.MONTHLY, "cash_flow": state.CASH_FLOW, "npv": state.NPV}
_NOT_OFFERED = asdict(Building()) | {"min_level": NEVER}


def rules_of(settings: CitySettings) -> Rules:
    """The settings that play reads at every step."""
    agents = list(settings.agents)
    types = list(settings.types)
    transfer = settings.rent_transfer
    kinds = [
        {
            "requires": NONE if kind.requires is None else types.index(kind.requires),
            "bonus": kind.bonus * settings.size_bonus,
        }
        for kind in settings.types.values()
    ]
    return Rules(
        months=settings.months,
        stride=1 if settings.same_month else len(agents),
        max_picks=settings.max_picks,
        max_debt=float(settings.max_debt),
        spacing=float(settings.spacing),
        reward=_REWARDS[settings.reward],
        reward_scale=float(settings.reward_scale),
        reward_clip=float(settings.reward_clip),
        debt_penalty_coef=float(settings.debt_penalty_coef),
        pick_weight=float(settings.pick_weight),
        payer=agents.index(transfer.payer) if transfer.enabled else NONE,
        receiver=agents.index(transfer.receiver) if transfer.enabled else NONE,
        transfer_rate=float(transfer.rate),
        transfer_distance=float(transfer.distance),
        kinds=_table(state.KIND, kinds),
    )


def economy_of(settings: CitySettings, standing_slots: list[int], slot_count: int) -> Economy:
    """The settings that a reset reads. `standing_slots` holds the slot of each of `settings.standing`."""
    agents = settings.agents.values()
    hubs = list(settings.hubs)
    land = settings.land
    buildings = [
        asdict(agent.buildings[kind]) if kind in agent.buildings else _NOT_OFFERED
        for agent in agents
        for kind in settings.types
    ]
    return Economy(
        agents=_table(state.AGENT, (asdict(agent) | {"hub": hubs.index(agent.hub)} for agent in agents)),
        buildings=_table(state.BUILDING, buildings).reshape(len(agents), -1),
        hubs=_table(state.GROWTH, map(asdict, settings.hubs.values())),
        zones=_table(state.ZONE, map(asdict, land.zones)),
        standing=_standing(settings, standing_slots, slot_count),
        price_cost=float(land.price_cost),
        price_sigma=float(land.price_sigma),
        river_halving=land.river_halving_metres / METRES_PER_UNIT,
    )


def _standing(settings: CitySettings, slots: list[int], slot_count: int) -> np.ndarray:
    agents = list(settings.agents)
    types = list(settings.types)
    rows: dict[int, dict[str, int]] = {}
    for building, slot in zip(settings.standing, slots, strict=True):
        require(slot < slot_count, f"env.standing: no slot {slot}; the slots are 0 to {slot_count - 1}")
        require(slot not in rows, f"env.standing: two buildings stand on slot {slot}")
        rows[slot] = {"agent": agents.index(building.agent), "slot": slot, "kind": types.index(building.type)}
    return _table(state.STANDING, rows.values())


def _table(record: np.dtype, rows: Iterable[dict[str, Any]]) -> np.ndarray:
    return np.array([tuple(row[name] for name in record.names or ()) for row in rows], record)
