"""Seconds of training to each task's target, ours against MaskablePPO's, with the settings that `tuning` found.

Each side has two cores, in whichever of its layouts trains the most steps a second.
"""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any, NamedTuple

from benchmarks.timing import Stopwatch, torch_threads
from benchmarks.versus import ours, peer, rules
from benchmarks.versus.connect_four import Policy
from benchmarks.versus.recipes import Recipe
from benchmarks.versus.tasks import TASKS, Task
from pipeline.actions.observations import ObservationSpec
from pipeline.learn.settings import Opponents, PPOSettings, TrainerSettings
from pipeline.policy.settings import PolicySettings

TUNED = Path(__file__).with_name("tuned.json")
SIDES = ("ours", "peer")
SEEDS = range(9)
"""One seed can take ten times as long as another, so three would be too few."""
ENDLESS = 10**9
LOOK_GAP = 1.1
"""The policy is scored whenever the training time has grown by this factor."""
TRIAL_SECONDS = 1.5
Knobs = dict[str, Any]


class Layout(NamedTuple):
    """How a side uses the cores: torch's threads, and our ranks or the peer's vector environment."""

    threads: int = 1
    ranks: int = 1
    vector: str | None = None

    def __str__(self) -> str:
        return f"{self.vector or f'ranks_{self.ranks}'}_threads_{self.threads}"


ONE_CORE = Layout()


@dataclass
class Run:
    """`seconds` is the time limit if the target was not `reached`. `score` is the best so far."""

    seconds: float = 0.0
    steps: int = 0
    score: float = -float("inf")
    reached: bool = False


def race(
    task: Task,
    side: str,
    knobs: Knobs,
    seed: int,
    limit: float,
    layout: Layout = ONE_CORE,
    clock: Callable[[], float] = time.perf_counter,
    look_gap: float = LOOK_GAP,
) -> Run:
    """Train one side until it reaches the task's target, or for `limit` seconds."""
    run = Run()
    policy, train = _prepare(task, side, knobs, seed, layout)
    train(Stopwatch(looker(run, task, partial(task.score, policy, knobs["view"]), limit, look_gap), clock))
    return run


def looker(run: Run, task: Task, score: Callable[[], float], limit: float, gap: float) -> Callable[[int, float], bool]:
    """A `Stopwatch`'s `look`, which keeps `run` up to date."""

    def look(steps: int, seconds: float) -> bool:
        if seconds >= min(run.seconds * gap, limit):
            run.seconds = min(seconds, limit)
            run.steps = steps
            run.score = max(run.score, score())
            run.reached = run.score >= task.target and seconds <= limit
        return run.reached or seconds >= limit

    return look


def _prepare(task: Task, side: str, knobs: Knobs, seed: int, layout: Layout) -> tuple[Policy, Callable[..., None]]:
    """A side's greedy policy, and the function that trains it under a `Stopwatch`."""
    if side == "ours":
        build = partial(task.environment, knobs["view"], knobs["standardise"])
        environment = build()
        recipe = _recipe(knobs, layout, environment.spec.observations)
        decoder = recipe.decoder(environment, seed)
        return partial(ours.greedy, environment, decoder), partial(ours.train, build, decoder, recipe, seed)
    model = _model(task, knobs, seed, layout.vector or task.vectors[0])

    def train(watch: Stopwatch) -> None:
        with torch_threads(layout.threads):
            peer.train(model, ENDLESS, watch)

    return partial(peer.greedy, model), train


