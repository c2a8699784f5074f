"""What each building would cost and pay on each slot, and from when it may be built."""

import math
from typing import Any

import numpy as np

from pipeline.games.city.state import NEVER, WATER, Economy, Maps, Rules, State, routine
from pipeline.games.city.terrain import squared_distance

LOWEST_PRICE = 0.1
# A land price LP counts as round(10 + 90 * LP) points, each of which costs `price_cost`.
BASE_POINTS = 10
PRICE_POINTS = 90


@routine
def next_turn(rules: Rules, agent: int, month: int) -> int:
    """The first month from `month` on in which the agent acts."""
    return month + (agent - month) % rules.stride


@routine
def _reach(growths: np.ndarray, hubs: np.ndarray, site: Any, months: int) -> tuple[float, int]:
    """The distance to the nearest hub, and the first month in which any hub has the site in range."""
    nearest = math.inf
    opens = months
    for index in range(len(hubs)):
        hub = growths[index]
        distance = math.sqrt(squared_distance(site, hubs[index]))
        month = hub.first_month
        while month < opens and distance > hub.radius + hub.growth * (month - hub.first_month):
            month += 1
        nearest = min(nearest, distance)
        opens = min(opens, month)
    return nearest, opens


@routine
def _zone(zones: np.ndarray, distance: float) -> tuple[float, float]:
    for index in range(len(zones)):
        if distance <= zones[index].reach:
            return zones[index].cost, zones[index].revenue
    return 0.0, 0.0


@routine
def _stands(standing: np.ndarray, agent: int, slot: int, kind: int) -> bool:
    for index in range(len(standing)):
        building = standing[index]
        if building.slot == slot and building.agent == agent and building.kind == kind:
            return True
    return False


@routine
def survey(rules: Rules, economy: Economy, maps: Maps, state: State, row: int) -> None:
    """Fill a row of `access` and `terms`. A standing building has terms whatever its slot's level."""
    hubs = maps.hubs[row]
    access = state.access[row]
    terms = state.terms[row]
    for slot in range(maps.sites.shape[1]):
        site = maps.sites[row, slot]
        distance, opens = _reach(economy.hubs, hubs, site, rules.months)
        price = LOWEST_PRICE + (1 - LOWEST_PRICE) * math.exp(-0.5 * (distance / economy.price_sigma) ** 2)
        zone_cost, zone_revenue = _zone(economy.zones, distance)
        land_cost = zone_cost + economy.price_cost * round(BASE_POINTS + PRICE_POINTS * price)
        riverside = 2.0 ** (-site.to_river / economy.river_halving)
        for seat in range(len(economy.agents)):
            agent = economy.agents[seat]
            turn = next_turn(rules, seat, opens)
            reachable = site.bank != WATER and (agent.crosses_river or site.bank == hubs[agent.hub].bank)
            access[seat, slot] = turn if reachable and turn < rules.months else NEVER
            for kind in range(terms.shape[2]):
                building = economy.buildings[seat, kind]
                quote = terms[seat, slot, kind]
                quote.cost = quote.income = quote.rate = 0.0
                if site.level >= building.min_level or _stands(economy.standing, seat, slot, kind):
                    gross = building.revenue + zone_revenue
                    net = gross - building.running_cost + building.rent
                    quote.cost = building.cost + land_cost
                    quote.income = (net + gross * agent.river_premium * riverside) * (1 + agent.land_gain * price)
                    quote.rate = quote.income / quote.cost
