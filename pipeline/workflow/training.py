"""The `train` stage."""

from pathlib import Path

import numpy as np

from pipeline.console import progress_bar
from pipeline.evaluation.arena import Arena, batch_size, best_expert
from pipeline.evaluation.seeds import validation_seeds
from pipeline.files import write_json
from pipeline.learn.ppo import PPO
from pipeline.learn.ppo_module import Checkpoints, PPOModule, Training, fit_ppo
from pipeline.policy.decoder import Decoder
from pipeline.workflow.job import Job
from pipeline.workflow.outputs import skip_reason
from pipeline.workflow.policies import fresh_decoder, open_policy, save_policy
from pipeline.workflow.stages import Logs

FINAL_SHARE = 0.1
"""Closing figures, such as the explained variance, are means over this last share of the updates."""


def train(job: Job, logs: Logs) -> None:
    config, settings, environment = job.config, job.config.ppo, job.environment
    start = Path(settings.init) if settings.init else None if skip_reason(job.outputs.clone) else job.outputs.clone
    decoder = Decoder(open_policy(job, start).network, job.decoding) if start else fresh_decoder(job)
    if start == job.outputs.clone:
        decoder.network.soften(settings.clone_temperature)
    expert = best_expert(environment, job.decoding.rules) if job.spec.competitive else None
    size = batch_size(environment, settings.validation_episodes, settings.num_envs)
    header = job.header.to_json("checkpoint") | {"config": job.training_settings}
    resume = Path(settings.resume) if settings.resume else None

    with (
        environment.make(settings.num_envs) as env,
        environment.make(size) as held_out,
        progress_bar("train") as advance,
    ):
        arena = Arena(held_out, validation_seeds(settings.validation_episodes), config.evaluation, expert)

        def report(steps: int, share: float, metrics: dict[str, float]) -> None:
            logs.stage.metrics(metrics, steps)
            advance(share, f"{steps:,} steps, best validation score {module.record.best_score:,.6g}")

        module = PPOModule(
            decoder.network,
            settings,
            start=lambda: PPO(env, decoder, settings, config.seed, pretrained=start is not None, expert=expert),
            validate=lambda: float(arena.play(arena.policy(decoder), audit=False).scores.mean()),
            report=report,
            checkpoints=Checkpoints(job.outputs.checkpoint, header, resume),
        )
        training = fit_ppo(module, config.trainer)

    figures = _closing_figures(training)
    save_policy(job, decoder.network, job.outputs.last_policy, "ppo", figures)
    decoder.network.load_state_dict(training.best_weights)
    save_policy(job, decoder.network, job.outputs.policy, "ppo", figures)
    _write_curves(job, training)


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
