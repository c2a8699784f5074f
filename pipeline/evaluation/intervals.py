"""Bootstrap intervals over seeds."""

import numpy as np
from scipy import stats

RESAMPLES = 2_000
CELLS_AT_ONCE = 2**22


def interval(values: np.ndarray) -> dict[str, float]:
    """The mean with its 95% percentile interval. Pass per-seed differences for a paired interval."""
    mean = float(values.mean())
    if np.ptp(values) == 0:
        return {"mean": mean, "ci_low": mean, "ci_high": mean}
    batch = max(1, CELLS_AT_ONCE // len(values))
    result = stats.bootstrap((values,), np.mean, n_resamples=RESAMPLES, batch=batch, method="percentile", rng=0)
    low, high = result.confidence_interval
    return {"mean": mean, "ci_low": float(low), "ci_high": float(high)}
