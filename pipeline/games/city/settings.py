"""The city's settings. The defaults are the spatial economy; `conf/env/city.yaml` explains each key."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from pipeline.settings import Settings, ranged, require

Point = tuple[float, float]
LOWEST_GENERATED_LEVEL = 3
MAX_MONEY = 1e12
_NAME = re.compile(r"\w[\w-]*")


@dataclass(frozen=True, kw_only=True)
class Building(Settings):
    """One agent's terms for one type: what it costs once, and what it brings and costs each month."""

    cost: float = ranged(1000.0, 0, MAX_MONEY, above=True)
    revenue: float = ranged(0.0, 0, MAX_MONEY)
    running_cost: float = ranged(0.0, 0, MAX_MONEY)
    rent: float = ranged(0.0, -MAX_MONEY, MAX_MONEY)
    min_level: int = ranged(0, 0, 100)


@dataclass(frozen=True, kw_only=True)
class Agent(Settings):
    """A player: its hub, its starting budget, and its terms for each of the types that it may build."""

    hub: str
    buildings: dict[str, Building]
    budget: float = ranged(10000.0, 0, MAX_MONEY)
    crosses_river: bool = False
    land_gain: float = ranged(0.0, 0, 100)
    river_premium: float = ranged(0.0, 0, 100)
    id_rank: int = 2


@dataclass(frozen=True, kw_only=True)
class BuildingType(Settings):
    """A type of building. It `requires` owning another type, and `bonus` is its reward under `size_bonus`."""

    requires: str | None = None
    bonus: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Hub(Settings):
    """A centre of growth. From `first_month` its range is `radius`, and widens by `growth` each month."""

    position: Point | None = None
    first_month: int = ranged(0, 0, 600)
    radius: float = ranged(5.0, 0)
    growth: float = ranged(1.5, 0)


@dataclass(frozen=True, kw_only=True)
class Zone(Settings):
    """A ring around the hubs, out to `reach`, that adds to a building's cost and revenue."""

    reach: float = ranged(0.0, 0)
    cost: float = ranged(0.0, 0, MAX_MONEY)
    revenue: float = ranged(0.0, 0, MAX_MONEY)


@dataclass(frozen=True, kw_only=True)
class Land(Settings):
    """How a slot's place sets its price and its river premium. Zone costs and revenues end with the last zone."""

    price_cost: float = ranged(11.0, 0, MAX_MONEY)
    price_sigma: float = ranged(16.0, 0, above=True)
    river_halving_metres: float = ranged(120.0, 0, above=True)
    zones: tuple[Zone, ...] = (
        Zone(reach=20.0, cost=200.0, revenue=80.0),
        Zone(reach=50.0, cost=100.0, revenue=40.0),
    )

    def check(self) -> None:
        ordered = all(inner.reach < outer.reach for inner, outer in pairwise(self.zones))
        require(ordered, "zones must be listed from the nearest reach to the farthest")


@dataclass(frozen=True, kw_only=True)
class Generator(Settings):
    """How maps are made from seeds. `level_shares` are the shares of the slots at level 3, 4 and so on."""

    slots_per_hub: int = ranged(100, 1, 2000)
    reach: float = ranged(32.0, 1, 60)
    hub_distance: tuple[float, float] = (40.0, 50.0)
    level_shares: tuple[float, ...] = (0.74, 0.10, 0.16)

    def check(self) -> None:
        low, high = self.hub_distance
        require(10 <= low <= high <= 80, f"hub_distance must be [least, most] in 10 to 80, got {low}, {high}")
        require(
            abs(sum(self.level_shares) - 1) < 1e-6 and min(self.level_shares) >= 0,
            f"level_shares must be shares that add up to 1, got {list(self.level_shares)}",
        )


@dataclass(frozen=True, kw_only=True)
class Standing(Settings):
    """A building that is there before the first month. It costs nothing and pays as any other."""

    agent: str
    type: str
    slot: int | None = ranged(None, 0)
    position: Point | None = None

    def check(self) -> None:
        require((self.slot is None) != (self.position is None), "give either slot or position")


@dataclass(frozen=True, kw_only=True)
class RentTransfer(Settings):
    """A monthly payment from one agent to another, which is larger where their buildings are near."""

    enabled: bool = False
    payer: str = "IND"
    receiver: str = "EDU"
    rate: float = ranged(0.03, 0, 1)
    distance: float = ranged(10.0, 0, above=True)


@dataclass(frozen=True, kw_only=True)
class Solver(Settings):
    """The limits of the search for the best plan and the bound."""

    gap: float = ranged(0.004, 0, 1)
    nodes: int = ranged(300, 1, 10**9)
    tight_variables: int = ranged(5000, 1)
    max_variables: int = ranged(50000, 1)


