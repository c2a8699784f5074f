"""The arrays that the kernels work on: B rows, A agents, P slots, T types, H hubs.

Positions and distances are in map units.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numba.extending import register_jitable

kernel = njit(cache=True, error_model="numpy")
"""Marks what Python calls."""
routine = register_jitable(error_model="numpy")
"""Marks what kernels call. It gets no wrapper for Python, which is most of the time to compile."""

METRES_PER_UNIT = 2.0
MAP_SIDE = 200.0
NONE = -1
"""No agent, no type, or the month of a building that stood from the start."""
NEVER = 1 << 20
"""A month after every game's last."""
LEFT_BANK = 0
RIGHT_BANK = 1
WATER = 2
MONTHLY, CASH_FLOW, NPV = range(3)


def _record(**fields: type) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


SITE = _record(x=float, y=float, angle=float, to_river=float, level=np.int32, bank=np.int32)
"""The place of a slot or a hub."""
LOT = _record(owner=np.int16, kind=np.int16, built=np.int16, crowded=bool, to_payer=float, to_receiver=float)
"""What stands on a slot. `built` is its month. `to_payer` and `to_receiver` reach those agents' nearest buildings."""
TERMS = _record(cost=float, income=float, rate=float)
"""What one building would cost an agent on one slot, and pay each month. `rate` is income / cost."""
ACCOUNT = _record(budget=float, income=float, transfer=float, penalties=float, buildings=int)
"""An agent's money. `income` and `transfer` are monthly."""
CLOCK = _record(
    playing=bool,
    month=int,
    seat=int,
    # The decision in progress:
    picks=int,
    left=float,
    spent=float,
    income_before=float,
    transfer_before=float,
    pick_rewards=float,
)
"""Whose turn it is. `left` is what the acting agent may still spend in it."""

AGENT = _record(budget=float, land_gain=float, river_premium=float, hub=int, crosses_river=bool)
"""An agent's settings."""
BUILDING = _record(cost=float, revenue=float, running_cost=float, rent=float, min_level=int)
KIND = _record(requires=int, bonus=float)
"""A building type's settings. `requires` is another type, or `NONE`."""
GROWTH = _record(first_month=int, radius=float, growth=float)
"""How a hub's range grows."""
ZONE = _record(reach=float, cost=float, revenue=float)
STANDING = _record(agent=int, slot=int, kind=int)


class Rules(NamedTuple):
    """The settings of play, as kernels read them.

    An agent acts every `stride` months. Without rent transfer `payer` is `NONE`.
    """

    months: int
    stride: int
    max_picks: int
    max_debt: float
    spacing: float
    reward: int
    reward_scale: float
    reward_clip: float
    debt_penalty_coef: float
    pick_weight: float
    payer: int
    receiver: int
    transfer_rate: float
    transfer_distance: float
    kinds: np.ndarray


class Economy(NamedTuple):
    """The settings that a reset turns into `State.terms` and `State.access`."""

    agents: np.ndarray
    buildings: np.ndarray
    hubs: np.ndarray
    zones: np.ndarray
    standing: np.ndarray
    price_cost: float
    price_sigma: float
    river_halving: float


class Maps(NamedTuple):
    """The map of each row.

    sites  SITE [B, P]
    hubs   SITE [B, H]
    river  float64 [B, R, 2]  a generated map's centre line
    """

    sites: np.ndarray
    hubs: np.ndarray
    river: np.ndarray


class State(NamedTuple):
    """All that play changes, and the prices that a reset works out.

    clock     CLOCK [B]
    accounts  ACCOUNT [B, A]          `income` is from buildings; `transfer` is the rent received or paid
    lots      LOT [B, P]              `crowded`: nearer to a building than the spacing allows
    access    int32 [B, A, P]         the agent's first turn with the slot in range on its bank, or `NEVER`
    terms     TERMS [B, A, P, T]      all zero where the agent may not build the type; `rate` is income / cost
    owned     int32 [B, A, T]
    history   float64 [B, A, months]  the income collected in each month
    """

    clock: np.ndarray
    accounts: np.ndarray
    lots: np.ndarray
    access: np.ndarray
    terms: np.ndarray
    owned: np.ndarray
    history: np.ndarray


def empty_state(size: int, agents: int, slots: int, types: int, months: int) -> State:
    """The zeroed state of `size` rows, none of which is playing."""
    return State(
        clock=np.zeros(size, CLOCK),
        accounts=np.zeros((size, agents), ACCOUNT),
        lots=np.zeros((size, slots), LOT),
        access=np.zeros((size, agents, slots), np.int32),
        terms=np.zeros((size, agents, slots, types), TERMS),
        owned=np.zeros((size, agents, types), np.int32),
        history=np.zeros((size, agents, months)),
    )
