"""Wuhan mahjong: seven skins, four wilds. See docs/mahjong.md. Only the views import Gymnasium and PettingZoo."""

from pipeline.lazy import exported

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
__getattr__ = exported(__name__, _HOMES)
