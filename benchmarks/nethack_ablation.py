"""What each part of the design adds on the MiniHack suite, with every PPO run given the same game steps.

    python -m benchmarks.nethack_ablation [overrides]

Each variant is trained from its own expert's clone and from scratch, and its last policy is scored. A clone plays
greedily. A policy from scratch samples, since its likeliest action may be one that changes nothing.
"""

import copy
import sys
from dataclasses import replace
from typing import Any

import torch

from pipeline.composition import compose_config
from pipeline.evaluation.arena import Arena
from pipeline.evaluation.players import Player, PolicyPlayer
from pipeline.evaluation.seeds import Stream, evaluation_seeds, stream, training_seeds
from pipeline.learn.cloning import CloningModule, fit_clone
from pipeline.learn.demo_dataset import build_dataset
from pipeline.learn.demonstrations import record_episodes
from pipeline.learn.ppo import PPO
from pipeline.learn.settings import PPOSettings
from pipeline.learn.training import TrainingRun
from pipeline.policy.decoder import Decoder
from pipeline.workflow.job import Job
from pipeline.workflow.policies import fresh_decoder

GAME_STEPS = 50_000
SHARED = ("experiment=minihack", "collect.episodes=900", "evaluation.episodes=270")
VARIANTS = {
    "whole": (),
    "no queries": ("env.belief.queries=false",),
    "no macros": ("env.belief.macros=false",),
    "no gate": ("env.belief.gate=false",),
    "no relabelling": ("ppo.hindsight.enabled=false",),
    "keyboard": ("experiment=minihack_keyboard",),
}
FROM_SCRATCH: dict[str, Any] = {"lr": 1e-3, "ent_coef": 0.01, "update_epochs": 4}


class _ByGameSteps(PPO):
    """Its schedules follow game steps, of which a decision may take none or dozens."""

    game_steps = 0.0

    @property
    def progress(self) -> float:
        return self.game_steps / GAME_STEPS


def _train(job: Job, decoder: Decoder, settings: PPOSettings, *, pretrained: bool) -> Decoder:
    def count(steps: int, _: float, metrics: dict[str, float]) -> None:
        ppo.game_steps = metrics.get("env_game_steps", steps)

    with job.environment.make(settings.num_envs) as env:
        ppo = _ByGameSteps(env, decoder, settings, job.config.seed, pretrained=pretrained)
        TrainingRun(ppo, job.config.trainer, report=count).fit()
    return decoder


def _clone(job: Job, arena: Arena) -> Decoder:
    config, decoder = job.config, fresh_decoder(job)
    seeds = training_seeds(stream(config.seed, Stream.DEMONSTRATIONS), config.collect.episodes)
    dataset = build_dataset(decoder, record_episodes(arena.env, arena.expert("scripted"), seeds), 1)
    fit_clone(CloningModule(decoder, config.bc, lambda *_: None), dataset, config.trainer, config.seed)
    return decoder


def _compare(name: str, job: Job, arena: Arena) -> None:
    def show(who: str, player: Player) -> dict[str, float]:
        found = job.environment.aggregate_metrics(arena.play(player, audit=False).metrics)
        shown = [f"{key} {found[key]:.3f}" for key in ("success_rate", "query_share", "game_steps") if key in found]
        print(f"{name:<16}{who:<18}", *shown, flush=True)
        return found

    settings = job.config.ppo
    if name != "no relabelling":
        show("random", arena.random())
    if job.environment.experts:
        pace, clone = show("expert", arena.expert("scripted")), _clone(job, arena)
        show("clone", arena.policy(clone))
        decisions = round(GAME_STEPS * pace["decisions"] / pace["game_steps"])  # for the warm-up and the anchor
        tuned = _train(job, copy.deepcopy(clone), replace(settings, total_steps=decisions), pretrained=True)
        show("PPO from it", arena.policy(tuned))
    scratch = _train(job, fresh_decoder(job), replace(settings, **FROM_SCRATCH), pretrained=False)
    show("PPO from scratch", PolicyPlayer(arena.env, scratch, torch.Generator().manual_seed(0)))


def main(overrides: list[str]) -> None:
    torch.set_num_threads(1)
    for name, changes in VARIANTS.items():
        job = Job(compose_config([*SHARED, *changes, *overrides]))
        seeds = evaluation_seeds(job.config.evaluation.episodes)
        with job.environment.make(32) as env:
            _compare(name, job, Arena(env, seeds, job.config.evaluation, None))


if __name__ == "__main__":
    main(sys.argv[1:])
