"""A tournament's page."""

from typing import Any

from pipeline.report.charts import ratings_chart
from pipeline.report.page import templates


def render_tournament(results: dict[str, Any]) -> str:
    """The content of `tournament.json` as one HTML page that needs no other file."""
    outcomes = {(match["opponent"], match["player"]): 1 - match["outcome"]["mean"] for match in results["matches"]}
    outcomes |= {(match["player"], match["opponent"]): match["outcome"]["mean"] for match in results["matches"]}
    template = templates().get_template("tournament.html.jinja")
    return template.render(results=results, outcomes=outcomes, chart=ratings_chart(results["ratings"]))
