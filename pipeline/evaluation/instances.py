"""Results by named instance: the gap to reference values, and the table of `instances.csv`."""

import csv
import io
from typing import Any

import numpy as np

from pipeline.envs.contract import Environment
from pipeline.evaluation.matches import Match


def instance_rows(environment: Environment, matches: dict[str, Match]) -> list[dict[str, Any]]:
    """For each instance, every player's objective or else its score, and its gap as a share of the reference."""
    rows: list[dict[str, Any]] = [
        {"instance": each.name, "reference": each.reference} for each in environment.instances
    ]
    objective = environment.spec.objective
    sign = -1 if objective and objective.minimise else 1
    has_references = any(row["reference"] for row in rows)
    for player, match in matches.items():
        for row, fitness in zip(rows, environment.spec.fitness(match.scores, match.metrics).tolist(), strict=False):
            row[player] = sign * fitness
            if has_references:
                reference = row["reference"]
                row[f"{player}_gap"] = (sign * reference - fitness) / abs(reference) if reference else None
    return rows


def mean_gaps(rows: list[dict[str, Any]], players: list[str]) -> dict[str, float]:
    """Each player's mean gap, over the instances that have a reference other than 0."""
    gaps = {name: [row[f"{name}_gap"] for row in rows if row["reference"]] for name in players}
    return {name: float(np.mean(own)) for name, own in gaps.items() if own}


def as_csv(rows: list[dict[str, Any]]) -> str:
    """A name that a spreadsheet would take for a formula gets a leading apostrophe."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    for row in rows:
        name = row["instance"]
        writer.writerow(row | {"instance": f"'{name}" if name.startswith(tuple("=+-@\t\r")) else name})
    return text.getvalue()
