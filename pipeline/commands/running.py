"""`maskwright run`."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from pipeline.commands.arguments import take, with_params
from pipeline.composition import CONFIG_ERRORS, compose_config, explain, for_hydra, literal, to_config
from pipeline.config import Config
from pipeline.project import conf_dir, prepare_process
from pipeline.workflow.job import Job
from pipeline.workflow.stages import STAGES, run_stages


def run(arguments: list[str]) -> None:
    overrides = [argument for argument in arguments if "=" in argument and not argument.startswith("-")]
    flags = [argument for argument in arguments if argument not in overrides]
    if any(flag.startswith("-") for flag in flags):
        _run_as_hydra_app(flags, with_params(overrides))
    else:
        _run(compose_config(with_params(arguments)))


def _run(config: Config) -> None:
    job = Job(config)
    job.require_trainable()
    run_stages(job, STAGES)


def _run_as_hydra_app(flags: list[str], overrides: list[str]) -> None:
    """Hydra's own flags, such as `-m` and `--cfg job`, need its own entry point."""
    os.environ["HYDRA_FULL_ERROR"] = "1"  # or Hydra would print a traceback and choose the exit status
    quiet = ["hydra/job_logging=none"]
    if out_dir := take(overrides, "out_dir"):
        quiet.append(f"hydra.sweep.dir={literal(out_dir)}")
        overrides.append(f"out_dir={out_dir}")
    sys.argv = ["maskwright run", *flags, *quiet, *for_hydra(overrides)]
    try:
        hydra.main(str(conf_dir()), "config", version_base="1.3")(_hydra_job)()
    except CONFIG_ERRORS as error:
        raise explain(error) from None


def _hydra_job(composed: DictConfig) -> None:
    prepare_process()
    config, state = to_config(composed), HydraConfig.get()
    if state.mode == RunMode.MULTIRUN:
        config = replace(config, out_dir=str(Path(state.sweep.dir) / str(state.sweep.subdir)))
    _run(config)
