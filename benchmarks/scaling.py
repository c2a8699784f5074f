"""Processor time and peak memory of the city's stages with ten times the trajectories, steps or slots.

Each stage runs on one thread in a fork of a process that has been through a small run, so importing and compiling,
which do not grow, are not counted and cannot flatter a ratio.
"""

import io
import os
import sys
import tempfile
import traceback
from contextlib import chdir, redirect_stderr, redirect_stdout

import torch

from pipeline.composition import compose_config
from pipeline.workflow.job import Job
from pipeline.workflow.session import run_stages, write_config
from pipeline.workflow.stages import CHECKS, COLLECT, EVALUATE, PRETRAIN, SOLVE, TRAIN, Stage

SMALL = ["effort=smoke", "bc.epochs=1", "evaluation={episodes:64,bound_episodes:0}", "trainer.threads=1"]
WARM_UP = ["collect.episodes=8", "ppo={total_steps:512,num_envs:8}", "evaluation.episodes=8"]
LEARNING = (COLLECT, PRETRAIN, TRAIN)
CASES: dict[str, tuple[str, int, tuple[Stage, ...], tuple[Stage, ...]]] = {
    # The key, its smaller value, the stages that run, and those among them that are reported.
    "trajectories": ("collect.episodes", 256, (COLLECT, PRETRAIN), (COLLECT, PRETRAIN)),
    "steps": ("ppo.total_steps", 15_360, LEARNING, (TRAIN,)),
    "slots": (
        "env.generator.slots_per_hub",
        100,
        (CHECKS[0], SOLVE, *LEARNING, EVALUATE),
        (CHECKS[0], *LEARNING, EVALUATE),
    ),
}


def measure() -> dict[str, float]:
    figures: dict[str, float] = {}
    torch.set_num_threads(1)
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        _quietly(_job("warm", *WARM_UP), (SOLVE, *LEARNING, EVALUATE))
        for case, (key, value, stages, reported) in CASES.items():
            jobs = [_job(f"{case}{times}", f"{key}={times * value}") for times in (1, 10)]
            for stage in stages:
                (seconds, memory), (more_seconds, more_memory) = (_cost(job, stage) for job in jobs)
                if stage in reported:
                    name = f"scaling_{case}_{stage.name}"
                    figures |= {f"{name}_seconds": seconds, f"{name}_seconds_x10": more_seconds}
                    figures |= {f"{name}_mib": memory, f"{name}_mib_x10": more_memory}
    return figures


def _job(folder: str, *overrides: str) -> Job:
    job = Job(compose_config([*SMALL, *overrides, f"out_dir={folder}"]))
    write_config(job)
    return job


def _quietly(job: Job, stages: tuple[Stage, ...]) -> None:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        run_stages(job, stages, dvc=True)


def _cost(job: Job, stage: Stage) -> tuple[float, float]:
    """Seconds of processor time, and the most MiB resident."""
    if (child := os.fork()) == 0:
        try:
            _quietly(job, (stage,))
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    _, status, usage = os.wait4(child, 0)
    if status:
        sys.exit(f"{stage.name} failed in {job.outputs.root}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**10
