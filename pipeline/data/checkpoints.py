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
    """Write by rename, so that a kill leaves the old checkpoint or the new one."""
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
    header, data = Header.read(content.get("header") if isinstance(content, dict) else None, "checkpoint", path)
    del data["stored_version"]
    return header, upgrade_checkpoint(content, path) | {"header": data | checked_checkpoint(data, path)}


def upgrade_checkpoint(content: dict[str, Any], path: Path) -> dict[str, Any]:
    """All that was loaded from `path` but its header, in today's version. With an empty header it is today's."""
    stored = FORMATS["checkpoint"]
    version = stored.version_of(content["header"], path) if content["header"] else stored.version
    return stored.arrays({key: value for key, value in content.items() if key != "header"}, version, path)
