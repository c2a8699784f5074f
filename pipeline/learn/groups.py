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

from pipeline.actions.observations import TimeStep
from pipeline.actions.picks import count_picks
from pipeline.envs.contract import StepResult
from pipeline.envs.protocols import observe_for
from pipeline.errors import EnvironmentFault
from pipeline.evaluation.players import no_picks, only, play_forced
from pipeline.evaluation.seeds import training_seeds
from pipeline.learn.league import Role
from pipeline.learn.rollout import Collector, Rollout, RolloutStats, Samples, chunks


def group_of_rows(rows: int, group_size: int) -> np.ndarray:
    """int [rows]: each row's group. Rows that are left over make some groups larger."""
    return np.arange(rows) * max(1, rows // group_size) // rows


def group_advantages(fitness: np.ndarray) -> np.ndarray:
    """For the plays of one group: each one's distance from their mean, in their standard deviations."""
    return (fitness - fitness.mean()) / fitness.std() if np.ptp(fitness) else np.zeros_like(fitness)


def duplicate_advantages(returns: np.ndarray) -> np.ndarray:
    """For the plays of one deal among rivals: each one's distance from their mean.

    Dividing by their deviation would make a deal with little at stake count as much as one with a lot.
    """
    return returns - returns.mean()


def best_of_group(fitness: np.ndarray) -> np.ndarray:
    """For the plays of one group: 1 for the first of the best, and 0 for the rest."""
    return 1.0 * (np.arange(len(fitness)) == fitness.argmax())


class Step(NamedTuple):
    """One step of the batch: who the network decided for, and what the step paid.

    rows, seats  int [n]
    decided      their samples, with the encoder's outputs. None if the network had no move to make
    rewards      [B, S]
    discount     [B]
    penalties    [B, S]    what `multi_action.penalty_k` charges for the learner's picks
    done         bool [B]
    """

    rows: np.ndarray
    seats: np.ndarray
    decided: tuple[Samples, Tensor] | None
    rewards: np.ndarray
    discount: np.ndarray
    penalties: np.ndarray
    done: np.ndarray


class Round(NamedTuple):
    """One episode in every row.

    fitness  [B, S]  what each seat's plays are compared by. The seats of a team share theirs
    played           the number of environment steps
    """

    steps: list[Step]
    fitness: np.ndarray
    played: int


class GroupCollector(Collector):
    """Plays rounds of whole episodes, with `group_size` adjacent rows on each seed.

    Plays are compared by the environment's objective or, without one, by their undiscounted returns.
    Among rivals a group is a duplicate deal: the learner has the same seat and opponents, and only its return counts.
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
        self.league.rotate(start // size)
        stats = RolloutStats()
        parts: list[tuple[Samples, np.ndarray]] = []
        stop = start
        while stop // size == start // size or not all(self.ranks.gather(bool(parts))):
            found, played = self._collect_round(stats)
            parts += found
            stop += sum(self.ranks.gather(played))
        samples = Samples.concat([samples for samples, _ in parts]) if parts[1:] else parts[0][0]
        streams = np.concatenate([own * len(parts) + number for number, (_, own) in enumerate(parts)])
        imitates = self.settings.group_rule == "best"
        return Rollout(samples, streams, range(start, stop), stats, self._batches(samples, streams), imitates)

    def _collect_round(self, stats: RolloutStats) -> tuple[list[tuple[Samples, np.ndarray]], int]:
        """One round's samples with their streams, if the learner had a move, and its environment steps."""
        steps, fitness, played = self._play_round(stats)
        return self._samples_of(steps, fitness) if any(step.decided for step in steps) else [], played

    def _play_round(self, stats: RolloutStats) -> Round:
        env = self.env
        live = np.arange(env.size)
        env.reset(live, training_seeds(self.rng, self.groups[-1] + 1)[self.groups])
        self.actor.reset_state(live)
        self.league.seat(live, self.groups)
        self.league.opening[:] = 0  # a random opening would differ between the plays of a group
        returns = np.zeros((env.size, self.seats if env.spec.competitive else 1))
        penalties = np.zeros((env.size, self.seats))
        steps: list[Step] = []
        played = 0
        while len(live):
            # The learner's first move always reaches the network, so that no round is without a sample.
            skips_forced = any(step.decided for step in steps)
            step = self._play_step(live, stats, skips_forced=skips_forced)
            steps.append(step)
            returns += self._by_side(step.rewards)
            penalties += step.penalties
            played += len(live)
            if len(ended := live[step.done[live]]):
                results = self._note_results(ended, stats)
                if not env.spec.competitive:
                    returns[ended, 0] = env.spec.fitness(returns[ended, 0], results.metrics)
                live = live[~step.done[live]]
        stats.largest_reward = max(stats.largest_reward, *(float(np.abs(step.rewards).max()) for step in steps))
        return Round(steps, np.broadcast_to(returns - self._by_side(penalties), penalties.shape), played)

    def _by_side(self, amounts: np.ndarray) -> np.ndarray:
        """From [B, S]: each rival's own amount, or a team's total as [B, 1]."""
        return amounts if self.env.spec.competitive else amounts.sum(1, keepdims=True)

    def _play_step(self, live: np.ndarray, stats: RolloutStats, *, skips_forced: bool = True) -> Step:
        """One move in each of the `live` rows, by the learner or by an opponent."""
        env = self.env
        picks = no_picks(env.size, env)
        timestep, learners = self._move_others(live, picks)
        rows = play_forced(self.network, timestep, learners, picks) if skips_forced else learners
        seats = timestep.seat[rows]
        decided = self._act(only(timestep, rows), rows, picks) if len(rows) else None
        counts = count_picks(picks[learners])
        penalties = np.zeros((env.size, self.seats))
        penalty = self.actor.decoder.decoding.settings.penalty_k
        penalties[learners, timestep.seat[learners]] = penalty * np.maximum(counts - 1, 0)
        result = self._step_env(picks)
        stats.picks += int(counts.sum())
        stats.decisions += len(learners)
        stats.rejected += 0 if env.heuristic_mask else int(result.rejected[learners].sum())
        discount = self.settings.gamma**result.duration
        return Step(rows, seats, decided, result.rewards.copy(), discount, penalties, result.done)

    def _move_others(self, live: np.ndarray, picks: np.ndarray) -> tuple[TimeStep, np.ndarray]:
        """Write the opponents' moves to `picks`. Returns the time step, and the `live` rows where the learner acts."""
        is_live = np.zeros(self.env.size, bool)
        is_live[live] = True
        timestep = observe_for(self.env, self.league.watching & is_live[:, None])
        # The league is told that the other rows wait for the learner, so that no opponent is asked about them.
        seats = np.where(is_live, timestep.seat, (self.league.roles == Role.LEARNER).argmax(1))
        learners = self.league.move(replace(timestep, seat=seats), picks)
        return timestep, learners[is_live[learners]]

    def _step_env(self, picks: np.ndarray) -> StepResult:
        result = self.env.step(picks)
        if not np.isfinite(result.rewards).all():
            raise EnvironmentFault(f"{self.env.spec.name}: NaN or infinity in the reward at step {self.actor.steps}")
        return result

    def _play_advantages(self, fitness: np.ndarray) -> np.ndarray:
        """[B, S]: the advantage of each seat's play in each row."""
        rule = duplicate_advantages if self.env.spec.competitive else group_advantages
        if self.settings.group_rule == "best":
            rule = best_of_group
        groups = np.split(fitness, np.flatnonzero(np.diff(self.groups)) + 1)
        return np.concatenate([np.stack([rule(seat) for seat in group.T], 1) for group in groups])

    def _samples_of(self, steps: list[Step], fitness: np.ndarray) -> list[tuple[Samples, np.ndarray]]:
        """The round's decisions with their values, advantages and returns, and their streams."""
        to_go = np.zeros_like(steps[0].rewards)
        returns = []
        for step in reversed(steps):
            to_go = step.rewards + step.discount[:, None] * to_go
            returns.append(to_go[step.rows, step.seats])
        rows = np.concatenate([step.rows for step in steps])
        seats = np.concatenate([step.seats for step in steps])
        advantages = self._play_advantages(fitness)[rows, seats]
        decided = [step.decided for step in steps if step.decided]
        contexts = torch.cat([context for _, context in decided])
        samples = replace(
            Samples.concat([samples for samples, _ in decided]),
            advantages=self._tensor(advantages),
            returns=self._tensor(np.concatenate(returns[::-1])),
            weight=self._tensor(np.ones(len(rows))),
        )
        streams = rows * self.seats + seats
        if self.settings.group_rule == "best":
            kept = np.flatnonzero(advantages)
            if not len(kept):  # an opponent ended the best plays before the learner had moved
                return []
            index = torch.as_tensor(kept, device=contexts.device)
            samples = samples.take(index)
            contexts = contexts[index]
            streams = streams[kept]
        return [(replace(samples, values=self._values(samples, contexts)), streams)]

    def _values(self, samples: Samples, contexts: Tensor) -> Tensor:
        inputs = samples.actions.inputs
        return torch.cat([self.network.critic(inputs.take(part), contexts[part]) for part in chunks(len(contexts))])

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.network.device)
