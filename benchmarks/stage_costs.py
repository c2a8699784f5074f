"""Processor time and peak memory of single stages.

Each stage runs on one thread in a fork of a process that has been through a small run, so importing and compiling,
which do not grow, are not counted and cannot flatter a ratio.
"""

import io
import os
import sys
import traceback
from contextlib import redirect_stderr, redirect_stdout

from pipeline.composition import compose_config
from pipeline.workflow.job import Job
from pipeline.workflow.session import run_stages, write_config
from pipeline.workflow.stages import Stage


def tenfold_figures(
    case: str, jobs: list[Job], stages: tuple[Stage, ...], reported: tuple[Stage, ...]
) -> dict[str, float]:
    """Run `stages` of two jobs, the second ten times as large, and give the costs of those that are `reported`."""
    metrics: dict[str, float] = {}
    for stage in stages:
        for job, suffix in zip(jobs, ("", "_x10"), strict=True):
            seconds, memory = _cost(job, stage)
            if stage in reported:
                metrics[f"scaling_{case}_{stage.name}_seconds{suffix}"] = seconds
                metrics[f"scaling_{case}_{stage.name}_mib{suffix}"] = memory
    return metrics


def make_job(folder: str, *overrides: str) -> Job:
    job = Job(compose_config([*overrides, f"out_dir={folder}"]))
    write_config(job)
    return job


def run_quietly(job: Job, stages: tuple[Stage, ...]) -> None:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        run_stages(job, stages, dvc=True)


def _cost(job: Job, stage: Stage) -> tuple[float, float]:
    """Seconds of processor time, and the most MiB resident."""
    if (child := os.fork()) == 0:
        try:
            run_quietly(job, (stage,))
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    _, status, usage = os.wait4(child, 0)
    if status:
        sys.exit(f"{stage.name} failed in {job.outputs.root}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**10
