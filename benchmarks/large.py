"""A user's environment with ten times the dimensions, the points or the actions. It takes about two minutes.

A `step` is one step of a batch under random play, audited as in an evaluation. Unlike a stage, it has almost no
fixed cost to flatter its ratio.
"""

import os
import tempfile
import time
from contextlib import chdir

import numpy as np
import torch

from benchmarks.stage_costs import make_job, run_quietly, tenfold_figures
from pipeline.actions.constraints import PickRules, first_illegal, random_picks
from pipeline.workflow.job import Job
from pipeline.workflow.memory import training_needs
from pipeline.workflow.stages import CHECKS, COLLECT, EVALUATE, PRETRAIN, SOLVE, TRAIN

SMALL = [
    *("experiment=gym", "effort=smoke", "env.workers=0", "trainer.threads=1", "policy.hidden=32"),
    "checks={steps:128,branch_steps:32,repeat_steps:32}",
    "ppo={total_steps:128,num_envs:8,num_steps:16,minibatch_size:32,update_epochs:1,validation_episodes:8}",
    "evaluation.episodes=8",
]
CASES = {"dimensions": ("Dimensions", 180), "points": ("Points", 1_000), "actions": ("Actions", 50_000)}
"""The environment, and its smaller size."""
STAGES = (CHECKS[0], SOLVE, COLLECT, PRETRAIN, TRAIN, EVALUATE)
REPORTED = (CHECKS[0], TRAIN, EVALUATE)
ROWS, STEPS = 4, 30


def measure() -> dict[str, float]:
    metrics: dict[str, float] = {}
    torch.set_num_threads(1)
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        run_quietly(_job("Actions", 200), STAGES)
        for case, (name, size) in CASES.items():
            jobs = [_job(name, times * size) for times in (1, 10)]
            metrics |= tenfold_figures(case, jobs, STAGES, REPORTED)
            for job, suffix in zip(jobs, ("", "_x10"), strict=True):
                metrics[f"scaling_{case}_step_ms{suffix}"] = 1e3 * _step_seconds(job)
                metrics[f"scaling_{case}_train_estimate_mib{suffix}"] = _estimate(job) / 2**20
    return metrics


def _job(name: str, size: int) -> Job:
    return make_job(f"{name}{size}", *SMALL, f"env.factory=benchmarks.large_envs:{name}", f"+env.kwargs.size={size}")


def _step_seconds(job: Job) -> float:
    """The median, in processor time."""
    rng, rules, rows = np.random.default_rng(0), PickRules.of(job.spec.actions), np.arange(ROWS)
    times = []
    with job.environment.make(ROWS) as env:
        for step in range(STEPS):
            env.reset(rows, ROWS * step + rows)
            began = time.process_time()
            action_mask = env.observe().action_mask
            picks = random_picks(action_mask, rules, rng)
            first_illegal(action_mask, rules, picks)
            env.step(picks)
            times.append(time.process_time() - began)
    return float(np.median(times))


def _estimate(job: Job) -> int:
    with job.environment.make(1) as env:
        env.reset(np.array([0]), np.array([0]))
        return sum(training_needs(job.config, job.spec, env.observe()).values())
