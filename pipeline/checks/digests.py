"""Short digests, for telling whether two plays went the same way on one machine."""

import hashlib
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from typing import Any, NamedTuple

import numpy as np

from pipeline.actions.observations import TimeStep
from pipeline.envs.contract import StepResult


class TimeStepDigest(NamedTuple):
    """Checksums of one row's time step. Padded points are left out, so the rest of the batch does not matter."""

    mask: int
    observation: int
    constraints: int
    seat: int


class StepResultDigest(NamedTuple):
    """One row's step result, small enough to keep for every step. `ending` is (terminated, truncated)."""

    reward: int
    ending: tuple[bool, bool]
    duration: float
    rejection: bool


def digest_timestep(timestep: TimeStep, row: int) -> TimeStepDigest:
    """The checksums of one row of a batch's time step."""
    action_mask = timestep.action_mask
    seen = timestep.observation
    legal = action_mask.legal[row]
    observed = [seen.features[row]]
    limits = []
    if seen.points is not None:
        observed.append(seen.points[row][legal.any(1)])
    if seen.critic is not None:
        observed.append(seen.critic[row])
    if action_mask.cost is not None:
        limits += [action_mask.cost[row][legal], action_mask.budget[row]]
    if action_mask.conflicts is not None:
        conflicts = action_mask.conflict_pairs(row)
        limits.append(conflicts[legal.any(1)[conflicts[:, 0]]])
    if action_mask.requires is not None:
        limits.append(action_mask.requires[row])
    return TimeStepDigest(_crc(np.flatnonzero(legal)), _crc(*observed), _crc(*limits), int(timestep.seat[row]))


def digest_step_result(step_result: StepResult, row: int) -> StepResultDigest:
    """The digest of one row of a batch's step result."""
    ending = bool(step_result.terminated[row]), bool(step_result.truncated[row])
    return StepResultDigest(
        _crc(step_result.rewards[row]), ending, float(step_result.duration[row]), bool(step_result.rejected[row])
    )


def differences(first: TimeStepDigest | StepResultDigest, second: TimeStepDigest | StepResultDigest) -> str:
    """The parts that differ, in words; empty if none does."""
    return " and ".join(part for part, a, b in zip(first._fields, first, second, strict=True) if a != b)


def digest_snapshot(snapshot: Any) -> bytes | None:
    """A hash of a snapshot's content. None where it holds objects that cannot be compared by content."""
    digest = hashlib.blake2b(digest_size=16)
    for part in _contents(snapshot):
        if part is None:
            return None
        digest.update(part)
    return digest.digest()


def _contents(value: Any) -> Iterator[bytes | None]:
    if isinstance(value, np.ndarray | np.generic):
        yield None if value.dtype.hasobject else value.tobytes()
    elif isinstance(value, str | bytes | int | float | None):
        yield f"{value!r},".encode()
    elif isinstance(value, Mapping | list | tuple):
        yield b"("
        for entry in value.items() if isinstance(value, Mapping) else value:
            yield from _contents(entry)
        yield b")"
    elif is_dataclass(value):
        yield from _contents(vars(value))
    else:
        yield None


def _crc(*arrays: np.ndarray) -> int:
    value = 0
    for array in arrays:
        value = zlib.crc32(array.tobytes(), value)
    return value
