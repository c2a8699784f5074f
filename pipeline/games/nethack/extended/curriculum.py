"""A curriculum over tasks: training spends its steps on those that the policy sometimes wins and sometimes loses."""

from typing import Any

import numpy as np

from pipeline.belief.batch import BeliefBatch
from pipeline.envs.contract import StepResult

FORGETTING = 0.98
"""An episode counts this much less with each later one of its task."""
PRIOR_EPISODES = 0.1
"""A task starts as if it had been won and lost so often."""
DRAWS = 1_024
"""The resolution of the share that a task can have."""


class TaskRecord:
    """Each task's recent `episodes`, `wins` and `decisions`, as decaying sums of shape [tasks]."""

    def __init__(self, tasks: int) -> None:
        self.episodes = np.full(tasks, 2 * PRIOR_EPISODES)
        self.wins = self.episodes / 2
        self.decisions = self.episodes.copy()

    def note(self, task: int, won: bool, decisions: int) -> None:
        """Count one finished episode."""
        for sums, amount in ((self.episodes, 1), (self.wins, won), (self.decisions, decisions)):
            sums[task] = FORGETTING * sums[task] + amount

    def probabilities(self, focus: float) -> np.ndarray:
        """Each task's chance to be played next.

        The share `focus` of the steps goes to tasks by the variance of their success, and the rest evenly.
        """
        success = self.wins / self.episodes
        variance = success * (1 - success) + np.finfo(float).tiny
        steps = focus * variance / variance.sum() + (1 - focus) / len(success)
        episodes = steps * self.episodes / self.decisions
        return episodes / episodes.sum()


class CurriculumBatch(BeliefBatch):
    """A batch that chooses its tasks in training. Elsewhere, and with a `focus` of 0, each seed plays its own."""

    def __init__(self, *arguments: Any, focus: float) -> None:
        super().__init__(*arguments)
        self.focus = focus
        self.record: TaskRecord | None = None

    def set_progress(self, progress: float) -> None:
        super().set_progress(progress)
        if self.focus and (progress == 0 or self.record is None):
            self.record = TaskRecord(len(self.tasks))

    def reset(self, rows: np.ndarray, seeds: np.ndarray) -> None:
        if self.record is not None:
            count = len(self.tasks)
            draws = (seeds // count % DRAWS + 0.5) / DRAWS
            tasks = self.record.probabilities(self.focus).cumsum().searchsorted(draws)
            seeds = seeds + (tasks - seeds) % count  # consecutive seeds take the tasks in turn
        super().reset(rows, seeds)

    def step(self, picks: np.ndarray) -> StepResult:
        result = super().step(picks)
        if self.record is not None:
            for episode in (self.episodes[row] for row in np.flatnonzero(result.done).tolist()):
                self.record.note(
                    self.tasks.index(episode.task.name), episode.game.ending().success, sum(episode.counts)
                )
        return result

    def training_state(self) -> Any:
        sums = vars(self.record) if self.record else {}
        return super().training_state() | {"tasks": {name: each.tolist() for name, each in sums.items()}}

    def load_training_state(self, state: Any) -> None:
        super().load_training_state(state)
        if self.record is not None:
            vars(self.record).update({name: np.array(each) for name, each in state["tasks"].items()})
