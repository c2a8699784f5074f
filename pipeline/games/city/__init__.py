"""Agents build on the slots of a map, month by month. Only the views import Gymnasium and PettingZoo."""

from pipeline.games.city.environment import City
from pipeline.games.city.settings import CitySettings
from pipeline.lazy import exported

__all__ = ["City", "CityAECEnv", "CityEnv", "CitySettings"]
__getattr__ = exported(__name__, {"CityEnv": "views", "CityAECEnv": "views"})
