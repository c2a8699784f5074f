"""Wuhan mahjong: seven skins, four wilds. See docs/mahjong.md."""

from importlib import import_module
from typing import Any

_HOMES = {
    "Mahjong": "environment",
    "MahjongSettings": "settings",
    "Rules": "settings",
    "WuhanMahjongAECEnv": "views",
    "WuhanMahjongEnv": "views",
    "WuhanMahjongSeatEnv": "views",
    "replay_record": "records",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    """Import on demand, so that the simulator needs neither Gymnasium nor PettingZoo."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
