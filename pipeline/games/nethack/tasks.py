"""What each task is made of. MiniHack's own environments supply the level, the character, the limit and the win."""

import subprocess
import tempfile
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from nle.nethack import NETHACKOPTIONS
from nle.nethack.nethack import HACKDIR

from pipeline.belief.game import Task
from pipeline.games.nethack.settings import FULL_GAME, NetHackSettings
from pipeline.settings import require, unknown

MOST_LEVEL_BYTES = 2**20
_STAIRS = ("stairs", "reach the stairs down")
SUITE = {
    "Room-Ultimate-15x15": _STAIRS,
    "Corridor-R3": _STAIRS,
    "KeyRoom-S5": _STAIRS,
    "MazeWalk-9x9": _STAIRS,
    "Eat-Distr": ("eat", "eat an apple"),
    "Wear-Distr": ("wear", "wear a robe"),
    "LockedDoor": _STAIRS,
    "WoD-Easy-Full": ("kill", "kill the minotaur"),
    "LavaCross-Levitate-Potion-Inv-Full": _STAIRS,
}
"""Each task's goal in the hypergraph, and its words. They say what to achieve, and never how."""
HARD_SUITE: dict[str, tuple[str, str]] = dict.fromkeys(
    (
        *("HideNSeek", "HideNSeek-Lava", "HideNSeek-Big", "KeyRoom-Dark-S15", "LavaCross-Full"),
        *("LavaCross-Levitate-Ring-Inv-Full", "Freeze-Lava-Full", "WoD-Hard-Full", "Quest-Easy", "Quest-Hard"),
    ),
    _STAIRS,
)
"""Harder tasks. In each, the first screen varies with the seed."""
MINIHACK: dict[str, tuple[str, str]] = SUITE | HARD_SUITE


@dataclass(frozen=True)
class Dungeon:
    """All that a NetHack process needs to play one task.

    It is won at `target_depth` or, without one, on the stairs down or by one of the `winning` messages.
    """

    task: Task
    folder: str
    options: tuple[str, ...]
    character: str
    spawns: bool = False
    target_depth: int | None = None
    winning: tuple[str, ...] = ()


def game_name(tasks: tuple[str, ...]) -> str:
    """What reports and MLflow call the game: `minihack` if every task is of its suites, and else `nethack`."""
    return "minihack" if MINIHACK.keys() >= set(tasks) else "nethack"


def level_files(tasks: tuple[str, ...]) -> list[Path]:
    """The user's own levels among the tasks. Refuses any name that is no task."""
    files = [Path(name) for name in tasks if name.lower().endswith(".des")]
    for path in files:
        require(path.is_file(), f"env.tasks: the level file {path} does not exist")
        require(path.stat().st_size <= MOST_LEVEL_BYTES, f"{path} is larger than {MOST_LEVEL_BYTES:,} bytes")
        _require_level(path)
    for name in tasks:
        if Path(name) not in files and name not in (*MINIHACK, FULL_GAME):
            unknown("env.tasks", "task of the suite, nor NetHack, nor a .des file", name, [*MINIHACK, FULL_GAME])
    return files


def load_dungeon(name: str, settings: NetHackSettings) -> Dungeon:
    """Prepare a task by its name, compiling its level if it has one."""
    if name in MINIHACK:
        folder, env = _compiled(name, None)
        events = env.reward_manager.events if env.reward_manager else []
        *options, player = env.nethack.options
        task = Task(name, *MINIHACK[name], env._max_episode_steps)
        winning = [m for e in events for m in e.messages]
        return Dungeon(task, folder.name, tuple(options), player.partition("-")[2], winning=tuple(winning))
    task = Task(name, "dive", f"reach dungeon level {settings.target_depth}", settings.max_steps)
    if name == FULL_GAME:
        return Dungeon(task, HACKDIR, NETHACKOPTIONS, settings.character, True, settings.target_depth)
    folder, env = _compiled(name, _read_level(Path(name)))
    return Dungeon(task, folder.name, tuple(env.nethack.options[:-1]), settings.character, False, settings.target_depth)


def _read_level(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace") + "\n"


def _require_level(path: Path) -> None:
    """MiniHack ignores its compiler's complaints, and would play part of the level, or the ordinary first one."""
    level = _read_level(path)
    require("\0" not in level, f"{path} is not UTF-8 text: save it as that")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "level.des").write_text(level, encoding="utf-8")
        command = [f"{HACKDIR}/lev_comp", "level.des"]
        said = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
        errors = [line.removeprefix("level.des: ") for line in said.stderr.splitlines() if "WARNING" not in line]
        require(not (errors or said.returncode), f"{path} did not compile: {'; '.join(errors[:3])}")
        require(Path(folder, "mylevel.lev").is_file(), f'{path} did not compile to a level called "mylevel"')


@cache
def _compiled(name: str, level: str | None) -> tuple[tempfile.TemporaryDirectory, Any]:
    """A folder with the game's data and this level in it, and the closed environment that compiled it."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "pkg_resources")
        import gymnasium
        import minihack

    env: Any = (
        gymnasium.make(f"MiniHack-{name}-v0").unwrapped if level is None else minihack.MiniHackSkill(des_file=level)
    )
    try:
        made = Path(env.nethack._vardir)
        folder = tempfile.TemporaryDirectory(prefix="maskwright-")
        Path(folder.name, "nhdat").write_bytes((made / "nhdat").read_bytes())
    finally:
        env.close()
    return folder, env
