"""The masks of a batch, row by row."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pipeline.actions.constraints import ActionMask
from pipeline.envs.external.array_checks import Malformed
from pipeline.envs.external.drivers import Driver
from pipeline.envs.external.flat_actions import FlatActions
from pipeline.envs.external.mask_sources import MaskSource
from pipeline.envs.external.pick_actions import PickActions
from pipeline.records import concat_padded


class FlatMasks:
    """The masks of a batch with `FlatActions`, in one preallocated table.

    A strict one compares the mask with those of the `others` that exist.
    """

    def __init__(
        self, actions: FlatActions, source: MaskSource | None, others: Sequence[MaskSource], size: int, strict: bool
    ) -> None:
        self._actions = actions
        self._source = source
        self._others = others
        self._strict = strict
        self._table = np.zeros((size, actions.size), bool)
        self._action_mask = ActionMask(self._table[:, None])
        self._earlier: list[dict[int, dict[MaskSource, np.ndarray]]] = [{} for _ in range(size)]
        """For each row and seat, what each source gave at the seat's last decision."""

    def read(self, row: int, driver: Driver) -> None:
        """Fetch the row's mask from its environment."""
        if self._source is None:
            self._table[row] = True
        elif (mask := self._source.fetch(driver)) is None:
            raise Malformed(f"{self._source} gave no mask, though it did after the first reset")
        else:
            self._table[row] = self._actions.legal(mask) if self._strict else self._actions.flatten(mask)
        if self._strict and self._others:
            self._compare_sources(row, driver)

    def _compare_sources(self, row: int, driver: Driver) -> None:
        source = self._source
        masks = {source: self._table[row].copy()} if source else {}
        for other in self._others:
            if (mask := other.fetch(driver)) is None:
                continue
            if source is None:
                raise Malformed(f"{other} holds a mask now, but held none after reset. Return it from both")
            try:
                masks[other] = self._actions.legal(mask)
            except Malformed as error:
                raise Malformed(f"{other} is a second mask, and {error}", f"env.mask={source.setting}") from None
            if (masks[other] != masks[source]).any():
                raise _disagreement(source, other, masks, self._earlier[row].get(driver.seat, {}))
        self._earlier[row][driver.seat] = masks

    def finish(self, row: int, driver: Driver, truncated: bool) -> None:
        """The row's episode is over, so nothing is legal in it."""
        self._table[row] = False
        self._earlier[row].clear()

    def action_mask(self) -> tuple[ActionMask, None]:
        """The whole batch's mask, and None for point features."""
        return self._action_mask, None

    def legal(self, row: int) -> np.ndarray:
        """The row's mask, bool [1, T]."""
        return self._table[row, None]

    def raw(self, row: int) -> Any:
        """The mask as an expert is given it."""
        return self._table[row].copy()


def _disagreement(
    source: MaskSource, other: MaskSource, masks: dict[MaskSource, np.ndarray], earlier: dict[MaskSource, np.ndarray]
) -> Malformed:
    indices = np.flatnonzero(masks[source] != masks[other])[:10].tolist()
    message = f"mask sources disagree: {source} and {other} differ at indices {indices}"
    for stale, fresh in ((other, source), (source, other)):
        if fresh in earlier and np.array_equal(masks[stale], earlier[fresh]):
            hint = f"{stale} seems to be a step old: it equals the previous mask of {fresh}"
            return Malformed(f"{message}. {hint}", f"env.mask={fresh.setting}")
    return Malformed(f"{message}. Name the right one in env.mask", f"env.mask={source.setting}")


class PickMasks:
    """The masks of a batch with a `PickSpace`. Rows are padded to the most points when the batch is observed."""

    def __init__(self, actions: PickActions, source: MaskSource, size: int) -> None:
        self._source = source
        self._actions = actions
        self._blank = actions.blank()
        self._rows = [self._blank] * size
        self._raw: list[Any] = [None] * size

    def read(self, row: int, driver: Driver) -> None:
        """Fetch the row's mask from its environment."""
        self._raw[row] = self._source.fetch(driver)
        self._rows[row] = self._actions.read(self._raw[row])

    def finish(self, row: int, driver: Driver, truncated: bool) -> None:
        """The row's episode is over. A truncated state keeps its points, since its value is estimated from them."""
        action_mask, features = self._actions.read(self._source.fetch(driver)) if truncated else self._blank
        self._rows[row] = (action_mask.cut_short() if truncated else action_mask, features)
        self._raw[row] = None

    def action_mask(self) -> tuple[ActionMask, np.ndarray | None]:
        """The whole batch's mask, and its point features if the space names any."""
        masks, features = zip(*self._rows, strict=True)
        return ActionMask.concat(masks), concat_padded(features, 0) if self._actions.features else None

    def legal(self, row: int) -> np.ndarray:
        """The row's legal pairs, bool [P, T]."""
        return self._rows[row][0].legal[0]

    def raw(self, row: int) -> Any:
        """The mask as an expert is given it: the user's own dict."""
        return self._raw[row]

    def nothing(self, count: int) -> np.ndarray:
        """A mask that allows nothing, bool [count, P, T], as wide as the batch's."""
        points = max(action_mask.legal.shape[1] for action_mask, _ in self._rows)
        return np.zeros((count, points, len(self._actions.types)), bool)

    def narrow(self, row: int, picks: np.ndarray) -> np.ndarray:
        """What the row's `refine` callback allows after `picks` [k, 2]: bool [P, T]."""
        return self._actions.narrow(self._raw[row]["refine"], picks, len(self.legal(row)))
