from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from pipeline.actions.constraints import PickRules
from pipeline.actions.layout import ActionLayout, Segment
from pipeline.actions.migration import Migration
from pipeline.cli import main
from pipeline.data.headers import Header
from pipeline.data.policies import SavedPolicy
from pipeline.data.trajectories import Steps, Trajectories
from pipeline.envs.loading import load_environment
from pipeline.evaluation.players import RandomPlayer
from pipeline.files import file_digest
from pipeline.learn.demonstrations import record_episodes
from pipeline.migrate.weights import RowMap
from tests.folders import working_in
from tests.policy.scenes import SMALL, make_decoder, random_state
from tests.workflow.runs import read, run

NEW = ("experiment=mahjong", "ppo.group_size=1")  # rollouts of a fixed length, with hands under way between them
OLD = (*NEW, "env.layout=211")
CLONE_WELL = ("collect.episodes=150", "bc.epochs=4", "bc.batch_size=64", "policy.hidden=16")
WALKER = """
import gymnasium

class Walker(gymnasium.Env):
    observation_space = gymnasium.spaces.Discrete(9)

    def __init__(self, names=("left", "right", "rest")):
        self.action_names, self.action_space = list(names), gymnasium.spaces.Discrete(len(names))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.age = int(self.np_random.integers(8)), 0
        return self.place, {}

    def step(self, action):
        self.place += {"left": -1, "right": 1}.get(self.action_names[action], 0)
        self.age += 1
        return self.place, float(self.place == 8), self.place == 8 or self.age == 20, False, {}

    def action_masks(self):
        return [name != "left" or self.place > 0 for name in self.action_names]

def expert(observation, mask):
    return 1

RENAMED = {"rest": "wait"}
"""


def digests(path):
    return {file: file_digest(file) for file in Path(path).rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def old_run(tmp_path_factory):
    """A mahjong run under the 211 layout."""
    with working_in(tmp_path_factory.mktemp("layouts")) as patch:
        patch.setattr("pipeline.migrate.stores.MOST_STATES", 8_000)
        patch.setattr("pipeline.migrate.distil.OPTIMISER_STEPS", 100)
        assert run(*OLD, *CLONE_WELL, "out_dir=old") == 0
        before = digests("old")
        yield
        assert digests("old") == before


@pytest.mark.parametrize(
    "use", ["ppo.init=old/policy", "collect.trajectories=old/trajectories", "ppo.resume=old/checkpoint.ckpt"]
)
def test_another_layout_is_refused_with_the_diff_and_the_command(old_run, capsys, use):
    assert run(*NEW, use) == 2
    message = capsys.readouterr().err
    assert "KONG_RED" in message
    assert f"maskwright migrate source={use.partition('=')[2]}" in message


def test_migrated_trajectories_replay_to_the_same_payments(old_run):
    assert main(["migrate", "source=old/trajectories", "target=trajectories", *NEW]) == 0
    assert_replays("trajectories")


def test_discards_of_special_tiles_migrate_by_the_state(old_run):
    """Random play uses the duplicate actions that the expert never does."""
    old = load_environment(read("old/policy/manifest.json")["env"])
    env, seeds = old.make(16), np.arange(16)
    shards = record_episodes(env, RandomPlayer(env, PickRules.of(old.spec.actions), np.random.default_rng(0)), seeds)
    before = Steps.concat(list(Trajectories.write(Path("random"), Header.of(old), "random", seeds.tolist(), shards)))
    assert main(["migrate", "source=random", "target=random145", "env.layout=145"]) == 0
    after = assert_replays("random145")
    assert ((before.picks[:, 0, 1] < 34) & (after.picks[:, 0, 1] >= 107)).sum() > 20


def assert_replays(folder):
    stored = Trajectories.open(Path(folder))
    assert stored.header.spec.actions.layout.size == 145
    steps, env, row = Steps.concat(list(stored)), load_environment(stored.header.env).make(1), np.array([0])
    for index in np.flatnonzero(~steps.final):
        if steps.step[index] == 0:
            env.reset(row, np.array([stored.contents.seeds[steps.episode[index]]]))
        assert (env.observe().action_mask.legal[0] == steps.timestep.action_mask.legal[index]).all()
        assert (env.step(steps.picks[[index]]).rewards[0] == steps.rewards[index]).all()
    return steps


def test_a_migrated_policy_agrees_and_its_moved_rows_are_exact(old_run):
    assert main(["migrate", "source=old/clone", "target=clone", *NEW]) == 0
    metrics = read("clone/manifest.json")["training"]["migration"]
    assert metrics["agreement"] >= 0.99
    assert metrics["merged_agreement"] >= 0.95
    assert metrics["merged_states"] > 200
    old, new = (SavedPolicy.load(Path(folder)).network for folder in ("old/clone", "clone"))
    assert torch.equal(new.type_head.logits.weight[143:], old.type_head.logits.weight[209:])
    assert torch.equal(new.type_head.logits.weight[:107], old.type_head.logits.weight[:107])
    torch.testing.assert_close(new.trunk.state_dict(), old.trunk.state_dict(), rtol=0, atol=0)
    assert main(["evaluate", "policy=clone", "evaluation.episodes=4"]) == 0


def test_a_migrated_checkpoint_trains_on(old_run, capsys):
    assert main(["migrate", "source=old/checkpoint.ckpt", "target=new.ckpt", "states=old/trajectories", *NEW]) == 0
    assert run(*NEW, "bc.enabled=false", "ppo.resume=new.ckpt", "ppo.total_steps=768", "out_dir=new") == 0
    assert "resumes from fresh ones" in capsys.readouterr().out
    assert [row["step"] for row in read("new/curves/ppo.json")] == [256, 512, 768]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["target=old/clone", *NEW], "exists already"), (["target=x"], "has this layout already"), ([], "target=PATH")],
)
def test_migrate_refuses_what_would_lose_or_do_nothing(old_run, capsys, arguments, cause):
    assert main(["migrate", "source=old/policy", *arguments]) == 2
    assert cause in capsys.readouterr().err


