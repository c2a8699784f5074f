"""Verifies time steps and step results against the environment's spec."""

import numpy as np

from pipeline.actions.constraints import ActionMask
from pipeline.actions.observations import ObservationSpec, TimeStep
from pipeline.envs.contract import EnvSpec, StepResult
from pipeline.errors import ContractViolation

LARGEST_REWARD = 1e15
"""The return of a thousand such rewards can still be squared, and summed over a minibatch, in float32."""


def verify_timestep(spec: EnvSpec, timestep: TimeStep, size: int) -> None:
    """Raise `ContractViolation` unless a batch's observations and masks have the spec's shapes and ranges."""
    legal = timestep.action_mask.legal
    seen = spec.observations
    varying = seen.point_features and legal.ndim == 3
    _shape("the mask", legal, (size, legal.shape[1] if varying else seen.points, spec.actions.layout.size))
    if legal.dtype != bool:
        raise ContractViolation(f"the mask must be bool, but is {legal.dtype}")
    _shape("seat", timestep.seat, (size,))
    _within("seat", timestep.seat[legal.any((1, 2))], 0, len(spec.seats))
    if timestep.action_mask.withheld is not None:
        _shape("withheld", timestep.action_mask.withheld, legal.shape)
    if (present := timestep.observation.present) is not None:
        _shape("present", present, legal.shape[:2])
        if present.dtype != bool:
            raise ContractViolation(f"present must be bool, but is {present.dtype}")
    _verify_observation(seen, timestep)
    _verify_constraints(timestep.action_mask)


def verify_step_result(spec: EnvSpec, step_result: StepResult, size: int) -> None:
    """Raise `ContractViolation` unless a step's result has the spec's shapes, and rewards fit to train on."""
    for name, array in vars(step_result).items():
        _shape(name, array, (size, len(spec.seats)) if name == "rewards" else (size,))
    _finite("the reward", step_result.rewards)
    largest = np.abs(step_result.rewards).max(initial=0.0)
    if largest > LARGEST_REWARD:
        raise ContractViolation(
            f"a reward of size {largest:.3g} is too large to train on: the squares of returns overflow float32. "
            f"Scale the rewards to at most {LARGEST_REWARD:g}"
        )
    _finite("the duration", step_result.duration)


def _verify_observation(spec: ObservationSpec, timestep: TimeStep) -> None:
    observation = timestep.observation
    size, points, _ = timestep.action_mask.legal.shape
    _shape("the observation", observation.features, (size, spec.size))
    start = 0
    finite = np.isfinite(observation.features).all()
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
            for name, values in zip(spec.point_features, observation.points[timestep.present_points()].T, strict=True):
                _finite(f"point feature {name}", values)
    if spec.critic_features:
        _shape("the critic's features", observation.critic, (size, spec.critic_features))
        _finite("a feature of the critic", observation.critic)


def _verify_constraints(action_mask: ActionMask) -> None:
    size, points, types = action_mask.legal.shape
    if action_mask.cost is not None or action_mask.budget is not None:
        _shape("cost", action_mask.cost, action_mask.legal.shape)
        _shape("budget", action_mask.budget, (size,))
        _finite("the cost of a legal action", action_mask.cost[action_mask.legal])
        if np.isnan(action_mask.budget).any():
            raise ContractViolation("the budget is NaN")
    if action_mask.conflicts is not None:
        _shape("conflicts", action_mask.conflicts, (size, points, action_mask.conflicts.shape[-1]))
        _within("conflicts", action_mask.conflicts, -1, points)
    if action_mask.more_conflicts is not None:
        _shape("more_conflicts", action_mask.more_conflicts, (size, action_mask.more_conflicts.shape[1], 2))
        _within("more_conflicts", action_mask.more_conflicts, -1, points)
    if action_mask.requires is not None:
        _shape("requires", action_mask.requires, (size, types))
        _within("requires", action_mask.requires, -1, types)
    if action_mask.priority is not None:
        _shape("priority", action_mask.priority, (size, points))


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
