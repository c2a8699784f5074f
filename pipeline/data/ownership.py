"""Which folders a saved policy or a trajectory set may replace: those that hold only what Maskwright wrote."""

import os
import re
from pathlib import Path

from pipeline.data.headers import MANIFEST
from pipeline.settings import require

_PARTS = re.compile(r"manifest\.json|weights\.safetensors|\d{5,}\.npz")
_SKIPPED_STAGE = ["skipped.txt"]
"""All that a stage leaves in its folder when it has nothing to do."""
_STAMP = re.compile(rb'"format":\s*"maskwright-(policy|trajectories)"')


def require_replaceable(folder: Path) -> None:
    """Refuse a `folder` that exists and holds anything that we did not write."""
    if not os.path.lexists(folder):
        return
    require(folder.is_dir() and not folder.is_symlink(), f"{folder} is a file or a link: choose another name")
    names = sorted(path.name for path in folder.iterdir())
    if names == _SKIPPED_STAGE:
        return
    # The stamp is searched for and not parsed, so that a manifest that was cut off is still known as ours.
    stamped = (folder / MANIFEST).is_file() and _STAMP.search((folder / MANIFEST).read_bytes())
    foreign = [name for name in names if not (stamped and _PARTS.fullmatch(name))]
    require(
        not foreign,
        f"{folder} holds files that Maskwright did not write ({', '.join(foreign[:5])}): "
        "move them, or choose another folder",
    )
