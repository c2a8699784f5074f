"""Gives numba somewhere to keep compiled kernels. With nowhere to write, it raises as our modules are imported."""

import atexit
import os
import shutil
import tempfile
import warnings
from pathlib import Path


def ensure_kernel_cache() -> None:
    """Fall back to a temporary folder where neither the package nor the user's cache can be written to."""
    users_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    places = (Path(__file__).with_name("__pycache__"), users_cache / "numba")
    if os.environ.get("NUMBA_CACHE_DIR") or any(map(_writable, places)):
        return
    folder = tempfile.mkdtemp(prefix="maskwright-kernels-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ["NUMBA_CACHE_DIR"] = folder
    warnings.warn(
        "Neither Maskwright's folder nor your home is writable, so kernels are compiled again at every start. "
        "To keep them, set NUMBA_CACHE_DIR to a writable folder",
        stacklevel=1,
    )
    from numba.core.config import reload_config

    reload_config()  # the caller may have imported numba already


def _writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)
