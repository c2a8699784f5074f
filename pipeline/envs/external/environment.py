"""A user's Gymnasium or PettingZoo environment as an `Environment`."""

import os
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from pipeline.actions.constraints import PickRules, random_picks
from pipeline.envs.contract import BatchEnv, Environment
from pipeline.envs.external import building
from pipeline.envs.external.batch import EXPERT, LocalBatch
from pipeline.envs.external.blueprint import survey
from pipeline.envs.external.codec import Codec
from pipeline.envs.external.drivers import Driver, GymDriver, ZooDriver, drive
from pipeline.envs.external.generators import seed_globals, set_aside
from pipeline.envs.external.guard import BUILDING, Guard
from pipeline.envs.external.settings import GymSettings, PettingZooSettings
from pipeline.envs.external.sources import user_files
from pipeline.envs.external.stepping import Seeding
from pipeline.envs.external.workers import WorkerBatch
from pipeline.envs.loading import describe_environment
from pipeline.errors import EnvironmentFault, InputError
from pipeline.parsing import locate, parse
from pipeline.settings import require

TRIAL_STEPS = 64
TRIAL_SECONDS = 0.5
SLOW_STEP_SECONDS = 0.002
"""From here on, a step costs far more than its trip to a worker."""


@dataclass(frozen=True)
class Given:
    """Objects that `wrap` passes in place of the names in the settings. They cannot reach a worker."""

    name: str | None = None
    build: building.Build | None = None
    expert: Callable[[Any, Any], Any] | None = None


class ExternalEnvironment(Environment):
    settings: GymSettings
    codec: Codec
    driver_type: ClassVar[type[Driver]]

    def __init__(self, settings: GymSettings, given: Given | None = None) -> None:
        super().__init__(settings)
        self._given = given = given or Given()
        self._name = given.name or settings.id or settings.factory or ""
        require(self._name, "name the environment with env.id=ID or env.factory=module:callable")
        self._portable = given == Given() and os.name == "posix"
        require(
            self._portable or settings.workers in (0, "auto"),
            "workers build their own environments, on Linux or macOS: name the environment and the expert "
            "as an id or module:callable, or set workers=0",
        )
        try:
            self._survey()
        except InputError as error:
            raise error if self._name in str(error) else InputError(f"{self._name}: {error}") from error.__cause__
        self.spec, self.codec, self.notes = self.blueprint.spec, self.blueprint.codec, self.blueprint.notes
        self.experts = (EXPERT,) if self._expert else ()

    def _survey(self) -> None:
        settings, guard = self.settings, self.guard()
        with set_aside(np.random.MT19937(0)), guard:
            seed_globals(0)
            self._build = self._given.build or self._builder()
            self._expert = locate(settings.expert, "env.expert") if settings.expert else self._given.expert
            require(self._expert is None or callable(self._expert), "env.expert must name a function")
            guard.at(BUILDING)
            driver = self._driver()
            with closing(driver.env):
                self.blueprint = survey(driver, settings, guard)
            self._modules = [type(layer).__module__ for layer in driver.layers]

    def _builder(self) -> building.Build:
        settings = self.settings
        if settings.factory:
            return building.from_factory(locate(settings.factory, "env.factory"), settings.kwargs)
        from_id = building.GymId if self.driver_type is GymDriver else building.from_zoo_id
        return from_id(self._name, settings.kwargs)

    def _driver(self) -> Driver:
        driver = drive(self._build())
        remedy = "experiment=gym" if isinstance(driver, GymDriver) else "experiment=pettingzoo"
        require(isinstance(driver, self.driver_type), f"this is a {driver.library} environment: use {remedy}")
        return driver

    def guard(self) -> Guard:
        return Guard(self._name, self.settings.timeout)

    def make(self, size: int, *, strict: bool = False) -> BatchEnv:
        if workers := self._workers(size, strict):
            return self._remote(size, workers, strict, seeded=True)
        return self.local(size, strict, "apart" if strict else self._trial[0], self.guard())

    def make_unseeded(self, size: int) -> BatchEnv:
        if workers := self._workers(size, strict=True):
            return self._remote(size, workers, strict=True, seeded=False)
        return self.local(size, True, "none", self.guard())

    def local(self, size: int, strict: bool, seeding: Seeding, guard: Guard) -> LocalBatch:
        """A batch in this process."""
        built: dict[int, Any] = {}

        def build() -> Driver:
            driver = self._driver()
            inner = driver.layers[-1]
            require(id(inner) not in built, f"{self._name} returned the same object twice: build a new one")
            built[id(inner)] = inner
            return driver

        limit = self.settings.max_episode_steps
        batch = LocalBatch(self.blueprint, build, guard, size=size, strict=strict, seeding=seeding, max_steps=limit)
        batch.advisor = self._expert
        return batch

    def _remote(self, size: int, workers: int, strict: bool, seeded: bool) -> WorkerBatch:
        section = describe_environment(self)
        return WorkerBatch(self.spec, section, size=size, workers=workers, strict=strict, seeded=seeded)

    def _workers(self, size: int, strict: bool) -> int:
        if self.settings.workers != "auto":
            return min(self.settings.workers, size)
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        if strict or not self._portable or min(cores, size) < 2:
            return 0
        return min(cores, size) if self._trial[1] >= SLOW_STEP_SECONDS else 0

    @cached_property
    def _trial(self) -> tuple[Seeding, float]:
        """A little random play shows whether the global generators are used, and the seconds a step takes."""
        rng, rules, row = np.random.default_rng(0), PickRules.of(self.spec.actions), np.zeros(1, np.int64)
        seconds: list[float] = []
        with set_aside(np.random.MT19937(0)), self.local(1, False, "watched", self.guard()) as batch:
            try:
                batch.reset(row, row)
                while len(seconds) < TRIAL_STEPS and sum(seconds) < TRIAL_SECONDS:
                    picks = random_picks(batch.observe().offer, rules, rng, batch.refiner(row))
                    started = time.perf_counter()
                    outcome = batch.step(picks)
                    if outcome.duration[0]:
                        seconds.append(time.perf_counter() - started)
                    if outcome.done[0]:
                        batch.reset(row, row + len(seconds))
            except EnvironmentFault:  # left for the caller's own episodes to meet, with their seeds
                return "apart", 0.0
            return batch.seeding, float(np.median(seconds))

    def sources(self) -> list[Path]:
        names = (self.settings.id, self.settings.factory, self.settings.expert)
        return user_files([*self._modules, *(name.partition(":")[0] for name in names if name and ":" in name)])


