"""The `env` section of the ScienceWorld experiment."""

from dataclasses import dataclass

from scienceworld.constants import ID2TASK

from pipeline.belief.settings import GameSettings
from pipeline.settings import ranged, require, unknown

TASKS: tuple[str, ...] = tuple(ID2TASK.values())
ALL = "all"
EASY = "easy"
SIMPLIFICATIONS = ("teleportAction", "openDoors", "openContainers", "selfWateringFlowerPots", "noElectricalAction")


@dataclass(frozen=True, kw_only=True)
class ScienceWorldSettings(GameSettings):
    """The tasks and their simplifications, by the package's names. `max_steps` counts commands, as the package does."""

    tasks: tuple[str, ...] = (ALL,)
    simplifications: tuple[str, ...] = (EASY,)
    max_steps: int = ranged(100, 1, 10_000)

    @property
    def task_names(self) -> tuple[str, ...]:
        """The tasks, with `all` spelled out."""
        return TASKS if self.tasks == (ALL,) else self.tasks

    def check(self) -> None:
        require(self.tasks and len(set(self.tasks)) == len(self.tasks), "tasks must name one task or more, each once")
        require(ALL not in self.tasks or len(self.tasks) == 1, f"tasks: {ALL} stands alone")
        for task in self.task_names:
            if task not in TASKS:
                unknown("tasks", "task of ScienceWorld", task, TASKS)
        for name in self.simplifications:
            if name not in (EASY, *SIMPLIFICATIONS):
                unknown("simplifications", "simplification", name, (EASY, *SIMPLIFICATIONS))
        require(
            EASY not in self.simplifications[1:] + self.simplifications[:-1], f"simplifications: {EASY} stands alone"
        )
        wired = [task for task in self.task_names if "power-component" in task or "conductivity" in task]
        require(
            not wired or "noElectricalAction" not in self.simplifications,
            f"simplifications: noElectricalAction removes the actions that are needed for {', '.join(wired)}",
        )
