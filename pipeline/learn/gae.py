"""Generalised advantage estimation over whole steps, for any number of seats."""

from typing import NamedTuple

import numpy as np
from numba import njit

NOT_CUT = -1


class Timeline(NamedTuple):
    """T steps of B environments with S seats. Arrays are [T, B], and `rewards` [T, B, S].

    A step is cut where its episode is truncated or the rollout ends. `next_seat` is then the seat that
    would act next and `next_value` its value; elsewhere `next_seat` is `NOT_CUT`.
    """

    seat: np.ndarray
    values: np.ndarray
    rewards: np.ndarray
    duration: np.ndarray
    terminated: np.ndarray
    next_seat: np.ndarray
    next_value: np.ndarray

    @classmethod
    def blank(cls, steps: int, size: int, seats: int) -> "Timeline":
        shape = (steps, size)
        return cls(
            seat=np.zeros(shape, np.int64),
            values=np.zeros(shape),
            rewards=np.zeros((*shape, seats)),
            duration=np.zeros(shape),
            terminated=np.zeros(shape, bool),
            next_seat=np.full(shape, NOT_CUT),
            next_value=np.zeros(shape),
        )


@njit(cache=True)
def estimate_advantages(line: Timeline, gamma: float, gae_lambda: float) -> tuple[np.ndarray, np.ndarray]:
    """Advantages [T, B], and which of them are known.

    A seat's transition runs from its decision to its own next one and collects the rewards in between.
    A decision whose next one lies beyond a cut has no advantage: it only lends its value to earlier ones.
    """
    steps, size, seats = line.rewards.shape
    advantages, known = np.zeros((steps, size)), np.zeros((steps, size), np.bool_)
    # For each seat, looking ahead to its next decision: is it in sight, and what is it worth from here?
    in_sight, ahead, carried = np.zeros(seats, np.bool_), np.zeros(seats), np.zeros(seats)
    for row in range(size):
        for step in range(steps - 1, -1, -1):
            terminated, next_seat = line.terminated[step, row], line.next_seat[step, row]
            discount = gamma ** line.duration[step, row]
            for seat in range(seats):
                if terminated or next_seat != NOT_CUT:
                    in_sight[seat] = terminated or seat == next_seat
                    ahead[seat] = 0.0 if terminated else line.next_value[step, row]
                    carried[seat] = 0.0
                ahead[seat] = line.rewards[step, row, seat] + discount * ahead[seat]
                carried[seat] *= discount
            actor, value = line.seat[step, row], line.values[step, row]
            if in_sight[actor]:
                advantages[step, row] = ahead[actor] - value + gae_lambda * carried[actor]
                known[step, row] = True
            in_sight[actor], ahead[actor], carried[actor] = True, value, advantages[step, row]
    return advantages, known
