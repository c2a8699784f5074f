"""Settings ranked by the interquartile mean of their seeds, which one lucky or ruined seed does not move."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import stats

from pipeline.evaluation.intervals import RESAMPLES
from pipeline.sweeps.results import Result

TRIMMED = 0.25


@dataclass(frozen=True)
class Estimate:
    """The interquartile mean, with its 95% percentile bootstrap interval over seeds. One seed gives none."""

    iqm: float
    ci_low: float | None
    ci_high: float | None

    @classmethod
    def of(cls, values: list[float]) -> Self:
        middle = float(stats.trim_mean(values, TRIMMED))
        if len(values) < 2:
            return cls(middle, None, None)
        draws = np.random.default_rng(0).choice(sorted(values), (RESAMPLES, len(values)))
        low, high = np.quantile(stats.trim_mean(draws, TRIMMED, axis=1), [0.025, 0.975])
        return cls(middle, float(low), float(high))


@dataclass(frozen=True)
class Setting:
    """The finished jobs that differ only in their seed. `scores` has theirs, and `curve` is by environment step."""

    values: dict[str, str]
    jobs: list[int]
    scores: list[float]
    score: Estimate
    validation_score: Estimate
    curve: dict[int, Estimate]

    @property
    def label(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.values.items()) or "all seeds"


def rank(results: list[Result]) -> list[Setting]:
    """Best first, on the validation seeds, and in the jobs' order where level. Evaluation seeds take no part."""
    groups = defaultdict(list)
    for result in results:
        if result.error is None:
            groups[tuple(entry for entry in result.values.items() if entry[0] != "seed")].append(result)
    settings = [_setting(dict(values), group) for values, group in groups.items()]
    return sorted(settings, key=lambda setting: -setting.validation_score.iqm)


def _setting(values: dict[str, str], group: list[Result]) -> Setting:
    by_step = defaultdict(list)
    for result in group:
        for step, score in result.curve:
            by_step[step].append(score)
    scores = [result.score for result in group if result.score is not None]
    validation = [result.validation_score for result in group if result.validation_score is not None]
    curve = {step: Estimate.of(by_step[step]) for step in sorted(by_step)}
    numbers = [result.number for result in group]
    return Setting(values, numbers, scores, Estimate.of(scores), Estimate.of(validation), curve)
