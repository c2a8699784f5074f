"""Training's choice among tasks."""

import json

import numpy as np
import pytest

from pipeline.composition import compose_config
from pipeline.envs.contract import SEED_BLOCK
from pipeline.envs.loading import load_environment
from pipeline.games.nethack.extended.curriculum import TaskRecord

TASKS = ["HideNSeek", "HideNSeek-Big", "KeyRoom-Dark-S15"]
ROWS = np.arange(6)
SEEDS = 3 * SEED_BLOCK + 511 * ROWS
LENGTHS = np.array([10, 40, 100])


def fill(record):
    """The first task is always won, the second every other time, and the third never."""
    for episode in range(400):
        for task, won in enumerate((True, episode % 2, False)):
            record.note(task, won, LENGTHS[task])
    return record


def make(focus):
    overrides = ["experiment=minihack_hard", f"env.tasks=[{','.join(TASKS)}]", f"env.task_focus={focus}"]
    return load_environment(compose_config(overrides).env).make(len(ROWS))


def tasks_drawn(env):
    env.reset(ROWS, SEEDS)
    return [TASKS.index(env.episodes[row].task.name) for row in ROWS]


@pytest.mark.parametrize(("focus", "shares"), [(0, [1 / 3] * 3), (0.7, [0.1, 0.8, 0.1]), (1, [0, 1, 0])])
def test_the_focus_is_the_share_of_steps_that_goes_to_the_uncertain_task(focus, shares):
    steps = fill(TaskRecord(3)).probabilities(focus) * LENGTHS
    assert steps / steps.sum() == pytest.approx(shares, abs=1e-3)


def test_only_training_chooses_its_tasks_and_a_checkpoint_keeps_the_choice():
    with make(1) as env, make(1) as resumed:
        assert tasks_drawn(env) == (SEEDS % 3).tolist()
        env.set_progress(0)
        fill(env.record)
        resumed.set_progress(0)
        resumed.load_training_state(json.loads(json.dumps(env.training_state())))
        env.record.note(0, True, 10)
        resumed.record.note(0, True, 10)
        assert resumed.training_state() == env.training_state()
        assert tasks_drawn(resumed) == tasks_drawn(env) == [1] * len(ROWS)


def test_without_focus_each_seed_keeps_its_task_in_training():
    with make(0) as env:
        env.set_progress(0)
        assert tasks_drawn(env) == (SEEDS % 3).tolist()
