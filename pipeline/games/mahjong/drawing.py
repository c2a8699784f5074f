"""One frame of a replay. Tiles are set in a common font's digits, letters and shapes, so any browser shows them."""

from collections.abc import Iterable

from pipeline.games.mahjong.state import Game
from pipeline.games.mahjong.table_view import Seat, TableView
from pipeline.games.mahjong.tiles import RANKS

_RED = "#b22"
_GREEN = "#173"
_BLUE = "#15a"
_INK = "#222"
_SUITS = (("m", _RED), ("s", _GREEN), ("p", _BLUE))
_HONOURS = (("E", _INK), ("S", _INK), ("W", _INK), ("N", _INK), ("Rd", _RED), ("Gr", _GREEN), ("Wh", _BLUE))
_FACES = (*((f"{rank + 1}<small>{mark}</small>", ink) for mark, ink in _SUITS for rank in range(RANKS)), *_HONOURS)
_IVORY = "#fffdf3"
_GOLD = "#fd5"
_LILAC = "#dcf"
_GREY = "#bcc"

# Tiles inherit what they share from their strip, which keeps a frame small.
_STRIP = (
    "display:inline-grid;grid-template-columns:repeat({columns},1.9em);gap:2px;line-height:2.3;text-align:center;"
    "font-size:{size}px;vertical-align:middle;margin:2px 8px 2px 0;border-radius:4px;filter:drop-shadow(0 2px #0005)"
)
_TABLE = (
    "background:radial-gradient(#1f7a58,#11503a);color:#e8f5ee;font:14px system-ui,sans-serif;padding:12px;"
    "border:6px solid #6b4526;border-radius:14px;max-width:900px;overflow-x:auto"
)
_SEAT = (
    "display:grid;grid-template-columns:90px 1fr 260px;align-items:center;min-height:70px;"
    "padding:2px 8px;border-radius:8px"
)
_LARGE = 15
_SMALL = 11
_RIVER_COLUMNS = 11


def draw_table(game: Game) -> str:
    """The table as HTML, with every hand shown. Wilds are gold; red dragons and skins, lilac."""
    view = TableView.of(game)
    seats = "".join(_seat(view, number, seat) for number, seat in enumerate(view.seats))
    return f'<div style="{_TABLE}">{_heading(view)}{seats}</div>'


def _strip(view: TableView, tiles: Iterable[int], size: int, *, columns: int = 14, paper: str = _IVORY) -> str:
    faces = []
    for tile in tiles:
        label, ink = _FACES[tile]
        colour = _GOLD if tile == view.wild else _LILAC if view.is_spare(tile) else paper
        faces.append(f'<b style="color:{ink};background:{colour};border-radius:4px">{label}</b>')
    style = _STRIP.format(columns=min(len(faces), columns), size=size)
    return f'<span style="{style}">{"".join(faces)}</span>' if faces else ""


def _heading(view: TableView) -> str:
    shown = {"Turned": [view.turned], "Wild": [view.wild], "Skins": view.skins}
    specials = " ".join(f"{name} {_strip(view, tiles, _SMALL)}" for name, tiles in shown.items())
    if view.result:
        news = view.result
    elif view.offered is None:
        news = f"Seat {view.actor} to play"
    else:
        news = f"Seat {view.actor} may claim {_strip(view, [view.offered], _SMALL)}from seat {view.turn}"
    return (
        '<div style="display:flex;justify-content:space-between;align-items:center;gap:16px;padding:0 8px 8px">'
        f"<span>{specials} {view.tiles_left} in the wall</span><b>{news}</b></div>"
    )


def _seat(view: TableView, number: int, seat: Seat) -> str:
    lit = number == view.actor or seat.payment > 0
    label = f"<b>Seat {number}</b><br>&times;{seat.multiplier}{' dealer' if number == view.dealer else ''}"
    if view.result:
        label += f'<br><b style="color:{_GOLD}">{seat.payment:+}</b>'
    hand = _strip(view, seat.hand, _LARGE) + _strip(view, [] if seat.fresh is None else [seat.fresh], _LARGE)
    melds = "".join(_strip(view, meld.tiles, _SMALL, paper=_GREY if meld.concealed else _IVORY) for meld in seat.melds)
    return (
        f'<div style="{_SEAT};background:{"#fff2" if lit else "none"}"><div>{label}</div>'
        f"<div>{hand}<br>{melds}{_strip(view, seat.singles, _SMALL)}</div>"
        f'<div style="opacity:.8">{_strip(view, seat.river, _SMALL, columns=_RIVER_COLUMNS)}</div></div>'
    )
