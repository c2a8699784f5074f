import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, seed_test

from pipeline.actions.picks import AtomicAction, Sequence, pack
from pipeline.errors import IllegalActionError, InputError
from pipeline.games.city import City, CityAECEnv, CityEnv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
WIDE_HUBS = {"industry": {"radius": 20}, "campus": {"radius": 20}}


def test_gymnasium_accepts_the_view():
    check_env(CityEnv(render_mode="html"))


@pytest.mark.parametrize("same_month", [False, True])
def test_pettingzoo_accepts_the_view(same_month):
    api_test(CityAECEnv(same_month=same_month), num_cycles=100)
    seed_test(lambda: CityAECEnv(same_month=same_month), num_cycles=30)


def test_every_form_of_an_action_plays_the_same_picks():
    env = CityEnv(strict=True, hubs=WIDE_HUBS)
    env.reset(seed=0)
    ids = [0, len(env.game.candidates.pairs) - 1]
    pairs = [env.game.candidates.to_atomic(legacy_id) for legacy_id in ids]
    forms = [pack([pairs], 5)[0], [list(pair) for pair in pairs], ids, np.array(ids)]
    for action in [*forms, Sequence("IND", [ids[0], AtomicAction(*pairs[1])])]:
        env.reset(seed=0)
        env.step(action)
        built = [(asset.id, "SML".index(asset.size)) for asset in env.game.batch.assets(0)]
        assert built == pairs


@pytest.mark.parametrize("action", [[(150, 0)], [10**6], [(0.5, 0)], "S", [(1, 2, 3)], Sequence("EDU", [])])
def test_an_illegal_action_raises_or_is_reported(action):
    with pytest.raises(IllegalActionError):
        CityEnv(strict=True).step(action)
    env = CityEnv()
    before, _ = env.reset(seed=0)
    with pytest.warns(UserWarning, match="illegal action"):
        after, reward, _, _, info = env.step(action)
    assert (reward, info["seat"], bool(info["illegal_action"])) == (0, "IND", True)
    np.testing.assert_array_equal(before["observation"], after["observation"])


def test_a_seed_gives_the_episode_of_the_batch_and_rewards_add_up_to_the_score():
    env = CityEnv(strict=True, reward_scale=1)
    total = 0.0
    over = False
    seen, _ = env.reset(seed=7)
    np.testing.assert_array_equal(seen["points"], City().start(7).observe().observation.points[0])
    env.action_space.seed(0)
    while not over:
        seen, reward, over, _, info = env.step(env.action_space.sample(seen["action_mask"]))
        total += reward
    assert total == pytest.approx(sum(info["scores"].values()))
    assert total != 0
    with pytest.raises(ResetNeeded):
        env.step([])


def test_a_misspelt_keyword_is_refused():
    with pytest.raises(InputError, match="Did you mean months"):
        CityAECEnv(month=3)
