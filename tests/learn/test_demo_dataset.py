import gc
import os
from dataclasses import replace

import gymnasium
import numpy as np
import torch

from pipeline.actions.constraints import PickRules
from pipeline.envs.external import wrap
from pipeline.evaluation.matches import play_match
from pipeline.evaluation.players import ExpertPlayer, PolicyPlayer
from pipeline.games.city import City
from pipeline.games.city.settings import CitySettings
from pipeline.learn import demo_dataset
from pipeline.learn.cloning import CloningModule, fit_clone
from pipeline.learn.demonstrations import record_episodes
from pipeline.learn.settings import CloningSettings, TrainerSettings
from pipeline.policy.decisions import ActionBatch
from tests.learn.toys import make_ppo


def city_shards(episodes):
    env = City(CitySettings(months=12)).make(2)
    expert = ExpertPlayer(env, "payback", PickRules.of(env.spec.actions))
    return make_ppo(env).decoder, list(record_episodes(env, expert, np.arange(episodes)))


def test_rows_read_from_disk_equal_those_of_all_shards_joined_in_memory(monkeypatch):
    monkeypatch.setattr(demo_dataset, "BYTES_AT_ONCE", 10_000)
    monkeypatch.delattr(os, "pread", raising=False)  # as on Windows
    (decoder, shards), parts = city_shards(10), []
    for shard in shards:
        steps = shard.take(~shard.final)
        timestep = steps.timestep.map(torch.from_numpy)
        seen = replace(timestep.observation, critic=None)
        parts.append(decoder.follow(seen, timestep.action_mask, torch.from_numpy(steps.picks)).actions)
    assert len({part.first_masks.shape for part in parts}) > 1
    rows = np.random.default_rng(0).permutation(120)
    read = demo_dataset.build_dataset(decoder, shards, seats=2).actions.take(rows)
    torch.testing.assert_close(dict(read.arrays()), dict(ActionBatch.concat(parts).take(rows).arrays()), rtol=0, atol=0)


def test_no_decision_stays_in_memory():
    decoder, (shard,) = city_shards(2)

    def held(copies):
        gc.collect()
        tensors, kept = tensor_bytes(), demo_dataset.build_dataset(decoder, [shard] * copies, seats=2)
        assert len(kept.episode) == 24 * copies
        return tensor_bytes() - tensors

    assert 0 < held(20) == held(2)


def tensor_bytes():
    return sum(found.nbytes for found in gc.get_objects() if type(found) is torch.Tensor)


def test_a_demonstration_is_known_again_in_a_shard_that_is_padded_otherwise():
    env = City(CitySettings(months=3)).make(2)
    expert = ExpertPlayer(env, "payback", PickRules.of(env.spec.actions))
    shards = list(record_episodes(env, expert, np.array([0, 1, 2, 3, 4, 0, 3, 1, 2])))
    found = demo_dataset.build_dataset(make_ppo(env).decoder, shards, seats=2)
    assert found.original[::3].tolist() == [0, 1, 2, 3, 4, 0, 3, 1, 2]


class Signs(gymnasium.Env):
    """One step, which pays 1 for the action that the observation names."""

    observation_space = action_space = gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        self.sign = seed % 3
        return self.sign, {}

    def step(self, action):
        return self.sign, float(action == self.sign), True, False, {}


def test_agreement_is_measured_on_unseen_demonstrations_and_the_clone_still_learns_them_all():
    env = wrap(Signs, expert=lambda observation, mask: observation).make(16)
    decoder = make_ppo(env).decoder
    shards = record_episodes(env, ExpertPlayer(env, "user", PickRules.of(env.spec.actions)), np.arange(90))
    module = CloningModule(decoder, CloningSettings(epochs=4, batch_size=8, lr=3e-2), lambda *_: None)
    fit_clone(module, demo_dataset.build_dataset(decoder, shards, seats=1), TrainerSettings(accelerator="cpu"), seed=0)
    assert (module.history[-1]["train_agreement"], module.history[-1]["held_out_agreement"]) == (1, 0)
    assert play_match(env, PolicyPlayer(env, decoder), np.arange(3)).scores.tolist() == [1, 1, 1]
