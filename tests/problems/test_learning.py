"""Groups, forced moves, DAgger, and the user's own measures."""

import shutil

import numpy as np
import pytest
import torch
from lightning.pytorch import Callback

import maskwright
from pipeline.envs.external import wrap
from pipeline.evaluation.players import ExpertPlayer, RandomPlayer
from pipeline.learn.demonstrations import label_episodes
from pipeline.learn.groups import best_of_group, group_advantages, group_of_rows
from tests.learn.toys import make_ppo
from tests.problems.toys import QUICK, Queue, smith
from tests.workflow.runs import read

GROUPS = QUICK | {"ppo.group_size": 4}


def test_a_play_is_measured_against_its_own_group():
    fitness = np.array([[1.0, 3.0], [700.0, 100.0], [0.1, 0.1]])
    assert [group_advantages(group).tolist() for group in fitness] == [[-1, 1], [1, -1], [0, 0]]
    assert [best_of_group(group).tolist() for group in fitness] == [[0, 1], [1, 0], [1, 0]]
    assert [group_of_rows(rows, 3).tolist() for rows in (2, 7)] == [[0, 0], [0, 0, 0, 0, 1, 1, 1]]


def test_a_group_shares_its_instance_and_a_forced_move_is_no_sample():
    ppo = make_ppo(wrap(Queue).make(8), group_size=4, num_steps=6, gamma=1.0).start()
    rollout = ppo.collect()
    samples = rollout.samples
    assert (len(rollout.steps), len(samples.log_prob)) == (8 * 6, 8 * 5)
    first = samples.actions.inputs.observation.features[:8].view(2, 4, -1)
    assert (first == first[:, :1]).all()
    assert not torch.equal(first[0], first[1])
    returns = samples.returns[:8].numpy()  # the forced last move's reward is in them
    np.testing.assert_allclose(returns, np.concatenate(rollout.stats.scores))
    advantages = np.concatenate([group_advantages(group) for group in returns.reshape(2, 4).astype(float)])
    np.testing.assert_allclose(samples.advantages.view(5, 8), np.tile(advantages, (5, 1)), atol=1e-5)


@pytest.mark.parametrize("rule", ["mean", "best"])
def test_groups_learn_the_rule(workdir, rule):
    config = GROUPS | {"ppo.group_rule": rule, "bc.enabled": False}
    metrics = maskwright.train(Queue, 6_000, expert=smith, config=config, verbose=False).metrics
    assert metrics["ppo"]["cost"] < 1.05 * metrics["expert"]["cost"] < 0.9 * metrics["random"]["cost"]


def test_a_run_in_groups_resumes_exactly_in_a_users_environment(workdir):
    class Stop(Callback):
        def on_train_batch_end(self, trainer, module, *_):
            trainer.should_stop = module.steps > 500

    whole = maskwright.train(Queue, 1_500, config=GROUPS, out_dir="whole", verbose=False)
    maskwright.train(Queue, 1_500, config=GROUPS, callbacks=Stop(), out_dir="half", verbose=False)
    shutil.copy("half/checkpoint.ckpt", "half.ckpt")
    maskwright.train(Queue, 1_500, config=GROUPS | {"ppo.resume": "half.ckpt"}, out_dir="rest", verbose=False)
    assert read("rest/curves/ppo.json") == read("whole/curves/ppo.json")
    assert any(row["step"] % 256 for row in whole.history)  # steps are counted as they were played


@pytest.mark.parametrize(
    ("env", "changes", "cause"),
    [
        (Queue, {"ppo.group_rule": "best"}, "needs a group_size"),
        ("tictactoe_v3", {"search.samples": 4}, "are rivals"),
        (Queue, {"bc.dagger_rounds": 1}, "needs an expert"),
        (Queue, {"env.minimise": True}, "name one in env.objective"),
        (Queue, {"env.objective": "costs"}, "The numbers in this info are: cost, mean"),
        ("Taxi", {"policy.attention": 1}, "needs items or points"),
    ],
)
def test_settings_that_cannot_work_are_refused(workdir, env, changes, cause):
    with pytest.raises(maskwright.InputError, match=cause):
        maskwright.train(env, 256, config=QUICK | changes, verbose=False)


def test_dagger_labels_the_states_that_another_player_reaches():
    environment = wrap(Queue, expert=smith)
    env = environment.make(4)
    rules = make_ppo(env).decoder.decoding.rules
    wanderer = RandomPlayer(env, rules, np.random.default_rng(0))
    (shard,) = label_episodes(env, wanderer, ExpertPlayer(env, "user", rules), np.arange(4))
    steps = shard.take(~shard.final)
    tables = steps.timestep.observation.features.reshape(-1, 6, 3)
    labels = steps.picks[:, 0, 1]
    assert labels.tolist() == [smith(table, table[:, 2] > 0) for table in tables]
    assert len(set(labels[:6])) < 6  # the expert's own episode would name each job once


def test_each_round_of_dagger_adds_to_the_demonstrations(workdir):
    config = QUICK | {"bc": {"dagger_rounds": 2, "epochs": 10, "lr": 0.01}, "collect.episodes": 24}
    metrics = maskwright.train(Queue, 256, expert=smith, config=config, out_dir="out", verbose=False).metrics
    assert (metrics["bc"]["demonstrations"], metrics["bc"]["expert_steps"]) == (72, 72 * 6)
    assert metrics["bc"]["cost"] < 1.05 * metrics["expert"]["cost"]
    assert (np.diff([row["step"] for row in read("out/curves/bc.json")]) > 0).all()


def test_measures_are_reported_for_every_player_and_the_objective_chooses_the_checkpoint(workdir, capsys):
    config = QUICK | {"env.objective": "time", "env.minimise": True, "bc.enabled": False}
    result = maskwright.train(Queue, 512, expert=smith, config=config, out_dir="out")
    for player in ("random", "expert", "ppo"):
        row = result.metrics[player]
        assert (row["cost"], row["info_mean"], row["time"]) == (-row["mean"], 1, result.metrics["ppo"]["time"])
        assert "note" not in row
    assert result.history[-1]["env_cost"] == pytest.approx(-result.history[-1]["episode_score"])
    times = [Queue().reset(seed=2**20 + seed)[0][:, 0].sum() for seed in range(8)]
    assert result.metrics["ppo"]["validation_score"] == -np.mean(times)
    assert "PPO is level with the expert: 0 in time" in capsys.readouterr().out
