"""Policies and checkpoints of format 1, whose layers had other names."""

import json
from pathlib import Path

import pytest
import safetensors.torch
import torch

from pipeline.data.checkpoints import read_checkpoint
from pipeline.data.policies import SavedPolicy
from pipeline.data.upgrades import checkpoint_to_version_2, weights_to_version_2
from pipeline.errors import InputError

RENAMED = {
    "trunk.fields.parts.1.moments.mean": "trunk.fields.parts.1.normalizer.mean",
    "trunk.fields.parts.10.columns.moments.count": "trunk.fields.parts.10.columns.normalizer.count",
    "trunk.points.moments.variance": "trunk.points.normalizer.variance",
    "trunk.points.own.weight": "trunk.points.point_proj.weight",
    "critic.trunk.points.situation.bias": "critic.trunk.points.context_proj.bias",
    "critic.trunk.points.codes.weight": "critic.trunk.points.out_proj.weight",
    "type_head.own.weight": "type_head.row_proj.weight",
    "type_head.situation.weight": "type_head.context_proj.weight",
    "pick_head.situation.weight": "pick_head.context_proj.weight",
}


def stored_weights(policy):
    return safetensors.torch.load_file(f"policies/{policy}/weights.safetensors")


def test_each_layer_takes_its_new_name():
    assert list(weights_to_version_2(RENAMED)) == list(RENAMED.values())


@pytest.mark.parametrize("owner", ["trunk.fields.encoder", "critic.trunk.fields.encoder"])
def test_a_users_encoder_keeps_its_names(owner):
    own = [f"{owner}.{name}" for name in (*RENAMED, "own.weight", "situation.bias", "codes.weight", "moments.mean")]
    assert list(weights_to_version_2(dict.fromkeys(own))) == own


@pytest.mark.parametrize("name", ["city", "mahjong", "picks", "recurrent", "encoder"])
def test_a_released_policy_is_saved_again_as_version_2(released, name):
    first = SavedPolicy.load(Path("policies", name))
    first.save(Path("second"))
    assert json.loads(Path("second/manifest.json").read_text())["format_version"] == 2
    weights = SavedPolicy.load(Path("second")).network.state_dict()
    torch.testing.assert_close(weights, first.network.state_dict(), rtol=0, atol=0)
    assert not {part for key in weights for part in key.split(".")} & {"own", "situation", "codes", "moments"}


def test_every_network_in_a_checkpoint_of_ppo_is_upgraded_and_adam_still_fits(released):
    content = torch.load("city.ckpt", weights_only=True)
    old = stored_weights("city")
    content["training"]["best_weights"] = content["ppo"]["clone"] = old
    content["ppo"]["league"]["pool"] = [old, old]
    content["state_dict"]["auxiliary.0.trunk.points.own.weight"] = torch.ones(1)
    torch.save(content, "full.ckpt")

    network = SavedPolicy.load(Path("policies/city")).network
    found = read_checkpoint(Path("full.ckpt"))[1]
    first, second = found["ppo"]["league"]["pool"]
    for weights in (found["training"]["best_weights"], found["ppo"]["clone"], first, second):
        torch.testing.assert_close(weights, dict(network.state_dict()), rtol=0, atol=0)
    assert list(found["state_dict"]) == [*network.state_dict(prefix="network."), "auxiliary.0.trunk.points.own.weight"]
    adam = found["optimizer_states"][0]["state"]
    shapes = [found["state_dict"][name].shape for name, _ in network.named_parameters("network")]
    assert [adam[index]["exp_avg"].shape for index in range(len(adam))] == shapes


def test_a_checkpoint_of_cloning_is_upgraded(released):
    header = torch.load("city.ckpt", weights_only=True)["header"]
    torch.save({"header": header, "network": stored_weights("city"), "best_weights": stored_weights("city")}, "bc.ckpt")
    found = read_checkpoint(Path("bc.ckpt"))[1]
    expected = dict(SavedPolicy.load(Path("policies/city")).network.state_dict())
    torch.testing.assert_close([found["network"], found["best_weights"]], [expected, expected], rtol=0, atol=0)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"scene.present": 1, "first": 2}, {"inputs.legal_types": 1, "first": 2}),
        (
            {"scene.ids": 1, "scene.present": 2, "left": 3},
            {"inputs.ids": 1, "inputs.present": 2, "inputs.legal_points": 2, "budget_left": 3},
        ),
    ],
)
def test_every_ranks_open_decisions_are_upgraded(released, old, new):
    content = torch.load("city.ckpt", weights_only=True)
    content["ppo"]["open_decisions"] = {f"samples.choices.{name}": each for name, each in old.items()} | {"row": 0}
    content["ranks"] = [dict(content["ppo"])]
    found = checkpoint_to_version_2(content)
    expected = {f"samples.actions.{name}": each for name, each in new.items()} | {"row": 0}
    assert found["ppo"]["open_decisions"] == found["ranks"][0]["open_decisions"] == expected


def test_a_checkpoint_that_lacks_a_part_is_refused_as_damaged(released):
    content = torch.load("city.ckpt", weights_only=True)
    del content["training"]
    torch.save(content, "partial.ckpt")
    with pytest.raises(InputError, match=r"partial\.ckpt is damaged.*version 1.*training"):
        read_checkpoint(Path("partial.ckpt"))
