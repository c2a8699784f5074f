"""Checks on the arrays that a user's code hands over. Each returns the array, or raises `Malformed` about `what`."""

from typing import Any

import numpy as np

from pipeline.errors import InputError


class Malformed(InputError):
    """An observation, mask or action does not fit its declaration. From a live environment, a violation."""

    def __init__(self, message: str, waiver: str | None = None) -> None:
        super().__init__(message)
        self.waiver = waiver


def numbers(value: Any, what: str) -> np.ndarray:
    """The value as an array of bools, integers or floats."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise Malformed(f"{what} is ragged") from None
    if array.dtype.kind not in "biuf":
        raise Malformed(f"{what} must hold numbers, got {value!r:.80}")
    return array


def finite(value: Any, what: str) -> np.ndarray:
    """The value as an array of numbers, with no NaN or infinity."""
    array = numbers(value, what)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        odd = np.isnan(array) if np.isnan(array).any() else np.isinf(array)
        raise Malformed(f"{what} holds {'NaN' if np.isnan(array).any() else 'infinity'}{_first_index(odd)}")
    return array


def whole(array: np.ndarray, what: str) -> np.ndarray:
    """The array, if it holds whole numbers only."""
    if array.dtype.kind == "f" and (array % 1 != 0).any():
        raise Malformed(f"{what} must hold whole numbers, got {array[array % 1 != 0][0]}{_first_index(array % 1 != 0)}")
    return array


def binary(value: Any, what: str) -> np.ndarray:
    """A new bool array, if the value holds only 0 and 1."""
    array = numbers(value, what)
    if array.dtype.kind != "b" and (odd := (array != 0) & (array != 1)).any():
        raise Malformed(f"{what} is not binary: it holds {array[odd][0]}{_first_index(odd)}")
    return array.astype(bool)


def shaped(array: np.ndarray, shape: tuple[int, ...], what: str) -> np.ndarray:
    """The array, if it has this shape."""
    if array.shape != shape:
        raise Malformed(f"{what} has the wrong shape: expected {shape}, got {array.shape}")
    return array


def within(array: np.ndarray, low: Any, high: Any, what: str, waiver: str | None = None) -> np.ndarray:
    """The array, if it lies in [low, high]. `waiver` is the override that would allow it anyway."""
    outside = (array < low) | (array > high)
    if outside.any():
        value, least, most = (np.broadcast_to(part, array.shape)[outside][0] for part in (array, low, high))
        raise Malformed(
            f"{what} is outside its space: {value} is not in [{least}, {most}]{_first_index(outside)}", waiver
        )
    return array


def _first_index(flags: np.ndarray) -> str:
    """Where the first true entry is, as the end of a sentence. A single value needs no index."""
    if np.size(flags) == 1:
        return ""
    index = tuple(np.argwhere(flags)[0].tolist())
    return f", at index {index[0] if len(index) == 1 else index}"
