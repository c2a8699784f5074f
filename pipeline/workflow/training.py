"""The `train` stage."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.console import progress_bar
from pipeline.evaluation.arena import Arena, batch_size, best_expert
from pipeline.evaluation.seeds import validation_seeds
from pipeline.files import write_json
from pipeline.learn.ppo import PPO
from pipeline.learn.ppo_module import PPOModule, Training, fit_ppo
from pipeline.learn.ranks import Ranks
from pipeline.learn.runtime import Checkpoints, Report
from pipeline.parsing import plain
from pipeline.policy.decoder import Decoder
from pipeline.workflow.job import Job
from pipeline.workflow.outputs import skip_reason
from pipeline.workflow.policies import fresh_decoder, open_policy, save_policy
from pipeline.workflow.resuming import checkpoints_of
from pipeline.workflow.stages import TRAIN, Logs

FINAL_SHARE = 0.1
"""Closing figures, such as the explained variance, are means over this last share of the updates."""


def train(job: Job, logs: Logs) -> None:
    config, settings, environment = job.config, job.config.ppo, job.environment
    checkpoints = checkpoints_of(job, TRAIN, job.outputs.checkpoint, logs, settings.resume)
    decoder = _first_decoder(job)
    expert = best_expert(environment, job.decoding.rules) if job.spec.competitive else None
    size = batch_size(environment, settings.validation_episodes, settings.num_envs)
    plan = {"config": plain(config), "expert": expert, "resume": checkpoints.resume and str(checkpoints.resume)}

    with (
        job.crew.working(plan) if job.crew else nullcontext(),
        environment.make(size) as held_out,
        progress_bar("train") as advance,
    ):
        arena = Arena(held_out, validation_seeds(settings.validation_episodes), config.evaluation, expert)
        scores = []

        def validate() -> float:
            return float(arena.play(arena.policy(decoder), audit=False).scores.mean())

        def report(steps: int, share: float, metrics: dict[str, float]) -> None:
            logs.stage.metrics(metrics, steps)
            if "validation_score" in metrics:
                scores.append(metrics["validation_score"])
            advance(share, f"{steps:,} steps, best validation score {max(scores):,.6g}")

        training = _fit(job, decoder, expert, 0, checkpoints, validate, report)

    figures = _closing_figures(training)
    save_policy(job, decoder.network, job.outputs.last_policy, "ppo", figures)
    decoder.network.load_state_dict(training.best_weights)
    save_policy(job, decoder.network, job.outputs.policy, "ppo", figures)
    _write_curves(job, training)


def assist(job: Job, plan: dict[str, Any], rank: int) -> None:
    """The part of a rank other than the first: it plays and learns, and neither validates, logs nor writes."""
    checkpoints = Checkpoints(job.outputs.checkpoint, {}, plan["resume"] and Path(plan["resume"]))
    _fit(job, _first_decoder(job), plan["expert"], rank, checkpoints, lambda: 0.0, lambda *_: None)


def _start(job: Job) -> Path | None:
    init = job.config.ppo.init
    return Path(init) if init else None if skip_reason(job.outputs.clone) else job.outputs.clone


def _first_decoder(job: Job) -> Decoder:
    start = _start(job)
    decoder = Decoder(open_policy(job, start).network, job.decoding) if start else fresh_decoder(job)
    if start == job.outputs.clone:
        decoder.network.soften(job.config.ppo.clone_temperature)
    return decoder


def _fit(
    job: Job,
    decoder: Decoder,
    expert: str | None,
    rank: int,
    checkpoints: Checkpoints,
    validate: Callable[[], float],
    report: Report,
) -> Training:
    config, ranks, pretrained = job.config, Ranks(rank, job.config.trainer.ranks), _start(job) is not None
    with job.environment.make(config.ppo.num_envs // ranks.count) as env:
        env.allow_lag(config.ppo.num_steps)

        def start() -> PPO:
            return PPO(env, decoder, config.ppo, config.seed, pretrained=pretrained, expert=expert, ranks=ranks)

        module = PPOModule(decoder.network, config.ppo, start, validate, report, checkpoints, ranks)
        return fit_ppo(module, config.trainer)


def _closing_figures(training: Training) -> dict[str, float]:
    updates = training.history[1:]
    last = updates[-max(1, round(FINAL_SHARE * len(updates))) :]
    return {
        "steps": updates[-1]["step"],
        "best_step": training.best_step,
        "validation_score": training.best_score,
        "approx_kl": float(np.mean([row["approx_kl"] for row in updates])),
        "max_approx_kl": max(row["approx_kl"] for row in updates),
        "training_illegal_actions": sum(row["illegal_actions"] for row in updates),
        **{name: float(np.mean([row[name] for row in last])) for name in ("explained_variance", "value_loss")},
    }


def _write_curves(job: Job, training: Training) -> None:
    """Timings stay out of these files, so that equal runs give equal outputs."""
    left_out = ("steps_per_second", "validation_score")
    updates = [{name: value for name, value in row.items() if name not in left_out} for row in training.history[1:]]
    scored = [row for row in training.history if "validation_score" in row]
    write_json(job.outputs.curve("ppo"), updates)
    write_json(
        job.outputs.curve("validation"), [{name: row[name] for name in ("step", "validation_score")} for row in scored]
    )
