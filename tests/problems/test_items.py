"""A table with a row for each action is read as a set of items."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium import spaces

import maskwright
from pipeline.actions.items import Items
from pipeline.actions.observations import Observation
from pipeline.cli import main
from pipeline.data.headers import Header
from pipeline.data.policies import SavedPolicy
from pipeline.deploy.policy import Policy
from pipeline.envs.external import wrap
from pipeline.policy.inputs import PolicyInput
from pipeline.policy.network import Network
from pipeline.policy.settings import MultiActionSettings, PolicySettings
from tests.external.toys import Still
from tests.problems.toys import QUICK, Queue, play, smith


def box(*shape):
    return spaces.Box(0, 1, shape, np.float32)


def environment_of(observations, actions):
    observations.seed(0)
    return wrap(Still(observations, observations.sample(), spaces.Discrete(actions)))


def graph(count):
    parts = {"nodes": box(count, 2), "seen": spaces.MultiBinary(count), "at": spaces.Discrete(count)}
    return spaces.Dict(parts | {"roads": box(count, count), "fuel": box(1)})


def policy_for(environment, **settings):
    spec = environment.spec
    network = Network.seeded(spec.observations, spec.actions, PolicySettings(hidden=16, **settings), 0)
    torch.nn.init.normal_(network.item_head.score.weight, generator=torch.Generator().manual_seed(0))
    return SavedPolicy(Header.of(environment), network, MultiActionSettings(), environment.codec.to_json())


@pytest.mark.parametrize(
    ("shape", "actions", "expected"),
    [
        ((20, 5), 20, (20, 0)),
        ((30, 7), 31, (30, 1)),
        ((20, 5), 24, None),
        ((20, 5), 19, None),
        ((8, 8), 8, None),
        ((6, 7), 7, None),
        ((3, 5), 4, None),
        ((20,), 20, None),
        ((20, 20, 3), 20, None),
    ],
)
def test_a_table_is_items_and_a_board_is_not(shape, actions, expected):
    spec = environment_of(box(*shape), actions).spec
    items = Items.find(spec.observations, spec.actions, "auto")
    assert (items and (items.count, items.extras)) == expected
    assert Items.find(spec.observations, spec.actions, "none") is None


def test_a_setting_names_a_table_that_would_not_be_guessed_and_a_wrong_name_is_refused():
    spec = environment_of(spaces.Dict({"prizes": box(4), "clock": box(9)}), 4).spec
    assert Items.find(spec.observations, spec.actions, "prizes").count == 4
    for name, cause in (("prize", "Did you mean prizes"), ("clock", "at most the 4 actions")):
        with pytest.raises(maskwright.InputError, match=cause):
            Items.find(spec.observations, spec.actions, name)


@pytest.mark.parametrize("attention", [0, 2])
def test_renumbering_the_items_renumbers_their_probabilities_at_any_size(attention):
    environment = environment_of(graph(6), 7)
    saved = policy_for(environment, attention=attention)
    assert saved.network.items.roles == ("pointer", "global", "rows", "edges", "rows")
    saved.network.trunk.features.column_kinds.mean[:, -1] = 1  # the pointer is a marker
    policy = Policy(saved)
    for count in (6, 11):
        space = graph(count)
        space.seed(1)
        seen = space.sample()
        mask = np.arange(count + 1) % 3 > 0
        order = np.random.default_rng(0).permutation(count)
        moved = {name: seen[name][order] for name in ("nodes", "seen")} | {"roads": seen["roads"][order][:, order]}
        moved |= {"at": int(np.argsort(order)[seen["at"]]), "fuel": seen["fuel"]}
        order = np.append(order, count)
        probs = policy.probabilities(seen, mask)
        assert probs[mask].std() > 0.01
        np.testing.assert_allclose(policy.probabilities(moved, mask[order]), probs[order], atol=1e-5)
        assert mask[policy.act(seen, mask)]


@pytest.mark.parametrize("attention", [0, 1])
def test_an_illegal_item_informs_the_choice_and_padding_does_not(attention):
    network = policy_for(environment_of(box(6, 3), 6), attention=attention).network
    rows = torch.rand(1, 6, 3, generator=torch.Generator().manual_seed(0))

    def logits(rows):
        legal = torch.arange(rows.shape[1])[None] < 4
        return network(PolicyInput(Observation(rows.flatten(1)), legal_types=legal)).logits[:, :4]

    torch.testing.assert_close(logits(torch.cat([rows, torch.zeros(1, 5, 3)], 1)), logits(rows))
    assert not torch.allclose(logits(rows[:, :5]), logits(rows), atol=1e-4)


@pytest.mark.parametrize(("high", "standardised"), [(4.0, False), (np.inf, True)])
def test_without_context_an_item_is_scored_from_its_own_row(high, standardised):
    network = policy_for(environment_of(spaces.Box(0, high, (6, 3)), 6), item_context=False).network
    rows = torch.rand(1, 6, 3, generator=torch.Generator().manual_seed(0))

    def inputs(rows):
        return PolicyInput(Observation(rows.flatten(1)), legal_types=torch.ones(rows.shape[:2], dtype=torch.bool))

    network.update_obs_stats(inputs(rows))
    expected = (rows - rows.mean(1)) / rows.std(1, correction=0) if standardised else rows / high
    torch.testing.assert_close(network.trunk.features(inputs(rows))[0], expected)
    torch.testing.assert_close(network(inputs(rows[:, :2])).logits, network(inputs(rows)).logits[:, :2])


@pytest.mark.parametrize("other", [{"attention": 1}, {"recurrent": True}])
def test_what_would_inform_an_item_of_more_is_refused_without_context(other):
    with pytest.raises(maskwright.InputError, match="item_context=false"):
        PolicySettings(item_context=False, **other)


def test_of_equal_items_greedy_play_takes_the_first_in_any_batch():
    policy = Policy(policy_for(environment_of(box(30, 7), 30)))
    tables = np.random.default_rng(0).random((67, 1, 7), np.float32).repeat(30, 1)
    for size in (1, 3, 67):
        assert policy.act_batch(tables[:size], [np.arange(30) > 1] * size).tolist() == [2] * size


@pytest.mark.parametrize(
    "changes", [{}, {"policy.attention": 1}, {"policy.recurrent": True}, {"policy.item_context": False}]
)
def test_onnx_chooses_as_the_policy_does(tmp_path, changes):
    import onnxruntime

    from pipeline.deploy.onnx import example_timestep, export_onnx

    saved = policy_for(environment_of(graph(6), 7), **{key[7:]: value for key, value in changes.items()})
    saved.network.trunk.features.column_kinds.mean[:, -1] = 1
    export_onnx(saved, example_timestep(saved), tmp_path / "items.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "items.onnx")
    space = graph(6)
    space.seed(0)
    state = {"state": np.zeros((1, 16), np.float32)} if "policy.recurrent" in changes else {}
    for step in range(8):
        policy = Policy(saved)
        seen = space.sample()
        mask = np.arange(7) != step
        picks, log_prob, *_ = session.run(None, policy.onnx_inputs(seen, mask) | state)
        assert np.exp(log_prob[0]) == pytest.approx(policy.probabilities(seen, mask).max(), abs=1e-5)
        assert picks[0, 0, 1] == policy.act(seen, mask)


@pytest.mark.parametrize("context", [True, False])
def test_a_rule_is_learned_at_one_size_and_serves_another(workdir, context):
    result = maskwright.train(Queue, 6_000, config=QUICK | {"policy.item_context": context}, verbose=False)
    large = Queue(15)
    assert sum(play(large, result.policy.act, seed) for seed in range(8)) < 1.05 * sum(
        play(large, smith, seed) for seed in range(8)
    )
    metrics = maskwright.evaluate(
        result.policy, lambda: Queue(15), 8, expert=smith, config=QUICK | {"evaluation.episodes": 8}
    )
    assert metrics["ppo"]["cost"] < 1.05 * metrics["expert"]["cost"] < 0.9 * metrics["random"]["cost"]


def test_a_migration_moves_the_further_actions_and_refuses_to_move_items(workdir):
    def names(*order):
        return f"env.action_names=[{','.join(order)}]"

    environment = wrap("tests.problems.toys:Queue", kwargs={"idles": True}, action_names=list("abcdefw"))
    saved = policy_for(environment)
    replace(saved, training={"experiment": "gym"}).save(Path("old"))
    Path("changes.py").write_text("RENAMED = {'w': 'wait'}")
    command = ["migrate", "source=old", "env.layout_version=2"]
    assert main([*command, "target=new", names(*"abcdef", "wait"), "mask_regression.migration=changes:RENAMED"]) == 0
    torch.testing.assert_close(SavedPolicy.load(Path("new")).network.state_dict(), saved.network.state_dict())
    assert main([*command, "target=moved", names(*"bacdefw")]) == 2
    assert not Path("moved").exists()
