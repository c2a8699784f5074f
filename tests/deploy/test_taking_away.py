import subprocess
import sys
from dataclasses import replace

import gymnasium
import numpy as np
import onnxruntime
import pytest
import torch

import pipeline
from examples.knapsack import Knapsack
from pipeline.actions.constraints import PickRules, random_picks
from pipeline.actions.picks import NO_PICK, count_picks
from pipeline.data.headers import Header
from pipeline.data.policies import SavedPolicy
from pipeline.deploy.mlflow_model import REQUIREMENTS
from pipeline.deploy.onnx import export_onnx, model_inputs
from pipeline.envs.external import wrap
from pipeline.envs.loading import load_environment
from pipeline.errors import InputError
from pipeline.evaluation.arena import Arena
from pipeline.evaluation.settings import EvaluationSettings
from pipeline.policy.actor import Actor
from pipeline.policy.network import Network
from pipeline.policy.settings import MultiActionSettings
from tests.policy.scenes import SMALL, shake

RECURRENT = replace(SMALL, recurrent=True)


def untrained(environment, settings=SMALL, scale=0.25, **multi_action):
    network = shake(Network.seeded(environment.spec.observations, environment.spec.actions, settings, seed=0), scale)
    codec = environment.codec.to_json() if environment.codec else None
    return SavedPolicy(Header.of(environment), network, MultiActionSettings(**multi_action), codec)


def city(slots):
    section = {"class": "pipeline.games.city:City", "spacing": 3.0, "generator": {"slots_per_hub": slots}}
    return load_environment(section | {"types": {"S": {}, "M": {}, "L": {"requires": "M"}}})


@pytest.mark.parametrize(
    ("make", "settings", "options"),
    [(Knapsack, SMALL, {}), (lambda: gymnasium.make("CartPole-v1"), RECURRENT, {"frame_stack": 3})],
)
def test_a_loaded_policy_scores_on_raw_observations_what_it_scores_in_a_batch(tmp_path, make, settings, options):
    environment = wrap(make, **options)
    policy = untrained(environment, settings, stop_bias=-2.0)
    policy.save(tmp_path / "policy")
    agent, env, scores = pipeline.load_policy(tmp_path / "policy"), make(), []
    for seed in range(6):
        (observation, _), done = env.reset(seed=seed), False
        agent.reset()
        scores.append(0.0)
        while not done:
            mask = env.action_masks() if isinstance(env, Knapsack) else None
            observation, reward, terminated, truncated, _ = env.step(agent.act(observation, mask))
            scores[-1], done = scores[-1] + reward, terminated or truncated
    arena = Arena(environment.make(4), np.arange(6), EvaluationSettings(), None)
    assert scores == pytest.approx(arena.play(arena.policy(policy.decoder())).scores.tolist())
    assert len(set(scores)) > 1


def test_acting_without_a_mask_is_impossible_and_sampling_keeps_to_it(tmp_path):
    untrained(wrap("Taxi")).save(tmp_path / "policy")
    agent = pipeline.load_policy(tmp_path / "policy")
    with pytest.raises(TypeError):
        agent.act(3)
    with pytest.raises(InputError, match="a mask is required"):
        agent.act(3, None)
    assert {agent.act(3, [0, 1, 0, 0, 1, 0], greedy=False) for _ in range(100)} == {1, 4}


ACT_AND_LIST_IMPORTS = """
import ast, inspect, sys
from pipeline.deploy.mlflow_model import PolicyModel

model = PolicyModel(sys.argv[1])
spec = model.policy.spec
model.predict({"observation": {"observation": [0] * spec.observations.size}, "mask": [1] * spec.actions.layout.size})
for module in [module for name, module in sys.modules.items() if name.startswith("pipeline.")]:
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            print(getattr(node, "module", node.names[0].name).partition(".")[0])
"""


def test_the_mlflow_model_lists_every_library_that_acting_imports(tmp_path):
    untrained(load_environment({"class": "pipeline.games.mahjong:Mahjong"})).save(tmp_path / "policy")
    imported = subprocess.check_output([sys.executable, "-c", ACT_AND_LIST_IMPORTS, tmp_path / "policy"], text=True)
    assert set(imported.split()) - sys.stdlib_module_names - {"pipeline"} <= set(REQUIREMENTS)


NO_TIES = replace(SMALL, point_hidden=16)
"""Fewer units, or a harder shake, leave the city's slots with equal logits, among which rounding chooses."""
CASES = {
    "one action, recurrent": (lambda: wrap("Taxi"), None, RECURRENT, {}),
    "segments": (lambda: wrap("sb3_contrib.common.envs:InvalidActionEnvMultiDiscrete"), None, SMALL, {}),
    "table field": (lambda: load_environment({"class": "pipeline.games.mahjong:Mahjong"}), None, SMALL, {}),
    "flat picks": (lambda: wrap(Knapsack), lambda: wrap(lambda: Knapsack(items=25)), SMALL, {"mode": "flat"}),
    "pruned two-stage picks": (lambda: city(100), lambda: city(150), NO_TIES, {"candidate_topP": 6}),
}


@pytest.mark.parametrize("case", CASES)
def test_onnx_agrees_with_torch_at_other_sizes(tmp_path, case):
    make, make_larger, settings, multi_action = CASES[case]
    environment, rows, rng = make(), np.arange(5), np.random.default_rng(0)
    policy = untrained(environment, settings, 0.1, **multi_action, max_actions_per_step=2, stop_bias=-3.0)
    with environment.make(1) as env:
        env.reset(rows[:1], rows[:1])
        export_onnx(policy, env.observe(), tmp_path / "policy.onnx")
    session, env = onnxruntime.InferenceSession(tmp_path / "policy.onnx"), (make_larger or make)().make(len(rows))
    actor, fresh, most = Actor(policy.decoder(), len(rows), len(env.spec.seats), "test"), rows, 0
    for _ in range(20):
        env.reset(fresh, rng.integers(1000, size=len(fresh)))
        timestep = env.observe()
        memory = actor.memory(timestep, rows)
        outputs = session.run(None, model_inputs(timestep) | ({"state": memory.state.numpy()} if memory else {}))
        picks, decision = actor.decide(timestep, rows, None)
        np.testing.assert_array_equal(outputs[0][:, : picks.shape[1]], picks)
        assert (outputs[0][:, picks.shape[1] :] == NO_PICK).all()
        np.testing.assert_allclose(outputs[1], decision.log_prob, atol=1e-3)
        if memory:
            torch.testing.assert_close(torch.from_numpy(outputs[2]), decision.state)
        most = max(most, count_picks(picks).max())
        fresh = rows[env.step(random_picks(timestep.action_mask, PickRules.of(env.spec.actions), rng)).done]
    assert most == policy.decoder().decoding.rules.max_picks
