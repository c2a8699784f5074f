import numpy as np
import pytest

from pipeline.actions.constraints import PickRules
from pipeline.composition import compose_config
from pipeline.envs.loading import load_environment
from pipeline.evaluation.players import ExpertPlayer, ask, no_picks

GAMES = ["minihack", "nethack", "scienceworld"]


def test_the_members_are_the_games_of_the_single_experiments():
    members = compose_config(["experiment=joint"]).env["members"]
    assert {name: member["env"] for name, member in members.items()} == {
        name: compose_config([f"experiment={name}"]).env for name in GAMES
    }


def test_the_real_games_train_side_by_side_with_scienceworld_in_its_thread(cache):
    pytest.importorskip("nle")
    pytest.importorskip("scienceworld")
    slow = "{lag:2,env:{text:{encoder:hashed},tasks:[lifespan-longest-lived]}}"
    config = compose_config(["experiment=joint", f"env.members.scienceworld={slow}"])
    environment = load_environment(config.env)
    rows = np.arange(3)
    with environment.make(3) as env:
        env.allow_lag(config.ppo.num_steps)
        env.set_progress(0.0)
        env.reset(rows, rows)
        expert = ExpertPlayer(env, "scripted", PickRules.of(env.spec.actions))
        playing = np.ones(3, bool)
        for _ in range(8):
            picks = no_picks(3, env)
            ask(expert, env.observe(), rows[playing & ~env.busy()], picks)
            playing &= ~env.step(picks).done
        metrics = env.training_metrics()
    assert (metrics["nethack_decisions"], metrics["scienceworld_success_rate"]) == (8, 1)
    assert metrics["minihack_decisions"] > 0
