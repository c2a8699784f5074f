"""Text as vectors of unit length."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pipeline.belief.settings import TextSettings
from pipeline.settings import require

HASHED = "hashed"


class TextEncoder(ABC):
    width: int

    @abstractmethod
    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """float32 [len(texts), width]"""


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


def load_encoder(settings: TextSettings) -> TextEncoder:
    require(settings.encoder == HASHED, f"env.text.encoder must be {HASHED}")
    return HashedEncoder()
