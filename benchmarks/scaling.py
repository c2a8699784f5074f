"""Processor time and peak memory of the city's stages with ten times the trajectories, steps or slots.

The cases of `benchmarks.large` follow.
"""

import os
import tempfile
from contextlib import chdir

import torch

from benchmarks import large
from benchmarks.stage_costs import make_job, run_quietly, tenfold_figures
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
    metrics: dict[str, float] = {}
    torch.set_num_threads(1)
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        run_quietly(make_job("warm", *SMALL, *WARM_UP), (SOLVE, *LEARNING, EVALUATE))
        for case, (key, value, stages, reported) in CASES.items():
            jobs = [make_job(f"{case}{times}", *SMALL, f"{key}={times * value}") for times in (1, 10)]
            metrics |= tenfold_figures(case, jobs, stages, reported)
    return metrics | large.measure()
