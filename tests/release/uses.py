"""What a user does with the stored files, by the manual's names alone.

`make.py` records what the release gives for each function here, and the tests compare today's code with that.
Call them in a copy of `frozen/`.
"""

import json
from importlib import import_module
from pathlib import Path

import numpy as np

import pipeline
from pipeline.cli import main  # the `maskwright` command

SMALL_CHECKS = (
    "checks={steps:200,branch_steps:50,repeat_steps:50,validator_calls:200,round_trips:20,invariant_states:20}"
)
TINY = [
    "effort=smoke",
    "trainer=cpu",
    SMALL_CHECKS,
    "mask_regression.lockstep_steps=50",
    "collect.episodes=8",
    "bc.epochs=2",
    "ppo.total_steps=256",
    "ppo.validation_episodes=4",
    "evaluation.episodes=6",
    "evaluation.bound_episodes=0",
]
LEARNING = [
    "ppo={num_envs:4,num_steps:16,minibatch_size:32,lr:0.01}",
    "policy={hidden:8,critic_hidden:8,point_hidden:16}",
]
"""Settings that a checkpoint stores. None of these is a default."""

LADDER = ["experiment=gym", "env.factory=frozen_games:Ladder"]
SUMS = ["experiment=gym", "~env", "env.class=frozen_games:Sums"]
CITY_SETTINGS = {"months": 8, "spacing": 3.0, "generator": {"slots_per_hub": 12, "reach": 10.0}}
CITY = ["experiment=city", "env={months:8,spacing:3.0,generator:{slots_per_hub:12,reach:10.0}}", "bc.enabled=false"]
CITY_LEARNING = [*LEARNING, "ppo.gae_lambda=0.9", "multi_action.stop_bias=-1.0", "multi_action.candidate_topP=8"]
POLICIES = ("plain", "encoder", "recurrent", "picks", "city", "mahjong")


def maskwright(*arguments):
    return main(list(arguments))


def read(path):
    return json.loads(Path(path).read_text())


def environment_of(name):
    """A stored policy's environment, and a function from (observation, info) to its mask."""
    if name == "city":
        from pipeline.envs.city import CityEnv

        env = CityEnv(strict=True, **CITY_SETTINGS)
        return env, lambda observation, info: env.unwrapped.offer()
    if name == "mahjong":
        from pipeline.envs.mahjong import WuhanMahjongEnv

        return WuhanMahjongEnv(layout=211), lambda observation, info: observation["action_mask"]
    games = import_module("frozen_games")
    if name == "recurrent":
        return games.Dials(), lambda observation, info: info["action_mask"]
    env = games.Staffing() if name == "picks" else games.Ladder()
    return env, lambda observation, info: env.action_masks()


def decisions(name, policy, *, greedy, most=8):
    """The policy's first decisions on three seeds, as (step, observation, mask, action)."""
    env, mask_of = environment_of(name)
    for seed in range(3):
        policy.reset()
        observation, info = env.reset(seed=seed)
        for step in range(most):
            mask = mask_of(observation, info)
            action = policy.act(observation, mask, greedy=greedy)
            yield step, observation, mask, action
            observation, _, terminated, truncated, info = env.step(action)
            if terminated or truncated:
                break


def actions(name, *, greedy):
    policy = pipeline.load_policy(f"policies/{name}", seed=5)
    return [np.asarray(action).tolist() for *_, action in decisions(name, policy, greedy=greedy)]


def exported_decisions(name):
    """The exported graph's inputs, and its picks and log-probabilities along the policy's own play."""
    import onnxruntime

    assert maskwright("export", f"policy=policies/{name}", f"onnx={name}.onnx") == 0
    session = onnxruntime.InferenceSession(f"{name}.onnx")
    found = {"inputs": {each.name: each.type for each in session.get_inputs()}, "picks": [], "log_prob": []}
    feeder = pipeline.load_policy(f"policies/{name}")
    outputs = {}
    for step, observation, mask, _ in decisions(name, pipeline.load_policy(f"policies/{name}"), greedy=True):
        if step == 0:
            feeder.reset()
        inputs = feeder.onnx_inputs(observation, mask)
        if "state" in found["inputs"]:
            inputs["state"] = outputs["next_state"] if step else np.zeros((1, 8), np.float32)
        outputs = dict(zip([each.name for each in session.get_outputs()], session.run(None, inputs), strict=True))
        found["picks"].append(outputs["picks"][0].tolist())
        found["log_prob"].append(float(outputs["log_prob"][0]))
    return found


def score(name):
    arguments = ["evaluation.episodes=6", "evaluation.bound_episodes=0", "trainer=cpu", f"out_dir=scored-{name}"]
    assert maskwright("evaluate", f"policy=policies/{name}", *arguments) == 0
    return read(f"scored-{name}/metrics.json")["ppo"]["mean"]


def training(folder):
    """A finished run's learning curve, and the size of each tensor of its last weights, whatever their names."""
    from safetensors.numpy import load_file

    curve = read(f"{folder}/curves/ppo.json")
    weights = load_file(f"{folder}/last_policy/weights.safetensors").values()
    return {key: [row[key] for row in curve] for key in ("step", "approx_kl", "value_loss", "explained_variance")} | {
        "weight_norms": sorted(float(np.linalg.norm(each)) for each in weights if each.ndim > 1)
    }


def cloning(folder):
    """What a run's clone made of its demonstrations."""
    metrics = read(f"{folder}/metrics.json")["bc"]
    return {key: metrics[key] for key in ("expert_steps", "mean")}


def assert_same_training(folder, then):
    """To a tolerance that covers another processor's rounding, and no change of a setting or of the state."""
    found = training(folder)
    for key, values in then.items():
        np.testing.assert_allclose(found[key], values, rtol=2e-3, atol=1e-4, err_msg=key)
