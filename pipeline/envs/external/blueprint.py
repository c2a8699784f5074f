"""What one look at an environment reveals: its spaces, its mask, and so its codec and spec."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gymnasium import Space, spaces

from pipeline.envs.contract import EnvSpec
from pipeline.envs.external.codec import Codec
from pipeline.envs.external.drivers import Driver, ZooDriver
from pipeline.envs.external.flat_actions import FlatActions
from pipeline.envs.external.generators import seed_spaces
from pipeline.envs.external.guard import BUILDING, Guard
from pipeline.envs.external.masks import METHOD, SOURCES, find_source
from pipeline.envs.external.pick_actions import PickActions, offer_keys
from pipeline.envs.external.protocol import PickSpace
from pipeline.envs.external.settings import GymSettings, PettingZooSettings
from pipeline.envs.external.spaces import bounded_scale, feature_map, flat_actions
from pipeline.settings import require

MAX_STATE = 65_536
MAX_PICKS = 4096


@dataclass(frozen=True)
class Blueprint:
    """`state_scale` multiplies a PettingZoo `state()` on its way to the critic."""

    spec: EnvSpec
    codec: Codec
    observation_space: Space[Any]
    action_space: Space[Any]
    mask_source: str | None
    state_scale: float
    notes: tuple[str, ...]


def survey(driver: Driver, settings: GymSettings, guard: Guard) -> Blueprint:
    """Resets the environment once, since a mask in `info` shows no earlier. Call it inside the guard."""
    observation_space, action_space = _shared_spaces(driver)
    features = feature_map(observation_space, settings.normalise)
    actions: FlatActions | PickActions | None
    actions = None if isinstance(action_space, PickSpace) else flat_actions(action_space)
    seed_spaces(driver.samplers(), 0)
    guard.at("reset()", 0)
    driver.reset(0)
    source = find_source(driver)
    actions = actions or _pick_actions(action_space, driver, guard)
    guard.at(BUILDING)
    state_size, state_scale, notes = _state(driver)
    if source is None:
        notes += (f"{guard.name} has no mask in {', '.join(SOURCES)}, so every action counts as legal.",)
    codec = Codec(
        features,
        actions,
        masked=source is not None,
        frame_stack=settings.frame_stack,
        seats=driver.seats,
        normalise_points=settings.normalise and isinstance(actions, PickActions) and bool(actions.features),
        critic_features=state_size,
    )
    action_spec = actions.spec(_action_names(driver, settings), settings.layout_version, settings.exclusive)
    rivals = isinstance(settings, PettingZooSettings) and settings.seats == "rivals" and len(driver.seats) > 1
    spec = EnvSpec(guard.name, action_spec, codec.observation_spec, driver.seats, competitive=rivals)
    return Blueprint(spec, codec, observation_space, action_space, source, state_scale, notes)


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


def _pick_actions(space: PickSpace, driver: Driver, guard: Guard) -> PickActions:
    guard.at(BUILDING)
    require(driver.mask_owner is not None, f"an environment with a PickSpace gives its offer by {METHOD}")
    require(space.max_picks <= MAX_PICKS, f"max_picks is {space.max_picks:,}; the limit is {MAX_PICKS:,}")
    guard.at(METHOD, 0)
    keys = offer_keys(SOURCES[METHOD](driver), bool(space.features))
    limits = space.min_picks, space.max_picks, space.repeat_points
    return PickActions(space.types, space.features, space.points, *limits, keys)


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
