import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from pipeline.checks import exploration
from tests.checks.verdicts import alarms, replayed, verdicts_of


class Season(gymnasium.Env):
    """It lasts `days`, or only three for the share `short` of the seeds. Nothing is legal from the day `frost` on."""

    action_space, observation_space = spaces.Discrete(2), spaces.Box(0, np.inf, (1,), np.float32)

    def __init__(self, days, frost=10**9, short=0.0):
        self.days, self.frost, self.short = days, frost, short

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day, self.last = 0, 3 if self.np_random.random() < self.short else self.days
        return np.zeros(1, np.float32), {}

    def action_masks(self):
        return np.full(2, self.day < self.frost)

    def step(self, action):
        self.day += 1
        return np.array([self.day], np.float32), float(action), self.day == self.last, False, {}


@pytest.fixture(autouse=True)
def abandon_early(monkeypatch):
    monkeypatch.setattr(exploration, "ABANDON_STEPS", 50)


@pytest.mark.parametrize("short", [0.0, 0.7])
def test_a_fault_late_in_a_long_episode_is_found(short):
    found = verdicts_of(Season, {"kwargs": {"days": 200, "frost": 150, "short": short}})
    assert alarms(found) == ["never_empty"]
    assert replayed(found["never_empty"]).status == "failed"


def test_a_long_episode_that_ends_is_no_cause_for_a_warning():
    assert alarms(verdicts_of(Season, {"kwargs": {"days": 200}})) == []


@pytest.mark.parametrize(
    ("env", "settings", "last_step"),
    [({}, {}, 320), ({"max_episode_steps": 120}, {}, 120), ({}, {"episode_steps": 30}, 30)],
)
def test_a_warning_says_that_no_episode_was_finished(env, settings, last_step):
    found = verdicts_of(Season, {"kwargs": {"days": 1000}} | env, **settings)
    assert alarms(found) == ["episodes"]
    assert f"No episode could be finished, so nothing after step {last_step} was checked" in found["episodes"].detail
