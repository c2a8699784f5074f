"""Each kind of file that the release stored opens whole, and gives what it gave then."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.release import uses
from tests.release.uses import CITY, CITY_LEARNING, LADDER, POLICIES, TINY, maskwright, read

FULL_SAMPLES = os.environ.get("MASKWRIGHT_FULL_SAMPLES")
"""Exporting several picks to ONNX takes a minute or more."""


@pytest.mark.parametrize("name", POLICIES)
def test_a_policy_acts_and_samples_as_it_did(expected, name):
    assert uses.actions(name, greedy=True) == expected["greedy"][name]
    assert uses.actions(name, greedy=False) == expected["sampled"][name]


@pytest.mark.parametrize("name", ["recurrent", "picks", "city", "mahjong"])
def test_a_policy_scores_what_it_did(expected, name):
    assert uses.score(name) == pytest.approx(expected["score"][name], rel=1e-5)


@pytest.mark.parametrize("name", ["recurrent", *(["picks", "city"] if FULL_SAMPLES else [])])
def test_an_exported_policy_gives_the_probabilities_that_it_did(expected, name):
    found, then = uses.exported_decisions(name), expected["onnx"][name]
    assert found["inputs"] == then["inputs"]
    assert found["picks"] == then["picks"]
    np.testing.assert_allclose(found["log_prob"], then["log_prob"], atol=1e-3)


def test_a_checkpoint_trains_on_as_it_did(expected):
    assert maskwright("run", *TINY, *CITY, *CITY_LEARNING, "ppo.resume=city.ckpt", "out_dir=resumed") == 0
    uses.assert_same_training("resumed", expected["training"]["city"])


def test_trajectories_are_cloned_as_they_were(expected, finished):
    assert uses.cloning(finished) == pytest.approx(expected["cloning"])


def test_trajectories_keep_every_step_through_minari(games):
    from pipeline.envs.external import wrap
    from pipeline.envs.external.minari import read_minari, write_minari

    minari = pytest.importorskip("minari")
    assert maskwright("export", "trajectories=trajectories", "minari=ladder/expert-v0") == 0
    environment = wrap(games.Ladder)
    write_minari(list(read_minari("ladder/expert-v0", environment)), environment, "ladder/copy-v0")
    episodes = list(minari.load_dataset("ladder/copy-v0"))
    assert len(episodes) == 8
    for episode in episodes:
        rungs = episode.observations["rung"]
        assert rungs[-1] == 6
        assert np.diff(rungs).tolist() == episode.actions.tolist()  # `up` is action 1, and `jump` is 2
        assert episode.rewards.sum() == 1 - len(episode.actions) / 8


def test_a_baseline_passes_the_same_masks_and_fails_others(finished):
    verdicts = {check["name"]: check["status"] for check in read(finished / "checks.json")["checks"]}
    assert (verdicts["layout"], verdicts["masks"]) == ("passed", "passed")
    reordered = ["env.kwargs.names=[up,down,jump,rest]", "mask_regression.baseline=mask-baseline.json"]
    assert maskwright("check", *TINY, *LADDER, *reordered, "out_dir=reordered") == 1
    verdicts = {check["name"]: check["status"] for check in read("reordered/checks.json")["checks"]}
    assert verdicts["layout"] == "failed"


def test_a_replay_fails_until_its_fault_is_gone(games, monkeypatch, capsys):
    assert maskwright("check", "replay=replay.json") == 1
    assert "rotten" in "".join(capsys.readouterr())
    monkeypatch.delattr(games.RottenLadder, "step")
    assert maskwright("check", "replay=replay.json") == 0


def test_a_mahjong_record_replays_to_its_payments():
    from pipeline.envs.mahjong import replay_record

    assert "<" in replay_record("hand.json").draw(0)
    record = read("hand.json")
    assert replay_record(record).draw(0) == replay_record("hand.json").draw(0)
    with pytest.raises(ValueError, match="payments") as refusal:
        replay_record(record | {"payments": [3, -1, -1, -1]})
    assert refusal.type.__name__ == "InputError"


def test_a_policy_and_trajectories_migrate(expected, games):
    import pipeline

    renamed = ["env.kwargs.names=[wait,jump,up,down]", "mask_regression.migration=frozen_games:RENAMED"]
    assert maskwright("migrate", "source=trajectories", "target=new/trajectories", *renamed) == 0
    assert maskwright("migrate", "source=policies/plain", "target=new/policy", "states=trajectories", *renamed) == 0
    old, new = pipeline.load_policy("policies/plain"), pipeline.load_policy("new/policy")
    for _, observation, mask, action in uses.decisions("plain", old, greedy=True):
        assert new.act(observation, mask[::-1]) == 3 - action


def test_a_checkpoint_migrates():
    assert maskwright("migrate", "source=ladder.ckpt", "target=new.ckpt", "env.kwargs.names=[rest,jump,up,down]") == 0
    assert Path("new.ckpt").is_file()


def test_an_altered_file_is_refused():
    shutil.copytree("policies/plain", "altered")
    weights = Path("altered/weights.safetensors")
    weights.write_bytes(weights.read_bytes()[:-1] + b"!")
    assert maskwright("evaluate", "policy=altered") == 2
