import gc
from dataclasses import replace

import numpy as np
import torch

from pipeline.actions.constraints import PickRules
from pipeline.envs.city import City
from pipeline.envs.city.settings import CitySettings
from pipeline.evaluation.players import ExpertPlayer
from pipeline.learn import lessons
from pipeline.learn.demonstrations import record_episodes
from pipeline.policy.decisions import Choices
from tests.learn.toys import make_ppo


def city_shards(episodes):
    env = City(CitySettings(months=12)).make(2)
    expert = ExpertPlayer(env, "payback", PickRules.of(env.spec.actions))
    return make_ppo(env).decoder, list(record_episodes(env, expert, np.arange(episodes)))


def test_rows_read_from_disk_equal_those_of_all_shards_joined_in_memory(monkeypatch):
    monkeypatch.setattr(lessons, "BYTES_AT_ONCE", 10_000)
    (decoder, shards), parts = city_shards(10), []
    for shard in shards:
        steps = shard.take(~shard.final)
        turn = steps.turn.map(torch.from_numpy)
        seen = replace(turn.observation, critic=None)
        parts.append(decoder.follow(seen, turn.offer, torch.from_numpy(steps.picks)).choices)
    assert len({part.first_masks.shape for part in parts}) > 1
    rows = np.random.default_rng(0).permutation(120)
    read = lessons.prepare_lessons(decoder, shards, seats=2).choices.take(rows)
    torch.testing.assert_close(dict(read.arrays()), dict(Choices.concat(parts).take(rows).arrays()), rtol=0, atol=0)


def test_no_decision_stays_in_memory():
    decoder, (shard,) = city_shards(2)

    def held(copies):
        gc.collect()
        tensors, kept = tensor_bytes(), lessons.prepare_lessons(decoder, [shard] * copies, seats=2)
        assert len(kept.episode) == 24 * copies
        return tensor_bytes() - tensors

    assert 0 < held(20) == held(2)


def tensor_bytes():
    return sum(found.nbytes for found in gc.get_objects() if type(found) is torch.Tensor)
