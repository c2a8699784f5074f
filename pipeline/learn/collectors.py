"""Rollouts beyond the plain case: of several agents, and of environments whose rows lag."""

from typing import Any, NamedTuple

import numpy as np
import torch

from pipeline.actions.observations import TimeStep
from pipeline.envs.contract import BatchEnv, StepResult, Unsupported
from pipeline.envs.protocols import FinalViews, Lagging, optional, required
from pipeline.learn.branches import BranchCollector
from pipeline.learn.carry_over import CarryOver
from pipeline.learn.gae import Timeline
from pipeline.learn.groups import GroupCollector
from pipeline.learn.league import Role
from pipeline.learn.rollout import Collector, RolloutBuffer, Samples, chunks
from pipeline.learn.settings import PPOSettings
from pipeline.policy.decoder import Decoder


def collector_type(env: BatchEnv, settings: PPOSettings) -> type[Collector]:
    """The simplest collector that serves the environment."""
    if settings.grouped:
        return BranchCollector if settings.group_rule == "branch" else GroupCollector
    return LaggingCollector if optional(env, Lagging) else MultiAgentCollector if env.spec.seats[1:] else Collector


class FinalValues(NamedTuple):
    """The `values` of `seats` in `rows`, each [n], whose episodes were truncated at `step`."""

    step: int
    rows: np.ndarray
    seats: np.ndarray
    values: np.ndarray


class MultiAgentCollector(Collector):
    """Collects from agents that take turns, and loses none of their decisions.

    At a truncation every agent is valued on its own final observation.
    A decision whose agent has not come round again when the rollout ends joins the rollout in which it does.
    """

    def __init__(self, env: BatchEnv, decoder: Decoder, settings: PPOSettings, *others: Any) -> None:
        self.carried = CarryOver(decoder, settings)
        super().__init__(env, decoder, settings, *others)
        self.carries_over = self.seats > 1
        self._final_values: list[FinalValues] = []

    def restart(self, rows: np.ndarray) -> None:
        self.carried.drop(rows)
        super().restart(rows)

    def _bootstrap(self, timeline: Timeline, step: int, result: StepResult) -> None:
        super()._bootstrap(timeline, step, result)
        truncated = np.flatnonzero(result.truncated & ~result.terminated)
        if self.seats > 1 and len(truncated):
            self._value_every_seat(timeline, step, truncated)

    def _value_every_seat(self, timeline: Timeline, step: int, truncated: np.ndarray) -> None:
        """An agent that has left the game is worth 0. Without `FinalViews`, only the next to act is valued."""
        rows = []
        views = []
        for seat in np.flatnonzero((self.league.roles[truncated] == Role.LEARNER).any(0)).tolist():
            try:
                present, timestep = required(self.env, FinalViews).final_views(truncated, seat)
            except Unsupported:
                return
            if present.any():
                rows.append(truncated[present])
                views.append(timestep.copy())
        timeline.terminated[step, truncated] = True  # what lies beyond is paid as a last reward
        if views:
            all_rows = np.concatenate(rows)
            all_views = TimeStep.concat(views)
            values = [self.actor.value(all_views.take(part), all_rows[part]) for part in chunks(len(all_rows))]
            self._final_values.append(FinalValues(step, all_rows, all_views.seat, torch.cat(values).cpu().numpy()))

    def _discard_values(self, timeline: Timeline) -> None:
        super()._discard_values(timeline)
        self._final_values.clear()

    def _advantages(self, timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
        for step, rows, seats, values in self._final_values:
            timeline.rewards[step, rows, seats] += float(self.settings.gamma) ** timeline.duration[step, rows] * values
        self._final_values.clear()
        return super()._advantages(timeline)

    def _with_advantages(
        self, buffer: RolloutBuffer, samples: Samples | None, advantages: np.ndarray, known: np.ndarray
    ) -> list[tuple[Samples, np.ndarray]]:
        timeline = buffer.timeline
        settled = self.carried.settle(timeline, advantages, ended=buffer.episode[-1] > 0)
        still_open = buffer.learned & ~known & (buffer.episode[:-1] == buffer.episode[-1])
        if samples is not None and self.carries_over and still_open.any():
            index = torch.as_tensor(np.flatnonzero(still_open[buffer.learned]), device=samples.values.device)
            steps, rows = np.nonzero(still_open)
            self.carried.hold(samples.take(index), steps, rows, timeline, advantages)
        parts = super()._with_advantages(buffer, samples, advantages, known)
        if settled is not None:  # their hidden states come from older weights, so each is a sequence of its own
            parts.append((settled, np.arange(len(settled.values))))
        return parts


class LaggingCollector(MultiAgentCollector):
    """Collects from an environment whose slow rows fall behind.

    While a row is busy its steps go to the timeline's extra seat, from which nothing is learned.
    """

    def _busy(self) -> np.ndarray:
        busy = required(self.env, Lagging).busy()
        return np.zeros(self.env.size, bool) if busy is None else busy

    def _learners_rows(self, timestep: TimeStep, picks: np.ndarray, seats: np.ndarray) -> np.ndarray:
        busy = self._busy()
        rows = super()._learners_rows(timestep, picks, seats)
        seats[busy] = self.seats
        return rows[~busy[rows]]

    def _value_next(self, timeline: Timeline, step: int, cut: np.ndarray) -> None:
        busy = self._busy()
        timeline.next_seat[step, cut & busy] = self.seats
        super()._value_next(timeline, step, cut & ~busy)
