"""Our side of a comparison: the train stage's own loop, under Lightning, logging every update to MLflow."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from unittest.mock import patch
from uuid import uuid4

from benchmarks.timing import Finished, Stopwatch
from benchmarks.versus.recipes import Recipe
from pipeline.envs.contract import Environment
from pipeline.learn.ppo import PPO
from pipeline.learn.training import TrainingRun
from pipeline.policy.decoder import Decoder
from pipeline.tracking import RunLog, Tracker


def train(environment: Environment, decoder: Decoder, recipe: Recipe, seed: int, watch: Stopwatch) -> None:
    with _logged() as log, environment.make(recipe.ppo.num_envs) as env, suppress(Finished):

        def report(steps: int, _: float, metrics: dict[str, float]) -> None:
            log.metrics(metrics, steps)
            watch.lap(steps) if steps else watch.start()

        TrainingRun(PPO(env, decoder, recipe.ppo, seed), recipe.trainer, report=report).fit()


@cache
def _store() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory()


@contextmanager
def _logged() -> Iterator[RunLog]:
    key, place = uuid4().hex, {"MLFLOW_TRACKING_URI": f"sqlite:///{_store().name}/mlflow.db"}
    with patch.dict(os.environ, place), Tracker("benchmarks", key) as tracker:
        tracker.connect(required=True)
        with tracker.running(key, "train", {}) as log:
            yield log