def test_a_users_reorder_is_refused_and_then_migrates_exactly(workdir, capsys):
    (workdir / "walker.py").write_text(WALKER)
    assert run("experiment=gym", "env.factory=walker:Walker", "env.expert=walker:expert", "out_dir=old") == 0
    reordered = "env.kwargs.names=[rest,left,right]"
    assert main(["evaluate", "policy=old/policy", reordered]) == 2
    assert main(["migrate", "source=old/policy", "target=new", reordered]) == 0
    old, new = (SavedPolicy.load(Path(folder)).network.type_head.logits for folder in ("old/policy", "new"))
    assert torch.equal(new.weight, old.weight[[2, 0, 1]])
    assert torch.equal(new.bias, old.bias[[2, 0, 1]])
    assert main(["evaluate", "policy=new", "env.expert=null", "evaluation.episodes=8", "out_dir=again"]) == 0
    assert read("again/metrics.json")["ppo"]["mean"] == read("old/metrics.json")["ppo"]["mean"]

    renamed = ["migrate", "source=old/trajectories", "target=renamed", "env.kwargs.names=[wait,left,right]"]
    assert main(renamed) == 2
    assert "no migration covers rest" in capsys.readouterr().err
    assert main([*renamed, "mask_regression.migration=walker:RENAMED"]) == 0
    steps = Steps.concat(list(Trajectories.open(Path("renamed"))))
    assert set(steps.picks[~steps.final, 0, 1]) == {2}


@pytest.mark.parametrize("mode", ["two_stage", "flat"])
def test_a_reorder_of_a_multi_pick_policy_keeps_every_decision(mode):
    order, separate = [2, 0, 1], replace(SMALL, critic="separate")
    old, new = (make_decoder(types=3, mode=mode, policy=separate) for _ in range(2))
    layout = ActionLayout(tuple(Segment(f"t{index}") for index in order))
    rows = RowMap.of(Migration(old.network.actions.layout, layout))
    new.network.load_state_dict(rows.move_all(old.network, old.network.state_dict()))
    observation, action_mask = random_state(50, 6, types=3, constraints=("budget",))
    before = old.decide(observation, action_mask, None)
    after = new.decide(
        observation, replace(action_mask, legal=action_mask.legal[..., order], cost=action_mask.cost[..., order]), None
    )
    assert torch.equal(torch.tensor([*order, -1])[after.picks[..., 1]], before.picks[..., 1])
    torch.testing.assert_close(after.log_prob, before.log_prob)
