"""A hand as JSON that replays exactly. docs/mahjong.md describes the format."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from pipeline.errors import InputError
from pipeline.files import read_json
from pipeline.formats import Format
from pipeline.games.mahjong.batch import MahjongBatch, as_picks
from pipeline.games.mahjong.settings import MahjongSettings, Rules
from pipeline.games.mahjong.state import OVER, SEATS
from pipeline.games.mahjong.tiles import COPIES, TILE_NAMES, TILES
from pipeline.parsing import parse, plain
from pipeline.settings import Settings, require

FORMAT = Format("mahjong", 1)
MOST_BYTES = 2**20
"""A hand's record takes about 10 kB."""


@dataclass(frozen=True, kw_only=True)
class Move(Settings):
    """One decision in a record: the seat, and the action by its name in the layout."""

    seat: int
    action: str


@dataclass(frozen=True, kw_only=True)
class HandRecord(Settings):
    """A hand's rules, deal and decisions. `payments` is None for a hand that was left unfinished."""

    layout: Literal[145, 211]
    rules: Rules
    dealer: int
    wall: tuple[str, ...]
    actions: tuple[Move, ...]
    payments: tuple[int, int, int, int] | None

    def check(self) -> None:
        require(0 <= self.dealer < SEATS, f"dealer must be a seat from 0 to {SEATS - 1}, got {self.dealer}")
        require(len(self.wall) == TILES, f"the wall must list {TILES} tiles, got {len(self.wall)}")
        for name, count in Counter(self.wall).items():
            require(
                name in TILE_NAMES,
                f"the wall holds {name!r}, which is no tile. Tiles are written 1m, 5s, 9p, east, red",
            )
            require(count <= COPIES, f"the wall holds {count} of {name}, and a set has {COPIES}")


def record_hand(settings: MahjongSettings, seed: int, actions: Sequence[int]) -> dict[str, Any]:
    """The record of the hand that these indices play from a seed."""
    batch = MahjongBatch(settings, 1)
    batch.reset(np.array([0]), np.array([seed]))
    game = batch.games[0]
    moves: list[Move] = []
    for index in actions:
        require(game["stage"] != OVER, f"the hand is over after {len(moves)} of its {len(actions)} actions")
        seat = int(game["actor"])
        batch.step(as_picks([index]))
        moves.append(Move(seat=seat, action=batch.codec.layout.names[index]))
    record = HandRecord(
        layout=settings.layout,
        rules=settings.rules,
        dealer=int(game["dealer"]),
        wall=tuple(TILE_NAMES[tile] for tile in game["wall"]),
        actions=tuple(moves),
        payments=_payments(batch),
    )
    return FORMAT.stamped(plain(record))


def replay_record(source: Mapping[str, Any] | Path | str) -> MahjongBatch:
    """Play a record, or a file with one, and return its last state as a batch of one.

    Raises `InputError` unless every action is legal and the payments come out as recorded.
    """
    data = source if isinstance(source, Mapping) else _read(Path(source))
    record = parse(HandRecord, FORMAT.content(data, "the record"), "record")
    batch = MahjongBatch(MahjongSettings(layout=record.layout, rules=record.rules), 1)
    batch.start(0, np.array([TILE_NAMES.index(name) for name in record.wall]), record.dealer)
    game = batch.games[0]
    layout = batch.codec.layout
    for place, move in enumerate(record.actions):
        where = f"record.actions.{place}"
        require(game["stage"] != OVER, f"{where}: the hand is already over")
        require(move.seat == game["actor"], f"{where}: seat {game['actor']} is to act, not seat {move.seat}")
        legal = [layout.names[index] for index in np.flatnonzero(batch.masks()[0])]
        require(move.action in legal, f"{where}: {move.action!r} is not legal. Legal then: {', '.join(legal)}")
        batch.step(as_picks([layout.index[move.action]]))
    payments = _payments(batch)
    require(
        payments == record.payments,
        f"record.payments: the record says {record.payments or 'unfinished'}, "
        f"but its actions give {payments or 'an unfinished hand'}",
    )
    return batch


def _payments(batch: MahjongBatch) -> Any:
    game = batch.games[0]
    return tuple(game["payments"].tolist()) if game["stage"] == OVER else None


def _read(path: Path) -> Any:
    if path.is_file() and path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is over {MOST_BYTES:,} bytes, so it is not the record of one hand")
    return read_json(path)
