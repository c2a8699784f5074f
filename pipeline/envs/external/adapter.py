"""What the adapters of Gymnasium and PettingZoo share: detection, and the making of batches."""

import os
import pickle
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pipeline.actions.constraints import PickRules, random_picks
from pipeline.envs.contract import BatchEnv, Environment, Unsupported
from pipeline.envs.external import builders
from pipeline.envs.external.branching_batch import BranchingBatch
from pipeline.envs.external.codec import Codec
from pipeline.envs.external.detection import detect_blueprint
from pipeline.envs.external.drivers import Driver, GymDriver, drive
from pipeline.envs.external.generators import preserve_global_rngs, seed_globals
from pipeline.envs.external.guard import ConstructionError, Guard
from pipeline.envs.external.information import declared_information
from pipeline.envs.external.local_batch import EXPERT, LocalBatch
from pipeline.envs.external.randomness import draws_random_numbers, resets_to_one_state
from pipeline.envs.external.settings import MAX_WORKERS, GymSettings, PettingZooSettings
from pipeline.envs.external.source_files import user_files
from pipeline.envs.external.stepping_batch import Seeding
from pipeline.envs.external.torch_modes import UserModes
from pipeline.envs.external.worker_batch import WorkerBatch
from pipeline.envs.external.worker_process import Worker, start_workers
from pipeline.envs.protocols import refiner
from pipeline.errors import EnvironmentFault, InputError, MaskwrightError
from pipeline.references import locate, require_player_function
from pipeline.settings import require

TRIAL_STEPS = 64
TRIAL_SECONDS = 0.5
SLOW_STEP_SECONDS = 0.002
"""From here on, a step costs far more than its trip to a worker."""


@dataclass(frozen=True)
class PassedObjects:
    """Objects that `wrap` passes in place of the names in the settings. They cannot reach a worker."""

    name: str | None = None
    build: builders.Build | None = None
    expert: Callable[[Any, Any], Any] | None = None
    factory: Callable[..., Any] | None = None


class Trial(NamedTuple):
    """What a little random play showed: how the global generators must be treated, and the time of one step."""

    seeding: Seeding
    step_seconds: float


