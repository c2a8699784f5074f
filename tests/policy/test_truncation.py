"""A truncated state has the value that it would have had in mid-episode, though nothing is legal in it."""

import gymnasium
import numpy as np
import pytest
import torch

from pipeline.actions.picks import pack
from pipeline.checks.rollback import check_rollback
from pipeline.envs.external import PickSpace, wrap
from pipeline.policy.actor import Actor
from tests.belief.vault import LIMIT, ROW, Table
from tests.joint.games import joint
from tests.policy.scenes import make_decoder

ROWS = np.arange(4)


class Stall(gymnasium.Env):
    """Random points under a budget. An odd seed is truncated after `limit` steps, and an even one a step later."""

    action_space = PickSpace(["buy", "sell"], features=["worth"], max_picks=2)
    observation_space = gymnasium.spaces.Discrete(1)

    def __init__(self, limit=1):
        self.limit = limit

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = self.limit + (seed + 1) % 2
        return self.draw(), {}

    def draw(self):
        random, count = self.np_random.random, self.np_random.integers(6, 12)
        self.action_mask = {
            "legal": random((count, 2)) < 0.6,
            "features": random((count, 1)),
            "priority": random(count),
        }
        self.action_mask |= {"cost": random((count, 2)), "budget": 0.8, "requires": [-1, 0]}
        return 0

    def action_masks(self):
        return self.action_mask

    def step(self, action):
        self.left -= 1
        return self.draw(), float(len(action)), False, self.left == 0, {}


def values(env, rows, **settings):
    decoder = make_decoder(seen=env.spec.observations, actions=env.spec.actions, **settings)
    return Actor(decoder, env.size, 1, "test").value(env.observe().take(rows), rows)


@pytest.mark.parametrize("kept", [None, 3])
def test_a_truncated_state_is_valued_as_if_the_episode_went_on(kept):
    found = []
    for limit, truncated in ((1, [False, True, False, True]), (9, [False] * 4)):
        with wrap(lambda limit=limit: Stall(limit)).make(4) as env:
            env.reset(ROWS, ROWS)
            assert env.step(pack([[]] * 4)).truncated.tolist() == truncated
            assert (~env.observe().action_mask.legal.any((1, 2))).tolist() == truncated
            found.append(values(env, ROWS, candidate_topP=kept))
    assert torch.equal(*found)
    assert len(found[0].unique()) == 4  # the observation is constant, so only the points tell the states apart


def test_plain_ppo_values_truncated_states_alike():
    verdicts = {verdict.name: verdict.status for verdict in check_rollback(wrap(Stall)).verdicts}
    assert verdicts["off_is_plain_ppo"] == "passed"


def test_a_belief_game_shows_the_critic_its_points_at_the_step_limit():
    table = Table()
    assert table.play(*["wait"] * LIMIT).truncated[0]
    assert not table.env.observe().action_mask.legal.any()
    at_the_limit = values(table.env, ROW)
    table.env._playing[0], table.env._truncated[0], table.env._timestep = True, False, None
    assert table.env.observe().action_mask.legal.any()
    assert torch.equal(at_the_limit, values(table.env, ROW))


def test_a_joint_game_passes_on_what_a_member_withholds():
    with joint(vault={"env": {"class": "tests.belief.vault:Vault"}}).make(1) as env:
        env.reset(ROW, ROW)
        wait = next(index for index, name in enumerate(env.spec.actions.layout.names) if name.endswith(":wait"))
        for _ in range(LIMIT):
            step_result = env.step(pack([[(env.observe().action_mask.legal[0, :, wait].argmax(), wait)]]))
        assert step_result.truncated[0]
        action_mask = env.observe().action_mask
        assert not action_mask.legal.any()
        assert action_mask.withheld.sum() == env.members[0].env.observe().action_mask.withheld.sum() > 0
