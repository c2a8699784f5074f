"""What a player sees when it picks, and the structure that a policy is built for."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import accumulate
from typing import Literal

from pipeline.actions.constraints import ActionMask
from pipeline.actions.layout import ActionSpec
from pipeline.aliases import renamed_field
from pipeline.files import fingerprint
from pipeline.records import Array, Record


@dataclass(frozen=True)
class Field:
    """A named part of the flat feature vector.

    vector    any shape; fed to the first layer as it is
    grid      (channels, height, width); goes through convolutions
    category  shape (n,): n integers, the i-th in [0, categories[i]); each is embedded
    table     (rows, columns); row `ObservationSpec.type_rows[t]` describes type t and only scores it

    Vectors and grids are multiplied by `scale` or, with `normalise`, standardised by running statistics.
    A table is multiplied by `scale`.
    """

    name: str
    shape: tuple[int, ...]
    kind: Literal["vector", "grid", "category", "table"] = "vector"
    categories: tuple[int, ...] = ()
    scale: float = 1.0
    normalise: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class ObservationSpec:
    """The structure of an environment's observations, which a policy's network is built for.

    `points` counts the points where they have no features; with features their number may vary.

    `normalise_points` standardises point features by running statistics.
    `type_rows` goes with the one field of kind "table". It follows the layout, so is not fingerprinted.
    """

    fields: tuple[Field, ...]
    point_features: tuple[str, ...] = ()
    points: int = 1
    critic_features: int = 0
    normalise_points: bool = False
    type_rows: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        """D, the length of the flat feature vector."""
        return sum(field.size for field in self.fields)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the structure. Stored files carry it, and are refused where it differs."""
        return fingerprint({key: value for key, value in asdict(self).items() if key != "type_rows"})

    @cached_property
    def columns(self) -> dict[str, range]:
        """Where each field lies in the flat feature vector."""
        ends = accumulate(field.size for field in self.fields)
        return {field.name: range(end - field.size, end) for field, end in zip(self.fields, ends, strict=True)}

    def read(self, features: Array, field: Field) -> Array:
        """One field of [B, D], as [B, *shape]."""
        columns = self.columns[field.name]
        return features[:, columns.start : columns.stop].reshape(-1, *field.shape)

    def split(self, features: Array) -> dict[str, Array]:
        """Every field of [B, D] by name, each as [B, *shape]."""
        return {field.name: self.read(features, field) for field in self.fields}


def scores_points(observations: ObservationSpec, actions: ActionSpec) -> bool:
    """Whether a policy scores points and decodes pick by pick. Otherwise it has one logit for each type."""
    one_point = not observations.point_features and observations.points == 1
    plain = actions.per_segment or (one_point and actions.min_picks == actions.max_picks == 1)
    return not plain or actions.refined


@dataclass(frozen=True)
class Observation(Record):
    """The observations of B environments.

    features  float32 or uint8 [B, D]  the spec's fields, flattened, in order
    points    float32 [B, P, F]        read only where a point is present
    critic    float32 or uint8 [B, C]  for the value head alone, so it may hold what the player cannot see
    present   bool [B, P]              points that the policy reads even if no pick on them is legal

    A point with a legal type is always present. An environment gives `present` at every step or at none.
    """

    features: Array
    points: Array = None
    critic: Array = None
    present: Array = None


@renamed_field("offer", "action_mask")
@dataclass(frozen=True)
class TimeStep(Record):
    """What B environments show before a decision. `seat`, int64 [B], is the index of the agent that is to act."""

    observation: Observation
    action_mask: ActionMask
    seat: Array

    def present_points(self) -> Array:
        """bool [B, P]: the points whose features a policy may read. A truncation removes none."""
        legal = self.action_mask.continued().legal.any(2)
        return legal if self.observation.present is None else legal | self.observation.present


Turn = TimeStep
"""The name in the first release."""
