"""Our training steps a second on two cores, over those on one: mahjong self-play, and two default runs.

Two cores are two ranks, `trainer.devices=2`, with the same rollout and minibatch between them.
Two separate runs at once show what the machine's second core is worth.
"""

from dataclasses import replace
from functools import partial
from statistics import median

from benchmarks.timing import SEEDS, Stopwatch
from benchmarks.versus import ours
from benchmarks.versus.recipes import MAHJONG, Recipe
from pipeline.composition import compose_config
from pipeline.envs.loading import load_environment
from pipeline.games.mahjong import Mahjong, MahjongSettings

SECONDS = 3.0
LAYOUTS = {"one_core": (1, 1), "two_threads": (1, 2), "two_ranks": (2, 1)}
"""`trainer.devices` and `trainer.threads`."""


def _rate(build: ours.Build, recipe: Recipe, seed: int, devices: int, threads: int) -> float:
    recipe = replace(recipe, trainer=replace(recipe.trainer, devices=devices, threads=threads))
    watch = Stopwatch.for_seconds(SECONDS)
    ours.train(build, recipe.decoder(build(), seed), recipe, seed, watch)
    return watch.steady_rate


def _rates(build: ours.Build, recipe: Recipe, seed: int) -> dict[str, float]:
    rates = {key: _rate(build, recipe, seed, *layout) for key, layout in LAYOUTS.items()}
    other = ours.second_process().submit(_rate, build, recipe, seed, 1, 1)
    return rates | {"two_runs": _rate(build, recipe, seed, 1, 1) + other.result()}


def _default_run(experiment: str) -> tuple[ours.Build, Recipe]:
    config = compose_config([f"experiment={experiment}", "trainer.accelerator=cpu"])
    return partial(load_environment, config.env), Recipe(config.policy, config.ppo, config.trainer, config.multi_action)


def measure() -> dict[str, float]:
    mahjong: ours.Build = partial(Mahjong, MahjongSettings())
    runs = {"city": _default_run("city"), "mahjong": (mahjong, MAHJONG), "jobshop": _default_run("jobshop")}
    metrics = {}
    for name, (build, recipe) in runs.items():
        ours.second_process().submit(_rate, build, recipe, 0, 1, 1).result()  # loads its kernels, and MLflow
        rounds = [_rates(build, recipe, seed) for seed in SEEDS]
        metrics[f"{name}_one_core_steps_per_s"] = median(rates["one_core"] for rates in rounds)
        for key in ("two_threads", "two_ranks", "two_runs"):
            metrics[f"{name}_{key}_vs_one"] = median(rates[key] / rates["one_core"] for rates in rounds)
    return metrics | {"two_cores_vs_one": min(metrics[f"{name}_two_ranks_vs_one"] for name in ("city", "mahjong"))}
