"""How the simulator is compiled. Nothing in it allocates, so it runs without reference counts.

Numba compiles a function again for each literal that it is given, so callers wrap constants in `np.int64`.
A short loop over `len(array)` can be vectorised, where one over a constant is only unrolled.
A kernel that runs at every step takes a record as an array of one, which numba accepts 14 microseconds sooner.
"""

from pathlib import Path
from typing import Any

from numba import njit

from pipeline.files import file_digest, fingerprint

_LEAN: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_NO_WRAPPER: dict[str, Any] = {"no_cpython_wrapper": True}

kernel: Any = njit(cache=True, **_LEAN)
"""A function that Python calls."""

inner: Any = njit(forceinline=True, **_LEAN, **_NO_WRAPPER)
"""A function that only compiled code can call. LLVM inlines it, and it is cached as part of its callers."""

spliced: Any = njit(inline="always")
"""A link in a long chain of calls, pasted into its caller. Each compiled link would optimise all below it again."""

_MODULES = (
    "lanes", "tiles", "layouts", "state", "tables", "scoring", "legality", "moves",
    "fits", "distance", "memo", "study", "expert", "defender", "features", "observe", "hints", "critic",
    "training_view", "resample", "compiled", "../../envs/chance", "../../actions/picks",
)  # fmt: skip
SOURCE_DIGEST = fingerprint([file_digest(Path(__file__).parent / f"{name}.py") for name in _MODULES])
"""Numba notices edits only to a kernel's own file. As part of an argument's type, this covers its callees."""
