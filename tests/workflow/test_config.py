import subprocess
import sys
from dataclasses import asdict

import pytest
import yaml

from pipeline.cli import main
from pipeline.composition import EFFORTS, as_overrides, compose_config
from pipeline.config import Config
from pipeline.parsing import flatten
from pipeline.workflow.dvc_file import dvc_file
from pipeline.workflow.job import Job
from pipeline.workflow.stages import STAGES
from tests.folders import ROOT


def test_the_yaml_defaults_are_the_dataclass_defaults():
    composed = compose_config(["experiment=city_rules"])  # it changes nothing but the environment
    assert composed == Config(experiment="city_rules", effort="quick", out_dir="outputs/city_rules", env=composed.env)


def test_every_setting_is_in_the_yaml():
    conf = ROOT / "conf"
    written = yaml.safe_load((conf / "config.yaml").read_text())
    for group, name in (("policy", "default"), ("trainer", "auto")):
        written[group] = yaml.safe_load((conf / f"{group}/{name}.yaml").read_text())
    keys = {key for key in flatten(asdict(compose_config())) if not key.startswith(("env.", "experiment", "effort"))}
    assert keys <= set(flatten(written))


def test_multi_action_keeps_its_documented_defaults():
    settings = asdict(compose_config().multi_action)
    keys = ("enabled", "max_actions_per_step", "mode", "candidate_topP", "dup_policy", "stop_bias", "penalty_k")
    assert [settings[key] for key in keys] == [True, 5, "two_stage", 128, "no_repeat_point", 0, 0]


@pytest.mark.parametrize("experiment", sorted(path.stem for path in (ROOT / "conf/experiment").iterdir()))
def test_every_experiment_composes(experiment):
    own = {"gym": ["env.id=CartPole-v1"], "pettingzoo": ["env.id=tictactoe_v3"]}.get(experiment, [])
    configs = [compose_config([f"experiment={experiment}", f"effort={effort}", *own]) for effort in EFFORTS]
    assert [(config.experiment, config.effort) for config in configs] == [(experiment, effort) for effort in EFFORTS]
    for config in {repr(config.env): config for config in configs}.values():  # the largest effort of each environment
        Job(config).require_trainable()


@pytest.mark.parametrize("name", ["my maps/a (1).txt", "données/地图.txt", "a=b", "it's", "C:\\maps\\"])
def test_awkward_text_survives_an_override(name):
    assert compose_config([f"out_dir={name}"]).out_dir == name
    assert compose_config(as_overrides({"out_dir": name})).out_dir == name


@pytest.mark.parametrize("name", ["2024.10", "2026_12_26", "007", "1e3", "42", "true", "[final]"])
def test_paths_and_names_stay_as_typed(name):
    config = compose_config([f"{key}={name}" for key in ("out_dir", "tracking.run_name", "ppo.init")])
    assert config.out_dir == config.tracking.run_name == config.ppo.init == name


def test_an_environments_paths_stay_as_typed_and_its_numbers_stay_numbers():
    assert compose_config(["env.slots=2024.10"]).env["slots"] == "2024.10"
    assert compose_config(["experiment=gym", "env.kwargs.rate=0.10"]).env["kwargs"] == {"rate": 0.1}


def test_a_tilde_is_the_home_folder(monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    config = compose_config(["experiment=gym", "out_dir=~/x", "env.kwargs.data=~/level.json"])
    assert (config.out_dir, config.env["kwargs"]) == ("/home/me/x", {"data": "/home/me/level.json"})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("ppo.lr=true", "ppo.lr: input should be a number, got true"),
        ("experiment=gym env.id=Taxi env.frame_stack=true", "env.frame_stack: input should be a number"),
        ("env=null", "Choose from: city"),
        ("env=3", "env=3 does not exist"),
        ("experiment=[gym]", "takes one name"),
        ("ppo=3", "ppo: input should be"),
        ("mask_regression.baseline=typo.json", "typo.json does not exist"),
        ("ppo.clip_coeff=0.1", "ppo.clip_coeff: unknown key. Did you mean clip_coef?"),
        ("ppo.learning_rate=0.1", "Did you mean lr?"),
        ("device=cpu", "Did you mean trainer.accelerator?"),
        ("policy.clip_coef=0.1", "Did you mean ppo.clip_coef?"),
        ("+multiaction.enabled=false", "Did you mean multi_action?"),
        ("env.month=3", "env.month: unknown key. Did you mean months?"),
        ("ppo.gamma=1.5", "gamma must be at least 0 and at most 1, got 1.5"),
        ("ppo.lr=fast", "ppo.lr: input should be a valid number"),
        ("ppo.lr=nan", "ppo.lr: input should be a finite number"),
        ("seed=-1", "seed must be at least 0"),
        ("multi_action.mode=three_stage", "'two_stage' or 'flat'"),
        ("multi_action.min_actions_per_step=6", "exceeds max_actions_per_step"),
        ("multi_action.sampler=gumbel", "pick_summary=false"),
        ("experiment=city_rules multi_action.sampler=gumbel multi_action.pick_summary=false", "unlock"),
        ("experiment=town", "Choose from: city, city_flat"),
        ("effort=max", "Choose from: full, quick, smoke"),
        ("smoke", "expected key=value"),
        ("env.slots=broken.txt", "line 2"),
        ("env.slots=absent.txt", "absent.txt"),
        ("ppo.init=absent", "absent does not exist"),
        ("ppo.resume=broken.txt", "is not a checkpoint"),
        ("policy.encoder=nowhere:Encoder", "cannot import nowhere:Encoder"),
        ("experiment=gym env.factory=nowhere:make", "nowhere"),
        ("experiment=pettingzoo env.id=tictactoe_v3 ppo.opponents.expert=1", "there is no expert"),
        ("ppo.num_envs=65536 ppo.num_steps=65536", "of memory"),
    ],
)
def test_bad_input_exits_2_with_the_cause_before_any_work(workdir, capsys, arguments, cause):
    (workdir / "broken.txt").write_text("1, 2\n3, oops\n")
    assert main(["run", *arguments.split()]) == 2
    message = capsys.readouterr().err
    assert cause in message
    assert "Traceback" not in message
    assert [path.name for path in workdir.iterdir()] == ["broken.txt"]


def test_the_checkouts_dvc_yaml_is_the_stage_graph_as_it_is_written_today():
    assert (ROOT / "dvc.yaml").read_text() == dvc_file(watches_package=True), "python -m pipeline.workflow.dvc_file"


def test_a_stage_needs_only_what_earlier_stages_write():
    for index, stage in enumerate(STAGES):
        assert set(stage.needs) <= {name for earlier in STAGES[:index] for name in earlier.writes}


def test_every_setting_reruns_some_stage():
    reads = [f"{key}." for stage in STAGES for key in stage.reads]
    unread = [key for key in flatten(Job(compose_config()).resolved) if not f"{key}.".startswith(tuple(reads))]
    assert unread == ["out_dir"]


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from pipeline.cli import build_parser; build_parser().format_help();"
        "print(*sorted({'torch', 'lightning', 'mlflow', 'numba', 'hydra', 'numpy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"


def test_a_command_prints_its_first_line_before_it_imports_anything_heavy(workdir):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'mlflow', 'numba', 'hydra', 'numpy', 'pydantic']));"
        "from pipeline.cli import main; main(['run'])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert "ModuleNotFoundError" in done.stderr
    assert done.stdout.startswith("Maskwright ")
