"""The `train` stage."""

from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.console import progress_bar, say
from pipeline.data.trajectories import Trajectories
from pipeline.envs.contract import BatchEnv
from pipeline.envs.protocols import allow_lag
from pipeline.errors import EnvironmentFault
from pipeline.evaluation.arena import Arena, batch_size, best_expert
from pipeline.evaluation.seeds import episode_count, validation_seeds
from pipeline.files import write_json
from pipeline.interrupts import Terminated
from pipeline.learn.demo_dataset import DemoDataset, build_dataset
from pipeline.learn.devices import describe_hardware
from pipeline.learn.ppo import PPO
from pipeline.learn.ppo_module import Training
from pipeline.learn.ranks import ALONE, Ranks
from pipeline.learn.runtime import Checkpoints
from pipeline.learn.training import Extensions, TrainingRun
from pipeline.parsing import flatten, plain
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import Network
from pipeline.tournament.ratings import Rating
from pipeline.tournament.roster import Roster
from pipeline.workflow.checkpoints import checkpoints_of
from pipeline.workflow.job import Job
from pipeline.workflow.opponents import evaluation_opponents, make_ladder, pool_players
from pipeline.workflow.outputs import skip_reason
from pipeline.workflow.policies import fresh_decoder, open_policy, save_policy
from pipeline.workflow.stages import TRAIN, Logs

FINAL_SHARE = 0.1
"""Closing metrics, such as the explained variance, are means over this last share of the updates."""


