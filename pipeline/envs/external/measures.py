"""The user's own measures of an episode: the numbers in its last `info`."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from pipeline.envs.contract import Objective
from pipeline.envs.external.drivers import REJECTION_KEYS, Driver
from pipeline.envs.external.old_api import TIME_LIMIT_KEY
from pipeline.errors import InputError

MOST_MEASURES = 32
_NOT_MEASURES = REJECTION_KEYS | {TIME_LIMIT_KEY}
_OUR_METRICS = frozenset(
    "mean ci_low ci_high episodes distinct_episodes episode_steps picks_per_step share_of_bound gap rules "
    "gap_instances seconds score steps best_step validation_score approx_kl max_approx_kl explained_variance "
    "value_loss training_illegal_actions expert_steps demonstrations held_out_agreement vs_expert vs_bc vs_ppo".split()
)


def metric_name(key: str) -> str:
    """A measure keeps its name, unless one of our metrics has it."""
    return f"info_{key}" if key in _OUR_METRICS else key


def read_measures(driver: Driver, objective: str | None) -> dict[str, float]:
    """The measures of a finished episode. The `objective` may also be an attribute of the environment."""
    info = driver.info if isinstance(driver.info, Mapping) else {}
    keys = [
        key for key, value in info.items() if isinstance(key, str) and key not in _NOT_MEASURES and _is_number(value)
    ]
    found = {key: info[key] for key in keys[:MOST_MEASURES]}
    if objective is not None:
        found[objective] = info[objective] if objective in info else driver.find(objective)
        if not _is_number(found[objective]):
            raise InputError(
                f"env.objective={objective} must be a finite number in the last info of every episode, or an "
                f"attribute of the environment, but it is {found[objective]!r:.60}. "
                f"The numbers in this info are: {', '.join(keys) or 'none'}"
            )
    return {metric_name(key): float(value) for key, value in found.items()}


def as_metrics(episodes: Sequence[Mapping[str, float]]) -> dict[str, np.ndarray]:
    """Each measure as float64 [episodes, 1], with NaN where an episode lacks it."""
    names = dict.fromkeys(name for episode in episodes for name in episode)
    return {name: np.array([[episode.get(name, math.nan)] for episode in episodes]) for name in names}


def objective_of(name: str | None, minimise: bool) -> Objective | None:
    """The objective that the settings name."""
    return None if name is None else Objective(metric_name(name), minimise)


def _is_number(value: object) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    scalar = isinstance(value, int | float | np.generic) or (isinstance(value, np.ndarray) and value.ndim == 0)
    return scalar and np.asarray(value).dtype.kind in "biuf" and bool(np.isfinite(np.asarray(value)))
