"""Our side of a comparison: the train stage's own loop, under Lightning, logging every update to MLflow."""

import multiprocessing
import os
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch
from uuid import uuid4

import numpy as np
import torch

from benchmarks.timing import Finished, Stopwatch, torch_threads
from benchmarks.versus.recipes import Recipe
from pipeline.actions.constraints import ActionMask
from pipeline.actions.observations import Observation
from pipeline.actions.picks import TYPE
from pipeline.envs.contract import Environment
from pipeline.learn.local_ranks import Host, PeerLost, join
from pipeline.learn.ppo import PPO
from pipeline.learn.ranks import ALONE, Ranks
from pipeline.learn.training import TrainingRun
from pipeline.policy.decoder import Decoder
from pipeline.project import prepare_process
from pipeline.tracking import RunLog, Tracker

Build = Callable[[], Environment]


def train(build: Build, decoder: Decoder, recipe: Recipe, seed: int, watch: Stopwatch) -> None:
    """Train until `watch` ends the run. With `trainer.devices=2`, a second process does half the work."""
    with (
        torch_threads(recipe.trainer.threads or 1),
        _logged() as log,
        _ranks(build, recipe, seed) as ranks,
        build().make(recipe.ppo.num_envs // ranks.count) as env,
        suppress(Finished),
    ):

        def report(steps: int, _: float, metrics: dict[str, float]) -> None:
            log.metrics(metrics, steps)
            if steps:
                watch.lap(steps)
            else:
                ranks.gather(None)  # the other rank is set up too, and takes no step before the watch starts
                watch.start()

        TrainingRun(PPO(env, decoder, recipe.ppo, seed, ranks=ranks), recipe.trainer, report=report).fit()


@torch.no_grad()
def greedy(environment: Environment, decoder: Decoder, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """The actions for a batch of raw observations, each of which is one array."""
    features = observations.astype(np.float32)
    codec: Any = environment.codec
    if codec is not None:
        features = codec.features.allocate(len(masks))
        codec.features.leaves[0].view(features)[:] = observations
    legal = torch.from_numpy(masks.astype(bool))[:, None]
    return decoder.decide(Observation(torch.from_numpy(features)), ActionMask(legal), None).picks[:, 0, TYPE].numpy()


@contextmanager
def _ranks(build: Build, recipe: Recipe, seed: int) -> Iterator[Ranks]:
    if recipe.trainer.devices == 1:
        yield ALONE
        return
    with ExitStack() as stack:
        host = Host(2, stack)
        assisting = second_process().submit(_assist, build, recipe, seed, host.folder)
        with host.accept() as ranks:
            yield ranks
        assisting.result()


@cache
def second_process() -> ProcessPoolExecutor:
    """One process that stays for all runs, so that it imports its libraries once."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), prepare_process)


def _assist(build: Build, recipe: Recipe, seed: int, folder: Path) -> None:
    with torch_threads(1), join(folder, 1, 2) as ranks, suppress(PeerLost):
        environment = build()
        with environment.make(recipe.ppo.num_envs // ranks.count) as env:
            ppo = PPO(env, recipe.decoder(environment, seed), recipe.ppo, seed, ranks=ranks)

            def report(steps: int, *_: object) -> None:
                if not steps:
                    ranks.gather(None)

            TrainingRun(ppo, recipe.trainer, report=report).fit()


@cache
def _store() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory()


@contextmanager
def _logged() -> Iterator[RunLog]:
    key = uuid4().hex
    place = {"MLFLOW_TRACKING_URI": f"sqlite:///{_store().name}/mlflow.db"}
    with patch.dict(os.environ, place), Tracker("benchmarks", key) as tracker:
        tracker.connect(required=True)
        with tracker.running(key, "train", {}) as log:
            yield log
