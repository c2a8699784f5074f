"""The entry points of the files in `stages/`."""

import warnings
from pathlib import Path

import yaml

from pipeline.config import Config
from pipeline.console import guarded
from pipeline.parsing import parse
from pipeline.project import INPUTS, PARAMS, prepare_process
from pipeline.settings import require
from pipeline.workflow.job import Job
from pipeline.workflow.progress import claimed
from pipeline.workflow.session import run_stages, write_config
from pipeline.workflow.stages import STAGES


def configure() -> int:
    """Resolve `conf/` and `params.yaml` into the one file from which every other stage takes its parameters."""

    def action() -> None:
        from pipeline.composition import as_overrides, compose_config, read_params

        job = Job(compose_config(as_overrides(read_params())))
        job.require_trainable()
        for path in (path for paths in job.sources().values() for path in paths):
            if not path.resolve().is_relative_to(INPUTS.resolve()):
                warnings.warn(f"DVC will not notice edits to {path}: keep it under {INPUTS}/", stacklevel=1)
        with claimed(job.outputs.root):
            write_config(job)

    prepare_process()
    return guarded(action)


def run_stage(name: str, config_file: str) -> int:
    def action() -> None:
        require(Path(config_file).is_file(), f"{config_file} is missing: run `dvc repro` beside {PARAMS}")
        resolved = yaml.safe_load(Path(config_file).read_bytes())
        del resolved["sources"]
        run_stages(Job(parse(Config, resolved)), [stage for stage in STAGES if stage.name == name], dvc=True)

    prepare_process()
    return guarded(action)
