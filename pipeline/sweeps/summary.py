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
from pipeline.report.wording import number, span
from pipeline.sweeps.plan import Plan
from pipeline.sweeps.ranking import Estimate, Setting, rank
from pipeline.sweeps.results import Result

COLOURS = matplotlib.color_sequences["tab10"][:8]
"""The charts and the terminal show as many of the best settings as there are colours."""
FEW_SEEDS = 5
LONGEST_LABEL = 44
REPEATS = (
    " Such a score has no interval of its own. Those here are over training seeds, and say nothing of other starts."
)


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

    def headline(self) -> dict[str, object]:
        """For MLflow. `best` is the evaluation score of the setting that the validation seeds chose."""
        counts: dict[str, object] = {"finished_jobs": self.finished, "failed_jobs": len(self.results) - self.finished}
        if not self.settings:
            return counts
        chosen = self.settings[0]
        return {"best": asdict(chosen.score) | {"validation_iqm": chosen.validation_score.iqm}} | counts

    def omissions(self) -> list[str]:
        failed = [result.number for result in self.results if result.error]
        repeating = [result.number for result in self.results if result.only_repeats]
        return [
            f"{title}: job {listing([str(job) for job in jobs])}.{advice}"
            for title, jobs, advice in (
                ("Failed, and left out of the ranking", failed, ""),
                ("Not finished, and left out of the ranking", self.unfinished, " The same command carries on."),
                ("Every evaluation seed gave the same play", repeating, REPEATS),
            )
            if jobs
        ]

    def verdict(self) -> str:
        if len(self.settings) < 2:
            return "There is one setting, so nothing is compared." if self.settings else "No job finished."
        chosen, runner_up = self.settings[:2]
        first = chosen.validation_score
        second = runner_up.validation_score
        choice = f"{_label(chosen, keys=True)} is first on validation seeds"
        score = f"On evaluation seeds it scores {number(chosen.score.iqm)}."
        if first.ci_low is None or second.ci_high is None:
            return f"{choice}, but one seed cannot tell a better setting from luck. {score}"
        relation = "lies above" if first.ci_low > second.ci_high else "overlaps"
        few = min(len(chosen.jobs), len(runner_up.jobs)) < FEW_SEEDS
        caution = f" With fewer than {FEW_SEEDS} seeds, bootstrap intervals are too narrow." if few else ""
        return f"{choice}, and its interval {relation} the runner-up's. {score}{caution}"


def write_summary(plan: Plan, results: list[Result]) -> Summary:
    summary = Summary(plan, results, rank(results))
    jobs = [{key: value for key, value in asdict(result).items() if key != "curve"} for result in results]
    content = {"ranked_by": "validation_score", "unfinished": summary.unfinished}
    write_json(plan.folder / "summary.json", content | {"settings": list(map(asdict, summary.settings)), "jobs": jobs})
    write_text(plan.folder / "summary.html", _page(summary))
    _show(summary)
    return summary


def _page(summary: Summary) -> str:
    environment = templates()
    assert environment.loader is not None
    environment.loader = ChoiceLoader([PackageLoader("pipeline.sweeps", "."), environment.loader])
    environment.filters |= {"interval": _span, "short": _short, "link": quote}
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
    table = Table(", ".join(summary.keys) or "setting", box=box.SIMPLE_HEAD, collapse_padding=True)
    for name in ("validation IQM", "evaluation IQM", "its 95% interval", "seeds"):
        table.add_column(name, justify="right")
    for setting in summary.settings[: len(COLOURS)]:
        scores = (number(setting.validation_score.iqm), number(setting.score.iqm), _span(setting.score))
        table.add_row(_label(setting), *scores, str(len(setting.jobs)))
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
    return span(estimate.ci_low, estimate.ci_high)
