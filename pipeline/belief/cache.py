"""What a model answered, kept on disk. An entry is a file written by rename, so jobs share a cache with no lock."""

import hashlib
import os
import re
import threading
from pathlib import Path
from typing import Any

from pipeline.errors import InputError
from pipeline.files import fingerprint, replacing

VARIABLE = "MASKWRIGHT_CACHE"
FORMAT = 1
_WRITING = threading.Lock()  # a draft is named after its process, which threads share


class Cache:
    """One model's answers on disk, by the text that it was given.

    `identity` is JSON data: everything but the text that decides an answer.
    """

    def __init__(self, purpose: str, model: str, *identity: Any) -> None:
        root = Path(os.environ.get(VARIABLE) or "~/.cache/maskwright").expanduser()
        label = re.sub(r"[^\w.-]+", "-", Path(model).name, flags=re.ASCII)[:60]
        self.folder = root / purpose / f"{label}-{fingerprint([FORMAT, model, *identity])}"

    def get(self, text: str) -> bytes | None:
        """The stored answer, or None."""
        try:
            return self._path(text).read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise self._unusable(error) from None

    def put(self, text: str, answer: bytes) -> None:
        """Store an answer, in place of any earlier one."""
        try:
            with _WRITING, replacing(self._path(text)) as draft:
                draft.write_bytes(answer)
        except OSError as error:
            raise self._unusable(error) from None

    def _path(self, text: str) -> Path:
        digest = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
        return self.folder / digest[:2] / digest[2:32]

    def _unusable(self, error: OSError) -> InputError:
        return InputError(f"cannot use the cache {self.folder}: {error.strerror}. Set {VARIABLE} to a writable folder")
