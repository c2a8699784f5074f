"""The `collect` and `pretrain` stages."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from pipeline.console import progress_bar, say
from pipeline.data.trajectories import Steps, Trajectories
from pipeline.envs.contract import BatchEnv
from pipeline.evaluation.arena import best_expert
from pipeline.evaluation.players import ExpertPlayer, Player, PolicyPlayer
from pipeline.evaluation.seeds import Stream, stream, training_seeds
from pipeline.files import write_json
from pipeline.learn.demonstrations import record_episodes, recording_size
from pipeline.workflow.job import Job
from pipeline.workflow.outputs import mark_skipped, skip_reason
from pipeline.workflow.stages import PRETRAIN, Logs


def collect(job: Job, logs: Logs) -> None:
    settings, folder = job.config.collect, job.outputs.trajectories
    if not job.config.bc.enabled:
        return _skip(folder, "bc.enabled is false", logs)
    if settings.trajectories:
        stored = Trajectories.open(Path(settings.trajectories))
        if stored.folder.resolve() == folder.resolve():
            written = stored  # an input is never rewritten
        else:
            written = Trajectories.write(folder, stored.header, stored.contents.source, stored.contents.seeds, stored)
    elif settings.minari:
        from pipeline.workflow.exchange import import_minari

        written = import_minari(settings.minari, job.environment, folder)
    elif settings.policy or job.environment.experts:
        with progress_bar("collect") as advance:
            written = _record(job, advance)
    else:
        return _skip(folder, "there is no expert and no other source of demonstrations", logs)
    logs.stage.tags({"source": written.contents.source})
    logs.stage.metrics({"episodes": len(written.contents.seeds), "steps": written.contents.steps})


def pretrain(job: Job, logs: Logs) -> None:
    if reason := skip_reason(job.outputs.trajectories):
        say(f"Cloning is skipped: {reason}.")
        write_json(job.outputs.curve("bc"), [])
        return _skip(job.outputs.clone, reason, logs)
    from pipeline.learn.cloning import CloningModule, fit_clone
    from pipeline.learn.dagger import aggregating
    from pipeline.learn.demo_dataset import build_dataset
    from pipeline.workflow.checkpoints import checkpoints_of
    from pipeline.workflow.policies import fresh_decoder, save_policy

    trajectories = Trajectories.open(job.outputs.trajectories)
    trajectories.header.require_fit(job.spec, trajectories.folder)
    config = job.config
    decoder = fresh_decoder(job)
    checkpoints = checkpoints_of(job, PRETRAIN, job.outputs.cloning_checkpoint, logs)
    fits = 1 + config.bc.dagger_rounds
    expert = best_expert(job.environment, job.decoding.rules) if config.bc.dagger_rounds else None
    history: list[dict[str, float]] = []
    with progress_bar("pretrain") as advance, aggregating(trajectories, config.seed) as demonstrations:

        def report(fit: int, earlier: int, steps: int, share: float, metrics: dict[str, float]) -> None:
            logs.stage.metrics(metrics, earlier + steps)
            agreement = metrics.get("held_out_agreement")
            advance((fit + share) / fits, "" if agreement is None else f"held-out agreement {agreement:.1%}")

        for fit in range(fits):
            if fit:
                demonstrations.add_round(job.environment, decoder, str(expert), config.collect.episodes)
            dataset = build_dataset(decoder, demonstrations, len(job.spec.seats))
            earlier = int(history[-1]["step"]) if history else 0
            # Only the first fit has a checkpoint. After a kill, the rounds are played again.
            module = CloningModule(decoder, config.bc, partial(report, fit, earlier), None if fit else checkpoints)
            fit_clone(module, dataset, config.trainer, config.seed)
            decoder.network.cpu()
            history += [row | {"step": earlier + row["step"]} for row in module.history]
    if dataset.pruned or dataset.barred:
        say(
            f"Of {len(dataset.episode):,} expert decisions, {dataset.pruned:,} were cut short at a pick that "
            f"candidate_topP drops, and {dataset.barred:,} at one that the multi_action rules forbid."
        )
    if dataset.distinct_episodes == 1:
        say("There is only one distinct demonstration, so none is held out and there is no held-out agreement.")
    elif dataset.distinct_episodes < dataset.episodes:
        say(f"Of {dataset.episodes:,} demonstrations, {dataset.distinct_episodes:,} are distinct.")
    metrics = {
        "expert_steps": len(dataset.episode),
        "demonstrations": dataset.episodes,
        "distinct_demonstrations": dataset.distinct_episodes,
        "pruned_decisions": dataset.pruned,
        "barred_decisions": dataset.barred,
        "held_out_agreement": module.history[module.best_epoch].get("held_out_agreement"),
    }
    logs.stage.metrics({"clone": metrics})
    save_policy(job, decoder.network, job.outputs.clone, "bc", metrics)
    write_json(job.outputs.curve("bc"), history)
    checkpoints.path.unlink()


def _record(job: Job, advance: Callable[[float], None]) -> Trajectories:
    settings, rules = job.config.collect, job.decoding.rules
    seeds = training_seeds(stream(job.config.seed, Stream.DEMONSTRATIONS), settings.episodes)
    expert = None if settings.policy else best_expert(job.environment, rules)
    with job.environment.make(recording_size(job.environment, len(seeds))) as env, ExitStack() as stack:
        player: Player
        if settings.policy:
            player = _teacher(job, env, stack)
            source = f"policy {settings.policy}"
        else:
            player = ExpertPlayer(env, str(expert), rules)
            source = f"expert {expert}"

        def shards() -> Iterator[Steps]:
            for shard in record_episodes(env, player, seeds):
                advance((shard.episode[-1] + 1) / len(seeds))
                yield shard

        return Trajectories.write(job.outputs.trajectories, job.header, source, seeds.tolist(), shards())


def _teacher(job: Job, env: BatchEnv, stack: ExitStack) -> Player:
    """The player of `collect.policy`. One that searches samples its moves, so that its games differ."""
    from pipeline.tournament.roster import Roster
    from pipeline.workflow.policies import limit_threads, open_policy

    (name,) = job.players["collect.policy"]
    if name.is_plain_policy:
        return PolicyPlayer(env, open_policy(job, Path(name.target)).decoder())
    limit_threads(job)
    roster = stack.enter_context(Roster(job.environment, env.size))
    return roster.factory(name, greedy=not name.simulations)(env, job.config.seed)


def _skip(folder: Path, reason: str, logs: Logs) -> None:
    mark_skipped(folder, reason)
    logs.stage.tags({"skipped": reason})
