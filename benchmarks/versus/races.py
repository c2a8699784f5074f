"""CPU seconds of training to a target score, ours against MaskablePPO's, each with the settings that `tuning` found."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.timing import SEEDS, Stopwatch
from benchmarks.versus import ours, peer
from benchmarks.versus.recipes import Recipe
from benchmarks.versus.tasks import TASKS, Task
from pipeline.learn.settings import PPOSettings
from pipeline.policy.settings import PolicySettings

TUNED = Path(__file__).with_name("tuned.json")
ENDLESS = 10**9
LOOK_GAP = 1.04
"""The policy is scored whenever the training time has grown by this factor."""
Knobs = dict[str, Any]


@dataclass
class Run:
    """`seconds` is the time limit if the target was not `reached`. `score` is the best so far."""

    seconds: float = 0.0
    steps: int = 0
    score: float = -float("inf")
    reached: bool = False
    set_up: float = 0.0


def race(
    task: Task, side: str, knobs: Knobs, seed: int, limit: float, clock: Callable[[], float] = time.process_time
) -> Run:
    run = Run()

    def look(steps: int, seconds: float) -> bool:
        if seconds >= min(run.seconds * LOOK_GAP, limit):
            run.seconds, run.steps, run.score = min(seconds, limit), steps, max(run.score, score())
            run.reached = run.score >= task.target and seconds <= limit
        return run.reached or seconds >= limit

    watch = Stopwatch(look, clock)
    if side == "ours":
        recipe = _recipe(task, knobs)
        decoder = recipe.decoder(task.environment, seed)
        score = partial(task.score_ours, decoder)
        ours.train(task.environment, decoder, recipe, seed, watch)
    else:
        model = _model(task, knobs, seed)
        score = partial(task.score_peer, model)
        peer.train(model, ENDLESS, watch)
    run.set_up = watch.set_up
    return run


def _recipe(task: Task, knobs: Knobs) -> Recipe:
    width, same = knobs["width"], ("num_envs", "num_steps", "minibatch_size", "update_epochs", "lr", "gamma")
    ppo = PPOSettings(
        total_steps=ENDLESS,
        target_kl=None,
        normalise_returns=knobs["normalise"],
        **{name: knobs[name] for name in (*same, "gae_lambda", "clip_coef", "ent_coef", "adam_beta1")},
    )
    layers = knobs["layers"]
    policy = PolicySettings(hidden=width, layers=layers, critic="shared", critic_hidden=width, critic_layers=layers)
    return Recipe(policy, ppo, multi_action=task.multi_action)


def _model(task: Task, knobs: Knobs, seed: int, vector: str | None = None) -> Any:
    return peer.build(
        task.peer_vector(vector or task.vectors[0], knobs["num_envs"]),
        [knobs["width"]] * knobs["layers"],
        seed,
        normalise_rewards=knobs["normalise"],
        beta1=knobs["adam_beta1"],
        n_steps=knobs["num_steps"],
        batch_size=min(knobs["minibatch_size"], knobs["num_envs"] * knobs["num_steps"]),
        n_epochs=knobs["update_epochs"],
        learning_rate=knobs["lr"],
        clip_range=knobs["clip_coef"],
        **{name: knobs[name] for name in ("gamma", "gae_lambda", "ent_coef")},
    )


def _vector_rates(task: Task, knobs: Knobs) -> dict[str, float]:
    """Steps a second by the wall clock, which is the only one that sees the work of `subproc`'s processes."""
    rates = {}
    for vector in task.vectors:
        watch = Stopwatch.for_seconds(1.5)
        peer.train(_model(task, knobs, 0, vector), ENDLESS, watch)
        rates[vector] = watch.steady_rate
    return rates


def measure() -> dict[str, float]:
    metrics: dict[str, float] = {}
    for name, found in json.loads(TUNED.read_text()).items():
        task, knobs = TASKS[name](), {side: found[side]["best"] for side in ("ours", "peer")}
        rates = _vector_rates(task, knobs["peer"])
        metrics |= {f"{name}_peer_{vector}_steps_per_s": rate for vector, rate in rates.items()}
        race(task, "ours", knobs["ours"], 0, limit=0.0)  # loads the compiled kernels, as the peer's trial did its own
        runs = [{side: race(task, side, knobs[side], seed, task.limit) for side in knobs} for seed in SEEDS]
        for side in knobs:
            for figure in ("seconds", "steps", "score", "set_up"):
                metrics[f"{name}_{side}_{figure}"] = median(getattr(run[side], figure) for run in runs)
            for seed, run in zip(SEEDS, runs, strict=True):
                metrics[f"{name}_{side}_seconds_seed_{seed}"] = run[side].seconds
            metrics[f"{name}_{side}_reached"] = sum(run[side].reached for run in runs)
        key = f"{name}_time_vs_maskable_ppo"
        metrics[key] = metrics[f"{name}_peer_seconds"] / metrics[f"{name}_ours_seconds"]
        metrics[f"{key}_is_floor"] = float(metrics[f"{name}_peer_reached"] <= len(SEEDS) / 2)
    return metrics
