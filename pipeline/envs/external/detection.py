"""Inspects a spare instance of an environment: its spaces, its API, and the source and form of its mask."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from gymnasium import Space, spaces

from pipeline.envs.contract import EnvSpec
from pipeline.envs.external import old_api
from pipeline.envs.external.blueprint import Blueprint
from pipeline.envs.external.codec import Codec
from pipeline.envs.external.drivers import DURATION, TERMINATED, TRUNCATED, Driver, GymDriver, ZooDriver
from pipeline.envs.external.flat_actions import FlatActions
from pipeline.envs.external.flat_masks import BIT_FORMS
from pipeline.envs.external.generators import seed_spaces
from pipeline.envs.external.guard import BUILDING, Guard, Hang
from pipeline.envs.external.mask_candidates import find_mask_candidates
from pipeline.envs.external.mask_sources import METHOD, USUAL, MaskSource, usual_sources
from pipeline.envs.external.measures import objective_of
from pipeline.envs.external.pick_actions import PickActions, mask_keys
from pipeline.envs.external.pick_space import PickSpace
from pipeline.envs.external.settings import GymSettings, PettingZooSettings
from pipeline.envs.external.spaces import BOUNDS_WAIVER, bounded_scale, feature_map, flat_actions, walk
from pipeline.errors import InputError
from pipeline.settings import require

FAULTS = (Exception, SystemExit, Hang)
MAX_STATE = 65_536
MAX_PICKS = 4096
MAX_PROBES = 64
"""Decisions that are played in search of a 2, which marks Gymnasium's form of a MultiBinary mask."""


def detect_blueprint(driver: Driver, settings: GymSettings, guard: Guard) -> Blueprint:
    """Find out all that is needed to build batches. Call it inside the guard.

    The instance is reset, since a mask in `info` shows no earlier, and is stepped a little.
    """
    return _Detector(driver, settings, guard).blueprint()


