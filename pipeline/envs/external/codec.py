"""Conversion between an environment's raw values and time steps and picks. It needs neither the environment nor its
code.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from pipeline.actions.constraints import Refine
from pipeline.actions.observations import Field, Observation, ObservationSpec, TimeStep
from pipeline.envs.external.features import FeatureMap, FrameStack
from pipeline.envs.external.flat_actions import FlatActions
from pipeline.envs.external.pick_actions import PickActions
from pipeline.envs.external.torch_modes import UserModes
from pipeline.parsing import parse, plain
from pipeline.settings import require

FORMAT_VERSION = 1
OPTIONAL_KEYS = {"parts": [], "mask_form": "plain"}
"""Keys of `actions` that are stored only where they say something, so that equal codecs have equal JSON."""


@dataclass(frozen=True)
class Codec:
    """Converts one environment's observations and masks to a `TimeStep`, and picks back to its actions.

    A saved policy stores it. `masked` is False for an environment that has no mask at all. Bad values raise
    `InputError`.
    """

    features: FeatureMap
    actions: FlatActions | PickActions
    masked: bool = True
    frame_stack: int = 1
    seats: tuple[str, ...] = ("player",)
    normalise_points: bool = False
    critic_features: int = 0

    def to_json(self) -> dict[str, Any]:
        """The stored form, with its format version."""
        data = {"format_version": FORMAT_VERSION, **plain(self)}
        for key, unused in OPTIONAL_KEYS.items():
            if data["actions"].get(key) == unused:
                del data["actions"][key]
        return data

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        """The inverse of `to_json`."""
        fields = dict(data)
        version = fields.pop("format_version", None)
        require(version == FORMAT_VERSION, f"the codec has format {version}; this release reads {FORMAT_VERSION}")
        return parse(cls, fields, "codec")

    @cached_property
    def observation_spec(self) -> ObservationSpec:
        """The structure of the observations that `timestep` gives."""
        fields = self.features.fields(self.frame_stack)
        actions = self.actions
        names, points = (actions.features, actions.points) if isinstance(actions, PickActions) else ((), 1)
        return ObservationSpec(fields, names, points or 1, self.critic_features, self.normalise_points)

    @cached_property
    def _stacking_order(self) -> np.ndarray:
        return self.features.stacking_order(self.frame_stack)

    def resized(self, fields: tuple[Field, ...], actions: int) -> Self:
        """This codec for another number of items: a `Discrete` space of `actions`, and observations of these fields."""
        assert isinstance(self.actions, FlatActions)
        leaves = tuple(leaf.resized(field) for leaf, field in zip(self.features.leaves, fields, strict=True))
        return replace(self, features=FeatureMap(leaves), actions=replace(self.actions, sizes=(actions,)))

    def frames(self) -> FrameStack:
        """A new episode's memory of observations, for `timestep`."""
        return FrameStack(self.frame_stack, self._stacking_order)

    def timestep(self, observation: Any, mask: Any, seat: int | str = 0, frames: FrameStack | None = None) -> TimeStep:
        """A raw observation and mask as a batch of one, without the critic's features.

        `seat` is an index or an agent's name. With frame stacking, pass the episode's `frames()`.
        """
        if mask is None:
            require(not self.masked, "a mask is required: pass the environment's mask for this observation")
        index = self.seats.index(seat) if seat in self.seats else seat
        require(index in range(len(self.seats)), f"unknown seat {seat!r}: the seats are {', '.join(self.seats)}")
        require(frames or self.frame_stack == 1, "observations are stacked: pass the episode's frames")
        action_mask, points = self.actions.read(mask)
        features = self.features.encode(observation)
        if frames is not None:
            features = frames.push(features, int(index))
        return TimeStep(Observation(features[None], points), action_mask, np.array([index], np.int64))

    def refiner(self, mask: Any) -> Refine | None:
        """The `refine` callback of a `PickSpace` mask, for the batch of one that `timestep` made of it. None without
        one.
        """
        actions = self.actions
        if not isinstance(actions, PickActions) or "refine" not in actions.keys:
            return None
        count = max(1, len(mask["legal"]))

        def refine(picks: np.ndarray) -> np.ndarray:
            with UserModes():
                return actions.narrow(mask["refine"], picks[0], count)[None]

        return refine

    def action(self, picks: np.ndarray) -> Any:
        """What the environment's `step` takes for int [K, 2]."""
        return self.actions.actions(np.asarray(picks)[None])[0]

    def picks(self, action: Any) -> np.ndarray:
        """The inverse of `action`: int64 [K, 2], padded to the most picks."""
        return self.actions.picks(action)

    def observation(self, features: np.ndarray) -> Any:
        """The latest raw observation in [D], without its mask and at float32 precision."""
        return self.features.decode(self.latest(features))

    def latest(self, features: np.ndarray) -> np.ndarray:
        """The newest frame of [..., frames * D]."""
        return features[..., np.argsort(self._stacking_order)[-self.features.size :]]