class ExternalEnvironment(Environment):
    """A user's environment as an `Environment`. Construction inspects one instance; `make` builds batches.

    `blueprint` holds what the inspection found.
    """

    settings: GymSettings
    codec: Codec
    driver_type: ClassVar[type[Driver]]

    def __init__(self, settings: GymSettings, given: PassedObjects | None = None) -> None:
        super().__init__(settings)
        given = given or PassedObjects()
        self._passed = given
        self._name = given.name or settings.id or settings.factory or ""
        require(self._name, "name the environment with env.id=ID or env.factory=module:callable")
        self._portable = given == PassedObjects() and hasattr(os, "fork")
        require(
            self._portable or settings.workers in (0, "auto"),
            "workers build their own environments, on Linux or macOS: name the environment and the expert "
            "as an id or module:callable, or set workers=0",
        )
        self._modules: list[str] = []
        self._modes = UserModes()
        self._latest_batch: weakref.ref[LocalBatch | WorkerBatch] | None = None
        try:
            self.import_code()
            refusal = self._detect()
        except InputError as error:
            raise error if self._name in str(error) else InputError(f"{self._name}: {error}") from error.__cause__
        self.spec = self.blueprint.spec
        self.codec = self.blueprint.codec
        self.notes = self.blueprint.notes
        self.step_limit = settings.max_episode_steps
        self.experts = (EXPERT,) if self._expert else ()
        if refusal and settings.workers == "each":  # the limit may hold for one process only
            refusal = self._refusal_across_processes()
        self.single_instance = settings.single_instance or bool(refusal)
        if refusal:
            self.notes += (
                f"A second instance failed while one was open ({refusal}), so one is used at a time. If the limit "
                "holds for each process only, env.workers=each lifts it. env.single_instance=true skips the attempt.",
            )

    def __getstate__(self) -> dict[str, Any]:
        """A worker gets what detection found, and imports the user's code for itself."""
        return vars(self) | {"_build": None, "_expert": None, "_latest_batch": None}

    def import_code(self) -> None:
        """Import the user's factory and expert. No instance is built."""
        settings = self.settings
        with preserve_global_rngs(np.random.MT19937(0)), self.guard():
            seed_globals(0)
            self._build = self._builder()
            self._expert = locate(settings.expert, "env.expert") if settings.expert else self._passed.expert
            if self._expert is not None:
                name = settings.expert or getattr(self._expert, "__name__", "the expert")
                require_player_function(self._expert, name, "env.expert")
            for module in self._modules:  # known in a worker, which imports them once for all of its forks
                with suppress(ImportError):
                    import_module(module)

    def _detect(self) -> str | None:
        """Sets the blueprint. Returns why a second instance cannot be open beside the first, if it cannot."""
        guard = self.guard()
        with preserve_global_rngs(np.random.MT19937(0)), ExitStack() as opened:
            with guard:
                seed_globals(0)
                driver = self._driver()
                opened.callback(self._close, driver)
                self.blueprint = detect_blueprint(driver, self.settings, guard)
            if isinstance(self.settings, PettingZooSettings):
                self.information = declared_information(driver, self.settings.information)
            self._modules = [type(layer).__module__ for layer in driver.layers]
            return None if self.settings.single_instance else self._refusal_of_second()

    def _close(self, driver: Driver) -> None:
        with self.guard():
            driver.env.close()

    def _refusal_of_second(self) -> str | None:
        """Some simulators connect only when they are reset, so the second instance is reset too."""
        guard = self.guard()
        try:
            with guard:
                second = self._driver(self.blueprint.translated)
                with closing(second.env):
                    guard.at("reset()", 0)
                    second.reset(0)
        except MaskwrightError as error:
            return str(error).removeprefix(f"{self._name}: ")
        return None

    def _refusal_across_processes(self) -> str | None:
        try:
            with self._remote(2, strict=False, seeded=True) as batch:
                batch.reset(np.arange(2), np.zeros(2, np.int64))
        except MaskwrightError as error:
            return str(error).removeprefix(f"{self._name}: ")
        return None

    def _builder(self) -> builders.Build:
        return self._passed.build or self._builder_of_kwargs()(self.settings.kwargs)

    def _builder_of_kwargs(self) -> Callable[[dict[str, Any]], builders.Build]:
        settings = self.settings
        if factory := self._passed.factory or (settings.factory and locate(settings.factory, "env.factory")):
            return partial(builders.from_factory, factory)
        return partial(builders.GymId if self.driver_type is GymDriver else builders.from_zoo_id, self._name)

    def _driver(self, translated: bool = False) -> Driver:
        driver = drive(self._build(), translated)
        remedy = "experiment=gym" if isinstance(driver, GymDriver) else "experiment=pettingzoo"
        require(isinstance(driver, self.driver_type), f"this is a {driver.library} environment: use {remedy}")
        return driver

    def guard(self) -> Guard:
        """A new context for calls into the user's code."""
        return Guard(self._name, self.settings.timeout, self._modes)

    def most_rows(self, wanted: int) -> int:
        return super().most_rows(min(wanted, MAX_WORKERS) if self.settings.workers == "each" else wanted)

    def make(self, size: int, *, strict: bool = False) -> BatchEnv:
        return self._open(size, strict, seeded=True)

    def make_unseeded(self, size: int) -> BatchEnv:
        return self._open(size, strict=True, seeded=False)

    def _open(self, size: int, strict: bool, seeded: bool) -> BatchEnv:
        self._require_room(size)
        batch: LocalBatch | WorkerBatch
        if self._workers(size, strict):
            batch = self._remote(size, strict, seeded)
        elif seeded:
            batch = self.local(size, strict, "apart" if strict else self._trial.seeding, self.guard())
        else:
            batch = self.local(size, strict, "none", self.guard())
        self._latest_batch = weakref.ref(batch)
        return batch

    def _require_room(self, size: int) -> None:
        if self.single_instance:
            latest = self._latest_batch() if self._latest_batch else None
            alone = f"{self._name} allows one instance at a time"
            require(size == 1, f"{alone}, but {size} were asked for")
            require(latest is None or latest.closed, f"{alone}: close the open batch before making another")
        require(
            size == self.most_rows(size),
            f"env.workers=each starts a process for each of {size} instances; the limit is {MAX_WORKERS}. "
            "Lower ppo.num_envs",
        )

    def local(self, size: int, strict: bool, seeding: Seeding, guard: Guard) -> LocalBatch:
        """A batch in this process."""
        built: dict[int, Any] = {}

        def build() -> Driver:
            driver = self._driver(self.blueprint.translated)
            inner = driver.layers[-1]
            require(id(inner) not in built, f"{self._name} returned the same object twice: build a new one")
            built[id(inner)] = inner
            return driver

        limit = self.settings.max_episode_steps
        try:
            batch = BranchingBatch(
                self.blueprint, build, guard, size=size, strict=strict, seeding=seeding, max_steps=limit
            )
        except ConstructionError as error:
            raise InputError(
                f"{error}. An earlier instance was built without this error. If instances get in each other's way, "
                "set env.single_instance=true, or env.workers=each for a fresh process each"
            ) from error.__cause__
        batch.user_expert = self._expert
        return batch

    def _remote(self, size: int, strict: bool, seeded: bool) -> WorkerBatch:
        forked = self.settings.workers == "each"
        counts = [size] if forked else [1] * self._workers(size, strict)
        pickled = pickle.dumps(self)

        def start() -> Iterator[Worker]:
            for count in counts:
                yield from start_workers(self._name, self.settings.timeout, pickled, count)

        return WorkerBatch(self.spec, start, size=size, strict=strict, seeded=seeded)

    def _workers(self, size: int, strict: bool) -> int:
        if self.settings.workers == "each":
            return size
        if self.settings.workers != "auto":
            return min(self.settings.workers, size)
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        if strict or not self._portable or min(cores, size) < 2:
            return 0
        return min(cores, size) if self._trial.step_seconds >= SLOW_STEP_SECONDS else 0

    @cached_property
    def _trial(self) -> Trial:
        """Play at random for a moment, in one instance."""
        rng = np.random.default_rng(0)
        rules = PickRules.of(self.spec.actions)
        row = np.zeros(1, np.int64)
        seconds: list[float] = []
        with preserve_global_rngs(np.random.MT19937(0)), self.local(1, False, "watched", self.guard()) as batch:
            try:
                batch.reset(row, row)
                while len(seconds) < TRIAL_STEPS and sum(seconds) < TRIAL_SECONDS:
                    picks = random_picks(batch.observe().action_mask, rules, rng, refiner(batch, row))
                    started = time.perf_counter()
                    step_result = batch.step(picks)
                    if step_result.duration[0]:
                        seconds.append(time.perf_counter() - started)
                    if step_result.done[0]:
                        batch.reset(row, row + len(seconds))
            except EnvironmentFault:  # left for the caller's own episodes to meet, with their seeds
                return Trial("apart", 0.0)
            return Trial(batch.seeding, float(np.median(seconds)))

    def is_same_instance(self, seed: int, other: int) -> bool:
        try:
            with self.local(1, False, "apart", self.guard()) as batch:
                return resets_to_one_state(batch, 0, np.array([seed, other]))
        except Unsupported:
            return seed == other

    def draws_after_reset(self, seed: int, picks: np.ndarray) -> bool:
        try:
            with self.local(1, False, "apart", self.guard()) as batch:
                return draws_random_numbers(batch, 0, seed, picks, {})
        except Unsupported:
            return True

    def sources(self) -> list[Path]:
        names = (self.settings.id, self.settings.factory, self.settings.expert)
        return user_files([*self._modules, *(name.partition(":")[0] for name in names if name and ":" in name)])
