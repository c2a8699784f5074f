"""Our training steps a second on two cores, over those on one: the city's default run, and mahjong self-play.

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
from pipeline.games.city import City
from pipeline.games.mahjong import Mahjong, MahjongSettings

SECONDS = 4.0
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


def measure() -> dict[str, float]:
    city = compose_config(["experiment=city", "effort=full", "trainer.accelerator=cpu"])
    runs: dict[str, tuple[ours.Build, Recipe]] = {
        "city": (City, Recipe(city.policy, city.ppo, city.trainer, city.multi_action)),
        "mahjong": (partial(Mahjong, MahjongSettings()), MAHJONG),
    }
    metrics = {}
    for name, (build, recipe) in runs.items():
        ours.second_process().submit(_rate, build, recipe, 0, 1, 1).result()  # loads its kernels, and MLflow
        rounds = [_rates(build, recipe, seed) for seed in SEEDS]
        metrics[f"{name}_one_core_steps_per_s"] = median(rates["one_core"] for rates in rounds)
        for key in ("two_threads", "two_ranks", "two_runs"):
            metrics[f"{name}_{key}_vs_one"] = median(rates[key] / rates["one_core"] for rates in rounds)
    return metrics | {"two_cores_vs_one": min(metrics[f"{name}_two_ranks_vs_one"] for name in runs)}
