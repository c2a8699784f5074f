"""A stored file that was edited is refused with the cause, or else works."""

import json
import random
from copy import deepcopy
from pathlib import Path

import pytest
import torch

import pipeline
from pipeline.cli import main
from pipeline.data.checkpoints import read_checkpoint
from pipeline.data.headers import read_manifest
from pipeline.data.policies import SavedPolicy
from pipeline.data.trajectories import Trajectories
from pipeline.envs.external import wrap
from pipeline.envs.loading import load_environment
from pipeline.errors import InputError
from tests.data.editing import edit, put
from tests.deploy.test_taking_away import untrained

pytestmark = pytest.mark.usefixtures("released")


def reverse(values):
    return values[::-1]


CONTRADICTED = [
    ("plain", "codec", None),
    ("plain", "codec.actions.sizes", [5]),
    ("plain", "codec.actions.shape", [1]),
    ("plain", "codec.actions.dtype", "float32"),
    ("plain", "codec.features.leaves", reverse),
    ("plain", "codec.features.leaves.0.path", ["wind"]),
    ("plain", "codec.features.leaves.0.starts", []),
    ("plain", "codec.features.leaves.1.field.scale", 2.0),
    ("plain", "codec.features.leaves.1.small", True),
    ("plain", "codec.seats", ["a", "b"]),
    ("plain", "spec.actions.layout.segments", reverse),
    ("recurrent", "codec.actions.starts", [-1, 3]),
    ("recurrent", "codec.actions.sizes", [4, 3]),
    ("recurrent", "codec.frame_stack", 1),
    ("recurrent", "codec.features.leaves.1.channels_last", False),
    ("recurrent", "codec.features.leaves.1.dtype", "no such"),
    ("picks", "codec.actions.types", reverse),
    ("picks", "codec.actions.features", reverse),
    ("picks", "codec.actions.max_picks", 2),
    ("picks", "codec.actions.keys", ["legal"]),
    ("mahjong", "spec.observations.type_rows", []),
]
PLAUSIBLE = [
    ("plain", "codec.actions.starts", [1]),
    ("plain", "codec.features.leaves.0.starts", [1]),
    ("plain", "codec.masked", False),
    ("mahjong", "spec.observations.type_rows", reverse),
]


@pytest.mark.parametrize(("name", "key", "value"), CONTRADICTED)
def test_an_edit_that_the_rest_contradicts_is_refused_without_a_checksum(name, key, value):
    edit(f"policies/{name}", key, value)
    with pytest.raises(InputError, match="was altered"):
        pipeline.load_policy(f"policies/{name}")


@pytest.mark.parametrize(("name", "key", "value"), CONTRADICTED + PLAUSIBLE)
def test_any_edit_of_the_codec_or_the_spec_breaks_the_checksum(name, key, value):
    SavedPolicy.load(Path("policies", name)).save(Path("new"))
    edit("new", key, value)
    with pytest.raises(InputError, match="was altered: its checksum"):
        pipeline.load_policy("new")


def test_reformatting_or_moving_a_module_keeps_the_checksum():
    SavedPolicy.load(Path("policies/plain")).save(Path("new"))
    edit("new", "env.factory", "moved:Ladder")
    path = Path("new/manifest.json")
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True).replace(": 1.0,", ": 1,"))
    assert pipeline.load_policy("new").act({"rung": 0, "wind": [0, 0]}, [0, 1, 0, 0]) == 1


@pytest.mark.parametrize(
    ("source", "settings"),
    [
        ("Taxi", {}),
        ("Blackjack", {"frame_stack": 3}),
        ("Blackjack", {"action_names": ["1", "2"]}),
        ("tictactoe_v3", {}),
        ("connect_four_v3", {"frame_stack": 2}),
        ("frozen_games:Rising", {"action_names": ["other"]}),
        ("frozen_games:Staffing", {"action_names": ["night", "day"]}),
        ("frozen_games:Dials", {"action_names": ["left", "right"]}),
        ("frozen_games:Ladder", {"kwargs": {"names": ["1", "2", "3"]}}),
        ("sb3_contrib.common.envs:InvalidActionEnvMultiBinary", {}),
    ],
)
def test_a_true_codec_passes_without_a_checksum(source, settings):
    environment = wrap(source, **settings)
    untrained(environment).save(Path("new"))
    path = Path("new/manifest.json")
    path.write_text(
        json.dumps({key: value for key, value in json.loads(path.read_text()).items() if key != "checksum"})
    )
    assert SavedPolicy.load(Path("new")).codec == environment.codec.to_json()


def keys_of(data, prefix=""):
    """Every dotted key, but only the first entry of each list."""
    entries = data.items() if isinstance(data, dict) else enumerate(data[:1]) if isinstance(data, list) else ()
    for name, value in entries:
        yield f"{prefix}{name}"
        yield from keys_of(value, f"{prefix}{name}.")


def mutations(data):
    """For each key, a copy with null there, and one with a value of some other type."""
    rng = random.Random(0)
    for key in keys_of(data):
        for value in (None, rng.choice(["text", -3, 0.5, True, [[1]], {"a": None}])):
            changed = deepcopy(data)
            put(changed, key, value)
            yield key, value, changed


def refusals(data, use):
    """The keys whose mutations `use` refused. Any error but an `InputError` fails the test."""
    refused = set()
    for key, value, changed in mutations(data):
        try:
            use(changed)
        except InputError:
            refused.add(key)
        except Exception as error:
            raise AssertionError(f"{key}={value!r}") from error
    return refused


@pytest.mark.parametrize("name", ["recurrent", "picks"])
def test_no_value_in_a_policys_manifest_gives_a_traceback(name):
    path = Path("policies", name, "manifest.json")
    original = json.loads(path.read_text())

    def use(manifest):
        path.write_text(json.dumps(manifest))
        header, _ = read_manifest(path.parent, "policy")
        if manifest["env"] != original["env"]:
            load_environment(header.env)
        else:
            pipeline.load_policy(path.parent)

    assert refusals(original, use) >= {*original, "training.figures.steps", "training.stage", "env.frame_stack"}


def test_no_value_in_a_trajectory_manifest_gives_a_traceback():
    path = Path("trajectories/manifest.json")
    original = json.loads(path.read_text())

    def use(manifest):
        path.write_text(json.dumps(manifest))
        list(Trajectories.open(path.parent))

    assert refusals(original, use) >= {*original, "contents.shards.0.file", "contents.seeds"}


def test_no_value_in_a_checkpoints_header_gives_a_traceback():
    original = torch.load("ladder.ckpt", weights_only=True)["header"]

    def use(header):
        torch.save({"header": header}, "edited.ckpt")
        read_checkpoint(Path("edited.ckpt"))

    assert refusals(original, use) >= {*original, "config.ppo", "config.policy.hidden", "config.trainer.devices"}


@pytest.mark.parametrize("command", ["evaluate policy=", "export onnx=a.onnx policy=", "migrate target=new source="])
@pytest.mark.parametrize(("key", "value"), [("training", None), ("multi_action", 3), ("codec.actions.sizes", [5])])
def test_a_command_exits_2_and_names_the_part(command, key, value, capsys):
    edit("policies/plain", key, value)
    assert main(f"{command}policies/plain".split()) == 2
    assert key.partition(".")[0] in capsys.readouterr().err