def _recipe(knobs: Knobs, layout: Layout, observations: ObservationSpec) -> Recipe:
    same = "num_envs num_steps minibatch_size update_epochs lr gamma gae_lambda clip_coef ent_coef adam_beta1".split()
    ppo = PPOSettings(
        total_steps=ENDLESS,
        target_kl=None,
        normalise_returns=knobs["normalise"],
        opponents=Opponents(latest=1, past=0, random=0),
        **{name: knobs[name] for name in same},
    )
    width = knobs["width"]
    layers = knobs["layers"]
    tables = [field.name for field in observations.fields if field.kind == "grid" and field.shape[0] == 1]
    policy = PolicySettings(
        item_table=tables[0] if tables else "none",
        item_context=False,
        hidden=width,
        layers=layers,
        point_hidden=width,
        critic="shared",
        critic_hidden=width,
        critic_layers=1,
        board_blocks=layers if knobs["view"] == "board" else 0,
        board_channels=width // 4,
    )
    return Recipe(policy, ppo, TrainerSettings(accelerator="cpu", devices=layout.ranks, threads=layout.threads))


def _model(task: Task, knobs: Knobs, seed: int, vector: str) -> Any:
    envs = task.peer_vector(knobs["view"], vector, knobs["num_envs"])
    widths = [knobs["width"]] * knobs["layers"]
    return peer.build(
        envs,
        widths,
        seed,
        network=partial(task.peer_network, knobs["view"], envs, widths, knobs["standardise"]),
        normalise_rewards=knobs["normalise"],
        beta1=knobs["adam_beta1"],
        n_steps=knobs["num_steps"],
        batch_size=min(knobs["minibatch_size"], knobs["num_envs"] * knobs["num_steps"]),
        n_epochs=knobs["update_epochs"],
        learning_rate=knobs["lr"],
        clip_range=knobs["clip_coef"],
        gamma=-knobs["gamma"] if task.alternates else knobs["gamma"],
        gae_lambda=knobs["gae_lambda"],
        ent_coef=knobs["ent_coef"],
    )


def _layout_rates(task: Task, side: str, knobs: Knobs) -> dict[Layout, float]:
    """Steps a second in each of a side's layouts. These runs also load its compiled kernels."""
    layouts = [ONE_CORE, Layout(threads=2), Layout(ranks=2)]
    if side == "peer":
        layouts = [Layout(threads, vector=vector) for vector in task.vectors for threads in (1, 2)]
    rates = {}
    for layout in layouts:
        watch = Stopwatch.for_seconds(TRIAL_SECONDS)
        _prepare(task, side, knobs, 0, layout)[1](watch)
        rates[layout] = watch.steady_rate
    return rates


def measure_task(name: str) -> dict[str, float]:
    """One task's figures. The sides take turns, seed by seed."""
    task = TASKS[name]()
    knobs = {side: found["best"] for side, found in json.loads(TUNED.read_text())[name].items()}
    rates = {side: _layout_rates(task, side, knobs[side]) for side in SIDES}
    fastest = {side: max(rates[side], key=rates[side].__getitem__) for side in SIDES}
    runs = [{side: race(task, side, knobs[side], seed, task.limit, fastest[side]) for side in SIDES} for seed in SEEDS]
    metrics = {f"{name}_rule_score": rules.score(task, rules.RULES[name])} if name in rules.RULES else {}
    for side in SIDES:
        own = [run[side] for run in runs]
        found = {f"{layout}_steps_per_s": rate for layout, rate in rates[side].items()}
        found |= {figure: median(getattr(run, figure) for run in own) for figure in ("seconds", "steps", "score")}
        found |= {f"seconds_seed_{seed}": run.seconds for seed, run in zip(SEEDS, own, strict=True)}
        found["reached"] = sum(run.reached for run in own)
        metrics |= {f"{name}_{side}_{key}": value for key, value in found.items()}
    metrics[f"{name}_time_vs_maskable_ppo"] = metrics[f"{name}_peer_seconds"] / metrics[f"{name}_ours_seconds"]
    return metrics


def measure() -> dict[str, float]:
    metrics = {key: value for name in TASKS for key, value in measure_task(name).items()}
    ratios = [metrics[f"{name}_time_vs_maskable_ppo"] for name in TASKS]
    return metrics | {"suite_time_vs_maskable_ppo": geometric_mean(ratios), "suite_worst_vs_maskable_ppo": min(ratios)}
