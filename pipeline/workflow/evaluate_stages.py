"""The `solve` and `evaluate` stages, and the evaluation of a saved policy."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.console import progress_bar
from pipeline.envs.contract import Unsupported
from pipeline.evaluation.arena import Arena, batch_size, best_expert
from pipeline.evaluation.comparison import compare
from pipeline.evaluation.matches import Match, play_match
from pipeline.evaluation.players import PlanPlayer, Player
from pipeline.evaluation.replays import Replay, play_episode
from pipeline.evaluation.seeds import evaluation_seeds
from pipeline.files import read_json, write_json
from pipeline.report.origins import TRAINED, Origin
from pipeline.workflow.job import Job
from pipeline.workflow.outputs import skip_reason
from pipeline.workflow.stages import Logs

if TYPE_CHECKING:
    from pipeline.data.policies import SavedPolicy


def solve(job: Job, logs: Logs) -> None:
    """The solver's bound and plan for the first evaluation seeds."""
    seeds, solved, skipped = evaluation_seeds(job.config.evaluation.bound_episodes).tolist(), [], None
    try:
        if seeds:
            solved.append(job.environment.bound(seeds[0]))
            with progress_bar("solve") as advance:
                for seed in seeds[1:]:
                    advance(len(solved) / len(seeds))
                    solved.append(job.environment.bound(seed))
    except Unsupported as reason:
        solved, skipped = [], str(reason)
        logs.stage.tags({"skipped": skipped})
    entries = [{"bound": bound.value, "objective": bound.objective, "plan": bound.plan.tolist()} for bound in solved]
    write_json(job.outputs.solutions, {"skipped": skipped, "solved": entries})
    for seed, bound in enumerate(solved):
        logs.stage.metrics({"bound": bound.value, "objective": bound.objective}, seed)


def evaluate(job: Job, logs: Logs) -> None:
    from pipeline.deploy.mlflow_model import log_policy
    from pipeline.workflow.check_stages import write_summary
    from pipeline.workflow.policies import open_policy

    outputs = job.outputs
    folders = {"bc": outputs.clone, "ppo_last": outputs.last_policy, "ppo": outputs.policy}
    policies = {name: open_policy(job, folder) for name, folder in folders.items() if not skip_reason(folder)}
    metrics = policies["ppo"].training["figures"]
    if metrics["best_step"] == metrics["steps"]:
        policies["ppo_last"] = policies["ppo"]
    write_summary(job, logs.pipeline)
    for name in ("ppo", "validation"):
        for row in read_json(outputs.curve(name)):
            logs.pipeline.metrics({"train": {key: value for key, value in row.items() if key != "step"}}, row["step"])
    evaluate_policies(job, logs, policies, trained=True)
    logs.pipeline.artifact(outputs.checks)
    log_policy(logs.pipeline, outputs.policy)


def evaluate_policies(
    job: Job, logs: Logs, policies: dict[str, "SavedPolicy"], *, trained: bool, folder: Path | None = None
) -> None:
    """Compare them with the baselines and report. The replay and the closing lines are about the last.

    `trained`: by this job. Otherwise `folder` is where that policy was read from.
    """
    from pipeline.workflow.report import show_table, write_report

    solved = read_json(job.outputs.solutions)["solved"][: job.config.evaluation.episodes]
    with progress_bar("evaluate") as advance:
        matches, replay = _play(job, policies, [np.array(entry["plan"]) for entry in solved], advance)
    experts = {name: matches.pop(f"expert {name}") for name in job.environment.experts}
    if experts:
        # The bar to clear is the strongest expert on these very seeds.
        strongest = max(experts, key=lambda name: experts[name].scores.mean())
        matches = {"random": matches.pop("random"), "expert": experts[strongest], **matches}
    metrics = compare(job.environment, matches, np.array([entry["bound"] for entry in solved]))
    if len(experts) > 1:
        metrics["expert"]["rules"] = {name: float(match.scores.mean()) for name, match in experts.items()}
    for name, policy in policies.items():
        metrics[name] |= policy.training.get("figures", {}) if name != "ppo_last" else {}
    origin = TRAINED if trained else Origin.of([*policies.values()][-1].training, folder)
    ppo = metrics.get("ppo", {})
    if origin.kind == "last" and ppo.get("best_step") != ppo.get("steps"):
        ppo["validation_score"] = None  # the stored one is the best checkpoint's
    write_json(job.outputs.metrics, metrics)
    _save_game(job, replay)
    logs.stage.metrics(metrics)
    logs.pipeline.metrics(_headline(metrics))
    logs.pipeline.tags(_tags(metrics, origin))
    logs.pipeline.artifact(job.outputs.metrics)
    write_report(job, logs.pipeline, metrics, matches, replay, trained=trained, origin=origin)
    show_table(job, metrics, origin)


def _headline(metrics: dict[str, Any]) -> dict[str, Any]:
    """For MLflow's compare view: all about the trained policy, and only the other players' scores."""
    others = {name: row for name, row in metrics.items() if isinstance(row, dict) and name != "ppo"}
    return metrics | {name: {key: row.get(key) for key in ("mean", "share_of_bound")} for name, row in others.items()}


def _tags(metrics: dict[str, Any], origin: Origin) -> dict[str, str]:
    """MLflow has no null metric, so a tag says why an interval is missing."""
    tags = {"policy": origin.kind + (", migrated" if origin.migrated else "")}
    if repeating := [name for name, row in metrics.items() if isinstance(row, dict) and row["ci_low"] is None]:
        tags["no_interval"] = f"every seed gave the same play: {', '.join(repeating)}"
    return tags


def _play(
    job: Job, policies: dict[str, "SavedPolicy"], plans: list[np.ndarray], advance: Callable[..., None]
) -> tuple[dict[str, Match], Replay]:
    from pipeline.learn.devices import choose_device

    environment, settings, device = job.environment, job.config.evaluation, choose_device(job.config.trainer)
    seeds = evaluation_seeds(settings.episodes)
    rival = best_expert(environment, job.decoding.rules) if job.spec.competitive else None
    with environment.make(batch_size(environment, len(seeds), job.config.ppo.num_envs)) as env:
        arena = Arena(env, seeds, settings, rival)
        players: dict[str, Player] = {"random": arena.random()}
        players |= {f"expert {name}": arena.expert(name) for name in environment.experts}
        # One network under two names plays once.
        owners = {policy.network: name for name, policy in policies.items()}
        for network, name in owners.items():
            network.to(device)
            players[name] = shown = arena.policy(policies[name].decoder())
        matches = {}
        for done, (name, player) in enumerate(players.items()):
            matches[name] = arena.play(player, advance=partial(_advance, advance, done, len(players), name))
        matches |= {name: matches[owners[policy.network]] for name, policy in policies.items()}
        if plans:
            matches["solver"] = play_match(env, PlanPlayer(env, plans), seeds[: len(plans)])
        return matches, play_episode(env, shown, arena.opponent(), int(seeds[0]))


def _advance(advance: Callable[..., None], done: int, total: int, name: str, share: float) -> None:
    advance((done + share) / total, name if share < 1 else "")


def _save_game(job: Job, replay: Replay) -> None:
    job.outputs.game.unlink(missing_ok=True)
    with suppress(Unsupported):
        record = job.environment.record(replay.seed, replay.picks)
        # The stamp tells a later run that the file is ours to replace.
        ours = str(next(iter(record.values()), "")).startswith("maskwright-")
        write_json(job.outputs.game, record if ours else {"written_by": "maskwright-evaluate"} | record)
