"""Rollouts of groups: each seed is played several times, and the plays are compared with each other.

The comparison removes the instance's own difficulty, which a critic would have to learn.
The rule `mean` is POMO's shared baseline (Kwon et al. 2020), and `best` is self-labelling (Corsini et al. 2024).
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pipeline.actions.picks import count_picks
from pipeline.errors import EnvironmentFault
from pipeline.evaluation.players import no_picks, only, play_forced
from pipeline.evaluation.seeds import training_seeds
from pipeline.learn.rollout import Collector, Rollout, RolloutStats, Samples, chunks


def group_of_rows(rows: int, group_size: int) -> np.ndarray:
    """int [rows]: each row's group. Rows that are left over make some groups larger."""
    return np.arange(rows) * max(1, rows // group_size) // rows


def group_advantages(fitness: np.ndarray) -> np.ndarray:
    """For the plays of one group: each one's distance from their mean, in their standard deviations."""
    return (fitness - fitness.mean()) / fitness.std() if np.ptp(fitness) else np.zeros_like(fitness)


def best_of_group(fitness: np.ndarray) -> np.ndarray:
    """For the plays of one group: 1 for the first of the best, and 0 for the rest."""
    return 1.0 * (np.arange(len(fitness)) == fitness.argmax())


class Step(NamedTuple):
    """One step of the batch: who the network decided for, and what the step paid.

    rows, seats  int [n]
    decided      their samples, with the encoder's outputs. None if every move was forced
    rewards      [B, S]
    discount     [B]
    """

    rows: np.ndarray
    seats: np.ndarray
    decided: tuple[Samples, Tensor] | None
    rewards: np.ndarray
    discount: np.ndarray


class GroupCollector(Collector):
    """Plays rounds of whole episodes, with `group_size` adjacent rows on each seed.

    Plays are compared by the environment's objective or, without one, by their undiscounted returns.
    Every decision of a play has the play's advantage. The critic is fitted to the returns, but no advantage reads it.
    No episode is under way between two rollouts, so a checkpoint resumes exactly in any environment.
    """

    @cached_property
    def groups(self) -> np.ndarray:
        """Each row's group."""
        return group_of_rows(self.env.size, self.settings.group_size)

    def restart(self, rows: np.ndarray) -> None:
        """Each round begins its own episodes."""

    @torch.no_grad()
    def collect(self, start: int) -> Rollout:
        """Play rounds from step `start` of the run, up to the next multiple of `steps_per_update` or beyond."""
        size = self.settings.steps_per_update
        stats = RolloutStats()
        parts: list[tuple[Samples, np.ndarray]] = []
        stop = start
        while stop // size == start // size or not all(self.ranks.gather(bool(parts))):
            steps, fitness, played = self._play_round(stats)
            parts += self._samples_of(steps, fitness)
            stop += sum(self.ranks.gather(played))
        samples = Samples.concat([samples for samples, _ in parts])
        streams = np.concatenate([own * len(parts) + number for number, (_, own) in enumerate(parts)])
        imitates = self.settings.group_rule == "best"
        return Rollout(samples, streams, range(start, stop), stats, self._batches(samples, streams), imitates)

    def _play_round(self, stats: RolloutStats) -> tuple[list[Step], np.ndarray, int]:
        """One episode in every row. Returns the steps, each row's fitness, and the number of environment steps."""
        env = self.env
        live = np.arange(env.size)
        env.reset(live, training_seeds(self.rng, self.groups[-1] + 1)[self.groups])
        self.actor.reset_state(live)
        self.league.seat(live)
        penalty = self.actor.decoder.decoding.settings.penalty_k
        fitness = np.zeros(env.size)
        penalties = np.zeros(env.size)
        steps: list[Step] = []
        played = 0
        while len(live):
            timestep = env.observe()
            picks = no_picks(env.size, env)
            # The first move always reaches the network, so that no round is without a sample.
            rows = play_forced(self.network, timestep, live, picks) if steps else live
            seats = timestep.seat[rows]
            decided = self._act(only(timestep, rows), rows, picks) if len(rows) else None
            result = env.step(picks)
            if not np.isfinite(result.rewards).all():
                raise EnvironmentFault(f"{env.spec.name}: NaN or infinity in the reward at step {len(steps)}")
            steps.append(Step(rows, seats, decided, result.rewards.copy(), self.settings.gamma**result.duration))
            counts = count_picks(picks[live])
            fitness += result.rewards.sum(1)
            penalties[live] += penalty * np.maximum(counts - 1, 0)
            played += len(live)
            stats.picks += int(counts.sum())
            stats.decisions += len(live)
            stats.rejected += 0 if env.heuristic_mask else int(result.rejected[live].sum())
            if len(ended := live[result.done[live]]):
                results = self._note_results(ended, stats)
                fitness[ended] = env.spec.fitness(fitness[ended], results.metrics)
                live = live[~result.done[live]]
        stats.largest_reward = max(stats.largest_reward, *(float(np.abs(step.rewards).max()) for step in steps))
        return steps, fitness - penalties, played

    def _samples_of(self, steps: list[Step], fitness: np.ndarray) -> list[tuple[Samples, np.ndarray]]:
        """The round's decisions with their values, advantages and returns, and their streams."""
        imitates = self.settings.group_rule == "best"
        rule = best_of_group if imitates else group_advantages
        advantages = np.concatenate([rule(fitness[self.groups == group]) for group in np.unique(self.groups)])
        to_go = np.zeros_like(steps[0].rewards)
        returns = []
        for step in reversed(steps):
            to_go = step.rewards + step.discount[:, None] * to_go
            returns.append(to_go[step.rows, step.seats])
        rows = np.concatenate([step.rows for step in steps])
        seats = np.concatenate([step.seats for step in steps])
        decided = [step.decided for step in steps if step.decided]
        contexts = torch.cat([context for _, context in decided])
        samples = replace(
            Samples.concat([samples for samples, _ in decided]),
            advantages=self._tensor(advantages[rows]),
            returns=self._tensor(np.concatenate(returns[::-1])),
            weight=self._tensor(np.ones(len(rows))),
        )
        streams = rows * self.seats + seats
        if imitates:
            kept = np.flatnonzero(advantages[rows])
            index = torch.as_tensor(kept, device=contexts.device)
            samples = samples.take(index)
            contexts = contexts[index]
            streams = streams[kept]
        inputs = samples.actions.inputs
        values = torch.cat([self.network.critic(inputs.take(part), contexts[part]) for part in chunks(len(contexts))])
        return [(replace(samples, values=values), streams)]

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.network.device)