class GymEnvironment(ExternalEnvironment):
    settings_type = GymSettings
    driver_type = GymDriver


class PettingZooEnvironment(ExternalEnvironment):
    settings_type = PettingZooSettings
    driver_type = ZooDriver


def wrap(source: Any, **settings: Any) -> ExternalEnvironment:
    """An `Environment` from an environment, a function that builds one, an id, or `module:callable`.

    `settings` are the keys of the `env` section, and `expert` may be a function. Unless `workers` is given,
    everything stays in this process.
    """
    expert = settings.pop("expert") if callable(settings.get("expert")) else None
    settings.setdefault("workers", 0)
    given = Given(expert=expert)
    if isinstance(source, str) and not _is_reference(source):
        settings["id"] = source
        kind = PettingZooEnvironment if building.zoo_ids(source) else GymEnvironment
        return kind(parse(kind.settings_type, settings), given)
    kwargs = settings.get("kwargs", {})
    if isinstance(source, str):
        settings["factory"] = name = source
        build = building.from_factory(locate(source, "factory"), kwargs)
    elif callable(source):
        name = getattr(source, "__name__", type(source).__name__)
        build = building.from_factory(source, kwargs)
    else:
        require(not kwargs, "kwargs need a factory or an id, but this environment is already built")
        name, build = type(getattr(source, "unwrapped", source)).__name__, building.from_instance(source)
    driver = _sample(name, build, settings.get("timeout", GymSettings.timeout))
    kind = GymEnvironment if isinstance(driver, GymDriver) else PettingZooEnvironment
    if not isinstance(source, str):
        given = Given(name if name.isidentifier() else type(driver.layers[-1]).__name__, build, expert)
    return kind(parse(kind.settings_type, settings), given)


def _is_reference(text: str) -> bool:
    """`module:callable`, as against Gymnasium's `module:Name-v0`."""
    return ":" in text and all(part.isidentifier() for part in text.partition(":")[2].split("."))


def _sample(name: str, build: building.Build, timeout: float) -> Driver:
    """An instance that is built only to show its kind, and closed."""
    with set_aside(np.random.MT19937(0)), Guard(name, parse(GymSettings, {"timeout": timeout}).timeout):
        driver = drive(build())
        driver.env.close()
    return driver
