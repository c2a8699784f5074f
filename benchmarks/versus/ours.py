"""Our side of a comparison: the train stage's own loop, under Lightning, logging every update to MLflow."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from unittest.mock import patch
from uuid import uuid4

from benchmarks.timing import Finished, Stopwatch
from pipeline.envs.contract import Environment
from pipeline.learn.ppo import PPO
from pipeline.learn.ppo_module import PPOModule, fit_ppo
from pipeline.learn.settings import PPOSettings, TrainerSettings
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import Network
from pipeline.policy.settings import Decoding, MultiActionSettings, PolicySettings
from pipeline.tracking import RunLog, Tracker


@dataclass(frozen=True)
class Recipe:
    policy: PolicySettings
    ppo: PPOSettings
    trainer: TrainerSettings = field(default_factory=TrainerSettings)
    multi_action: MultiActionSettings = field(default_factory=MultiActionSettings)

    def decoder(self, environment: Environment, seed: int) -> Decoder:
        spec = environment.spec
        network = Network.seeded(spec.observations, spec.actions, self.policy, seed)
        return Decoder(network, Decoding.of(self.multi_action, spec.actions))


def train(environment: Environment, decoder: Decoder, recipe: Recipe, seed: int, watch: Stopwatch) -> None:
    with _logged() as log, environment.make(recipe.ppo.num_envs) as env, suppress(Finished):

        def report(steps: int, _: float, metrics: dict[str, float]) -> None:
            log.metrics(metrics, steps)
            watch.lap(steps) if steps else watch.start()

        def start() -> PPO:
            return PPO(env, decoder, recipe.ppo, seed)

        fit_ppo(PPOModule(decoder.network, recipe.ppo, start, lambda: 0.0, report), recipe.trainer)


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
