"""ScienceWorld, played through a belief. See docs/scienceworld.md."""

from importlib.util import find_spec

from pipeline.errors import InputError

if not find_spec("scienceworld"):
    raise InputError('ScienceWorld needs the scienceworld extra: pip install "maskwright[scienceworld]"')

from pipeline.games.scienceworld.environment import ScienceWorld
from pipeline.games.scienceworld.full.environment import FullScienceWorld

__all__ = ["FullScienceWorld", "ScienceWorld"]
