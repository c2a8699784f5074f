"""The rule baseline of `benchmarks/scienceworld_rule.py`, against the real simulator."""

import numpy as np
import pytest

from benchmarks.scienceworld_rule import RulePlayer
from pipeline.evaluation.seeds import validation_seeds
from pipeline.games.scienceworld import FullScienceWorld
from tests.scienceworld.house import ROW, environment

FAST_TASKS = ["lifespan-longest-lived", "power-component", "use-thermometer"]


@pytest.fixture(scope="module")
def env(cache):
    with environment(FullScienceWorld, tasks=FAST_TASKS).make(1) as env:
        yield env


@pytest.mark.parametrize("seed", validation_seeds(len(FAST_TASKS)), ids=FAST_TASKS)
def test_a_script_reaches_full_score_with_only_legal_actions(env, seed):
    env.reset(ROW, np.array([seed]))
    episode = env.episodes[0]
    player = RulePlayer(env)
    while not (episode.game.over or episode.out_of_steps):
        timestep = env.observe()
        actions = player.act(timestep, ROW)
        point, operator = actions[0, 0]
        assert timestep.action_mask.legal[0, point, operator]
        env.step(actions)
    assert (episode.game.ending().score, episode.refusals) == (100, 0)
