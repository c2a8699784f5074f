"""Older files under a made-up later version of each format."""

from pathlib import Path

import numpy as np
import pytest
import torch

from pipeline.data.checkpoints import read_checkpoint
from pipeline.data.headers import read_manifest
from pipeline.data.policies import SavedPolicy
from pipeline.data.trajectories import Trajectories
from pipeline.data.versions import FORMATS
from pipeline.errors import InputError
from pipeline.formats import Format, Upgrade
from pipeline.parsing import plain
from pipeline.policy.settings import MultiActionSettings, PolicySettings
from tests.data.editing import edit, put

NOTES = Format(
    "notes",
    3,
    (Upgrade(lambda data: {"size": {"metres": data["length"]}}), Upgrade(lambda data: data | {"seen": True})),
    added={"size.exact": False},
)


def stamp(version, **content):
    return {"format": "maskwright-notes", "format_version": version, **content}


def setting(key, value):
    def upgrade(data):
        put(data, key, value)
        return data

    return upgrade


def test_each_version_takes_the_upgrades_that_follow_it():
    assert NOTES.content(stamp(1, length=2), "") == {"size": {"metres": 2, "exact": False}, "seen": True}
    assert NOTES.content(stamp(2, size={"exact": True}), "") == {"size": {"exact": True}, "seen": True}
    newest = stamp(3, size={})
    assert NOTES.content(newest, "") == {"size": {"exact": False}}
    assert newest == stamp(3, size={})


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (stamp(4), "version 4.*reads versions 1 to 3. Upgrade Maskwright"),
        *[(stamp(version), "damaged") for version in (0, True, 1.0, None)],
        (stamp(1), "damaged.*length"),
    ],
)
def test_a_newer_or_damaged_file_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        NOTES.content(data, "notes.json")


def test_a_version_cannot_be_raised_without_its_upgrade():
    with pytest.raises(TypeError, match="one upgrade from each"):
        Format("notes", 2)


def test_a_policy_is_upgraded_once(released, monkeypatch):
    SavedPolicy.load(Path("policies/plain")).save(Path("first"))
    before = SavedPolicy.load(Path("first")).network.state_dict()
    upgrade = Upgrade(setting("spec.name", str.upper), lambda weights: {name: -each for name, each in weights.items()})
    monkeypatch.setitem(FORMATS, "policy", Format("policy", 3, (*FORMATS["policy"].upgrades, upgrade)))
    SavedPolicy.load(Path("first")).save(Path("second"))
    for folder in ("policies/plain", "first", "second"):
        policy = SavedPolicy.load(Path(folder))
        assert policy.header.spec.name == "FROZEN_GAMES:LADDER"
        torch.testing.assert_close(policy.network.state_dict(), {name: -each for name, each in before.items()})


def test_a_codec_is_upgraded_and_a_newer_one_refused(released, monkeypatch):
    monkeypatch.setitem(FORMATS, "codec", Format("codec", 2, (Upgrade(setting("masked", False)),)))
    assert read_manifest(Path("policies/plain"), "policy")[1]["codec"]["masked"] is False
    edit("policies/plain", "codec.format_version", 3)
    with pytest.raises(InputError, match=r"the codec has format version 3.*Upgrade"):
        read_manifest(Path("policies/plain"), "policy")


def test_trajectories_are_upgraded(released, monkeypatch):
    [before] = Trajectories.open(Path("trajectories"))
    upgrade = Upgrade(setting("contents.source", "upgraded"), setting("rewards", np.negative))
    monkeypatch.setitem(FORMATS, "trajectories", Format("trajectories", 2, (upgrade,)))
    stored = Trajectories.open(Path("trajectories"))
    assert stored.contents.source == "upgraded"
    np.testing.assert_array_equal(next(iter(stored)).rewards, -before.rewards)


def test_a_checkpoint_is_upgraded(released, monkeypatch):
    upgrade = Upgrade(setting("config.ppo.lr", 0.5), setting("ppo.updates", 7))
    upgrades = (*FORMATS["checkpoint"].upgrades, upgrade)
    monkeypatch.setitem(FORMATS, "checkpoint", Format("checkpoint", 3, upgrades, {"config.ppo.later": 0}))
    content = read_checkpoint(Path("city.ckpt"))[1]
    assert content["header"]["format_version"] == 3
    assert content["header"]["config"]["ppo"].items() >= {"lr": 0.5, "later": 0}.items()
    assert content["ppo"]["updates"] == 7


def test_every_learning_setting_is_in_the_releases_files_or_listed_as_added(released):
    """If this fails, give the new key its earlier behaviour in `pipeline/data/versions.py`."""
    from pipeline.learn.settings import PPOSettings
    from pipeline.parsing import flatten

    today = {"policy": PolicySettings(), "multi_action": MultiActionSettings(), "ppo": PPOSettings()}
    unstored = {"ppo.total_steps", "ppo.validations", "ppo.init", "ppo.resume"}
    header = torch.load("city.ckpt", weights_only=True)["header"]
    stored = FORMATS["checkpoint"].content(header, "city.ckpt")["config"]
    assert set(flatten({name: plain(each) for name, each in today.items()})) - unstored <= set(flatten(stored))
