"""Plays the policy for a fixed number of steps and turns its decisions into training samples."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pipeline.actions.observations import Turn
from pipeline.actions.picks import count_picks
from pipeline.envs.contract import BatchEnv, Outcome, Unsupported
from pipeline.errors import EnvironmentFault
from pipeline.evaluation.players import no_picks, only
from pipeline.evaluation.seeds import training_seeds
from pipeline.learn.carry_over import CarryOver
from pipeline.learn.gae import Timeline, estimate_advantages
from pipeline.learn.league import League, Role
from pipeline.learn.ranks import ALONE, Ranks
from pipeline.learn.reward_scale import FirstReward
from pipeline.learn.samples import Rollout, Samples, Tally
from pipeline.learn.settings import PPOSettings
from pipeline.policy.actor import Actor
from pipeline.settings import require

VALUE_BATCH = 1_024


class FinalValues(NamedTuple):
    """The `values` of `seats` in `rows`, each [n], whose episodes were truncated at `step`."""

    step: int
    rows: np.ndarray
    seats: np.ndarray
    values: np.ndarray


@dataclass
class Span:
    """T = `ppo.num_steps` steps of B environments, as they were played.

    learned  bool [T, B]       where the learner decided
    episode  int64 [T + 1, B]  how many episodes the row had finished before each step, and after the last
    decided  the learner's decisions at each step, with the contexts that the critic reads
    """

    line: Timeline
    learned: np.ndarray
    episode: np.ndarray
    decided: list[tuple[Samples, Tensor]] = field(default_factory=list)
    final_values: list[FinalValues] = field(default_factory=list)


class Collector:
    """Episodes run on from one rollout to the next. A reset takes no step, so none can enter a loss.

    While a row is busy, the timeline gives its steps to an extra seat, from which nothing is learned.
    """

    def __init__(
        self,
        env: BatchEnv,
        actor: Actor,
        league: League,
        settings: PPOSettings,
        rng: np.random.Generator,
        generator: torch.Generator,
        ranks: Ranks = ALONE,
    ) -> None:
        self.env, self.actor, self.league, self.settings = env, actor, league, settings
        self.rng, self.generator, self.ranks = rng, generator, ranks
        self.carried = CarryOver(actor.decoder, settings)
        self.first_reward = FirstReward(actor.decoder.network.critic.head, ranks, enabled=settings.normalise_returns)
        self._begin_episodes(np.arange(env.size))

    def restart(self, rows: np.ndarray) -> None:
        """Give up the episodes of these rows, between rollouts, and begin new ones."""
        self.carried.drop(rows)
        self._begin_episodes(rows)

    @torch.no_grad()
    def collect(self, *, carry_over: bool = False) -> Rollout:
        """With `carry_over`, a decision whose seat has not come round again joins the rollout in which it does.

        Play then goes on until every rank has something to learn from. Without it, such a decision is left out.
        """
        tally = Tally()
        batches: list[tuple[Samples, np.ndarray]] = []
        spans = 0
        while True:
            spans += 1
            batches += self._assemble(self._play(tally), tally, carry_over)
            if all(self.ranks.gather(bool(batches))):
                break
            require(carry_over, f"ppo.num_steps={self.settings.num_steps} is too short: no seat finished a move")
        samples, streams = zip(*batches, strict=True)
        stream = np.concatenate([own * len(streams) + number for number, own in enumerate(streams)])
        return Rollout(Samples.concat(samples) if samples[1:] else samples[0], stream, tally, spans)

    def _begin_episodes(self, rows: np.ndarray) -> None:
        self.env.reset(rows, training_seeds(self.rng, len(rows)))
        self.actor.forget(rows)
        self.league.seat(rows)

    def _play(self, tally: Tally) -> Span:
        env, steps, seats = self.env, self.settings.num_steps, len(self.env.spec.seats)
        line = Timeline.blank(steps, env.size, seats + 1)
        span = Span(line, np.zeros((steps, env.size), bool), np.zeros((steps + 1, env.size), np.int64))
        for step in range(steps):
            turn, picks = env.observe_for(self.league.watching), no_picks(env.size, env)
            line.seat[step], busy = turn.seat, env.busy()
            rows = self.league.move(turn, picks)
            if busy is not None:
                line.seat[step, busy], rows = seats, rows[~busy[rows]]
            if len(rows):
                span.decided.append(self._decide(only(turn, rows), rows, picks))
            outcome = env.step(picks)
            self._note(line, step, outcome, rows, picks, tally)
            self._bootstrap(line, step, ~outcome.terminated & (outcome.truncated | (step == steps - 1)))
            self._value_every_seat(span, step, np.flatnonzero(outcome.truncated & ~outcome.terminated))
            self._finish(np.flatnonzero(outcome.done), tally)
            span.learned[step, rows] = True
            span.episode[step + 1] = span.episode[step] + outcome.done
        tally.largest_reward = max(tally.largest_reward, float(line.rewards.max()), -float(line.rewards.min()))
        return span

    def _decide(self, turn: Turn, rows: np.ndarray, picks: np.ndarray) -> tuple[Samples, Tensor]:
        memory = self.actor.memory(turn, rows)
        chosen, decision = self.actor.decide(turn, rows, self.generator, self.env.refiner(rows))
        picks[rows, : chosen.shape[1]] = chosen
        return Samples(decision.choices, decision.log_prob, state=memory.state if memory else None), decision.context

    def _note(
        self, line: Timeline, step: int, outcome: Outcome, rows: np.ndarray, picks: np.ndarray, tally: Tally
    ) -> None:
        if not np.isfinite(outcome.rewards).all():
            raise EnvironmentFault(f"{self.env.spec.name}: NaN or infinity in the reward at step {self.actor.steps}")
        line.rewards[step, :, :-1], line.duration[step] = outcome.rewards, outcome.duration
        line.terminated[step] = outcome.terminated
        counts = count_picks(picks[rows])
        penalty = self.actor.decoder.decoding.settings.penalty_k
        line.rewards[step, rows, line.seat[step, rows]] -= penalty * np.maximum(counts - 1, 0)
        tally.picks += int(counts.sum())
        tally.decisions += len(rows)
        if not self.env.heuristic_mask:
            tally.rejected += int(outcome.rejected[rows].sum())

    def _bootstrap(self, line: Timeline, step: int, cut: np.ndarray) -> None:
        """Values the seat that would act next."""
        if (busy := self.env.busy()) is not None:
            line.next_seat[step, cut & busy], cut = len(self.env.spec.seats), cut & ~busy
        if cut.any():
            rows = np.flatnonzero(cut)
            turn = only(self.env.observe(), rows)
            line.next_seat[step, rows] = turn.seat
            line.next_value[step, rows] = self.actor.value(turn, rows).cpu().numpy()

    def _value_every_seat(self, span: Span, step: int, truncated: np.ndarray) -> None:
        """Values each of the learner's seats on its own final observation. One that has left the game is worth 0."""
        if len(self.env.spec.seats) == 1 or not len(truncated):
            return
        rows, turns = [], []
        for seat in np.flatnonzero((self.league.roles[truncated] == Role.LEARNER).any(0)).tolist():
            try:
                present, turn = self.env.final_views(truncated, seat)
            except Unsupported:
                return
            if present.any():
                rows.append(truncated[present])
                turns.append(turn.copy())
        span.line.terminated[step, truncated] = True  # what lies beyond is paid as a last reward
        if turns:
            joined_rows, joined = np.concatenate(rows), Turn.concat(turns)
            values = [self.actor.value(joined.take(part), joined_rows[part]) for part in _slices(len(joined_rows))]
            span.final_values.append(FinalValues(step, joined_rows, joined.seat, torch.cat(values).cpu().numpy()))

    def _finish(self, rows: np.ndarray, tally: Tally) -> None:
        if not len(rows):
            return
        scores, mine = self.env.results(rows).scores, self.league.roles[rows] == Role.LEARNER
        tally.scores.append((scores * mine).sum(1) / (mine.sum(1) if self.env.spec.competitive else 1))
        self._begin_episodes(rows)

    def _assemble(self, span: Span, tally: Tally, carry_over: bool) -> list[tuple[Samples, np.ndarray]]:
        """The decisions that this span completes, its own and then carried ones, each with their streams."""
        line, gamma = span.line, float(self.settings.gamma)
        if self.first_reward.restarts_critic(tally.largest_reward):
            line.next_value[:] = 0
            span.final_values.clear()
        for step, rows, seats, values in span.final_values:
            line.rewards[step, rows, seats] += gamma ** line.duration[step, rows] * values
        samples = self._evaluate(span) if span.decided else None
        advantages, known = estimate_advantages(line, gamma, float(self.settings.gae_lambda))
        settled = self.carried.settle(line, advantages, ended=span.episode[-1] > 0)

        batches = []
        still_open = span.learned & ~known & (span.episode[:-1] == span.episode[-1])
        if samples is not None and carry_over and still_open.any():
            index = torch.as_tensor(np.flatnonzero(still_open[span.learned]), device=samples.values.device)
            step_of, row_of = np.nonzero(still_open)
            self.carried.hold(samples.take(index), step_of, row_of, line, advantages)
        if samples is not None and (usable := span.learned & known).any():
            samples = _kept(samples, known[span.learned])
            own = torch.as_tensor(advantages[usable], dtype=torch.float32, device=samples.values.device)
            samples = replace(samples, advantages=own, returns=own + samples.values, weight=torch.ones_like(own))
            stream = (span.episode[:-1] * self.env.size + np.arange(self.env.size)) * len(self.env.spec.seats)
            batches.append((samples, (stream + line.seat)[usable]))
        if settled is not None:  # their memories come from older weights, so each is a run of its own
            batches.append((settled, np.arange(len(settled.values))))
        return batches

    def _evaluate(self, span: Span) -> Samples:
        """Joins the decisions, and enters their values. The critic runs only now, on batches that are worth a call."""
        samples = Samples.concat([samples for samples, _ in span.decided])
        contexts = torch.cat([context for _, context in span.decided])
        span.decided.clear()
        critic, scene = self.actor.decoder.network.critic, samples.choices.scene
        values = torch.cat([critic(scene.take(part), contexts[part]) for part in _slices(len(contexts))])
        span.line.values[span.learned] = values.cpu().numpy()
        return replace(samples, values=values)


def _slices(length: int) -> list[slice]:
    return [slice(start, start + VALUE_BATCH) for start in range(0, length, VALUE_BATCH)]


def _kept(samples: Samples, keep: np.ndarray) -> Samples:
    """In place. Most of what goes is near the end, so few rows move."""
    if keep.all():
        return samples
    first, kept = int(keep.argmin()), int(keep.sum())
    later = torch.as_tensor(np.flatnonzero(keep)[first:], device=samples.values.device)

    def close_gaps(array: Tensor) -> Tensor:
        array[first:kept] = array.index_select(0, later)
        return array[:kept]

    return samples.map(close_gaps)