class _Detector:
    """The steps of `detect_blueprint`, on one instance."""

    def __init__(self, driver: Driver, settings: GymSettings, guard: Guard) -> None:
        self.driver = driver
        self.settings = settings
        self.guard = guard
        self._reset_needs_translation = False
        self.may_step = settings.workers in (0, "auto")  # whoever asks for workers may fear a crash in `step`

    def blueprint(self) -> Blueprint:
        """Run the steps in order."""
        driver = self.driver
        settings = self.settings
        observation_space, action_space = _shared_spaces(driver)
        flat = None if isinstance(action_space, PickSpace) else flat_actions(action_space)
        feature_map(observation_space, settings)  # a space that is refused needs no reset
        _require_methods(driver)
        self._first_reset()
        source, others = self._sources(flat)
        actions = self._with_form(flat, source) if flat else self._pick_actions(action_space, source)
        names = _action_names(driver, settings)
        if flat:
            self._try_step(actions, source)
        self.guard.at(BUILDING)
        state_size, state_scale, state_notes = _state(driver)
        codec = Codec(
            feature_map(observation_space, settings, source.path if source and source.place == "obs" else ()),
            actions,
            masked=source is not None,
            frame_stack=settings.frame_stack,
            seats=driver.seats,
            normalise_points=settings.normalise and isinstance(actions, PickActions) and bool(actions.features),
            critic_features=state_size,
        )
        action_spec = actions.spec(names, settings.layout_version, settings.exclusive)
        rivals = isinstance(settings, PettingZooSettings) and settings.seats == "rivals" and len(driver.seats) > 1
        objective = objective_of(settings.objective, settings.minimise)
        spec = EnvSpec(self.guard.name, action_spec, codec.observation_spec, driver.seats, rivals, objective)
        return Blueprint(
            spec=spec,
            codec=codec,
            observation_space=observation_space,
            action_space=action_space,
            mask_source=source,
            other_sources=others,
            check_bounds=settings.check_bounds,
            translated=self._needs_translation(),
            state_scale=state_scale,
            objective=settings.objective,
            notes=state_notes + self._notes(source, actions),
        )

    def _first_reset(self) -> None:
        """Reset the instance, and find out whether its `reset` follows the old API.

        The signature says whether it takes a seed. What it returns shows only in a call, so a reset that fails is tried
        again under translation. The first error stands unless the translator then meets a trait of the old API.
        """
        driver = self.driver
        seed_spaces(driver.samplers(), 0)
        self.guard.at("reset()", 0)
        if isinstance(driver, GymDriver) and not driver.translator and old_api.hides_seedless_reset(driver.env):
            driver.translate()
        try:
            driver.reset(0)
        except Exception:
            if not isinstance(driver, GymDriver) or driver.translator:
                raise
            driver.translate()
            driver.reset(0)
            if not driver.old_traits:
                raise
        self._reset_needs_translation = isinstance(driver, GymDriver) and driver.translator is not None

    def _needs_translation(self) -> bool:
        driver = self.driver
        if not isinstance(driver, GymDriver):
            return False
        # Where `step` was not tried, translate in case, unless a user's own wrapper might notice.
        harmless = old_api.has_only_stock_wrappers(driver.env)
        return self._reset_needs_translation or bool(driver.old_traits) or (harmless and not self.may_step)

    def _sources(self, flat: FlatActions | None) -> tuple[MaskSource | None, tuple[MaskSource, ...]]:
        """The mask's source, and the others that must agree with it."""
        driver = self.driver
        setting = self.settings.mask
        if setting == "none":
            return None, ()
        self.guard.at("the search for a mask", 0)
        if setting == "auto":
            usual = usual_sources(driver)
            source = next((each for each in usual if each.exists(driver)), None)
            if source is None:
                self._refuse_if_candidates(flat, "no mask is in the usual places, but something looks like one")
            return source, tuple(each for each in usual if each != source)
        source = MaskSource.named(setting, driver)
        if not source.exists(driver):
            missing = f"env.mask={setting} names {source}, which does not exist after reset()"
            self._refuse_if_candidates(flat, missing)
            self._refuse(f"{missing}. Name a method or attribute, obs.KEY or info.KEY")
        return source, ()

    def _refuse_if_candidates(self, flat: FlatActions | None, problem: str) -> None:
        if flat and (found := find_mask_candidates(self.driver, flat)):
            lines = [f"{problem}:", *map(str, found[:5]), "to play with every action legal, set env.mask=none"]
            self._refuse("\n  ".join(lines))

    def _refuse(self, message: str) -> None:
        self.guard.at(BUILDING)  # the settings are at fault, and not the environment
        raise InputError(message)

    def _with_form(self, flat: FlatActions, source: MaskSource | None) -> FlatActions:
        form = self.settings.mask_form
        if form in BIT_FORMS and not flat.has_bits:
            self._refuse(f"env.mask_form={form} is for MultiBinary actions, and this environment has none")
        if form != "auto":
            return replace(flat, mask_form=form)
        if source and flat.has_bits:
            with suppress(*FAULTS):  # a fault is left for the checks, which give a replay
                if self._shows_free_bit(flat, source):
                    return replace(flat, mask_form="gymnasium")
        return flat

    def _shows_free_bit(self, flat: FlatActions, source: MaskSource) -> bool:
        """Until a 2 shows, a mask with one entry a bit has two readings. Only what both allow is played."""
        forced = replace(flat, mask_form="gymnasium")
        for probe in range(MAX_PROBES if self.may_step else 1):
            self.guard.at(str(source), 0)
            mask = source.fetch(self.driver)
            if flat.fits(mask) or not forced.fits(mask):
                return False
            if not replace(flat, mask_form="may_set").fits(mask):
                return True
            if self.may_step and any(self._step(forced, source)[flag] for flag in (TERMINATED, TRUNCATED)):
                self.driver.reset(probe + 1)
        return False

    def _try_step(self, actions: Any, source: MaskSource | None) -> None:
        """One step shows whether `step` follows the old API, and whether only its info holds a mask."""
        if not self.may_step:
            return
        driver = self.driver
        failure = self._step_failure(actions, source)
        if isinstance(failure, ValueError) and isinstance(driver, GymDriver) and not driver.translator:
            driver.translate()
            if failure := self._step_failure(actions, source):
                driver.old_traits = set()  # the old API was not the cause
        if failure:  # left for the checks, which give a replay
            return
        if source is None and self.settings.mask == "auto" and not any(each.exists(driver) for each in USUAL[1:]):
            self._refuse_if_candidates(
                actions, "something looks like a mask after step(), but not after reset(). Give it there too, and then"
            )

    def _step_failure(self, actions: FlatActions, source: MaskSource | None) -> BaseException | None:
        """Reset, and play until time passes. Returns what was raised."""
        try:
            self.guard.at("reset()", 0)
            self.driver.reset(0)
            for _ in self.driver.seats:
                if self._step(actions, source)[DURATION]:
                    break
        except FAULTS as error:
            return error
        return None

    def _step(self, actions: FlatActions, source: MaskSource | None) -> tuple[Any, ...]:
        self.guard.at("step()", 0, 1)
        action = actions.first_legal(source.fetch(self.driver) if source else None)
        return self.driver.step(action)

    def _pick_actions(self, space: PickSpace, source: MaskSource | None) -> PickActions:
        self.guard.at(BUILDING)
        if source is None:
            raise InputError(f"an environment with a PickSpace gives its mask by {METHOD}, or where env.mask says")
        require(self.settings.mask_form in ("auto", "plain"), "env.mask_form does not apply to a PickSpace")
        require(space.max_picks <= MAX_PICKS, f"max_picks is {space.max_picks:,}; the limit is {MAX_PICKS:,}")
        self.guard.at(str(source), 0)
        keys = mask_keys(source.fetch(self.driver), bool(space.features))
        limits = space.min_picks, space.max_picks, space.repeat_points
        return PickActions(space.types, space.features, space.points, *limits, keys)

    def _notes(self, source: MaskSource | None, actions: FlatActions | PickActions) -> tuple[str, ...]:
        name = self.guard.name
        notes = []
        if source is None:
            where = "by env.mask=none" if self.settings.mask == "none" else f"in {', '.join(map(str, USUAL))}"
            notes.append(f"{name} has no mask {where}, so every action counts as legal.")
            for path, part in walk(self.driver.spaces(self.driver.env)[0][0]) if self.settings.mask == "auto" else ():
                if path and isinstance(part, spaces.MultiBinary) and part.shape == (getattr(actions, "size", 0),):
                    setting = MaskSource("obs", path).setting
                    notes.append(f"{setting} has a bit for each action. If it is the mask, set env.mask={setting}.")
        if self.driver.old_traits:
            notes.append(old_api.note(name, self.driver.old_traits))
        if not self.settings.check_bounds:
            notes.append(f"Waived by {BOUNDS_WAIVER}: observations may lie outside the bounds of their space.")
        return tuple(notes)


