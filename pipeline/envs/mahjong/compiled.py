"""How the simulator is compiled. Nothing in it allocates, so it runs without reference counts."""

from pathlib import Path

from numba import njit

from pipeline.files import file_digest, fingerprint

kernel = njit(cache=True, _nrt=False, error_model="numpy", no_cfunc_wrapper=True)
"""A function that Python calls."""

inner = njit(_nrt=False, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
"""A function that only compiled code can call. It is cached as part of its callers."""

_MODULES = (
    "tiles", "layouts", "state", "tables", "scoring", "legality", "moves",
    "distance", "study", "expert", "features", "observe", "hints", "critic", "../chance",
)  # fmt: skip
SOURCE_DIGEST = fingerprint([file_digest(Path(__file__).parent / f"{name}.py") for name in _MODULES])
"""Numba notices edits only to a kernel's own file. As part of an argument's type, this covers its callees."""
