"""Finding an environment's mask, and keeping the masks of a batch."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.actions.constraints import Offer
from pipeline.envs.external.drivers import Driver
from pipeline.envs.external.flat_actions import FlatActions
from pipeline.envs.external.pick_actions import PickActions
from pipeline.envs.external.spaces import MASK_KEY
from pipeline.envs.external.values import Malformed
from pipeline.records import concat_padded


def _from_method(driver: Driver) -> Any:
    if driver.mask_owner is None:
        return None
    masks = driver.mask_owner.action_masks
    return masks() if callable(masks) else masks


def _from_observation(driver: Driver) -> Any:
    return driver.observation.get(MASK_KEY) if isinstance(driver.observation, Mapping) else None


def _from_info(driver: Driver) -> Any:
    return driver.info.get(MASK_KEY)


METHOD = "action_masks()"
SOURCES: dict[str, Callable[[Driver], Any]] = {
    METHOD: _from_method,
    f'obs["{MASK_KEY}"]': _from_observation,
    f'info["{MASK_KEY}"]': _from_info,
}
"""In order of preference. Each gives None where it has no mask."""


def find_source(driver: Driver) -> str | None:
    """Where a freshly reset environment keeps its mask."""
    if driver.mask_owner is not None:
        return METHOD
    return next((name for name, fetch in SOURCES.items() if fetch(driver) is not None), None)


class FlatMasks:
    """One preallocated table for the whole batch."""

    def __init__(self, actions: FlatActions, source: str | None, size: int, strict: bool) -> None:
        self._actions, self._source, self._strict = actions, source, strict
        self._fetch = SOURCES[source] if source else None
        self._table = np.zeros((size, actions.size), bool)
        self._offer = Offer(self._table[:, None])

    def read(self, row: int, driver: Driver) -> None:
        if self._fetch is None:
            self._table[row] = True
        elif (mask := self._fetch(driver)) is None:
            raise Malformed(f"{self._source} gave no mask, though it did after the first reset")
        else:
            self._table[row] = self._actions.legal(mask) if self._strict else self._actions.flatten(mask)
        if self._strict:
            self._compare_sources(row, driver)

    def _compare_sources(self, row: int, driver: Driver) -> None:
        for name, fetch in SOURCES.items():
            if name == self._source or (mask := fetch(driver)) is None:
                continue
            if self._source is None:
                raise Malformed(f"{name} holds a mask now, but held none after reset. Return it from both")
            differing = np.flatnonzero(self._actions.legal(mask) != self._table[row])
            if len(differing):
                indices = differing[:10].tolist()
                raise Malformed(f"mask sources disagree: {self._source} and {name} differ at indices {indices}")

    def finish(self, row: int, driver: Driver, truncated: bool) -> None:
        self._table[row] = False

    def offer(self) -> tuple[Offer, None]:
        return self._offer, None

    def legal(self, row: int) -> np.ndarray:
        return self._table[row, None]

    def raw(self, row: int) -> Any:
        """The mask as an expert is given it."""
        return self._table[row].copy()


class PickOffers:
    """An offer for each row. They are padded to the largest when the batch is observed."""

    def __init__(self, actions: PickActions, size: int) -> None:
        self._actions = actions
        self._blank = actions.blank()
        self._rows = [self._blank] * size
        self._raw: list[Any] = [None] * size

    def read(self, row: int, driver: Driver) -> None:
        self._raw[row] = _from_method(driver)
        self._rows[row] = self._actions.read(self._raw[row])

    def finish(self, row: int, driver: Driver, truncated: bool) -> None:
        """The points of a state that was cut short are part of what its value is estimated from."""
        offer, features = self._actions.read(_from_method(driver)) if truncated else self._blank
        self._rows[row], self._raw[row] = (replace(offer, legal=np.zeros_like(offer.legal)), features), None

    def offer(self) -> tuple[Offer, np.ndarray | None]:
        offers, features = zip(*self._rows, strict=True)
        return Offer.concat(offers), concat_padded(features, 0) if self._actions.features else None

    def legal(self, row: int) -> np.ndarray:
        return self._rows[row][0].legal[0]

    def raw(self, row: int) -> Any:
        return self._raw[row]

    def nothing(self, count: int) -> np.ndarray:
        """bool [count, P, T], as wide as the batch's offer."""
        points = max(offer.legal.shape[1] for offer, _ in self._rows)
        return np.zeros((count, points, len(self._actions.types)), bool)

    def narrow(self, row: int, picks: np.ndarray) -> np.ndarray:
        return self._actions.narrow(self._raw[row]["refine"], picks, len(self.legal(row)))
