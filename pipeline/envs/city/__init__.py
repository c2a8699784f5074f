"""Agents build on the slots of a map, month by month."""

from importlib import import_module
from typing import Any

from pipeline.envs.city.environment import City
from pipeline.envs.city.settings import CitySettings

__all__ = ["City", "CityAECEnv", "CityEnv", "CitySettings"]


def __getattr__(name: str) -> Any:
    """The views import Gymnasium and PettingZoo, which the simulator does without."""
    if name in ("CityEnv", "CityAECEnv"):
        return getattr(import_module(f"{__name__}.views"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
