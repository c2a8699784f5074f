"""Hold turns and outcomes to the environment's spec."""

import numpy as np

from pipeline.actions.constraints import Offer
from pipeline.actions.observations import Observation, ObservationSpec, Turn
from pipeline.envs.contract import EnvSpec, Outcome
from pipeline.errors import ContractViolation

LARGEST_REWARD = 1e15
"""The return of a thousand such rewards can still be squared, and summed over a minibatch, in float32."""


def verify_turn(spec: EnvSpec, turn: Turn, size: int) -> None:
    legal, seen = turn.offer.legal, spec.observations
    varying = seen.point_features and legal.ndim == 3
    _shape("the mask", legal, (size, legal.shape[1] if varying else seen.points, spec.actions.layout.size))
    if legal.dtype != bool:
        raise ContractViolation(f"the mask must be bool, but is {legal.dtype}")
    _shape("seat", turn.seat, (size,))
    _within("seat", turn.seat[legal.any((1, 2))], 0, len(spec.seats))
    if turn.offer.withheld is not None:
        _shape("withheld", turn.offer.withheld, legal.shape)
    _verify_observation(seen, turn.observation, turn.offer.continued().legal)
    _verify_constraints(turn.offer)


def verify_outcome(spec: EnvSpec, outcome: Outcome, size: int) -> None:
    for name, array in vars(outcome).items():
        _shape(name, array, (size, len(spec.seats)) if name == "rewards" else (size,))
    _finite("the reward", outcome.rewards)
    largest = np.abs(outcome.rewards).max(initial=0.0)
    if largest > LARGEST_REWARD:
        raise ContractViolation(
            f"a reward of size {largest:.3g} is too large to train on: the squares of returns overflow float32. "
            f"Scale the rewards to at most {LARGEST_REWARD:g}"
        )
    _finite("the duration", outcome.duration)


def _verify_observation(spec: ObservationSpec, observation: Observation, legal: np.ndarray) -> None:
    size, points, _ = legal.shape
    _shape("the observation", observation.features, (size, spec.size))
    start, finite = 0, np.isfinite(observation.features).all()
    for field in spec.fields:
        values = observation.features[:, start : start + field.size]
        start += field.size
        if not finite:
            _finite(f"observation field {field.name}", values)
        if field.kind == "category":
            _within(f"observation field {field.name}", values, 0, field.categories)
    if spec.point_features:
        _shape("the point features", observation.points, (size, points, len(spec.point_features)))
        if not np.isfinite(observation.points).all():
            for name, values in zip(spec.point_features, observation.points[legal.any(2)].T, strict=True):
                _finite(f"point feature {name}", values)
    if spec.critic_features:
        _shape("the critic's features", observation.critic, (size, spec.critic_features))
        _finite("a feature of the critic", observation.critic)


def _verify_constraints(offer: Offer) -> None:
    size, points, types = offer.legal.shape
    if offer.cost is not None or offer.budget is not None:
        _shape("cost", offer.cost, offer.legal.shape)
        _shape("budget", offer.budget, (size,))
        _finite("the cost of a legal action", offer.cost[offer.legal])
        if np.isnan(offer.budget).any():
            raise ContractViolation("the budget is NaN")
    if offer.conflicts is not None:
        _shape("conflicts", offer.conflicts, (size, points, offer.conflicts.shape[-1]))
        _within("conflicts", offer.conflicts, -1, points)
    if offer.more_conflicts is not None:
        _shape("more_conflicts", offer.more_conflicts, (size, offer.more_conflicts.shape[1], 2))
        _within("more_conflicts", offer.more_conflicts, -1, points)
    if offer.requires is not None:
        _shape("requires", offer.requires, (size, types))
        _within("requires", offer.requires, -1, types)
    if offer.priority is not None:
        _shape("priority", offer.priority, (size, points))


def _shape(name: str, array: np.ndarray | None, expected: tuple[int, ...]) -> None:
    if array is None or array.shape != expected:
        found = "is missing" if array is None else f"has shape {array.shape}"
        raise ContractViolation(f"{name} {found}, but the spec asks for {expected}")


def _finite(name: str, values: np.ndarray) -> None:
    if not np.isfinite(values).all():
        raise ContractViolation(f"{name} is {'NaN' if np.isnan(values).any() else 'infinite'}")


def _within(name: str, values: np.ndarray, low: int, end: int | tuple[int, ...]) -> None:
    outside = (values < low) | (values >= end)
    if outside.any():
        limit = np.broadcast_to(end, values.shape)[outside][0]
        raise ContractViolation(f"{name} holds {values[outside][0]:g}, outside {low} to {limit - 1}")
