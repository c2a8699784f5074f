"""The city in plain Python, one game at a time, to compare the kernels with.

It shares only the settings with them. It keeps a list of buildings, and works out the rest when asked.
"""

import math
from dataclasses import dataclass
from itertools import pairwise


class SplitMix:
    def __init__(self, seed):
        self.state = seed

    def uniform(self, low=0.0, high=1.0):
        self.state = z = (self.state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ (z >> 27)) * 0x94D049BB133111EB % 2**64
        return low + (high - low) * (((z ^ (z >> 31)) >> 11) / 2**53)


@dataclass
class Slot:
    at: complex
    level: int
    north_bank: bool
    to_river: float


@dataclass
class Asset:
    slot: int
    agent: str
    size: str
    cost: float
    income: float
    month: int


def distance_to_line(point, line):
    distances = []
    for start, end in pairwise(line):
        along = min(1, max(0, ((point - start) / (end - start)).real))
        distances.append(abs(point - start - along * (end - start)))
    return min(distances)


def generate(generator, seed):
    """Points are complex numbers. In the river's own frame it is a graph over the real axis."""
    rng = SplitMix(seed)
    heading = rng.uniform(0, 2 * math.pi)
    apart = rng.uniform(*generator.hub_distance)
    swing = rng.uniform(0, 0.15 * apart)
    wavelength = rng.uniform(90, 160)
    phase = rng.uniform(0, 2 * math.pi)
    turn = complex(math.cos(heading), math.sin(heading))
    middle = 100 + 100j
    river = [complex(x, swing * math.sin(2 * math.pi * x / wavelength + phase)) for x in range(-150, 151, 10)]
    hubs = [middle + turn * apart * 0.5j, middle - turn * apart * 0.5j]
    gap = 0.9 * generator.reach / math.sqrt(generator.slots_per_hub)
    slots = []
    while len(slots) < 2 * generator.slots_per_hub:
        north = len(slots) < generator.slots_per_hub
        dx, dy = (rng.uniform(-generator.reach, generator.reach) for _ in "xy")
        at = hubs[not north] + complex(dx, dy)
        local = (at - middle) / turn
        start, end = next((a, b) for a, b in pairwise(river) if a.real <= local.real < b.real)
        to_river = distance_to_line(local, river)
        if (((local - start) / (end - start)).imag > 0) != north or to_river < 0.06 * apart:
            continue
        if all(abs(at - slot.at) >= gap for slot in slots):
            _angle = rng.uniform()
            draw = rng.uniform()
            shares = generator.level_shares
            level = 3 + sum(draw >= sum(shares[:count]) for count in range(1, len(shares)))
            slots.append(Slot(at, level, north, to_river))
    return slots, hubs


