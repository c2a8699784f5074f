"""Embeddings of goals, names and atoms. Each text is encoded once, and then known by its row."""

import numpy as np

from pipeline.belief.text import TextEncoder

BELIEF_WIDTH = 256


class Lexicon:
    """A growing table of embedded texts.

    `vectors` [n, BELIEF_WIDTH] grows with the distinct texts, which a game keeps few by naming things plainly.
    """

    def __init__(self, encoder: TextEncoder) -> None:
        self.encoder = encoder
        self.rows: dict[str, int] = {}
        self.vectors = np.zeros((1_024, BELIEF_WIDTH), np.float32)
        self._whole: dict[str, np.ndarray] = {}
        # RandomState, because its stream is frozen: a saved policy must always meet the same projection.
        gaussian = np.random.RandomState(0).standard_normal((encoder.width, BELIEF_WIDTH))
        self._projection = (gaussian / np.sqrt(BELIEF_WIDTH)).astype(np.float32)

    def whole(self, text: str) -> np.ndarray:
        """A text's embedding at the encoder's own width."""
        if text not in self._whole:
            self._whole[text] = self.encoder.encode([text])[0]
        return self._whole[text]

    def look_up(self, texts: list[str]) -> list[int]:
        """Each text's row in `vectors`. New texts are embedded first."""
        if new := [text for text in dict.fromkeys(texts) if text not in self.rows]:
            start = len(self.rows)
            while start + len(new) > len(self.vectors):
                self.vectors = np.concatenate([self.vectors, np.zeros_like(self.vectors)])
            for row, vector in enumerate(self.encoder.encode(new), start):
                # One at a time, so that the last bits do not depend on which texts arrive together.
                projected = vector @ self._projection
                self.vectors[row] = projected / max(np.linalg.norm(projected), 1e-9)
            self.rows |= {text: row for row, text in enumerate(new, start)}
        return [self.rows[text] for text in texts]
