"""A checkpoint is Lightning's file with our header inside. It holds tensors and plain data alone."""

import io
import zipfile
from pathlib import Path
from typing import Any

import torch

from pipeline.data.headers import Header
from pipeline.data.manifests import checked_checkpoint
from pipeline.data.versions import FORMATS
from pipeline.errors import InputError
from pipeline.files import replacing


def write_checkpoint(path: Path, content: dict[str, Any]) -> None:
    buffer = io.BytesIO()
    torch.save(content, buffer)  # writing for itself, torch would report a full disk as an error of its own
    with replacing(path) as draft:
        draft.write_bytes(buffer.getbuffer())


def read_checkpoint(path: Path) -> tuple[Header, dict[str, Any]]:
    """The checkpoint in today's version, with every value of `content["header"]` of its type."""
    try:
        with zipfile.ZipFile(path) as archive:
            if part := archive.testzip():  # torch writes these checksums, and never reads them
                raise ValueError(f"the checksum of {part} is wrong")
        content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} is not a checkpoint, or is cut off or altered: {cause}") from None
    header, data = Header.read(content.pop("header", None) if isinstance(content, dict) else None, "checkpoint", path)
    content = FORMATS["checkpoint"].arrays(content, data.pop("stored_version"))
    return header, content | {"header": data | checked_checkpoint(data, path)}
