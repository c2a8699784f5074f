"""Copies the state of an unchanged game from one instance into another, attribute by attribute.

`copy.deepcopy` cannot: PettingZoo's games pickle as their constructor's arguments alone.
"""

import io
import pickle
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

from gymnasium import Space

from pipeline.envs.contract import Unsupported
from pipeline.envs.external.drivers import Driver
from pipeline.envs.protocols import Copying

_CONSTANT_TYPES = (Space, type, ModuleType, FunctionType)


@dataclass(frozen=True)
class GameState:
    """The pickled attributes of a game, its wrappers and its driver. `constants` are shared by all copies.

    Where the game has hooks, `snapshot` holds what `save_snapshot` gave, in place of the attributes that it covers.
    """

    pickled: bytes
    constants: list[Any]
    snapshot: tuple[Any, ...] = ()


def copy_state(driver: Driver, copying: Copying) -> GameState:
    """Raises `Unsupported` without the hooks, or if attributes lie outside Python, as a compiled engine's do."""
    layers = driver.layers
    snapshot: tuple[Any, ...] = ()
    if copying == "hooks":
        owner = driver.holder("save_snapshot")
        if owner is None or driver.holder("load_snapshot") is None:
            raise Unsupported("the game has no save_snapshot() and load_snapshot()")
        layers = layers[: layers.index(owner)]
        snapshot = (owner.save_snapshot(),)
    stream = io.BytesIO()
    writer = _Writer(stream, driver.layers)
    try:
        writer.dump(([vars(layer) for layer in layers], {name: getattr(driver, name) for name in driver.view}))
    except Exception as error:  # users' objects refuse in many ways
        raise Unsupported(f"the game's state cannot be copied: {error}") from None
    return GameState(stream.getvalue(), writer.constants, snapshot)


def load_state(driver: Driver, state: GameState) -> None:
    """Give this instance the state that was copied from any instance with the same wrappers."""
    layers, view = _Reader(state, driver.layers).load()
    for layer, own in zip(driver.layers, layers, strict=False):
        vars(layer).clear()
        vars(layer).update(own)
    for snapshot in state.snapshot:
        driver.holder("load_snapshot").load_snapshot(snapshot)
    vars(driver).update(view)


class _Writer(pickle.Pickler):
    """Writes a wrapper as its position, and a constant as its position among `constants`, which follow those."""

    def __init__(self, stream: io.BytesIO, layers: list[Any]) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self.constants: list[Any] = []
        self._positions = {id(layer): position for position, layer in enumerate(layers)}

    def persistent_id(self, value: Any) -> int | None:
        position = self._positions.get(id(value))
        if position is None and isinstance(value, _CONSTANT_TYPES):
            position = self._positions[id(value)] = len(self._positions)
            self.constants.append(value)
        return position


class _Reader(pickle.Unpickler):
    """Reads only what `_Writer` wrote in this run. Nothing of it is ever stored."""

    def __init__(self, state: GameState, layers: list[Any]) -> None:
        super().__init__(io.BytesIO(state.pickled))
        self._shared = [*layers, *state.constants]

    def persistent_load(self, position: int) -> Any:
        return self._shared[position]
