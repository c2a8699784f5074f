"""Where a project's files are: in the working directory, or else those that ship with the package."""

import atexit
import gc
import os
import sys
from functools import cache
from pathlib import Path

from pipeline.files import file_digest, fingerprint

PARAMS = Path("params.yaml")
INPUTS = Path("inputs")
"""DVC watches this folder, so the user's maps and environment modules belong in it."""

GC_THRESHOLD = 10_000

_PACKAGE = Path(__file__).parent


def shipped() -> Path:
    """The folder with our own `conf/`, `stages/` and `examples/`: inside a wheel, or a checkout's root."""
    return _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parent


def in_project() -> bool:
    """Many repositories have a `conf/config.yaml`; ours is known by its `effort` group."""
    return Path("conf/config.yaml").is_file() and Path("conf/effort").is_dir()


def conf_dir() -> Path:
    return (Path.cwd() if in_project() else shipped()) / "conf"


def project_root() -> Path:
    """Queued DVC experiments run in a temporary copy, and `DVC_ROOT` leads back to the original."""
    return Path(os.environ.get("DVC_ROOT") or Path.cwd()).resolve()


@cache
def code_digest() -> str:
    """Work that another version of the package did is never carried on or shared."""
    return fingerprint([file_digest(path) for path in sorted(_PACKAGE.rglob("*.py"))])


@cache
def _spare_the_collector() -> None:
    """The libraries make a million lasting objects, which Python would search for garbage over and over.

    That costs a process about four seconds, half of them as it exits.
    """
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)


def prepare_process() -> None:
    """Set up a process that is ours alone. Users' modules are found in the working directory."""
    _spare_the_collector()
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    turn_off_telemetry()


def turn_off_telemetry() -> None:
    """MLflow and DVC send no usage data unless the user chose to. Call it before importing either."""
    if "DO_NOT_TRACK" not in os.environ:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("DVC_NO_ANALYTICS", "1")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