def _agents() -> dict[str, Agent]:
    industry = {
        "S": Building(cost=900.0, revenue=180.0, running_cost=100.0, rent=-25.0, min_level=3),
        "M": Building(cost=1500.0, revenue=320.0, running_cost=180.0, rent=-45.0, min_level=4),
        "L": Building(cost=2400.0, revenue=520.0, running_cost=300.0, rent=-70.0, min_level=5),
    }
    education = {
        "S": Building(cost=700.0, revenue=140.0, running_cost=70.0, rent=25.0),
        "M": Building(cost=1200.0, revenue=260.0, running_cost=120.0, rent=45.0),
        "L": Building(cost=1900.0, revenue=420.0, running_cost=190.0, rent=70.0),
    }
    return {
        "IND": Agent(hub="industry", buildings=industry, budget=15000.0, land_gain=0.25, river_premium=0.2, id_rank=1),
        "EDU": Agent(hub="campus", buildings=education, budget=10000.0, land_gain=0.1, river_premium=0.15, id_rank=0),
    }


def _types() -> dict[str, BuildingType]:
    return {"S": BuildingType(), "M": BuildingType(bonus=300.0), "L": BuildingType(bonus=800.0)}


@dataclass(frozen=True, kw_only=True)
class CitySettings(Settings):
    """The `env` section of a city. `agents` are in the order of play, and `types` in that of the action layout."""

    months: int = ranged(30, 1, 600)
    max_picks: int = ranged(5, 1, 64)
    same_month: bool = False
    max_debt: float = ranged(0.0, 0, MAX_MONEY)
    spacing: float = ranged(0.0, 0)
    central_critic: bool = True

    reward: Literal["monthly", "cash_flow", "npv"] = "npv"
    reward_scale: float = ranged(500.0, 0, above=True)
    reward_clip: float = ranged(5.0, 0, above=True)
    debt_penalty_coef: float = ranged(0.1, 0, 100)
    size_bonus: bool = False
    pick_weight: float = ranged(1.0, 0, 1, above=True)

    slots: str | None = None
    river: str | tuple[Point, ...] | None = None
    extent: tuple[float, float, float, float] | None = None
    unit: float | None = ranged(None, 0, above=True)
    standing: tuple[Standing, ...] = ()

    hubs: dict[str, Hub] = field(default_factory=lambda: {"industry": Hub(), "campus": Hub()})
    types: dict[str, BuildingType] = field(default_factory=_types)
    agents: dict[str, Agent] = field(default_factory=_agents)
    land: Land = Land()
    generator: Generator = Generator()
    rent_transfer: RentTransfer = RentTransfer()
    solver: Solver = Solver()

    def check(self) -> None:
        self._check_names()
        self._check_dependencies()
        if self.slots is None:
            self._check_generated()
        if self.extent is not None:
            left, bottom, right, top = self.extent
            require(left < right and bottom < top, "extent must be [least x, least y, most x, most y]")
        require(
            self.pick_weight == 1 or self.reward == "npv",
            f"pick_weight needs reward=npv: under {self.reward} a pick earns nothing but its cost",
        )
        require(
            self.same_month or self.months >= len(self.agents),
            f"months must be at least {len(self.agents)}, so that every agent acts",
        )

    def _check_names(self) -> None:
        for key, names in (("agents", self.agents), ("types", self.types), ("hubs", self.hubs)):
            require(1 <= len(names) <= 64, f"{key} needs 1 to 64 entries, got {len(names)}")
            for name in names:
                require(_NAME.fullmatch(name), f"{key}: {name!r} may hold only letters, digits, _ and -")
        for name, agent in self.agents.items():
            _require_among(f"agents.{name}.hub", agent.hub, self.hubs)
            require(agent.buildings, f"agents.{name}.buildings needs at least one type")
            for kind in agent.buildings:
                _require_among(f"agents.{name}.buildings", kind, self.types)
        for building in self.standing:
            _require_among("standing: agent", building.agent, self.agents)
            _require_among("standing: type", building.type, self.agents[building.agent].buildings)
        transfer = self.rent_transfer
        if transfer.enabled:
            _require_among("rent_transfer.payer", transfer.payer, self.agents)
            _require_among("rent_transfer.receiver", transfer.receiver, self.agents)
            require(transfer.payer != transfer.receiver, "rent_transfer needs two different agents")

    def _check_dependencies(self) -> None:
        for name in self.types:
            chain = [name]
            while (needed := self.types[chain[-1]].requires) is not None:
                _require_among(f"types.{chain[-1]}.requires", needed, self.types)
                require(needed not in chain, f"types require each other: {' -> '.join([*chain, needed])}")
                chain.append(needed)

    def _check_generated(self) -> None:
        given = [key for key in ("river", "extent", "unit") if getattr(self, key) is not None]
        given += [f"hubs.{name}.position" for name, hub in self.hubs.items() if hub.position]
        given += ["a standing building's position" for building in self.standing if building.position][:1]
        require(not given, f"{', '.join(given)}: this describes a map of your own, so set env.slots=FILE too")
        require(len(self.hubs) == 2, "a generated map has two hubs, one a bank. For others, set env.slots")


def _require_among(key: str, name: str, known: Collection[str]) -> None:
    require(name in known, f"{key}: {name!r} is not one of {', '.join(known)}")
