"""How the hard suite's comparison draws its seeds and weighs its tasks."""

import re

import numpy as np
import pytest

from benchmarks.nethack_priorities import mean_of_tasks, stratified_seeds


def test_each_task_gets_its_first_seeds():
    assert stratified_seeds(10, [3, 1, 2]).tolist() == [10, 11, 12, 14, 15, 18]


def test_tasks_count_alike_however_many_episodes_they_have():
    values = np.concatenate([np.arange(1_600) % 2, np.ones(5)])
    tasks = np.repeat([0, 1], [1_600, 5])
    mean, low, high = map(float, re.findall(r"[\d.]+", mean_of_tasks(values, tasks)))
    half_width = 1.96 * (0.5 / 40) / 2
    assert (mean, low, high) == pytest.approx((0.75, 0.75 - half_width, 0.75 + half_width), abs=2e-3)
