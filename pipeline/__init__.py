"""Maskwright: reinforcement learning where most actions are illegal most of the time."""

from importlib import import_module
from typing import Any

_PUBLIC = {
    "load_policy": "pipeline.deploy.agent",
    "assert_valid": "pipeline.checks.testing",
    "AtomicAction": "pipeline.actions.picks",
    "CandidateIndex": "pipeline.actions.picks",
    "Sequence": "pipeline.actions.picks",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `import pipeline` costs nothing."""
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_PUBLIC[name]), name)
