"""Instances that share state, and environments that allow only one."""

import os

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from examples.knapsack import Knapsack
from pipeline.checks.regression import check_regression, record_baseline
from pipeline.checks.rollback import check_rollback
from pipeline.checks.settings import RegressionSettings
from pipeline.envs.external import wrap
from pipeline.envs.external.local_batch import LocalBatch
from tests.checks import faulty
from tests.checks.verdicts import alarms, replayed, verdicts_of

SEATS = 6
TAKEN = set()


class Theatre(gymnasium.Env):
    """Correct: an episode sells every seat once."""

    action_space, observation_space = spaces.Discrete(SEATS), spaces.Box(0, 1, (1,), np.float32)

    def __init__(self):
        self.taken = set()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.taken.clear()
        self.sold = 0
        return self.observe(), {}

    def observe(self):
        return np.zeros(1, np.float32)

    def action_masks(self):
        return np.array([seat not in self.taken for seat in range(SEATS)])

    def step(self, action):
        self.taken.add(action)
        self.sold += 1
        return self.observe(), 1.0, self.sold == SEATS, False, {}


class ModuleGlobal(Theatre):
    def __init__(self):
        self.taken = TAKEN


class RaisingClassAttribute(Theatre):
    taken = set()  # noqa: RUF012

    def __init__(self):
        pass

    def step(self, action):
        if action in self.taken:
            raise ValueError("that seat is sold")
        return super().step(action)


class MutableDefault(Theatre):
    def __init__(self, taken=set()):  # noqa: B006
        self.taken = taken


class SharedAndUnseeded(ModuleGlobal):
    def observe(self):
        return np.array([os.urandom(1)[0] / 255], np.float32)


@pytest.mark.parametrize("deterministic", [True, False])
@pytest.mark.parametrize("kind", [ModuleGlobal, RaisingClassAttribute, MutableDefault, SharedAndUnseeded])
def test_shared_state_is_named_and_nothing_else_is_blamed(kind, deterministic):
    found = verdicts_of(kind, deterministic=deterministic, branch_steps=40)
    assert alarms(found) == ["isolated"]
    for verdict in (found["isolated"], replayed(found["isolated"])):
        assert verdict.status == "failed"
        assert "Instances share state" in verdict.detail
        assert "env.workers=each" in verdict.detail


def test_the_replay_passes_once_the_state_is_the_instances_own(monkeypatch):
    verdict = verdicts_of(ModuleGlobal)["isolated"]
    monkeypatch.setattr(ModuleGlobal, "__init__", Theatre.__init__)
    assert replayed(verdict).status == "passed"


def test_a_process_for_each_instance_is_a_remedy():
    assert alarms(verdicts_of(ModuleGlobal, {"workers": "each"}, steps=40, instances=2, probe_steps=0)) == []


@pytest.mark.parametrize("kind", [Theatre, faulty.Unseeded, faulty.Leaky])
def test_chance_and_leaks_are_not_taken_for_shared_state(kind):
    assert "isolated" not in verdicts_of(kind, deterministic=False)


@pytest.fixture
def most_open(monkeypatch):
    """A function that gives the most instances that batches have held open at once."""
    counts, build, close = [0], LocalBatch.__init__, LocalBatch.close

    def counted_build(batch, *arguments, **keywords):
        counts.append(counts[-1] + keywords["size"])
        build(batch, *arguments, **keywords)

    def counted_close(batch):
        counts.append(counts[-1] - batch.size)
        close(batch)

    monkeypatch.setattr(LocalBatch, "__init__", counted_build)
    monkeypatch.setattr(LocalBatch, "close", counted_close)
    return lambda: max(counts)


@pytest.mark.parametrize(("env", "instances"), [({"single_instance": True}, 16), ({}, 1)])
def test_one_instance_at_a_time_runs_all_but_what_needs_two(most_open, env, instances):
    found = verdicts_of(faulty.Hooked, env, instances=instances, branch_steps=300)
    assert [name for name, verdict in found.items() if verdict.status != "passed"] == ["isolated"]
    assert found["isolated"].status == "skipped"
    assert "another is skipped" in found["snapshot"].detail
    assert most_open() == 1


@pytest.mark.parametrize(
    ("kind", "check"),
    [
        (faulty.LeapsTheWall, "sound"),
        (faulty.Unseeded, "deterministic"),
        (faulty.Leaky, "deterministic"),
        (faulty.SnapshotWithoutChance, "snapshot"),
    ],
)
def test_one_instance_at_a_time_finds_faults_and_replays_them(most_open, kind, check):
    found = verdicts_of(kind, instances=1, steps=100)
    assert alarms(found) == [check]
    assert replayed(found[check]).status == "failed"
    assert most_open() == 1


def test_one_instance_at_a_time_records_a_baseline_and_compares_versions(most_open, tmp_path):
    path = tmp_path / "baseline.json"
    record_baseline(wrap("tests.checks.faulty:Corridor", single_instance=True), path)
    newer = wrap("tests.checks.faulty:Corridor", single_instance=True, layout_version=2)
    lockstep = check_regression(newer, RegressionSettings(baseline=str(path), lockstep_steps=50)).verdicts[-1]
    assert (lockstep.name, lockstep.status) == ("lockstep", "passed")
    assert most_open() == 1


@pytest.mark.parametrize(("env", "options"), [({"single_instance": True}, {}), ({}, {"instances": 1})])
def test_one_instance_at_a_time_passes_rollback(most_open, env, options):
    assert {verdict.status for verdict in check_rollback(wrap(Knapsack, **env), **options).verdicts} == {"passed"}
    assert most_open() == 1
