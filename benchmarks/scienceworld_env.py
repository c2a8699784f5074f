"""Game steps a second through belief, mask and features, against the package's own `step`.

We play the six default tasks at random, but for `focus`, which would end the episode. The package is then sent the
very same commands in the same variations. Seconds are those of the processor, for Python and the side's JVM together.
"""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median
from unittest.mock import patch

import numpy as np
import psutil
from scienceworld import ScienceWorldEnv

from pipeline.belief.batch import BeliefBatch
from pipeline.composition import compose_config
from pipeline.envs.loading import load_environment
from pipeline.games.scienceworld import ScienceWorld
from pipeline.games.scienceworld.simulator import World

WARM_ROUNDS, ROUNDS, DECISIONS = 2, 3, 20
ROW = np.array([0])


class Meter:
    """Seconds and counts, for steps and for resets."""

    def __init__(self, jvm: int) -> None:
        self._jvm = psutil.Process(jvm)
        self.seconds: dict[str, float] = {"step": 0.0, "reset": 0.0}
        self.counts = Counter[str]()

    @contextmanager
    def timing(self, what: str) -> Iterator[None]:
        began = self._clock()
        yield
        self.seconds[what] += self._clock() - began

    def _clock(self) -> float:
        return time.process_time() + sum(self._jvm.cpu_times()[:2])

    def rate(self, what: str) -> float:
        return self.counts[what] / self.seconds[what]


def _ours(env: BeliefBatch, seed: int, meter: Meter) -> list[str]:
    """Returns the commands that were sent."""
    rng, focus = np.random.default_rng(seed), env.graph.operators.index("focus")
    with meter.timing("reset"):
        env.reset(ROW, np.array([seed]))
    episode = env.episodes[0]
    with patch.object(World, "step", autospec=True, side_effect=World.step) as step, meter.timing("step"):
        for _ in range(DECISIONS):
            env.observe()
            options = [option for option in episode.gate.options if option.operator != focus]
            option = options[rng.integers(len(options))]
            if env.step(np.array([[[option.point, option.operator]]])).done[0]:
                break
    meter.counts.update(reset=1, step=episode.belief.now)
    return [call.args[1] for call in step.call_args_list]


def _stock(env: ScienceWorldEnv, variation: tuple[str, int, str], commands: list[str], meter: Meter) -> None:
    with meter.timing("reset"):
        env.load(*variation)
    with meter.timing("step"):
        for command in commands:
            env.step(command)
    meter.counts.update(reset=1, step=len(commands))


def measure() -> dict[str, float]:
    environment = load_environment(compose_config(["experiment=scienceworld", "env.text.encoder=hashed"]).env)
    assert isinstance(environment, ScienceWorld)
    stock, tasks, rounds = ScienceWorldEnv(), len(environment.tasks), []
    try:
        with environment.make(1) as env:
            for number in range(WARM_ROUNDS + ROUNDS):
                ours, theirs = Meter(environment.simulator.jvm.process.pid), Meter(stock._gateway.java_process.pid)
                for seed in range(number * tasks, (number + 1) * tasks):
                    _stock(stock, environment.variation(seed), _ours(env, seed, ours), theirs)
                rounds.append((ours, theirs))
    finally:
        stock.close()
    metrics = {}
    for what, prefix in (("step", "scienceworld"), ("reset", "scienceworld_reset")):
        rates = [(ours.rate(what), theirs.rate(what)) for ours, theirs in rounds[WARM_ROUNDS:]]
        metrics[f"{prefix}_vs_stock"] = median(ours / theirs for ours, theirs in rates)
        metrics[f"scienceworld_{what}s_per_s"] = median(ours for ours, _ in rates)
        metrics[f"stock_scienceworld_{what}s_per_s"] = median(theirs for _, theirs in rates)
    return metrics
