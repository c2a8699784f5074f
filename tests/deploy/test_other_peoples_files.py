"""Code that a stored file names, and files that Maskwright did not write."""

from pathlib import Path

import onnxruntime
import pytest

import pipeline
from pipeline.cli import main
from pipeline.data.named_code import named_code
from pipeline.data.policies import SavedPolicy
from pipeline.data.trajectories import Trajectories
from pipeline.errors import InputError
from tests.data.editing import edit
from tests.release.uses import environment_of

pytestmark = pytest.mark.usefixtures("released")


@pytest.fixture
def loud(request):
    """A module that no test has imported, which says so when it is."""
    name = f"loud_{abs(hash(request.node.name))}"
    Path(f"{name}.py").write_text("import sys\nfrom frozen_games import *\nprint('imported', file=sys.stderr)\n")
    return name


def test_the_code_in_a_file_is_found_at_any_depth():
    ours = {"class": "pipeline.envs.external:GymEnvironment", "id": "Taxi-v3", "text": {"encoder": "C:/models/small"}}
    assert named_code({"env": ours, "policy": {"encoder": None}, "ppo": {"opponents": {"expert": 0.5}}}) == []
    theirs = {"class": "a:B", "id": "a:C-v0", "factory": "pipeline.files:os.mkdir", "expert": "${env.kwargs.x}"}
    found = named_code({"env": {"members": {"one": {"env": theirs}}}, "regression": {"migration": "a:D\x1b[2K"}})
    assert found[:4] == [f"env.members.one.env.{key}={value}" for key, value in theirs.items()]
    assert found[4:] == ['"regression.migration=a:D\\u001b[2K"']


def test_exporting_and_loading_build_no_environment(loud, capsys, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    edit("policies/picks", "multi_action.max_actions_per_step", 2)  # each pick makes the export slower
    edit("policies/picks", "env.factory", "os:mkdir")
    edit("policies/picks", "env.kwargs", {"path": "made"})
    edit("policies/picks", "env.class", f"{loud}:Sums")
    policy = pipeline.load_policy("~/policies/picks", trust_code=False)
    assert main(["export", "policy=~/policies/picks", "onnx=~/2024.10"]) == 0
    assert not Path("made").exists()
    assert "imported" not in capsys.readouterr().err

    env, mask_of = environment_of("picks")
    observation, _ = env.reset(seed=1)
    mask = mask_of(observation, {})
    picks, _ = onnxruntime.InferenceSession("2024.10").run(None, policy.onnx_inputs(observation, mask))
    assert [tuple(pick) for pick in picks[0].tolist() if pick[0] >= 0] == policy.act(observation, mask) != []


def test_exporting_builds_a_users_batched_environment_only_when_asked(loud, capsys):
    edit("policies/city", "env", {"class": f"{loud}:Sums"})
    assert main(["export", "policy=policies/city", "onnx=a.onnx"]) == 2
    message = capsys.readouterr().err
    assert f"add it to the command: env.class={loud}:Sums" in message
    assert "imported" not in message
    main(["export", "policy=policies/city", "onnx=a.onnx", f"env.class={loud}:Sums"])
    assert "imported" in capsys.readouterr().err


def test_an_encoder_is_refused_without_trust_and_else_named_first(loud, capsys):
    edit("policies/encoder", "policy.encoder", f"{loud}:encoder")
    with pytest.raises(InputError, match=f"policy.encoder={loud}:encoder.*trust_code"):
        pipeline.load_policy("policies/encoder", trust_code=False)
    assert capsys.readouterr().err == ""
    pipeline.load_policy("policies/encoder")
    assert capsys.readouterr().err.endswith(f"policy.encoder={loud}:encoder\nimported\n")


def test_an_encoder_that_is_none_exits_2(capsys):
    edit("policies/plain", "policy.encoder", "os:mkdir")
    assert main(["export", "policy=policies/plain", "onnx=a.onnx"]) == 2
    assert capsys.readouterr().err.startswith("Running code that policies/plain names: policy.encoder=os:mkdir")


def test_migrate_names_the_code_first_and_keeps_its_paths_as_typed(loud, capsys, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    edit("trajectories", "env.factory", f"{loud}:Ladder")
    assert (
        main(["migrate", "source=~/trajectories", "target=~/2026_12_26", "env.kwargs.names=[rest,jump,up,down]"]) == 0
    )
    message = capsys.readouterr().err
    assert message.index(f"env.factory={loud}:Ladder") < message.index("imported")
    assert Path("2026_12_26/manifest.json").is_file()


@pytest.mark.parametrize("content", [b"", b"my notes", b"\x08\x09"], ids=["empty", "text", "another model"])
def test_export_leaves_another_file_alone(content, capsys):
    Path("mine.onnx").write_bytes(content)
    assert main(["export", "policy=policies/plain", "onnx=mine.onnx"]) == 2
    assert "did not write" in capsys.readouterr().err
    assert Path("mine.onnx").read_bytes() == content


def test_export_replaces_its_own_file():
    assert main(["export", "policy=policies/plain", "onnx=ours.onnx"]) == 0
    assert main(["export", "policy=policies/recurrent", "onnx=ours.onnx"]) == 0
    assert "state" in [each.name for each in onnxruntime.InferenceSession("ours.onnx").get_inputs()]


def save_policy(folder):
    SavedPolicy.load(Path("policies/plain")).save(Path(folder))


def save_trajectories(folder):
    stored = Trajectories.open(Path("trajectories"))
    Trajectories.write(Path(folder), stored.header, "expert", stored.contents.seeds, list(stored))


@pytest.mark.parametrize("save", [save_policy, save_trajectories])
@pytest.mark.parametrize("name", ["out", "out/notes.txt", "out/manifest.json", "out/weights.safetensors"])
def test_saving_leaves_other_files_alone(save, name):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("{}")
    with pytest.raises(InputError, match="choose another"):
        save("out")
    assert Path(name).read_text() == "{}"


@pytest.mark.parametrize("save", [save_policy, save_trajectories])
def test_saving_replaces_its_own_folder_until_the_user_adds_to_it(save):
    save("out")
    manifest = Path("out/manifest.json")
    manifest.write_text(manifest.read_text()[:100])
    save("out")
    assert len(manifest.read_text()) > 100
    Path("out/notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"notes\.txt"):
        save("out")
