"""Maskwright: reinforcement learning where most actions are illegal most of the time."""

from pipeline.lazy import exported

_HOMES = {
    "load_policy": "deploy.agent",
    "assert_valid": "checks.testing",
    **dict.fromkeys(("AtomicAction", "CandidateIndex", "Sequence"), "actions.picks"),
}
__all__ = list(_HOMES)
__getattr__ = exported(__name__, _HOMES)
