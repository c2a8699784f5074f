"""NetHack and MiniHack, played through a belief. See docs/nethack.md."""

from importlib.util import find_spec

from pipeline.errors import InputError

if not (find_spec("nle") and find_spec("minihack")):
    raise InputError('NetHack needs the nethack extra: pip install "maskwright[nethack]"')

from pipeline.games.nethack.environment import NetHack
from pipeline.games.nethack.extended.environment import ExtendedNetHack
from pipeline.games.nethack.keyboard import NetHackKeyboard

__all__ = ["ExtendedNetHack", "NetHack", "NetHackKeyboard"]
