"""`maskwright run`."""

import os
import sys
from collections.abc import Callable, Iterable
from functools import partial

import hydra
from omegaconf import DictConfig

from pipeline.commands.arguments import take, with_params
from pipeline.composition import CONFIG_ERRORS, compose_config, explain, for_hydra, to_config, with_checkpoint_settings
from pipeline.project import conf_dir
from pipeline.settings import require
from pipeline.sweeps.plan import Plan, read_sweep
from pipeline.workflow.session import run_pipeline

SWEEPING = ("-m", "--multirun", "hydra.mode=MULTIRUN")


def run(arguments: list[str]) -> None:
    name, sweeping = take(arguments, "sweep"), any(argument in SWEEPING for argument in arguments)
    arguments = [argument for argument in arguments if argument not in SWEEPING]
    overrides = [argument for argument in arguments if "=" in argument and not argument.startswith("-")]
    flags = [argument for argument in arguments if argument not in overrides]
    try:
        if sweeping or name is not None:
            require(not flags, f"a sweep takes only overrides, each key=value, and not {' '.join(flags)}")
            _sweep(name, overrides)
        elif any(flag.startswith("-") for flag in flags):
            _as_hydra_app(flags, for_hydra(with_checkpoint_settings(with_params(overrides))), _run_composed)
        else:
            require(not take(arguments, "hydra/launcher"), "a launcher starts the jobs of a sweep: add -m")
            run_pipeline(compose_config(with_checkpoint_settings(with_params(arguments))))
    except CONFIG_ERRORS as error:
        raise explain(error) from None


def _sweep(name: str | None, overrides: list[str]) -> None:
    from pipeline.sweeps.driver import run_sweep

    overrides = [*([] if name is None else read_sweep(name)), *overrides]
    out_dir = take(overrides, "out_dir")
    plan = Plan.of(with_checkpoint_settings(with_params(overrides)), name, out_dir)
    run_sweep(plan, partial(_as_hydra_app, ["--multirun"], plan.overrides))


def _run_composed(composed: DictConfig) -> None:
    run_pipeline(to_config(composed))


def _as_hydra_app(flags: list[str], overrides: Iterable[str], job: Callable[[DictConfig], object]) -> None:
    """Hydra's own flags, such as `-m` and `--cfg job`, need its own entry point."""
    os.environ["HYDRA_FULL_ERROR"] = "1"  # or Hydra would print a traceback and choose the exit status
    sys.argv = ["maskwright run", *flags, "hydra/job_logging=none", *overrides]
    hydra.main(str(conf_dir()), "config", version_base="1.3")(job)()
