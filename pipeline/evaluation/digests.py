"""64-bit digests of whole episodes, by which repeats are recognised. They are computed a batch at a time."""

from functools import lru_cache

import numpy as np

from pipeline.actions.observations import TimeStep

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def digest_decisions(timestep: TimeStep, picks: np.ndarray) -> np.ndarray:
    """A hash of each row's agent, observation, mask and picks: uint64 [B]. Padding has no part in it."""
    legal = timestep.action_mask.legal
    digests = extend(np.zeros(len(picks), np.uint64), timestep.seat)
    digests = extend(digests, timestep.observation.features)
    digests = extend(digests, np.packbits(legal.reshape(len(legal), -1), axis=1))
    if timestep.observation.points is not None:
        present = timestep.present_points()
        digests = extend(digests, np.where(present[..., None], timestep.observation.points, np.float32(0)))
    return extend(digests, picks + 1)  # `NO_PICK` becomes zero


def extend(digests: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each of uint64 [B] `digests`, followed by the bits of its row of `values`. Zeros that end a row are ignored."""
    rows = np.ascontiguousarray(values).reshape(len(values), -1)
    words: np.ndarray = rows.view(np.uint32 if rows.itemsize >= 4 else np.uint8)
    return _scramble(digests + _GOLDEN + np.einsum("bw,w->b", words, _weights(words.shape[1]), dtype=np.uint64))


def digest_episodes(decisions: np.ndarray, episode: np.ndarray, step: np.ndarray) -> np.ndarray:
    """uint64 [N]: for each of N decisions, the digest of its whole episode. `decisions` are their own digests."""
    numbers, index = np.unique(episode, return_inverse=True)
    totals = np.zeros(len(numbers), np.uint64)
    np.add.at(totals, index, extend(decisions, step))
    return totals[index]


@lru_cache(maxsize=16)
def _weights(count: int) -> np.ndarray:
    return _scramble(np.arange(1, count + 1, dtype=np.uint64) * _GOLDEN) | np.uint64(1)


def _scramble(bits: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
