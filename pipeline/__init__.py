"""Maskwright: reinforcement learning where most actions are illegal most of the time."""

from pipeline.kernel_cache import ensure_kernel_cache
from pipeline.lazy import exported

ensure_kernel_cache()

_HOMES = {
    "load_policy": "deploy.agent",
    "assert_valid": "checks.testing",
    **dict.fromkeys(("AtomicAction", "CandidateIndex", "Sequence"), "actions.picks"),
}
__all__ = list(_HOMES)
__getattr__ = exported(__name__, _HOMES)
