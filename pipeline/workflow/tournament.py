"""A tournament as a job: its files, its MLflow run and its closing table."""

import uuid
from collections.abc import Mapping
from typing import Any

from rich import box
from rich.table import Table

from pipeline.console import out, progress_bar, say
from pipeline.evaluation.arena import batch_size
from pipeline.evaluation.seeds import evaluation_seeds
from pipeline.files import write_json, write_text
from pipeline.interrupts import terminable
from pipeline.report.tournament import render_tournament
from pipeline.settings import require
from pipeline.tournament.names import PlayerName
from pipeline.tournament.roster import Roster
from pipeline.tournament.round_robin import round_robin
from pipeline.tracking import git_tags, open_tracker
from pipeline.workflow.job import Job
from pipeline.workflow.ownership import require_ours
from pipeline.workflow.policies import limit_threads
from pipeline.workflow.progress import claimed

MOST_PLAYERS = 64
RESULTS = "tournament.json"
PAGE = "tournament.html"


def hold_tournament(job: Job, names: Mapping[str, str]) -> dict[str, Any]:
    """Play a round robin among the players, whose names are given by their labels. Returns the results."""
    config = job.config
    environment = job.environment
    root = job.outputs.root
    require(job.spec.competitive, f"a tournament needs a game between rivals, which {job.spec.name} is not")
    require(
        2 <= len(names) <= MOST_PLAYERS,
        f"a tournament takes 2 to {MOST_PLAYERS} different players, got {len(names)}: {', '.join(names):.200}",
    )
    parsed = {label: PlayerName.parse(name, environment, "players") for label, name in names.items()}
    require_ours(root, (RESULTS, PAGE))
    limit_threads(job)
    seeds = evaluation_seeds(config.evaluation.episodes)
    size = batch_size(environment, len(seeds), config.ppo.num_envs)
    key = uuid.uuid4().hex
    with terminable(), Roster(environment, size) as roster:
        players = {label: roster.factory(name, greedy=config.evaluation.greedy) for label, name in parsed.items()}
        with claimed(root, wait=False), open_tracker(config.tracking, key) as tracker:
            tracker.connect(required=True)
            tags = git_tags() | {"kind": "tournament", "environment": job.spec.name}
            with tracker.running(key, config.tracking.run_name or f"{config.experiment}-tournament", tags) as log:
                log.parameters({"players": list(names), **{part: job.resolved[part] for part in ("env", "evaluation")}})
                with environment.make(size) as env, progress_bar("tournament") as advance:
                    results = round_robin(env, players, seeds, openings=config.evaluation.openings, advance=advance)
                write_json(root / RESULTS, results)
                write_text(root / PAGE, render_tournament(results))
                # Two labels may differ only in characters that MLflow forbids, so each key begins with the rank.
                log.metrics({f"{rank}_{label}": row for rank, (label, row) in enumerate(results["ratings"].items(), 1)})
                log.artifact(root / RESULTS)
                log.artifact(root / PAGE)
            tracker.show_link()
    _show(results)
    if job.keeps_files:
        say(f"Page: {root / PAGE}")
    return results


def _show(results: dict[str, Any]) -> None:
    table = Table(title=results["game"], box=box.SIMPLE_HEAD, collapse_padding=True)
    table.add_column("player", overflow="fold")
    for heading in ("Elo rating", "95% interval"):
        table.add_column(heading, justify="right")
    for name, row in results["ratings"].items():
        table.add_row(name, f"{row['rating']:.0f}", f"{row['ci_low']:.0f} to {row['ci_high']:.0f}")
    out.print(table)
