"""The city as a Gymnasium and as a PettingZoo environment. Keywords are the keys of `conf/env/city.yaml`."""

from typing import Any

from pipeline.envs.views import AECView, GymView
from pipeline.games.city.environment import City
from pipeline.games.city.settings import CitySettings
from pipeline.parsing import parse


class CityEnv(GymView):
    """The city as a Gymnasium environment, in which one caller plays every agent."""

    def __init__(self, *, strict: bool = False, render_mode: str | None = None, **settings: Any) -> None:
        super().__init__(City(parse(CitySettings, settings)), strict=strict, render_mode=render_mode)


class CityAECEnv(AECView):
    """The city as a PettingZoo AEC environment."""

    def __init__(self, *, render_mode: str | None = None, **settings: Any) -> None:
        super().__init__(City(parse(CitySettings, settings)), render_mode=render_mode)