def train(job: Job, logs: Logs) -> None:
    """Run PPO from the clone or from new weights, and save the best policy, the last one and the curves."""
    config = job.config
    settings = config.ppo
    environment = job.environment
    extensions = _extensions(job)
    checkpoints = checkpoints_of(job, TRAIN, job.outputs.checkpoint, logs, settings.resume)
    decoder = _first_decoder(job)
    announce_hardware(job, logs, decoder.network)
    if job.launcher:
        say(f"Starting {config.trainer.ranks} ranks.")
    expert = best_expert(environment, job.decoding.rules) if job.spec.competitive else None
    validation = environment.split("validation")
    seeds = validation_seeds(episode_count(validation, settings.validation_episodes))
    size = batch_size(validation, len(seeds), settings.num_envs)
    plan = {"config": plain(config), "expert": expert, "resume": checkpoints.resume and str(checkpoints.resume)}

    with (
        job.launcher.launched(plan) if job.launcher else nullcontext(ALONE) as ranks,
        environment.make(settings.num_envs // config.trainer.ranks) as env,
        nullcontext(env) if environment.single_instance else validation.make(size) as held_out,
        Roster(environment, settings.num_envs) as roster,
        progress_bar("train") as advance,
    ):
        ppo = _ppo(job, env, decoder, expert, roster, ranks)
        arena = Arena(held_out, seeds, config.evaluation, expert, evaluation_opponents(job, roster))
        ladder = make_ladder(job, roster, held_out, decoder) if job.spec.competitive else None
        scores = []

        def validate() -> float:
            score = arena.fitness(arena.policy(decoder))
            if ladder:
                ladder.add(ppo.steps)
            if held_out is env:  # the episode under way had to make room
                ppo.collector.restart(np.arange(env.size))
            return score

        def report(steps: int, share: float, metrics: dict[str, float]) -> None:
            logs.stage.metrics(metrics, steps)
            if "validation_score" in metrics:
                scores.append(metrics["validation_score"])
            rating = f", rating {ladder.latest_rating:,.0f}" if ladder else ""
            advance(share, f"{steps:,} steps, best validation score {max(scores):,.6g}{rating}")

        run = TrainingRun(ppo, config.trainer, validate=validate, report=report, checkpoints=checkpoints, ladder=ladder)
        try:
            with job.launcher.faults_relayed() if job.launcher else nullcontext():
                run.fit(extensions.callbacks, extensions.loggers, flatten(plain(config)))
        except KeyboardInterrupt as interrupt:
            # A command stops here, to be resumed. A call from Python returns the best policy so far.
            if job.call is None or isinstance(interrupt, Terminated) or not run.record.history:
                raise
            job.interrupted = True
            run.module.validate_last_update()
        except EnvironmentFault as fault:
            with suppress(EnvironmentFault):
                run.module.validate_last_update()
            _save_policies(job, ppo, run.record)
            place = job.outputs.policy if job.keeps_files else "this exception's `policy`"
            fault.add_note(f"The best policy so far, from step {run.record.best_step:,}, is in {place}")
            raise
    _save_policies(job, ppo, run.record)
    _write_curves(job, run.record, ladder.ratings() if ladder else {})


def assist(job: Job, plan: dict[str, Any], ranks: Ranks) -> None:
    """The part of a rank other than the first: it plays and learns, and neither validates, logs nor writes."""
    config = job.config
    checkpoints = Checkpoints(job.outputs.checkpoint, {}, plan["resume"] and Path(plan["resume"]))
    size = config.ppo.num_envs // config.trainer.ranks
    with job.environment.make(size) as env, Roster(job.environment, size) as roster:
        ppo = _ppo(job, env, _first_decoder(job), plan["expert"], roster, ranks)
        TrainingRun(ppo, config.trainer, checkpoints=checkpoints).fit()


def announce_hardware(job: Job, logs: Logs, network: Network) -> None:
    hardware = describe_hardware(job.config.trainer, network)
    say(f"Training on {hardware.device} in {hardware.precision}.")
    if network.items:
        say(f"The policy reads {network.items}. If that is wrong, set policy.item_table=none.")
    if network.board:
        say(f"The policy reads {network.board}. If that is wrong, set policy.board_blocks=0.")
    tags: dict[str, Any] = {"device": hardware.device, "precision": hardware.precision}
    if hardware.note:
        say(hardware.note, "yellow")
        tags["device_note"] = hardware.note
    for log in (logs.stage, logs.pipeline):
        log.tags(tags)


def _save_policies(job: Job, ppo: PPO, training: Training) -> None:
    """Leaves the best weights in the network."""
    metrics = _final_metrics(training)
    save_policy(job, ppo.network, job.outputs.last_policy, "ppo", metrics, checkpoint="last")
    if training.best_weights:
        ppo.network.load_state_dict(training.best_weights)
    best_episode = ppo.collector.best_episode if training.history else None
    save_policy(job, ppo.network, job.outputs.policy, "ppo", metrics, "best", best_episode)
    job.trained = True


def _extensions(job: Job) -> Extensions:
    return (job.call and job.call.extensions) or Extensions()


def _start(job: Job) -> Path | None:
    init = job.config.ppo.init
    return Path(init) if init else None if skip_reason(job.outputs.clone) else job.outputs.clone


def _first_decoder(job: Job) -> Decoder:
    start = _start(job)
    decoder = Decoder(open_policy(job, start).network, job.decoding) if start else fresh_decoder(job)
    if start == job.outputs.clone:
        decoder.network.soften(job.config.ppo.clone_temperature)
    return decoder


def _demonstrations(job: Job, decoder: Decoder) -> DemoDataset | None:
    """What PPO is to rehearse."""
    if not job.config.ppo.rehearsal_coef:
        return None
    if reason := skip_reason(job.outputs.trajectories):
        say(f"ppo.rehearsal_coef has no effect: {reason}.", "yellow")
        return None
    return build_dataset(decoder, Trajectories.open(job.outputs.trajectories), len(job.spec.seats))


def _ppo(job: Job, env: BatchEnv, decoder: Decoder, expert: str | None, roster: Roster, ranks: Ranks) -> PPO:
    config = job.config
    if not config.ppo.grouped:
        allow_lag(env, config.ppo.num_steps)
    return PPO(
        env,
        decoder,
        config.ppo,
        config.seed,
        pretrained=_start(job) is not None,
        demonstrations=_demonstrations(job, decoder),
        expert=expert,
        pool_players=pool_players(job, roster, env, ranks.seed(config.seed)),
        auxiliary_losses=_extensions(job).auxiliary_losses,
        ranks=ranks,
    )


def _final_metrics(training: Training) -> dict[str, float]:
    updates = training.history[1:]
    if not updates:
        return {"steps": 0, "best_step": 0}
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


def _write_curves(job: Job, training: Training, ratings: dict[int, Rating]) -> None:
    """Timings stay out of these files, so that equal runs give equal outputs."""
    left_out = ("steps_per_second", "validation_score")
    updates = [{name: value for name, value in row.items() if name not in left_out} for row in training.history[1:]]
    scored = [row for row in training.history if "validation_score" in row]
    write_json(job.outputs.curve("ppo"), updates)
    validations = [{name: row[name] for name in ("step", "validation_score")} for row in scored]
    for row in validations:
        row |= dict(zip(("rating", "rating_low", "rating_high"), ratings.get(int(row["step"]), ()), strict=False))
    write_json(job.outputs.curve("validation"), validations)
