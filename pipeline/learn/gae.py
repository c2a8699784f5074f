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
        """A timeline of zeros. It has one seat more than the environment, for steps that belong to no agent."""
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
def estimate_advantages(timeline: Timeline, gamma: float, gae_lambda: float) -> tuple[np.ndarray, np.ndarray]:
    """Advantages [T, B], and which of them are known.

    With one seat this is the usual recursion, A[t] = delta[t] + gamma * gae_lambda * A[t + 1].
    With several, a seat's transition runs from its decision to its own next one, with the rewards in between.
    A decision whose next one lies beyond a cut has no advantage yet: it only lends its value to earlier ones.
    """
    steps, size, seats = timeline.rewards.shape
    advantages = np.zeros((steps, size))
    known = np.zeros((steps, size), np.bool_)
    # For each seat, of its next decision:
    in_sight = np.zeros(seats, np.bool_)  # whether no cut lies before it
    td_target = np.zeros(seats)  # the rewards up to it, plus its discounted value
    next_advantage = np.zeros(seats)  # its discounted advantage
    for row in range(size):
        for step in range(steps - 1, -1, -1):
            terminated = timeline.terminated[step, row]
            next_seat = timeline.next_seat[step, row]
            discount = gamma ** timeline.duration[step, row]
            for seat in range(seats):
                if terminated or next_seat != NOT_CUT:
                    in_sight[seat] = terminated or seat == next_seat
                    td_target[seat] = 0.0 if terminated else timeline.next_value[step, row]
                    next_advantage[seat] = 0.0
                td_target[seat] = timeline.rewards[step, row, seat] + discount * td_target[seat]
                next_advantage[seat] *= discount
            actor = timeline.seat[step, row]
            value = timeline.values[step, row]
            if in_sight[actor]:
                delta = td_target[actor] - value
                advantages[step, row] = delta + gae_lambda * next_advantage[actor]
                known[step, row] = True
            in_sight[actor] = True
            td_target[actor] = value
            next_advantage[actor] = advantages[step, row]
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
    transitions: Transitions, timeline: Timeline, advantages: np.ndarray, gamma: float, gae_lambda: float
) -> np.ndarray:
    """Follows each transition along the timeline, in place. Returns bool [N]: those that came to their end.

    For those, `earned` is then the lambda-return, which is the decision's advantage plus its value.
    """
    earned = transitions.earned
    discount = transitions.discount
    complete = np.zeros(len(earned), np.bool_)
    for index in range(len(earned)):
        made = transitions.step[index]
        row = transitions.row[index]
        seat = transitions.seat[index]
        for step in range(max(made, 0), len(timeline.seat)):
            if step > made and timeline.seat[step, row] == seat:
                earned[index] += discount[index] * (timeline.values[step, row] + gae_lambda * advantages[step, row])
                complete[index] = True
                break
            earned[index] += discount[index] * timeline.rewards[step, row, seat]
            discount[index] *= gamma ** timeline.duration[step, row]
            if timeline.terminated[step, row]:
                complete[index] = True
                break
            if timeline.next_seat[step, row] != NOT_CUT:
                if timeline.next_seat[step, row] == seat:
                    earned[index] += discount[index] * timeline.next_value[step, row]
                    complete[index] = True
                break
    return complete
