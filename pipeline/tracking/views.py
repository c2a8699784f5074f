"""The view on which our links open MLflow's UI: the scores, the checks' verdict and the settings that differ.

It is stored as MLflow's "Share" button stores one, as JSON in a tag of the experiment.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from pipeline.tracking.store import Store

UI_PORT = 5000
SCORES = ("ppo.mean", "expert.mean", "random.mean")
"""The first two that any run has are shown. More would push the verdict and the settings off a laptop's screen."""
LATEST_RUNS = 100
"""MLflow lists as many at first, so the settings are compared among these."""
MOST_SETTINGS = 12
_PIPELINE_RUNS = "tags.kind != 'stage' AND tags.kind != 'sweep'"


def ui_address(uri: str, port: int = UI_PORT) -> str:
    """Where the UI of this store is: a tracking server's own address, less any password, or that of `maskwright ui`."""
    parts = urlsplit(uri)
    if parts.scheme not in ("http", "https"):
        return f"http://127.0.0.1:{port}"
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def save_view(store: Store, experiment_id: str, sweep_id: str | None = None) -> str:
    """Save the view of an experiment's latest runs, or of one sweep's. Returns what follows the UI's address."""
    query = _PIPELINE_RUNS if sweep_id is None else f"tags.`mlflow.parentRunId` = '{sweep_id}'"
    runs = store.client.search_runs([experiment_id], query, max_results=LATEST_RUNS)
    scores = [name for name in SCORES if any(name in run.data.metrics for run in runs)][:2]
    settings = differing_settings([run.data.params for run in runs])
    sweeps = {run.data.tags.get("mlflow.parentRunId") for run in runs} - {None}
    view = {
        "searchFilter": query,
        "selectedColumns": [
            *(f"metrics.`{name}`" for name in scores),
            *(f"params.`{name}`" for name in settings),
            "tags.`checks`",
        ],
        "runsExpanded": dict.fromkeys(sweeps, True),
        **_charts(settings),
    }
    key = f"maskwright-{sweep_id or 'runs'}"
    store.client.set_experiment_tag(experiment_id, f"mlflow.sharedViewState.{key}", json.dumps(view))
    return f"/#/experiments/{experiment_id}/runs?workflowType=machine_learning&viewStateShareKey={key}"


def differing_settings(runs: Sequence[Mapping[str, str]]) -> list[str]:
    """The parameters that tell these runs apart. `experiment`, `effort` and `seed` come first.

    One that follows from `experiment` and `effort` is left out, as the city's own settings do.
    """
    names = {name for run in runs for name in run} - {"out_dir", "tracking.run_name"}
    first = [name for name in ("experiment", "effort", "seed") if name in names]
    chosen: list[str] = []
    for name in (*first, *sorted(names - set(first))):
        groups: dict[tuple[str | None, ...], set[str | None]] = {}
        for run in runs:
            kind = tuple(run.get(key) for key in ("experiment", "effort") if key in chosen)
            groups.setdefault(kind, set()).add(run.get(name))
        if any(len(values) > 1 for values in groups.values()):
            chosen.append(name)
    return chosen[:MOST_SETTINGS]


def _charts(settings: list[str]) -> dict[str, Any]:
    """The first section of the chart view. MLflow adds a chart for every other metric below it."""
    section = "scores"
    charts: list[dict[str, Any]] = [
        {"type": "BAR", "metricKey": "ppo.mean"},
        {"type": "LINE", "metricKey": "train.validation_score", "xAxisKey": "step", "scaleType": "linear"},
    ]
    if settings:
        charts.append({"type": "PARALLEL", "selectedParams": settings, "selectedMetrics": ["ppo.mean"]})
    shared = {"metricSectionId": section, "deleted": False, "isGenerated": False, "runsCountToCompare": 10}
    return {
        "compareRunSections": [{"uuid": section, "name": "Scores", "display": True, "isReordered": True}],
        "compareRunCharts": [chart | shared | {"uuid": chart["type"].lower()} for chart in charts],
        "isAccordionReordered": True,
    }
