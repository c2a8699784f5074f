"""The report and the closing table of a job."""

from collections.abc import Callable
from typing import Any

from rich import box
from rich.table import Table

from pipeline.console import out, say
from pipeline.evaluation.matches import Match
from pipeline.evaluation.replays import Replay
from pipeline.files import read_json, write_text
from pipeline.report.origins import TRAINED, Origin
from pipeline.report.page import Content, render_report
from pipeline.report.wording import findings_in_words, number, span
from pipeline.tracking import RunLog
from pipeline.workflow.check_stages import current_findings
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
    origin: Origin = TRAINED,
    instances: list[dict[str, Any]] | None = None,
) -> None:
    if not (job.keeps_files or log.tracker.enabled):
        return
    content = Content(
        spec=job.environment.split("test").spec if metrics else job.spec,
        config=job.resolved,
        findings=current_findings(job),
        metrics=metrics or {},
        mixes={name: match.mix / match.episodes for name, match in (matches or {}).items()},
        curves={name: read_json(job.outputs.curve(name)) for name in CURVES} if trained else {},
        replay=replay,
        origin=origin,
        instances=instances or [],
        masked=_masked(job),
    )
    write_text(job.outputs.report, render_report(content))
    log.artifact(job.outputs.report)


def show_table(job: Job, metrics: dict[str, Any], origin: Origin = TRAINED) -> None:
    objective = job.spec.objective
    formats: dict[str, Callable[[float], str]] = {objective.name: number} if objective else {}
    formats |= {"gap": "{:.1%}".format, "share_of_bound": "{:.3f}".format, "first_place": "{:.3f}".format}
    extras = [name for name in formats if name in metrics["random"]]
    table = Table("player", title=job.spec.name, box=box.SIMPLE_HEAD, collapse_padding=True)
    for heading in ("mean score", "95% interval", "episodes", "distinct", *extras):
        table.add_column(heading.replace("_", " "), justify="right", overflow="fold")
    for name, label in origin.labels.items():
        if row := metrics.get(name):
            counts = (f"{row[key]:,}" for key in ("episodes", "distinct_episodes"))
            shares = (formats[key](row[key]) for key in extras)
            table.add_row(label, number(row["mean"]), span(row["ci_low"], row["ci_high"]), *counts, *shares)
    out.print(table)
    for sentence in findings_in_words(metrics, origin, masked=_masked(job), objective=objective):
        say(sentence)
    if job.keeps_files:
        say(f"Report: {job.outputs.report}")


def _masked(job: Job) -> bool:
    codec = job.environment.codec
    return codec is None or codec.masked
