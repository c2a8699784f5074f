"""The implementation of Maskwright. `import maskwright` is its public interface."""

import sys

from pipeline.aliases import MovedModules
from pipeline.kernel_cache import ensure_kernel_cache
from pipeline.lazy import exported

ensure_kernel_cache()
sys.meta_path.insert(0, MovedModules())

_HOMES = {
    "load_policy": "deploy.policy",
    "assert_valid": "checks.testing",
    **dict.fromkeys(("AtomicAction", "CandidateIndex", "Sequence"), "actions.picks"),
}
__all__ = list(_HOMES)
__getattr__ = exported(__name__, _HOMES)
