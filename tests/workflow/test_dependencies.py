"""Work is reused only while the files that the settings name are unchanged."""

import shutil
from pathlib import Path

import pytest
import yaml

from pipeline.composition import compose_config
from pipeline.errors import InputError
from pipeline.workflow.dvc import configure
from pipeline.workflow.job import Job
from pipeline.workflow.stages import STAGES
from tests.folders import ROOT

COIN = ["experiment=gym", "env={factory:tests.workflow.coin:WithFiles,workers:0}"]


def keys(*overrides):
    job = Job(compose_config([*COIN, *overrides]))
    return {stage.key(job) for stage in STAGES}


@pytest.fixture(autouse=True)
def level(workdir):
    Path("levels/easy").mkdir(parents=True)
    Path("levels/easy/1.json").write_text("1")
    return Path("levels/easy/1.json")


@pytest.mark.parametrize(
    "setting",
    [
        "env.kwargs.data=levels/easy/1.json",
        "env.kwargs.data=levels",
        "env.kwargs.data=.",
        "env.kwargs.data={train:[levels/easy/1.json]}",
        "dependencies.include=[levels/easy/1.json]",
    ],
)
def test_an_edit_to_a_named_file_reruns_every_stage_and_our_own_outputs_rerun_none(level, setting):
    before = keys(setting)
    Path("outputs/gym").mkdir(parents=True)
    Path("outputs/gym/metrics.json").write_text("{}")
    assert keys(setting) == before
    level.write_text("2")
    assert keys(setting).isdisjoint(before)


def test_a_new_file_in_a_named_folder_counts_unless_the_folder_is_excluded():
    settings = ["env.kwargs.data=levels"], ["env.kwargs.data=levels", "dependencies.exclude=[levels]"]
    watched, excluded = (keys(*each) for each in settings)
    Path("levels/2.json").write_text("2")
    assert keys(*settings[0]).isdisjoint(watched)
    assert keys(*settings[1]) == excluded


def test_a_missing_dependency_and_a_huge_folder_are_refused(monkeypatch):
    with pytest.raises(InputError, match=r"dependencies\.include: absent does not exist"):
        keys("dependencies.include=[absent]")
    monkeypatch.setattr("pipeline.workflow.dependencies.MOST_FILES", 0)
    with pytest.raises(InputError, match=r"List it in dependencies\.exclude"):
        keys("env.kwargs.data=levels")


def test_dvc_is_told_of_named_files_for_as_long_as_they_are_named(level):
    def deps(**kwargs):
        env = {"id": "FrozenLake-v1", "workers": 0}
        params = {"experiment": "gym", "env": env, "dependencies": kwargs, "out_dir": "outputs/dvc"}
        Path("params.yaml").write_text(yaml.safe_dump(params))
        assert configure() == 0
        return yaml.safe_load(Path("dvc.yaml").read_text())["stages"]["configure"]["deps"]

    shutil.copy(ROOT / "dvc.yaml", ".")
    assert deps(include=[str(level)])[-1] == str(level)
    assert str(level) not in deps()
    assert Path("dvc.yaml").read_bytes() == (ROOT / "dvc.yaml").read_bytes()
