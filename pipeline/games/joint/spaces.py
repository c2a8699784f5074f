"""One layout and one observation for all members. What has the same name is shared, and the rest is zero-filled."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pipeline.actions.constraints import first_mask
from pipeline.actions.layout import ActionLayout, ActionSpec, Segment
from pipeline.actions.observations import Field, ObservationSpec, TimeStep
from pipeline.actions.picks import NO_PICK, TYPE
from pipeline.envs.contract import EnvSpec
from pipeline.settings import require

MEMBER = "joint.member"
Runs = list[tuple[slice, slice]]
"""Stretches of a member's columns, each with its place among the joint ones. Slices copy faster than indices."""


def join_specs(specs: Mapping[str, EnvSpec]) -> EnvSpec:
    """The spec that holds every member's actions and features. Raises `InputError` for one that cannot join."""
    for name, spec in specs.items():
        _require_joinable(name, spec)
    seen = [spec.observations for spec in specs.values()]
    fields = _distinct(field for name in specs for field in _fields_of(name, specs))
    observations = ObservationSpec(
        fields=(Field(MEMBER, (len(specs),)), *fields),
        point_features=tuple(_distinct(name for one in seen for name in one.point_features)),
        normalise_points=any(one.normalise_points for one in seen),
    )
    labels: dict[tuple[str, bool], list[str]] = {}
    for segment in (segment for spec in specs.values() for segment in spec.actions.layout.segments):
        labels.setdefault((segment.name, bool(segment.labels)), []).extend(segment.labels)
    layout = ActionLayout(tuple(Segment(name, tuple(_distinct(found))) for (name, _), found in labels.items()))
    return EnvSpec("joint", ActionSpec(layout), observations)


class Placement:
    """Where one member's types, fields and point features lie among the joint ones."""

    def __init__(self, name: str, specs: Mapping[str, EnvSpec], joint: EnvSpec) -> None:
        own = specs[name]
        seen = joint.observations
        layout = joint.actions.layout
        self._actions = own.actions
        self._flag = seen.columns[MEMBER][list(specs).index(name)]
        self._types = np.array([layout.index[action] for action in own.actions.layout.names])
        self.own_types = np.full(layout.size, NO_PICK)
        self.own_types[self._types] = np.arange(len(self._types))
        self._type_runs = _runs(self._types.tolist())
        self._field_runs = _runs([column for field in _fields_of(name, specs) for column in seen.columns[field.name]])
        self._point_runs = _runs([seen.point_features.index(feature) for feature in own.observations.point_features])

    def write(self, joint: TimeStep, rows: np.ndarray, own: TimeStep) -> None:
        """Put `own`, a time step of len(rows), into blank rows. Withheld pairs are written as legal."""
        legal = first_mask(own.action_mask.continued(), self._actions)
        features = joint.observation.features
        points = legal.shape[1]
        features[rows, self._flag] = 1
        for source, place in self._field_runs:
            features[rows, place] = own.observation.features[:, source]
        for source, place in self._point_runs:
            joint.observation.points[rows, :points, place] = own.observation.points[:, :, source]
        for source, place in self._type_runs:
            joint.action_mask.legal[rows, :points, place] = legal[:, :, source]

    def joint_picks(self, picks: np.ndarray) -> np.ndarray:
        """Translate picks from the member's layout to the joint one."""
        return _translate(picks, self._types)

    def own_picks(self, picks: np.ndarray) -> np.ndarray:
        """Translate picks from the joint layout to the member's."""
        return _translate(picks, self.own_types)


def _translate(picks: np.ndarray, types: np.ndarray) -> np.ndarray:
    picks = picks[:, :1].copy()
    picks[..., TYPE] = np.where(picks[..., TYPE] == NO_PICK, NO_PICK, types[picks[..., TYPE]])
    return picks


def _fields_of(name: str, specs: Mapping[str, EnvSpec]) -> list[Field]:
    """A field that differs from an earlier member's of the same name takes the name of the first member that has it."""
    fields = []
    for field in specs[name].observations.fields:
        namesakes = {
            owner: other
            for owner, spec in specs.items()
            for other in spec.observations.fields
            if other.name == field.name
        }
        first = next(owner for owner, other in namesakes.items() if other == field)
        fields.append(field if first == next(iter(namesakes)) else replace(field, name=f"{first}.{field.name}"))
    return fields


def _require_joinable(name: str, spec: EnvSpec) -> None:
    actions = spec.actions
    seen = spec.observations
    obstacles = {
        "has several seats": len(spec.seats) > 1,
        "does not take exactly one pick a step": (actions.min_picks, actions.max_picks) != (1, 1),
        "has a mask callback": actions.refined,
        "has points without features": seen.points > 1 and not seen.point_features,
        "has features for the critic or for each type": seen.critic_features or seen.type_rows,
        "is itself joint": MEMBER in seen.columns,
    }
    found = [obstacle for obstacle, present in obstacles.items() if present]
    require(not found, f"env.members.{name} cannot be a member: it {' and '.join(found)}")


def _distinct(items: Iterable) -> list:
    return list(dict.fromkeys(items))


def _runs(places: Sequence[int]) -> Runs:
    starts = [at for at, place in enumerate(places) if at == 0 or place != places[at - 1] + 1]
    return [
        (slice(start, end), slice(places[start], places[start] + end - start))
        for start, end in zip(starts, [*starts[1:], len(places)], strict=False)
    ]
