"""The `env` section of the NetHack experiments."""

from dataclasses import dataclass

from pipeline.belief.settings import GameSettings
from pipeline.settings import ranged, require

FULL_GAME = "NetHack"


@dataclass(frozen=True, kw_only=True)
class NetHackSettings(GameSettings):
    """The tasks, and how they are played. A task is one of the MiniHack suite, the full game, or a level file.

    `character`, `target_depth` and `max_steps` are for the last two. `stride` is the most game steps of one walk.
    """

    tasks: tuple[str, ...] = (FULL_GAME,)
    character: str = "mon-hum-neu-mal"
    target_depth: int = ranged(5, 2, 50)
    max_steps: int = ranged(18_000, 1, 10**6)
    stride: int = ranged(12, 1, 1_000)

    def check(self) -> None:
        require(self.tasks and len(set(self.tasks)) == len(self.tasks), "tasks must name one task or more, each once")
        roles = ("arc", "bar", "cav", "hea", "kni", "mon", "pri", "ran", "rog", "sam", "tou", "val", "wiz")
        parts = self.character.split("-")
        require(
            parts[0] in roles and len(parts) == 4 and all(part.isalpha() for part in parts),
            f"character must look like mon-hum-neu-mal, with a role from {', '.join(roles)}; got {self.character!r}",
        )
