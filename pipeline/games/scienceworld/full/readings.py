"""Readings of the thermometer, the stopwatch and the inclined planes, from the game's text."""

import re
from dataclasses import dataclass, field

_TEMPERATURE = re.compile(r"measures a temperature of (-?\d+)")
_TIME = re.compile(r"The time reads (\d+) ticks")
_SLIDE = re.compile(r"an (inclined plane[^,\n]*), with: [^\n]*?(?:approximately (\d+)% down|at the (top|bottom) of)")


def read_time(text: str) -> int | None:
    """The ticks that a stopwatch shows, or None for any other text."""
    found = _TIME.search(text)
    return int(found[1]) if found else None


@dataclass
class Readings:
    """What has been measured in an episode.

    temperatures  the thermometer's readings in degrees Celsius, from the earliest
    speeds        by the name of a plane: the share of its length that something slid in a tick
    """

    temperatures: list[int] = field(default_factory=list)
    speeds: dict[str, float] = field(default_factory=dict)
    _released: dict[str, int] = field(default_factory=dict)

    @property
    def trend(self) -> int:
        """1 if the latest temperature is above the one before, -1 if below, and else 0."""
        if len(self.temperatures) < 2:
            return 0
        before, latest = self.temperatures[-2:]
        return (latest > before) - (latest < before)

    def note_temperature(self, reply: str) -> bool:
        """Take the reading from the thermometer's reply. Returns whether there was one."""
        if found := _TEMPERATURE.search(reply):
            self.temperatures.append(int(found[1]))
        return found is not None

    def note_slides(self, room: str, tick: int) -> None:
        """Time what slides in a room's description. A thing that is first seen on a plane has slid for one tick."""
        slides = {name.lower(): (percent, end) for name, percent, end in _SLIDE.findall(room)}
        self._released = {name: self._released.get(name, tick - 1) for name in slides}
        for name, (percent, end) in slides.items():
            ticks = tick - self._released[name]
            if percent:
                self.speeds[name] = int(percent) / 100 / ticks
            else:  # one that lies at the bottom may have arrived long ago
                self.speeds[name] = max(self.speeds.get(name, 0.0), (end == "bottom") / ticks)
