"""Text as vectors of unit length."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from pipeline.belief.cache import Cache
from pipeline.belief.pretrained import loading, running, stamp
from pipeline.belief.settings import TextSettings
from pipeline.settings import require

HASHED = "hashed"
_KEY = "env.text.encoder"
_PROBE = "open the door to the kitchen"
"""Its cached vector gives the width, and shows whether a name on the hub still means the same model."""


class TextEncoder(ABC):
    """Embeds texts as vectors of unit length, `width` wide."""

    width: int

    @abstractmethod
    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """The embeddings, float32 [len(texts), width]."""


class HashedEncoder(TextEncoder):
    """The sum of a fixed random vector for each word and pair of words. It needs no model, and knows no meaning."""

    width = 64

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        vectors = np.zeros((len(texts), self.width), np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            words = re.findall(r"\w+", text.lower())
            for term in [*words, *map(" ".join, pairwise(words))]:
                vector += np.frombuffer(hashlib.blake2b(term.encode(), digest_size=self.width).digest(), np.int8)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)


class SentenceEncoder(TextEncoder):
    """A sentence-transformers model behind a cache. It is imported and loaded for the first text that is not there."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._cache = Cache("embeddings", name, stamp(name, _KEY))
        self._model: Any = None
        self.width = len(self._vector(_PROBE))

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        return np.array([self._vector(text) for text in texts], np.float32).reshape(len(texts), self.width)

    def _vector(self, text: str) -> np.ndarray:
        if (vector := self._stored(text)) is None:
            self._model = self._model or self._load()
            vector = _embed(self._model, text)
            self._cache.put(text, vector.tobytes())
        return vector

    def _stored(self, text: str) -> np.ndarray | None:
        """A damaged entry no longer has unit length, and counts as missing."""
        data = self._cache.get(text) or b""
        vector = np.frombuffer(data, "<f4", len(data) // 4)
        whole = text == _PROBE or len(vector) == self.width
        return vector if whole and abs(vector @ vector - 1) < 1e-5 else None

    def _load(self) -> Any:
        with loading(self.name, _KEY):
            from sentence_transformers import SentenceTransformer

            model = SentenceTransformer(self.name, device="cpu").float()
        before = self._stored(_PROBE)
        now = _embed(model, _PROBE)
        require(
            before is None or (before.shape == now.shape and before @ now > 0.9999),
            f"{_KEY}: {self.name} has changed since its cache was made. Delete {self._cache.folder}; "
            "policies trained with the earlier model need that model",
        )
        return model


def _embed(model: Any, text: str) -> np.ndarray:
    """Alone, because padding and the shape of a batch change the last bits."""
    with running():
        return model.encode(text, normalize_embeddings=True, show_progress_bar=False).astype("<f4")


def load_encoder(settings: TextSettings) -> TextEncoder:
    """The encoder that `env.text.encoder` names."""
    require(settings.encoder.strip(), f"{_KEY} must be {HASHED}, a model's name or its folder")
    return HashedEncoder() if settings.encoder == HASHED else SentenceEncoder(settings.encoder)
