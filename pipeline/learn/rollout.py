"""Plays the policy for a fixed number of steps and turns its decisions into training samples."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch

from pipeline.actions.observations import Turn
from pipeline.actions.picks import count_picks
from pipeline.envs.contract import BatchEnv, Outcome
from pipeline.errors import EnvironmentFault
from pipeline.evaluation.players import no_picks, only
from pipeline.evaluation.seeds import training_seeds
from pipeline.learn.gae import Timeline, estimate_advantages
from pipeline.learn.league import League, Role
from pipeline.learn.settings import PPOSettings
from pipeline.policy.actor import Actor
from pipeline.policy.decisions import Choices, Distributions
from pipeline.records import Array, Record
from pipeline.settings import require

VALUE_BATCH = 1_024


@dataclass(frozen=True)
class Samples(Record):
    """N decisions on the device. `state` is the memory before each, `anchor` the clone's view of each."""

    choices: Choices
    log_prob: Array
    values: Array = None
    advantages: Array = None
    returns: Array = None
    state: Array = None
    anchor: Distributions | None = None


@dataclass
class Tally:
    """What a rollout saw, for the curves."""

    scores: list[np.ndarray] = field(default_factory=list)
    picks: int = 0
    decisions: int = 0
    rejected: int = 0


@dataclass(frozen=True)
class Rollout:
    """`stream` [N] is equal for the decisions of one seat in one episode."""

    samples: Samples
    stream: np.ndarray
    tally: Tally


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
    ) -> None:
        self.env, self.actor, self.league, self.settings = env, actor, league, settings
        self.rng, self.generator = rng, generator
        self.restart(np.arange(env.size))

    def restart(self, rows: np.ndarray) -> None:
        self.env.reset(rows, training_seeds(self.rng, len(rows)))
        self.actor.forget(rows)
        self.league.seat(rows)

    @torch.no_grad()
    def collect(self) -> Rollout:
        env, steps, seats = self.env, self.settings.num_steps, len(self.env.spec.seats)
        line, tally = Timeline.blank(steps, env.size, seats + 1), Tally()
        learned, episode = np.zeros((steps, env.size), bool), np.zeros((steps + 1, env.size), np.int64)
        parts = []
        for step in range(steps):
            turn, picks = env.observe_for(self.league.watching), no_picks(env.size, env)
            line.seat[step], busy = turn.seat, env.busy()
            rows = self.league.move(turn, picks)
            if busy is not None:
                line.seat[step, busy], rows = seats, rows[~busy[rows]]
            if len(rows):
                parts.append(self._decide(only(turn, rows), rows, picks))
            outcome = env.step(picks)
            self._note(line, step, outcome, rows, picks, tally)
            self._bootstrap(line, step, ~outcome.terminated & (outcome.truncated | (step == steps - 1)))
            self._finish(np.flatnonzero(outcome.done), tally)
            learned[step, rows], episode[step + 1] = True, episode[step] + outcome.done
        stream = (episode[:-1] * env.size + np.arange(env.size)) * seats + line.seat
        return self._assemble(parts, line, learned, stream, tally)

    def _decide(self, turn: Turn, rows: np.ndarray, picks: np.ndarray) -> tuple[Samples, torch.Tensor]:
        memory = self.actor.memory(turn, rows)
        chosen, decision = self.actor.decide(turn, rows, self.generator, self.env.refiner(rows))
        picks[rows, : chosen.shape[1]] = chosen
        return Samples(decision.choices, decision.log_prob, state=memory.state if memory else None), decision.context

    def _evaluate(self, samples: Samples, contexts: torch.Tensor) -> Samples:
        """The critic runs once the rollout is over, on batches that are worth a call."""
        critic, scene = self.actor.decoder.network.critic, samples.choices.scene
        spans = [slice(start, start + VALUE_BATCH) for start in range(0, len(contexts), VALUE_BATCH)]
        return replace(samples, values=torch.cat([critic(scene.take(span), contexts[span]) for span in spans]))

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
        if (busy := self.env.busy()) is not None:
            line.next_seat[step, cut & busy], cut = len(self.env.spec.seats), cut & ~busy
        if cut.any():
            rows = np.flatnonzero(cut)
            turn = only(self.env.observe(), rows)
            line.next_seat[step, rows] = turn.seat
            line.next_value[step, rows] = self.actor.value(turn, rows).cpu().numpy()

    def _finish(self, rows: np.ndarray, tally: Tally) -> None:
        if not len(rows):
            return
        scores, mine = self.env.results(rows).scores, self.league.roles[rows] == Role.LEARNER
        tally.scores.append((scores * mine).sum(1) / (mine.sum(1) if self.env.spec.competitive else 1))
        self.restart(rows)

    def _assemble(
        self,
        parts: list[tuple[Samples, torch.Tensor]],
        line: Timeline,
        learned: np.ndarray,
        stream: np.ndarray,
        tally: Tally,
    ) -> Rollout:
        if parts:
            decided, contexts = zip(*parts, strict=True)
            samples = self._evaluate(Samples.concat(decided), torch.cat(contexts))
            line.values[learned] = samples.values.cpu().numpy()
        advantages, known = estimate_advantages(line, float(self.settings.gamma), float(self.settings.gae_lambda))
        usable = learned & known
        require(usable.any(), f"ppo.num_steps={self.settings.num_steps} is too short: no seat finished a move")
        device = samples.values.device
        if not known[learned].all():
            samples = _kept(samples, known[learned])
        gains = torch.as_tensor(advantages[usable], dtype=torch.float32, device=device)
        return Rollout(replace(samples, advantages=gains, returns=gains + samples.values), stream[usable], tally)


def _kept(samples: Samples, keep: np.ndarray) -> Samples:
    """In place. Most of what goes is near the end, so few rows move."""
    first, count = int(keep.argmin()), int(keep.sum())
    later = torch.as_tensor(np.flatnonzero(keep)[first:], device=samples.values.device)

    def close_gaps(array: torch.Tensor) -> torch.Tensor:
        array[first:count] = array.index_select(0, later)
        return array[:count]

    return samples.map(close_gaps)
