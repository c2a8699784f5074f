"""Generalised advantage estimation over whole steps, for any number of seats."""

from typing import NamedTuple

import numpy as np
from numba import njit

NOT_CUT = -1
BEFORE = -1
"""The step of a decision that was made before the timeline began."""


class Timeline(NamedTuple):
    """T steps of B environments with S seats. Arrays are [T, B], and `rewards` [T, B, S].

    A step is cut where its episode is truncated or the rollout ends. `next_seat` is then the seat that
    would act next and `next_value` its value; elsewhere `next_seat` is `NOT_CUT`. Where every seat has a final
    value, those are discounted and added to the step's rewards, and the step counts as terminated.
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
        """It has one seat more than the environment. A step that belongs to no agent is given to that."""
        shape = (steps, size)
        return cls(
            seat=np.zeros(shape, np.int64),
            values=np.zeros(shape),
            rewards=np.zeros((*shape, seats + 1)),
            duration=np.zeros(shape),
            terminated=np.zeros(shape, bool),
            next_seat=np.full(shape, NOT_CUT),
            next_value=np.zeros(shape),
        )


@njit(cache=True)
def estimate_advantages(line: Timeline, gamma: float, gae_lambda: float) -> tuple[np.ndarray, np.ndarray]:
    """Advantages [T, B], and which of them are known.

    A seat's transition runs from its decision to its own next one and collects the rewards in between.
    A decision whose next one lies beyond a cut has no advantage yet: it only lends its value to earlier ones.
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


class Transitions(NamedTuple):
    """N transitions under way, each from the decision of `seat` in `row` at `step`. Arrays are [N].

    `earned` is the discounted sum of the seat's rewards so far, and `discount` what applies to the next.
    """

    step: np.ndarray
    row: np.ndarray
    seat: np.ndarray
    earned: np.ndarray
    discount: np.ndarray


@njit(cache=True)
def extend_transitions(
    transitions: Transitions, line: Timeline, advantages: np.ndarray, gamma: float, gae_lambda: float
) -> np.ndarray:
    """Follows each transition along the timeline, in place. Returns bool [N]: those that came to their end.

    For those, `earned` is then the lambda-return, which is the decision's advantage plus its value.
    """
    earned, discount = transitions.earned, transitions.discount
    complete = np.zeros(len(earned), np.bool_)
    for index in range(len(earned)):
        made, row, seat = transitions.step[index], transitions.row[index], transitions.seat[index]
        for step in range(max(made, 0), len(line.seat)):
            if step > made and line.seat[step, row] == seat:
                earned[index] += discount[index] * (line.values[step, row] + gae_lambda * advantages[step, row])
                complete[index] = True
                break
            earned[index] += discount[index] * line.rewards[step, row, seat]
            discount[index] *= gamma ** line.duration[step, row]
            if line.terminated[step, row]:
                complete[index] = True
                break
            if line.next_seat[step, row] != NOT_CUT:
                if line.next_seat[step, row] == seat:
                    earned[index] += discount[index] * line.next_value[step, row]
                    complete[index] = True
                break
    return complete
