import numpy as np
import pytest
import torch

from pipeline.belief.game import Ending
from pipeline.belief.query_weight import QueryWeight
from pipeline.belief.settings import GameSettings, QueryWeightSettings
from pipeline.learn.ppo_state import save_state, start_from
from pipeline.learn.settings import HindsightSettings
from tests.belief.vault import LIMIT, Table, Vault
from tests.learn.toys import make_ppo, train


def fields(table):
    return table.env.spec.observations.split(table.env.observe().observation.features)


def test_the_belief_embedding_is_the_confidence_weighted_mean_of_the_atoms():
    table = Table()
    table.play("pockets", "walk")
    lexicon = table.env.featuriser.lexicon
    belief = table.belief
    held = [atom for atom in belief if atom.value]
    texts = [f"{belief.names[atom.entity]} {atom.relation.replace('_', ' ')}" for atom in held]
    expected = np.average(lexicon.vectors[lexicon.look_up(texts)], 0, [atom.confidence for atom in held])
    assert fields(table)["belief"][0] == pytest.approx(expected, abs=1e-6)
    assert fields(table)["summary"][0, -2:] == pytest.approx([table.gate.standing["confidence"], 0.1])


def test_the_query_weight_follows_the_share_of_queries_and_stays_above_zero():
    weight = QueryWeight(0.015)
    settings = QueryWeightSettings()
    values = []
    for queries in (21, 20, 0, 0, 0):
        for action in range(100):
            weight.note(action < queries, settings)
        values.append(weight.value)
    assert values == pytest.approx([0.025, 0.015, 0.005, 0, 0])


def test_only_training_adapts_the_query_weight():
    for training, weight in ((False, 0.1), (True, 0.11)):
        table = Table(training=training, query_weight={"every": 2})
        table.play("pockets", "walk")
        assert table.env.weight.value == pytest.approx(weight)


def test_a_failed_episode_becomes_the_way_to_a_goal_that_it_reached():
    table = Table(training=True)
    table.play("pockets", "walk", "unlock", *["wait"] * (LIMIT - 4))
    assert table.env.hindsight() is None
    table.play("wait")
    timestep, picks = table.env.hindsight()
    assert [table.episode.graph.operators[atype] for atype in picks[:, 0, 1]] == ["pockets", "walk", "unlock"]
    goal = table.env.featuriser.lexicon.whole("open the door")
    assert (table.env.spec.observations.split(timestep.observation.features)["goal"] == goal).all()
    assert timestep.action_mask.legal[np.arange(3), picks[:, 0, 0], picks[:, 0, 1]].all()


def test_a_success_is_not_relabelled():
    table = Table(training=True)
    table.play("pockets", "walk", "unlock", "leave")
    assert table.env.hindsight() is None


def learner(**hindsight):
    env = Vault(GameSettings(query_weight=QueryWeightSettings(every=10))).make(4)
    return make_ppo(env, updates=100, num_steps=25, minibatch_size=100, hindsight=HindsightSettings(**hindsight))


def test_relabelled_steps_are_imitated_and_enter_no_ratio():
    table = Table(training=True)
    table.play("pockets", "walk", "unlock", *["wait"] * (LIMIT - 3))
    relabelled = table.env.hindsight()
    runs = []
    for enabled in (True, False):
        ppo = learner(enabled=enabled, coef=10.0)
        ppo.env.hindsight = lambda: relabelled
        runs.append((*train(ppo, 1), ppo))
    (on, imitator), (off, other) = runs
    assert "hindsight_loss" in on
    assert "hindsight_loss" not in off
    assert (on["policy_loss"], on["approx_kl"]) == (off["policy_loss"], off["approx_kl"])
    (way,) = (loss.buffer for loss in imitator.auxiliary_losses if loss.name == "hindsight_loss")
    with torch.no_grad():
        imitated, plain = (
            ppo.decoder.evaluate_actions(way, ppo.network(way.inputs)).log_prob.sum() for ppo in (imitator, other)
        )
    assert imitated > plain


def test_a_checkpoint_keeps_the_query_weight():
    ppo = learner()
    resumed = learner()
    (metrics,) = train(ppo, 1)
    assert metrics["env_query_weight"] == ppo.env.weight.value != 0.1
    start_from(resumed, save_state(ppo))
    resumed.env.set_progress(resumed.progress)
    assert resumed.env.weight == ppo.env.weight


def test_an_ending_takes_its_metrics_under_their_released_name():
    ending = Ending(True, 1.0, figures={"depth": 3.0})
    assert ending.metrics == ending.figures == {"depth": 3.0}
