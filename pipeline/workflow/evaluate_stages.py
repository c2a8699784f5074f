"""The `solve` and `evaluate` stages, and the evaluation of a saved policy."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.console import progress_bar, say
from pipeline.envs.contract import Objective, Unsupported
from pipeline.evaluation.arena import Arena, batch_size, best_expert
from pipeline.evaluation.comparison import compare
from pipeline.evaluation.instances import as_csv, instance_rows, mean_gaps
from pipeline.evaluation.matches import Match, play_match
from pipeline.evaluation.players import PlanPlayer, Player
from pipeline.evaluation.replays import Replay, play_episode
from pipeline.evaluation.seeds import episode_count, evaluation_seeds
from pipeline.files import read_json, write_json, write_text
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
        matches, replay, timing = _play(job, policies, [np.array(entry["plan"]) for entry in solved], advance)
    experts = {name: matches.pop(f"expert {name}") for name in job.environment.experts}
    if experts:
        # The bar to clear is the strongest expert on these very seeds.
        strongest = max(experts, key=lambda name: experts[name].scores.mean())
        matches = {"random": matches.pop("random"), "expert": experts[strongest], **matches}
    environment = job.environment.split("test")
    timing |= _search(job, policies, matches)
    metrics = compare(environment, matches, np.array([entry["bound"] for entry in solved]))
    for name, seconds in timing.items():
        metrics[name]["seconds"] = seconds
    instances = _report_instances(job, logs, matches, metrics)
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
    logs.pipeline.metrics(_headline(metrics, job.spec.objective))
    logs.pipeline.tags(_tags(metrics, origin))
    logs.pipeline.artifact(job.outputs.metrics)
    write_report(job, logs.pipeline, metrics, matches, replay, trained=trained, origin=origin, instances=instances)
    show_table(job, metrics, origin)


def _search(job: Job, policies: dict[str, "SavedPolicy"], matches: dict[str, Match]) -> dict[str, float]:
    """Add the searching player to `matches`, and return its seconds an episode by its name.

    Where every seed is one and the same instance, its best solution is what the user came for, so that is written too.
    """
    from pipeline.search.solutions import solution_of
    from pipeline.workflow.solving import in_words, search_player

    name, policy = [*policies.items()][-1]
    environment = job.environment.split("test")
    one_instance = len(environment.instances) == 1 or matches[name].only_repeats
    fixed = one_instance and not job.spec.competitive and environment.codec is not None
    if not (fixed or job.config.search.enabled):
        return {}
    player, match, seconds, episode = search_player(job, policy, fixed=fixed)
    if fixed and player == "search":
        job.solution = solution = solution_of(environment, episode)
        solution.save(job.outputs.solution)
        place = f" It is in {job.outputs.solution}." if job.keeps_files else ""
        say(f"There is one fixed instance. Its best solution has {in_words(environment, solution)}.{place}")
    if not job.config.search.enabled:
        return {}
    matches[player] = match
    return {player: seconds}


def _report_instances(job: Job, logs: Logs, matches: dict[str, Match], metrics: dict[str, Any]) -> list[dict[str, Any]]:
    """Write `instances.csv`, and add each player's mean `gap` to its metrics. Returns the table's rows."""
    rows = instance_rows(job.environment.split("test"), matches)
    if rows:
        write_text(job.outputs.instances, as_csv(rows))
        logs.pipeline.artifact(job.outputs.instances)
    for name, gap in mean_gaps(rows, list(matches)).items():
        metrics[name] |= {"gap": gap, "gap_instances": sum(bool(row["reference"]) for row in rows)}
    return rows


def _headline(metrics: dict[str, Any], objective: Objective | None) -> dict[str, Any]:
    """For MLflow's compare view: all about the trained policy, and only the other players' scores."""
    keys = ["mean", "share_of_bound", "gap", *([objective.name] if objective else [])]
    others = {name: row for name, row in metrics.items() if isinstance(row, dict) and name != "ppo"}
    return metrics | {name: {key: row.get(key) for key in keys} for name, row in others.items()}


def _tags(metrics: dict[str, Any], origin: Origin) -> dict[str, str]:
    """MLflow has no null metric, so a tag says why an interval is missing."""
    tags = {"policy": origin.kind + (", migrated" if origin.migrated else "")}
    if repeating := [name for name, row in metrics.items() if isinstance(row, dict) and row["ci_low"] is None]:
        tags["no_interval"] = f"every seed gave the same play: {', '.join(repeating)}"
    return tags


def _play(
    job: Job, policies: dict[str, "SavedPolicy"], plans: list[np.ndarray], advance: Callable[..., None]
) -> tuple[dict[str, Match], Replay, dict[str, float]]:
    """Each player's match, a replay of the last policy's, and the seconds an episode of any tree search."""
    from pipeline.learn.devices import choose_device
    from pipeline.tournament.roster import Roster
    from pipeline.workflow.opponents import evaluation_opponents

    environment = job.environment.split("test")
    settings = job.config.evaluation
    device = choose_device(job.config.trainer)
    seeds = evaluation_seeds(episode_count(environment, settings.episodes))
    rival = best_expert(environment, job.decoding.rules) if job.spec.competitive else None
    search = job.config.search
    size = batch_size(environment, len(seeds), job.config.ppo.num_envs)
    with environment.make(size) as env, Roster(environment, size) as roster:
        arena = Arena(env, seeds, settings, rival, evaluation_opponents(job, roster))
        players: dict[str, Player] = {"random": arena.random()}
        players |= {f"expert {name}": arena.expert(name) for name in environment.experts}
        # One network under two names plays once.
        owners = {policy.network: name for name, policy in policies.items()}
        for network, name in owners.items():
            network.to(device)
            players[name] = shown = arena.policy(policies[name].decoder())
        matches = {}
        if search.simulations:
            players["search"] = roster.searching([*policies.values()][-1], search.simulations)(env, 0)
        timing = {}
        for done, (name, player) in enumerate(players.items()):
            began = time.perf_counter()
            count = search.episodes if name == "search" else None
            matches[name] = arena.play(
                player, seeds=count, advance=partial(_advance, advance, done, len(players), name)
            )
            if count:
                timing[name] = (time.perf_counter() - began) / matches[name].episodes
        matches |= {name: matches[owners[policy.network]] for name, policy in policies.items()}
        if plans:
            matches["solver"] = play_match(env, PlanPlayer(env, plans), seeds[: len(plans)])
        return matches, play_episode(env, shown, arena.opponent(), int(seeds[0])), timing


def _advance(advance: Callable[..., None], done: int, total: int, name: str, share: float) -> None:
    advance((done + share) / total, name if share < 1 else "")


def _save_game(job: Job, replay: Replay) -> None:
    job.outputs.game.unlink(missing_ok=True)
    with suppress(Unsupported):
        record = job.environment.record(replay.seed, replay.picks)
        # The stamp tells a later run that the file is ours to replace.
        ours = str(next(iter(record.values()), "")).startswith("maskwright-")
        write_json(job.outputs.game, record if ours else {"written_by": "maskwright-evaluate"} | record)
