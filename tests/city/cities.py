"""The shipped configurations, and ways to play them."""

import numpy as np
import yaml

from pipeline.actions.constraints import PickRules
from pipeline.envs.loading import load_environment
from tests.folders import ROOT

CONF = ROOT / "conf" / "env"
ROW = np.array([0])


def merged(base, changes):
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}


def section(name):
    own = yaml.safe_load((CONF / f"{name}.yaml").read_text())
    return merged(section("city"), own) if own.pop("defaults", None) else own


def city(name="city", **changes):
    return load_environment(merged(section(name), changes))


def replay(environment, seed, plan):
    batch = environment.start(seed)
    for decision in plan:
        step_result = batch.step(decision[None])
    assert step_result.terminated[0]
    return batch


def score(batch):
    return batch.results(ROW).scores.sum()


def expert_plan(environment, seed, name="payback"):
    batch = environment.start(seed)
    plan = []
    while batch.state.clock["playing"][0]:
        plan.append(batch.expert(name, ROW, PickRules.of(environment.spec.actions))[0])
        batch.step(plan[-1][None])
    return np.array(plan)
