import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from tests.checks.verdicts import alarms, replayed, verdicts_of

FLOORS = 8
DOWN, UP, WAIT = range(3)


class Lift(gymnasium.Env):
    """Correct. It ignores a move past either end."""

    action_names = ("down", "up", "wait")
    action_space, observation_space = spaces.Discrete(3), spaces.Discrete(FLOORS)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.floor = self.previous = self.first_floor()
        self.moves = 0
        return self.floor, {}

    def first_floor(self):
        return int(self.np_random.integers(FLOORS))

    def mask_at(self, floor):
        return np.array([floor > 0, floor < FLOORS - 1, True])

    def action_masks(self):
        return self.mask_at(self.floor)

    def step(self, action):
        self.previous, self.floor = self.floor, min(max(self.floor + (-1, 1, 0)[action], 0), FLOORS - 1)
        self.moves += 1
        return self.floor, 0.0, False, self.moves == 12, {}


class WrongAtReset(Lift):
    def action_masks(self):
        return self.mask_at(self.floor if self.moves else 0)


class AStepLate(Lift):
    def action_masks(self):
        return self.mask_at(self.previous)


class WrongFromAbove(Lift):
    def action_masks(self):
        return self.mask_at(0 if (self.previous, self.floor) == (4, 3) else self.floor)


class ObeysItsWrongMask(WrongAtReset):
    def step(self, action):
        return super().step(action if self.action_masks()[action] else WAIT)


class RandomlyClosed(Lift):
    """Correct: the mask is drawn anew at each step, and `step` relies on it."""

    def action_masks(self):
        draws = np.random.default_rng([self.np_random_seed, self.moves]).random(3)
        return super().action_masks() & (draws < [0.7, 0.7, 1.0])


class UnseenRule(WrongFromAbove):
    """Correct: the mask knows a rule that the observation does not show, and the lift enforces it."""

    def step(self, action):
        if not self.action_masks()[action]:
            raise ValueError("not from here")
        return super().step(action)


@pytest.mark.parametrize("kind", [WrongAtReset, AStepLate, WrongFromAbove, ObeysItsWrongMask])
def test_one_observation_with_two_masks_is_a_warning_that_replays(kind, monkeypatch):
    found = verdicts_of(kind)
    assert alarms(found) == ["one_mask"]
    assert "One observation came with two masks" in found["one_mask"].detail
    assert replayed(found["one_mask"]) == found["one_mask"]
    monkeypatch.setattr(kind, "action_masks", Lift.action_masks)
    assert replayed(found["one_mask"]).status == "passed"


@pytest.mark.parametrize("kind", [Lift, RandomlyClosed, UnseenRule])
def test_a_mask_may_know_more_than_the_observation(kind):
    assert alarms(verdicts_of(kind)) == []
