"""Actions that are tuples and dicts of discrete parts."""

import json

import numpy as np
import pytest
from gymnasium import spaces

from pipeline.actions.constraints import PickRules
from pipeline.envs.external import Codec, wrap
from pipeline.envs.external.minari import read_minari, write_minari
from pipeline.errors import InputError
from tests.external.toys import Still, record, start

ORDERS = spaces.Dict(
    [
        ("verb", spaces.Discrete(2, start=1)),
        ("at", spaces.Tuple((spaces.MultiDiscrete([2, 3]), spaces.MultiBinary(2)))),
    ]
)
ONLY = {"at": (np.array([1, 2]), np.array([0, 1], np.int8)), "verb": 2}
MASK = {"at": (([0, 1], [0, 0, 1]), [[1, 0], [0, 1]]), "verb": [0, 1]}
"""It allows `ONLY` alone."""
PICKS = [[0, 1], [0, 3], [0, 6], [0, 7], [0, 10]]


class Commanded(Still):
    def __init__(self, log=None):
        super().__init__(actions=ORDERS, info={"action_mask": MASK}, log=log)

    def accepts_action(self, action):
        return ORDERS.contains(action) and action["verb"] == 2


def test_step_the_expert_the_hooks_and_a_stored_codec_use_the_user_s_own_form():
    log = []
    environment = wrap(lambda: Commanded(log), expert=lambda observation, mask: ONLY)
    batch = start(environment.make(1, strict=True))
    assert np.argwhere(batch.observe().action_mask.legal[0]).tolist() == PICKS
    assert batch.expert("user", np.array([0]), PickRules.of(environment.spec.actions)).tolist() == [PICKS]
    assert [batch.accepts(0, 0, atype) for atype in (0, 1)] == [False, True]
    batch.step(np.array([PICKS]))
    codec = Codec.from_json(json.loads(json.dumps(environment.codec.to_json())))
    for action in (log[-1], codec.action(PICKS)):
        assert ORDERS.contains(action)
        np.testing.assert_equal(action, ONLY)
    assert environment.spec.actions.layout.names[:3] == ("verb:1", "verb:2", "at.0.0:0")


def test_a_dict_with_numbers_for_keys_stays_a_dict():
    codec = wrap(Still(actions=spaces.Dict({0: spaces.Discrete(2), 1: spaces.Discrete(2)}))).codec
    assert Codec.from_json(json.loads(json.dumps(codec.to_json()))).action([[0, 1], [0, 2]]) == {0: 1, 1: 0}


def test_a_part_that_is_not_discrete_is_refused_by_name():
    with pytest.raises(InputError, match="part 'power' of the action space is a Box"):
        wrap(Still(actions=spaces.Dict(verb=spaces.Discrete(2), power=spaces.Box(0, 1))))


def in_observation(actions, space, mask):
    return Still(
        spaces.Dict(seen=spaces.Discrete(2), aid=spaces.Dict(ok=space)), {"seen": 1, "aid": {"ok": mask}}, actions
    )


@pytest.mark.parametrize(
    ("env", "settings"),
    [
        (Commanded(), {}),
        (in_observation(spaces.MultiBinary(3), spaces.MultiDiscrete([3] * 3), [0, 1, 2]), {"mask": "obs.aid.ok"}),
        (in_observation(None, spaces.MultiBinary(3), [0, 1, 0]), {"mask": "obs.aid.ok", "mask_form": "inverted"}),
        (Still(info={"moves": [0, 2]}), {"mask": "info.moves", "mask_form": "indices"}),
    ],
)
def test_nested_actions_and_other_masks_go_through_minari(env, settings, tmp_path):
    pytest.importorskip("minari")
    environment = wrap(env, max_episode_steps=3, **settings)
    episode = record(environment, 0)
    (read,) = read_minari(write_minari([episode], environment, "orders-v0", tmp_path), environment)
    assert np.array_equal(read.picks, episode.picks)
    np.testing.assert_equal(dict(read.timesteps.arrays()), dict(episode.timesteps.arrays()))
