from pathlib import Path

import numpy as np
import pytest
import torch

from pipeline.actions.constraints import ActionMask
from pipeline.actions.layout import ActionSpec
from pipeline.actions.observations import Field, Observation, ObservationSpec, TimeStep
from pipeline.composition import compose_config
from pipeline.envs.contract import EnvSpec
from pipeline.errors import InputError
from pipeline.policy.network import Network
from pipeline.policy.settings import PolicySettings
from pipeline.workflow import memory
from pipeline.workflow.job import Job
from tests.policy.scenes import layout
from tests.workflow.coin import COIN
from tests.workflow.runs import run


@pytest.mark.parametrize(
    ("own", "file"),
    [("0::/slurm/job/step", "slurm/job/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_a_jobs_memory_allowance_counts_and_not_only_the_machines(workdir, monkeypatch, capsys, own, file):
    Path(file).parent.mkdir(parents=True)
    Path(file).write_text(f"{2**30}\n")
    Path("memory.max").write_text("max\n")
    Path("own").write_text(own + "\n")
    monkeypatch.setattr(memory, "CGROUPS", workdir)
    monkeypatch.setattr(memory, "OWN_CGROUPS", Path("own"))
    assert run(*COIN, "policy.hidden=16384") == 2
    assert "1.0 can be had here: lower policy.hidden" in capsys.readouterr().err


def test_jobs_that_fit_in_memory_only_one_at_a_time_are_refused(monkeypatch):
    job = Job(compose_config(COIN))
    monkeypatch.setattr(memory, "memory_limit", lambda: 2 * 2**30)
    job.require_trainable(jobs=2)
    with pytest.raises(InputError, match="run fewer than 8 jobs at once"):
        job.require_trainable(jobs=8)


def needs(size, *overrides):
    """The estimate for a `Discrete` action of this size, in bytes."""
    spec = EnvSpec("wide", ActionSpec(layout(size)), ObservationSpec((Field("x", (8,)),)))
    timestep = TimeStep(
        Observation(np.zeros((1, 8), np.float32)), ActionMask(np.ones((1, 1, size), bool)), np.zeros(1, np.int64)
    )
    return sum(memory.estimate(compose_config(["experiment=gym", *overrides]), spec, timestep).values())


@pytest.mark.parametrize(
    ("size", "overrides", "measured_mib"),
    [
        (50_000, [], 1_289),
        (50_000, ["ppo.num_steps=16"], 1_033),
        (200_000, ["ppo={num_envs:4,num_steps:8,minibatch_size:16}"], 1_699),
    ],
)
def test_the_estimate_is_within_a_factor_of_one_and_a_half_of_measured_peaks(size, overrides, measured_mib):
    assert 1 / 1.5 < needs(size, *overrides) / 2**20 / measured_mib < 1.5


def test_the_estimate_counts_the_clones_log_probabilities_of_a_whole_rollout():
    assert needs(5_000, "env.expert=some:expert") - needs(5_000) > 64 * 64 * 5_000 * memory.FLOAT


@pytest.mark.parametrize("critic", ["shared", "separate"])
@pytest.mark.parametrize(("inputs", "points", "types"), [(4, 1, 3_000), (3_000, 1, 4), (4, 9_000, 2), (4, 5, 2_000)])
def test_the_count_of_weights_is_near_the_networks_own(inputs, points, types, critic):
    spec = EnvSpec("wide", ActionSpec(layout(types)), ObservationSpec((Field("x", (inputs,)),), points=points))
    policy = PolicySettings(critic=critic)
    with torch.device("meta"):
        network = Network(spec.observations, spec.actions, policy)
    actual = sum(parameter.numel() for parameter in network.parameters())
    assert memory._count_weights(policy, spec) == pytest.approx(actual, rel=0.05)
