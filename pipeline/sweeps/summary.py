"""A sweep's summary: a page, the same figures as JSON, and a table in the terminal."""

from dataclasses import asdict, dataclass
from urllib.parse import quote

import matplotlib
from jinja2 import ChoiceLoader, PackageLoader
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator
from matplotlib.typing import ColorType
from rich import box
from rich.table import Table

from pipeline.actions.diff import listing
from pipeline.console import out, say
from pipeline.files import write_json, write_text
from pipeline.report.charts import Chart
from pipeline.report.page import templates
from pipeline.report.wording import number
from pipeline.sweeps.plan import Plan
from pipeline.sweeps.ranking import Estimate, Setting, rank
from pipeline.sweeps.results import Result

COLOURS = matplotlib.color_sequences["tab10"][:8]
"""The charts and the terminal show as many of the best settings as there are colours."""
FEW_SEEDS = 5
LONGEST_LABEL = 44


@dataclass(frozen=True)
class Summary:
    plan: Plan
    results: list[Result]
    settings: list[Setting]

    @property
    def finished(self) -> int:
        return sum(result.error is None for result in self.results)

    @property
    def unfinished(self) -> list[int]:
        """The jobs that were stopped, or never began."""
        return sorted(set(range(self.plan.jobs)) - {result.number for result in self.results})

    @property
    def keys(self) -> list[str]:
        return [key for key in self.plan.swept if key != "seed"]

    def ranked_on(self, setting: Setting) -> Estimate:
        return setting.validation_score if self.plan.search else setting.score

    def headline(self) -> dict[str, object]:
        best = {"best": asdict(self.settings[0].score)} if self.settings else {}
        return best | {"finished_jobs": self.finished, "failed_jobs": len(self.results) - self.finished}

    def omissions(self) -> list[str]:
        failed = [result.number for result in self.results if result.error]
        return [
            f"{title}, and left out of the ranking: job {listing([str(job) for job in jobs])}.{advice}"
            for title, jobs, advice in (
                ("Failed", failed, ""),
                ("Not finished", self.unfinished, " The same command carries on."),
            )
            if jobs
        ]

    def verdict(self) -> str:
        if len(self.settings) < 2:
            return "There is one setting, so nothing is compared." if self.settings else "No job finished."
        (first, second), label = map(self.ranked_on, self.settings[:2]), _label(self.settings[0], keys=True)
        if first.ci_low is None or second.ci_high is None:
            return f"{label} is first, but one seed cannot tell a better setting from luck."
        relation = "lies above" if first.ci_low > second.ci_high else "overlaps"
        few = min(len(setting.jobs) for setting in self.settings[:2]) < FEW_SEEDS
        caution = f" With fewer than {FEW_SEEDS} seeds, bootstrap intervals are too narrow." if few else ""
        return f"{label} is first, and its interval {relation} the runner-up's.{caution}"


def write_summary(plan: Plan, results: list[Result]) -> Summary:
    summary = Summary(plan, results, rank(results, on_validation=plan.search))
    jobs = [{key: value for key, value in asdict(result).items() if key != "curve"} for result in results]
    content = {"ranked_by": "validation_score" if plan.search else "score", "unfinished": summary.unfinished}
    write_json(plan.folder / "summary.json", content | {"settings": list(map(asdict, summary.settings)), "jobs": jobs})
    write_text(plan.folder / "summary.html", _page(summary))
    _show(summary)
    return summary


def _page(summary: Summary) -> str:
    environment = templates()
    assert environment.loader is not None
    environment.loader = ChoiceLoader([PackageLoader("pipeline.sweeps", "."), environment.loader])
    environment.filters |= {"span": _span, "short": _short, "link": quote}
    return environment.get_template("summary.html.jinja").render(
        summary=summary, plan=summary.plan, charted=len(COLOURS), chart=_chart(summary) if summary.settings else ""
    )


def _chart(summary: Summary) -> str:
    chart, shown = Chart(), summary.settings[: len(COLOURS)]
    with chart.panels(1, 2, max(3.0, 1.2 + 0.35 * len(shown))) as (scores, curves):
        for place, (setting, colour) in enumerate(zip(shown, COLOURS, strict=False)):
            _draw_score(scores, place, setting, colour)
            _draw_curve(curves, setting, colour)
        scores.set_yticks(range(len(shown)), [_label(setting)[:LONGEST_LABEL] for setting in shown])
        scores.set(title="Score on evaluation seeds, with a tick for each job", ylim=(len(shown) - 0.5, -0.5))
        scores.xaxis.set_major_locator(MaxNLocator(5))
        scores.grid(axis="x", alpha=0.3)
        curves.set(title="Score on validation seeds, with 95% bands", xlabel="environment steps")
        curves.xaxis.set_major_formatter(EngFormatter(sep=""))
        curves.grid(alpha=0.3)
    return chart.svg


def _draw_score(axes: Axes, place: int, setting: Setting, colour: ColorType) -> None:
    score = setting.score
    if score.ci_low is not None and score.ci_high is not None:
        axes.hlines(place, score.ci_low, score.ci_high, color=colour, linewidth=9, alpha=0.25)
    axes.plot(setting.scores, [place] * len(setting.scores), "|", color=colour, markersize=9)
    axes.plot(score.iqm, place, "o", color=colour, markersize=6)


def _draw_curve(axes: Axes, setting: Setting, colour: ColorType) -> None:
    axes.plot(list(setting.curve), [point.iqm for point in setting.curve.values()], color=colour)
    band = [(step, point.ci_low, point.ci_high) for step, point in setting.curve.items() if point.ci_low is not None]
    if band:
        steps, low, high = zip(*band, strict=True)
        axes.fill_between(steps, low, high, color=colour, alpha=0.18, linewidth=0)


def _show(summary: Summary) -> None:
    heading = "validation score" if summary.plan.search else "score"
    table = Table(", ".join(summary.keys) or "setting", box=box.SIMPLE_HEAD)
    for name in (f"{heading}, IQM", "95% interval", "seeds"):
        table.add_column(name, justify="right")
    for setting in summary.settings[: len(COLOURS)]:
        estimate = summary.ranked_on(setting)
        table.add_row(_label(setting), number(estimate.iqm), _span(estimate), str(len(setting.jobs)))
    if summary.settings:
        out.print(table)
    for sentence in summary.omissions():
        say(sentence, "yellow")
    say(f"{summary.verdict()}\nSummary: {summary.plan.folder / 'summary.html'}")


def _label(setting: Setting, *, keys: bool = False) -> str:
    parts = [f"{key}={_short(value)}" if keys else _short(value) for key, value in setting.values.items()]
    return ", ".join(parts) or "all seeds"


def _short(value: str) -> str:
    """A search proposes numbers of seventeen digits."""
    try:
        return f"{float(value):.4g}" if len(value) > 12 else value
    except ValueError:
        return value


def _span(estimate: Estimate) -> str:
    if estimate.ci_low is None or estimate.ci_high is None:
        return "none"
    return f"{number(estimate.ci_low)} to {number(estimate.ci_high)}"
