"""Invariants of an episode, worked out again from its buildings and not from the kernels' running totals."""

import numpy as np

from pipeline.games.city.scenario import CityRow
from pipeline.games.city.state import NONE

CENT = 0.01


def violations(city: CityRow) -> list[str]:
    """The invariants that the episode breaks now, in words."""
    found = [] if _close(city.state.accounts["transfer"].sum(), 0) else ["rent transfers do not cancel"]
    for agent, name in enumerate(city.scenario.spec.seats):
        checks = _books(city, agent) | _placement(city, agent)
        found += [f"{name}: {fault}" for fault, holds in checks.items() if not holds]
    return found


def _close(actual: float, expected: float) -> bool:
    return bool(np.isclose(actual, expected, rtol=1e-9, atol=CENT))


def _holdings(city: CityRow, agent: int) -> tuple[np.ndarray, np.ndarray]:
    """The agent's slots, and their LOT records."""
    slots = np.flatnonzero(city.state.lots["owner"] == agent)
    return slots, city.state.lots[slots]


def _books(city: CityRow, agent: int) -> dict[str, bool]:
    state = city.state
    rules = city.rules
    slots, lots = _holdings(city, agent)
    account = state.accounts[agent]
    history = state.history[agent]
    terms = state.terms[agent, slots, lots["kind"]]
    owned = state.owned[agent]
    spent = terms["cost"][lots["built"] != NONE].sum()
    earned = terms["income"] @ (state.clock["month"] - np.maximum(lots["built"], 0))
    return {
        "money is not conserved": _close(
            account["budget"], city.scenario.economy.agents["budget"][agent] - spent + history.sum()
        ),
        "income is not that of its buildings": _close(account["income"], terms["income"].sum()),
        "the income history is not what its buildings paid": (
            agent in (rules.payer, rules.receiver) or _close(history.sum(), earned)
        ),
        "its buildings are miscounted": (
            account["buildings"] == len(slots)
            and np.array_equal(owned, np.bincount(lots["kind"], minlength=len(owned)))
        ),
        # Only a month that loses money can take a budget further down than a build may.
        "its debt is over the limit": account["budget"] >= np.minimum(history, 0).sum() - rules.max_debt - CENT,
    }


def _placement(city: CityRow, agent: int) -> dict[str, bool]:
    """Buildings that stood from the start are exempt."""
    state = city.state
    rules = city.rules
    sites = city.map.sites
    slots, lots = _holdings(city, agent)
    new = lots["built"] != NONE
    slots = slots[new]
    kinds = lots["kind"][new]
    months = lots["built"][new]
    needed = rules.kinds["requires"][kinds]
    others = np.flatnonzero(state.lots["owner"] != NONE)
    squared = sum((sites[axis][slots, None] - sites[axis][others]) ** 2 for axis in "xy")
    return {
        "it built out of range or off its bank": all(state.access[agent, slots] <= months),
        "it built out of turn": all((months - agent) % rules.stride == 0),
        "it built too much in one month": np.bincount(months).max(initial=0) <= rules.max_picks,
        "it built above a slot's level": all(
            sites["level"][slots] >= city.scenario.economy.buildings["min_level"][agent, kinds]
        ),
        "it built without a required type": all(state.owned[agent, needed[needed != NONE]] > 0),
        "it built too close to another building": not np.any(
            (squared < rules.spacing * rules.spacing) & (slots[:, None] != others)
        ),
    }
