"""Bootstrap intervals over seeds."""

import numpy as np
from scipy import stats

RESAMPLES = 2_000
CELLS_AT_ONCE = 2**22
ROUNDING = 1e-12
"""An end this near to 0, as a share of the values' range, is 0 but for rounding. It must not pass for a gain."""


def interval(values: np.ndarray) -> dict[str, float]:
    """The mean with its 95% percentile interval. Pass per-seed differences for a paired interval."""
    mean = float(values.mean())
    if np.ptp(values) == 0:
        return {"mean": mean, "ci_low": mean, "ci_high": mean}
    batch = max(1, CELLS_AT_ONCE // len(values))
    result = stats.bootstrap((values,), np.mean, n_resamples=RESAMPLES, batch=batch, method="percentile", rng=0)
    ends = np.array(result.confidence_interval)
    low, high = np.where(np.abs(ends) < ROUNDING * np.ptp(values), 0.0, ends)
    return {"mean": mean, "ci_low": float(low), "ci_high": float(high)}