class ReferenceCity:
    def __init__(self, settings, seed):
        self.settings = settings
        self.names = list(settings.agents)
        self.slots, positions = generate(settings.generator, seed)
        self.hubs = list(zip(positions, settings.hubs.values(), strict=True))
        self.month = 0
        self.turn = 0
        self.budget = {name: agent.budget for name, agent in settings.agents.items()}
        self.penalties = dict.fromkeys(self.names, 0.0)
        self.history = {name: [] for name in self.names}
        self.quotes = {
            (name, index): self.quote(name, slot) for name in self.names for index, slot in enumerate(self.slots)
        }
        self.assets = {}
        for building in settings.standing:
            self.add(building.agent, building.slot, building.type, month=-1)

    @property
    def acting(self):
        return self.names[self.turn % len(self.names)]

    @property
    def over(self):
        return self.month == self.settings.months

    def quote(self, name, slot):
        agent = self.settings.agents[name]
        land = self.settings.land
        distance = min(abs(slot.at - position) for position, _ in self.hubs)
        price = 0.1 + 0.9 * math.exp(-(distance**2) / (2 * land.price_sigma**2))
        zones = [(zone.cost, zone.revenue) for zone in land.zones if distance <= zone.reach]
        zone_cost, zone_revenue = zones[0] if zones else (0, 0)
        quotes = {}
        for size, building in agent.buildings.items():
            cost = building.cost + zone_cost + land.price_cost * round(10 + 90 * price)
            gross = building.revenue + zone_revenue
            premium = gross * agent.river_premium * 0.5 ** (2 * slot.to_river / land.river_halving_metres)
            income = (gross - building.running_cost + building.rent + premium) * (1 + agent.land_gain * price)
            quotes[size] = cost, income
        return quotes

    def add(self, name, slot, size, month):
        self.assets[slot] = Asset(slot, name, size, *self.quotes[name, slot][size], month)

    def owned(self, name):
        return [asset for asset in self.assets.values() if asset.agent == name]

    def nearness(self, slot, name):
        distances = [abs(self.slots[slot].at - self.slots[asset.slot].at) for asset in self.owned(name)]
        return math.exp(-min(distances, default=math.inf) / self.settings.rent_transfer.distance)

    def transfer(self, name):
        rule = self.settings.rent_transfer
        if not rule.enabled or name not in (rule.payer, rule.receiver):
            return 0.0
        paid = sum(
            rule.rate * asset.cost * self.nearness(asset.slot, rule.receiver) for asset in self.owned(rule.payer)
        )
        return paid if name == rule.receiver else -paid

    def income(self, name):
        return sum(asset.income for asset in self.owned(name)) + self.transfer(name)

    def in_range(self, slot, month):
        return any(
            month >= hub.first_month
            and abs(self.slots[slot].at - position) <= hub.radius + hub.growth * (month - hub.first_month)
            for position, hub in self.hubs
        )

    def too_close(self, slot, other):
        return abs(self.slots[slot].at - self.slots[other].at) < self.settings.spacing

    def sizes_on(self, name, slot):
        """The sizes that an agent may put on a slot, once it is in range, with their cost and income."""
        agent = self.settings.agents[name]
        site = self.slots[slot]
        on_bank = site.north_bank == (agent.hub == next(iter(self.settings.hubs)))
        if slot in self.assets or not (on_bank or agent.crosses_river):
            return {}
        if self.settings.spacing and any(self.too_close(slot, other) for other in self.assets):
            return {}
        quotes = self.quotes[name, slot]
        return {size: quotes[size] for size in quotes if site.level >= agent.buildings[size].min_level}

    def candidates(self):
        offered = {slot: self.sizes_on(self.acting, slot) for slot in range(len(self.slots))}
        return {slot: sizes for slot, sizes in offered.items() if sizes and self.in_range(slot, self.month)}

    def missing(self, size):
        needed = self.settings.types[size].requires
        return None if needed in [asset.size for asset in self.owned(self.acting)] else needed

    def is_legal(self, slot, size):
        sizes = self.sizes_on(self.acting, slot)
        return (
            size in sizes
            and self.in_range(slot, self.month)
            and self.missing(size) is None
            and sizes[size][0] <= self.budget[self.acting] + self.settings.max_debt
        )

    def step(self, picks):
        """`picks` are (slot, size). Returns each agent's reward."""
        settings = self.settings
        name = self.acting
        budget_before = dict(self.budget)
        income_before = self.income(name)
        transfer_before = {other: self.transfer(other) for other in self.names}
        months_left = settings.months - self.month
        built = []
        for slot, size in picks:
            assert self.is_legal(slot, size)
            self.add(name, slot, size, self.month)
            built.append(self.assets[slot])
            self.budget[name] -= built[-1].cost
        cost = sum(asset.cost for asset in built)
        penalty = settings.debt_penalty_coef * max(0, -(budget_before[name] + income_before - cost))
        self.penalties[name] += penalty
        self.turn += 1
        if not settings.same_month or self.turn % len(self.names) == 0:
            self.month += 1
            for other in self.names:
                self.history[other].append(self.income(other))
                self.budget[other] += self.history[other][-1]

        if settings.reward == "monthly":
            raw = dict.fromkeys(self.names, 0.0)
            raw[name] = income_before - cost + 0.5 * len(self.owned(name))
            raw[name] += sum(settings.types[asset.size].bonus for asset in built if settings.size_bonus)
        elif settings.reward == "cash_flow":
            raw = {other: self.budget[other] - budget_before[other] for other in self.names}
        else:
            raw = {other: (self.transfer(other) - transfer_before[other]) * months_left for other in self.names}
            for order, asset in enumerate(built):
                raw[name] += settings.pick_weight**order * (asset.income * months_left - asset.cost)
        raw[name] -= penalty
        clip = settings.reward_clip if settings.reward == "monthly" else math.inf
        return [max(-clip, min(clip, raw[other] / settings.reward_scale)) for other in self.names]

    def scores(self):
        agents = self.settings.agents
        return [self.budget[name] - agents[name].budget - self.penalties[name] for name in self.names]

    def observe(self):
        """The arrays of a turn, as lists under their names."""
        settings = self.settings
        name = self.acting
        left = 1 - self.month / settings.months
        when = [float(other == name) for other in self.names]
        when += [left, *(math.exp(-((7 * left - bump) ** 2)) for bump in range(8))]
        outlooks = {other: self.outlook(other) for other in (self.names if settings.central_critic else [name])}
        return self.action_mask() | {
            "features": when + outlooks[name],
            "critic": when + [value for outlook in outlooks.values() for value in outlook],
            "seat": self.names.index(name),
        }

    def action_mask(self):
        settings = self.settings
        types = list(self.settings.types)
        candidates = self.candidates()
        budget = self.budget[self.acting] + settings.max_debt
        transfer = settings.rent_transfer
        rates = [income / cost for sizes in candidates.values() for cost, income in sizes.values()]
        best_rate = max(rates, default=0)
        missing = [self.missing(size) for size in types]
        action_mask = {"legal": [], "cost": [], "priority": [], "points": [], "conflicts": []}
        for slot in range(len(self.slots)):
            sizes = candidates.get(slot, {})
            features = []
            for size in types:
                features += self.describe(*sizes[size], budget, best_rate) if size in sizes else [0.0] * 6
            if transfer.enabled:
                other = {transfer.payer: transfer.receiver, transfer.receiver: transfer.payer}.get(self.acting)
                features.append(self.nearness(slot, other) if sizes else 0.0)
            action_mask["points"].append(features)
            action_mask["legal"].append([size in sizes for size in types])
            action_mask["cost"].append([sizes[size][0] if size in sizes else 0.0 for size in types])
            action_mask["priority"].append(
                max([0.0, *(income / cost for cost, income in sizes.values() if cost <= budget)])
            )
            rivals = candidates if sizes and settings.spacing else []
            action_mask["conflicts"].append(
                [other for other in rivals if other != slot and self.too_close(slot, other)]
            )
        return action_mask | {"budget": budget, "requires": [types.index(size) if size else -1 for size in missing]}

    def describe(self, cost, income, budget, best_rate):
        net_value = income * (self.settings.months - self.month) - cost
        rate = income / cost
        gap = min(4, (best_rate - rate) * 100)
        return [float(cost <= budget), cost / 3000, income / 300, net_value / 4000, (rate - 0.125) * 40, gap]

    def coming_turns(self, name):
        """The months of an agent's turns from now on, including the first after the game."""
        count = len(self.names)
        months = []
        turn = self.turn + (self.names.index(name) - self.turn) % count
        while not months or months[-1] < self.settings.months:
            months.append(turn // count if self.settings.same_month else turn)
            turn += count
        return months

    def outlook(self, name):
        months = self.settings.months
        turns = self.coming_turns(name)
        income = self.income(name)
        outlook = [min(4, self.budget[name] / 1e4), income / 1e4, income * (months - self.month) / 1e5]
        outlook += [len(self.owned(name)) / 30, max(0, months - turns[0]) / 15]
        horizons = [[], [], [], []]
        for slot in range(len(self.slots)):
            if not (quotes := self.sizes_on(name, slot).values()):
                continue
            wait = next((wait for wait, month in enumerate(turns[:-1]) if self.in_range(slot, month)), None)
            if wait is None:
                continue
            by_rate = max(((income / cost, cost) for cost, income in quotes), key=first)
            by_value = max(((income * (months - turns[wait]) - cost, cost) for cost, income in quotes), key=first)
            if by_value[0] > 0:
                horizons[min(wait, 3)].append((by_rate, by_value))
        for builds in horizons:
            rates = sorted((by_rate for by_rate, _ in builds), key=first, reverse=True)[:4]
            values = sorted((by_value for _, by_value in builds), key=first, reverse=True)[:4]
            for (rate, rate_cost), (value, value_cost) in zip(rates, values, strict=True):
                outlook += [(rate - 0.125) * 40, rate_cost / 3000, value / 4000, value_cost / 3000]
            outlook += [0.0] * 4 * (4 - len(rates)) + [math.log(1 + len(builds)) / 3]
        return outlook


def first(pair):
    return pair[0]
