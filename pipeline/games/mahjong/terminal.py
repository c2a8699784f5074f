"""One hand in the terminal: a person against three copies of a policy."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pipeline.actions.observations import TimeStep
from pipeline.envs.contract import SEED_LIMIT, BatchEnv
from pipeline.errors import InputError
from pipeline.files import write_json
from pipeline.games.mahjong.batch import MahjongBatch, as_picks
from pipeline.games.mahjong.layouts import (
    CHOW,
    DISCARD,
    KONG_CONCEALED,
    KONG_EXPOSED,
    KONG_LAZY,
    KONG_RED,
    PASS,
    PONG,
    WIN,
)
from pipeline.games.mahjong.records import record_hand
from pipeline.games.mahjong.settings import MahjongSettings
from pipeline.games.mahjong.state import SEATS
from pipeline.games.mahjong.table_view import Seat, TableView
from pipeline.games.mahjong.tiles import RANKS, RED, TILE_NAMES
from pipeline.settings import require

Advise = Callable[[TimeStep], np.ndarray]
Search = Callable[[BatchEnv], int]

GROUP_STYLES = ("bright_red", "bright_green", "bright_blue", "bold")
ADVICE_LINES = 5
HELP = "Type a move as listed, ? for the policy's advice, or quit. m: characters, s: bamboo, p: dots."


def play_hand(
    settings: MahjongSettings,
    advise: Advise,
    *,
    seed: int,
    seat: int,
    record_path: Path | None,
    search: Search | None = None,
) -> None:
    """Seat a person against the policy for one hand, and write its record if there is a path.

    Nobody sees hidden tiles, whatever the policy was trained on. A hand that is left is recorded so far.
    """
    require(0 <= seat < SEATS, f"seat must be from 0 to {SEATS - 1}, got {seat}")
    require(0 <= seed < SEED_LIMIT, f"seed must be from 0 to {SEED_LIMIT - 1}, got {seed}")
    if record_path is not None:
        _save(record_path, None)
    hand = TerminalHand(replace(settings, training_phase=3, curriculum=False), advise, seed, seat, search)
    actions = hand.play()
    if record_path is not None:
        _save(record_path, record_hand(settings, seed, actions))
        hand.say(f"The record is in {record_path}")


def _save(path: Path, record: dict | None) -> None:
    """Without a record, only make sure that there is a place for one."""
    require(not path.is_dir(), f"{path} is a folder. Name a file for the record")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if record is not None:
            write_json(path, record)
    except OSError as error:
        raise InputError(f"cannot write the record to {path}: {error}") from None


class TerminalHand:
    """One hand in the terminal. It shows the table, reads the person's moves, and plays the other seats."""

    def __init__(
        self, settings: MahjongSettings, advise: Advise, seed: int, seat: int, search: Search | None = None
    ) -> None:
        self.advise = advise
        self.search = search
        self.seat = seat
        self.console = Console(highlight=False, markup=False, emoji=False)
        self.say = self.console.print
        self.batch = MahjongBatch(settings, 1)
        with self.console.status("Setting the table. The first time, compiling the game takes about half a minute."):
            self.batch.reset(np.array([0]), np.array([seed]))
            self.batch.step(as_picks([int(self.batch.observe().action_mask.legal.argmax())]))
            self.batch.reset(np.array([0]), np.array([seed]))
        self.view = TableView.of(self.batch.games[0])

    def play(self) -> list[int]:
        """The indices played, until the hand ends or the person leaves."""
        self.say(f"You are seat {self.seat}. {HELP}")
        actions: list[int] = []
        while self.view.result is None:
            index = self._ask() if self.view.actor == self.seat else self._policys_move()
            if index is None:
                self.say("You left the table.")
                return actions
            actions.append(index)
            self._step(index)
        self._show()
        self.say(self.view.result, style="bold")
        self.say(
            "Payments: "
            + ", ".join(f"{self._name(number)} {seat.payment:+}" for number, seat in enumerate(self.view.seats))
        )
        return actions

    def _policys_move(self) -> int:
        return self.search(self.batch) if self.search else int(self._probabilities().argmax())

    def _probabilities(self) -> np.ndarray:
        timestep = self.batch.observe()
        return np.where(timestep.action_mask.legal.ravel(), np.ravel(self.advise(timestep)), -1)

    def _step(self, index: int) -> None:
        """Announce what the table sees: neither a pass nor a claim that a stronger one overrides."""
        before = self.view
        command = self._command(index)
        self.batch.step(as_picks([index]))
        self.view = TableView.of(self.batch.games[0])
        kind = self.batch.codec.decode(index).kind
        if before.offered is None and kind != WIN:
            move = (
                "a concealed kong" if kind == KONG_CONCEALED else f"discard {command}" if kind == DISCARD else command
            )
            self.say(f"{self._name(before.turn)}: {move}", style="dim")
        for number, (old, new) in enumerate(zip(before.seats, self.view.seats, strict=True)):
            if before.offered is not None and len(new.melds) > len(old.melds):
                self.say(Text(f"{self._name(number)}: claim ", "dim") + self._tiles(new.melds[-1].tiles))

    def _ask(self) -> int | None:
        self._show()
        moves = {self._command(index): index for index in np.flatnonzero(self.batch.masks()[0]).tolist()}
        while True:
            self.say("Moves: " + ", ".join(moves))
            try:
                words = self.console.input("> ").lower().split()
            except (EOFError, KeyboardInterrupt):
                return None
            typed = " ".join(words).removeprefix("discard ")
            meant = [command for command in moves if typed in (command, *command.split())]
            if typed in moves or len(meant) == 1:
                return moves[typed if typed in moves else meant[0]]
            if typed in ("quit", "q", "exit"):
                return None
            if typed in ("?", "advice"):
                self._advise()
            else:
                self.say(HELP if typed in ("", "help") else f"{typed!r} is not one move that you have now. {HELP}")

    def _advise(self) -> None:
        probabilities = self._probabilities()
        for index in np.argsort(-probabilities)[:ADVICE_LINES].tolist():
            if probabilities[index] >= 0:
                self.say(f"{probabilities[index]:6.1%}  {self._command(index)}")
        if self.search:
            self.say(f"Search would play {self._command(self.search(self.batch))}.")

    def _command(self, index: int) -> str:
        """What a person types for a legal index."""
        kind, parameter = self.batch.codec.decode(index)
        words = {PONG: "pong", KONG_EXPOSED: "kong", WIN: "win", PASS: "pass"}
        if kind in words:
            return words[kind]
        if kind == CHOW:
            first = int(self.batch.games[0]["tile"]) - parameter
            return "chow " + "".join(TILE_NAMES[tile][0] for tile in range(first, first + 3))
        name = TILE_NAMES[{KONG_RED: RED, KONG_LAZY: self.view.wild}.get(kind, parameter)]
        return name if kind == DISCARD else f"kong {name}"

    def _name(self, seat: int) -> str:
        return "You" if seat == self.seat else f"Seat {seat}"

    def _tiles(self, tiles: Iterable[int]) -> Text:
        def style(tile: int) -> str:
            if tile == self.view.wild:
                return "black on yellow"
            return "reverse" if self.view.is_spare(tile) else GROUP_STYLES[tile // RANKS]

        return Text(" ").join(Text(TILE_NAMES[tile], style(tile)) for tile in tiles)

    def _laid_down(self, seat: Seat, *, hidden: bool) -> Text:
        melds = [Text("? ? ? ?") if meld.concealed and hidden else self._tiles(meld.tiles) for meld in seat.melds]
        return Text(" | ").join([*melds, self._tiles(seat.singles)] if seat.singles else melds)

    def _show(self) -> None:
        view = self.view
        table = Table("Seat", "Multiplier", "Melds and kongs", "Discards")
        for number, seat in enumerate(view.seats):
            name = self._name(number) + (" (dealer)" if number == view.dealer else "")
            laid_down = self._laid_down(seat, hidden=number != self.seat and view.result is None)
            table.add_row(name, f"x{seat.multiplier}", laid_down, self._tiles(seat.river))
        self.say(table)
        self.say("Wild", self._tiles([view.wild]), " Skins", self._tiles(view.skins), f" {view.tiles_left} in the wall")
        for number in range(SEATS) if view.result else [self.seat]:
            seat = view.seats[number]
            fresh = [] if seat.fresh is None else [" +", self._tiles([seat.fresh])]
            self.say(f"{self._name(number)}:", self._tiles(seat.hand), *fresh)
        if view.offered is not None:
            self.say(f"Seat {view.turn} offers", self._tiles([view.offered]))
