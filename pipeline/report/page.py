"""Fills the report's template. Everything is escaped but for our charts and the environment's drawings."""

import heapq
from dataclasses import dataclass, field
from typing import Any

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined
from scipy.sparse import csr_array

from pipeline.checks.verdicts import Findings
from pipeline.envs.contract import EnvSpec
from pipeline.evaluation.replays import Replay
from pipeline.report.origins import TRAINED, Origin
from pipeline.report.wording import findings_in_words, number, span

MOST_COVERAGE_CELLS = 2_000
_IN_MAIN_COLUMNS = ("mean", "ci_low", "ci_high", "opponents")


@dataclass(frozen=True)
class Content:
    """All that a report shows. A report of the checks alone has no metrics, mixes, curves or replay."""

    spec: EnvSpec
    config: dict[str, Any]
    findings: dict[str, Findings]
    metrics: dict[str, Any]
    mixes: dict[str, csr_array]
    curves: dict[str, list[dict[str, float]]]
    replay: Replay | None
    origin: Origin = TRAINED
    masked: bool = True
    instances: list[dict[str, Any]] = field(default_factory=list)


def templates() -> Environment:
    """The Jinja environment of this package's templates, with escaping on."""
    environment = Environment(
        loader=PackageLoader("pipeline.report", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["number"] = number
    environment.globals["span"] = span
    return environment


def render_report(content: Content) -> str:
    """The report as one HTML page that needs no other file."""
    labels = content.origin.labels
    players = {label: content.metrics[name] for name, label in labels.items() if name in content.metrics}
    verdicts = [verdict for findings in content.findings.values() for verdict in findings.verdicts]
    cells = (entry for findings in content.findings.values() for entry in findings.coverage.items())
    cut = sum(len(findings.coverage) for findings in content.findings.values()) > MOST_COVERAGE_CELLS
    coverage = heapq.nsmallest(MOST_COVERAGE_CELLS, cells, key=lambda entry: entry[1][1]) if cut else list(cells)
    return (
        templates()
        .get_template("report.html.jinja")
        .render(
            content=content,
            players=players,
            labels={name: label for name, label in labels.items() if name in content.metrics},
            metrics=_metric_names(players),
            summary=findings_in_words(
                content.metrics, content.origin, masked=content.masked, objective=content.spec.objective
            ),
            failed=[verdict for verdict in verdicts if verdict.status == "failed"],
            warned=[verdict for verdict in verdicts if verdict.status == "warning"],
            coverage=coverage,
            coverage_is_cut=cut,
            charts=_charts(content),
            config=yaml.safe_dump(content.config, sort_keys=False, allow_unicode=True),
        )
    )


def _metric_names(players: dict[str, dict[str, Any]]) -> list[str]:
    """The metrics that every player has: the environment's own, and those of the match."""
    first = next(iter(players.values()), {})
    shared = [name for name in first if all(name in row for row in players.values())]
    return [name for name in shared if name not in _IN_MAIN_COLUMNS]


def _charts(content: Content) -> dict[str, str]:
    if not content.metrics:
        return {}
    from pipeline.report import charts

    mixes = {name: mix for name, mix in content.mixes.items() if name not in ("random", "ppo_last")}
    if "ppo" in mixes:
        mixes.pop("bc", None)
    drawn = {
        "comparison": charts.comparison_chart(content.metrics, content.origin.labels),
        "mix": charts.mix_chart(content.spec.actions.layout, mixes, content.origin.labels),
    }
    if content.curves:
        drawn["progress"] = charts.progress_chart(content.curves["validation"], content.curves["bc"])
        drawn["rating"] = charts.rating_chart(content.curves["validation"])
        drawn["diagnostics"] = charts.diagnostics_chart(content.curves["ppo"])
        drawn["environment"] = charts.environment_chart(content.curves["ppo"])
    return drawn
