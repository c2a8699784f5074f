"""A checkpoint is Lightning's file with our header inside. It holds tensors and plain data alone."""

from pathlib import Path
from typing import Any

import torch

from pipeline.data.headers import Header
from pipeline.errors import InputError


def read_checkpoint(path: Path) -> tuple[Header, dict[str, Any]]:
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise InputError(f"{path} is not a checkpoint, or is cut off: {str(error).splitlines()[0]}") from None
    return Header.from_json(content.get("header") if isinstance(content, dict) else None, "checkpoint", path), content