def _shared_spaces(driver: Driver) -> tuple[Space[Any], Any]:
    first, *others = driver.spaces(driver.env)
    require(
        all(isinstance(space, Space) for space in first),
        f"observation_space and action_space must be Gymnasium spaces, got {first[0]!r} and {first[1]!r}",
    )
    for seat, pair in zip(driver.seats[1:], others, strict=True):
        for kind, ours, theirs in zip(("observation", "action"), first, pair, strict=True):
            require(
                ours == theirs,
                f"one policy plays every seat, but {driver.seats[0]} and {seat} have different {kind} spaces: "
                f"{ours} and {theirs}. Pad them to one space, and mask the padded actions",
            )
    return first


def _require_methods(driver: Driver) -> None:
    """The base classes of both gym libraries have a `step` and a `reset` that do nothing of use."""
    for name in ("reset", "step"):
        modules = [getattr(getattr(layer, name), "__module__", None) for layer in driver.layers]
        own = set(modules) - {"gymnasium.core", "gym.core", "gymnasium.wrappers.common", old_api.__name__}
        require(own, f"{type(driver.layers[-1]).__name__} defines no {name}() method")


def _action_names(driver: Driver, settings: GymSettings) -> list[str] | None:
    names = driver.find("action_names") if settings.action_names is None else settings.action_names
    names = names() if callable(names) else names
    if isinstance(names, Mapping):
        names = [names[value] for value in sorted(names)]
    return None if names is None else [str(name) for name in names]


def _state(driver: Driver) -> tuple[int, float, tuple[str, ...]]:
    """The size and scale of the critic's features, and a note where a state has to be left out."""
    space = getattr(driver.env, "state_space", None) if isinstance(driver, ZooDriver) else None
    if space is None:
        return 0, 1.0, ()
    if not isinstance(space, spaces.Box) or space.low.size > MAX_STATE:
        return 0, 1.0, (f"The critic does not see state(): it takes a Box of at most {MAX_STATE:,} values.",)
    return space.low.size, bounded_scale(space.low, space.high) or 1.0, ()
