"""The report and the closing table of a job."""

from typing import Any

from rich import box
from rich.table import Table

from pipeline.console import out, say
from pipeline.evaluation.matches import Match
from pipeline.evaluation.replays import Replay
from pipeline.files import read_json, write_text
from pipeline.report.page import Content, render_report
from pipeline.report.wording import PLAYERS, findings_in_words, number
from pipeline.tracking import RunLog
from pipeline.workflow.checking import current_findings
from pipeline.workflow.job import Job

CURVES = ("bc", "ppo", "validation")


def write_report(
    job: Job,
    log: RunLog,
    metrics: dict[str, Any] | None = None,
    matches: dict[str, Match] | None = None,
    replay: Replay | None = None,
    *,
    trained: bool = False,
) -> None:
    content = Content(
        spec=job.spec,
        config=job.resolved,
        findings=current_findings(job),
        metrics=metrics or {},
        mixes={name: match.mix / match.episodes for name, match in (matches or {}).items()},
        curves={name: read_json(job.outputs.curve(name)) for name in CURVES} if trained else {},
        replay=replay,
    )
    write_text(job.outputs.report, render_report(content))
    log.artifact(job.outputs.report)


def show_table(job: Job, metrics: dict[str, Any]) -> None:
    extras = [name for name in ("share_of_bound", "first_place") if name in metrics["random"]]
    table = Table("player", title=job.spec.name, box=box.SIMPLE_HEAD)
    for heading in ("mean score", "95% interval", "episodes", *extras):
        table.add_column(heading.replace("_", " "), justify="right")
    for name, label in PLAYERS.items():
        if row := metrics.get(name):
            span = f"{number(row['ci_low'])} to {number(row['ci_high'])}"
            table.add_row(
                label, number(row["mean"]), span, f"{row['episodes']:,}", *(f"{row[key]:.3f}" for key in extras)
            )
    out.print(table)
    for sentence in findings_in_words(metrics):
        say(sentence)
    say(f"Report: {job.outputs.report}")
