"""Rollouts: the policy plays for a fixed number of steps, and its decisions become training samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from pipeline.actions.observations import TimeStep
from pipeline.actions.picks import count_picks
from pipeline.envs.contract import BatchEnv, EpisodeStats, StepResult
from pipeline.envs.protocols import observe_for, refiner
from pipeline.errors import EnvironmentFault
from pipeline.evaluation.players import Player, no_picks, only
from pipeline.evaluation.seeds import Stream, stream, training_seeds
from pipeline.learn.batches import Batches, Sequences
from pipeline.learn.best_episode import keep_best
from pipeline.learn.gae import Timeline, estimate_advantages
from pipeline.learn.league import League, Role
from pipeline.learn.ranks import Ranks
from pipeline.learn.reward_scale import FirstReward
from pipeline.learn.settings import PPOSettings
from pipeline.policy.actor import Actor
from pipeline.policy.decisions import ActionBatch
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import RNNState
from pipeline.records import Array, Record
from pipeline.search.episodes import Episode

VALUE_BATCH = 1_024
"""The most states that the critic values in one call."""


@dataclass(frozen=True)
class Samples(Record):
    """N of the learner's decisions, on the device: a whole rollout, or a minibatch of one.

    actions     what was chosen, with the observations and masks that it was chosen under
    log_prob    float32 [N]     under the policy that collected the rollout
    values      float32 [N]     the critic's, at that time
    advantages  float32 [N]     by GAE. They are standardised before any loss sees them
    returns     float32 [N]     the critic's targets
    state       float32 [N, H]  a recurrent policy's hidden state before the decision
    weight      float32 [N]     an importance weight, which is 1 unless the decision was sampled before the last update
    index       int64 [N]       in a minibatch, each decision's position in the rollout
    """

    actions: ActionBatch
    log_prob: Array
    values: Array = None
    advantages: Array = None
    returns: Array = None
    state: Array = None
    weight: Array = None
    index: Array = None


@dataclass
class RolloutStats:
    """What a rollout saw, for the curves and for messages."""

    scores: list[np.ndarray] = field(default_factory=list)
    measures: dict[str, list[np.ndarray]] = field(default_factory=dict)
    picks: int = 0
    decisions: int = 0
    rejected: int = 0
    largest_reward: float = 0.0

    def metrics(self) -> dict[str, float]:
        metrics = {"picks_per_step": self.picks / max(self.decisions, 1), "illegal_actions": float(self.rejected)}
        if self.scores:
            metrics["episode_score"] = float(np.concatenate(self.scores).mean())
        return metrics | {f"env_{name}": float(np.nanmean(np.concatenate(own))) for name, own in self.measures.items()}


@dataclass(frozen=True)
class Rollout:
    """The samples of one update.

    stream  int64 [N]  equal for decisions that one agent made one after another in one episode
    steps              the environment steps of the run that it covers
    imitates           the samples are to be imitated, so their advantages are weights and are not standardised
    """

    samples: Samples
    stream: np.ndarray
    steps: range
    stats: RolloutStats
    batches: Batches
    imitates: bool = False

    def minibatches(self, rng: np.random.Generator | None = None) -> Iterator[tuple[Samples, RNNState | None]]:
        """One epoch, shuffled by `rng`. A recurrent policy gets whole sequences, with the state before each."""
        for index, rnn_state in self.batches.draw(rng):
            yield replace(self.samples.take(index), index=index), rnn_state


@dataclass
class RolloutBuffer:
    """T = `ppo.num_steps` steps of B environments, as they were played.

    timeline  the rewards, the values and the ends of episodes, for GAE
    learned   bool [T, B]       where the learner decided, and no opponent
    episode   int64 [T + 1, B]  how many episodes the row had finished before each step, and after the last
    decided   the learner's decisions at each step, with the encoder's outputs, which the critic reads
    """

    timeline: Timeline
    learned: np.ndarray
    episode: np.ndarray
    decided: list[tuple[Samples, Tensor]] = field(default_factory=list)


class Collector:
    """Collects rollouts. Episodes run on from one to the next. A reset takes no step, so none can enter a loss.

    This is all that one agent needs. `collectors.py` extends it to several agents, and to rows that lag.
    """

    def __init__(
        self,
        env: BatchEnv,
        decoder: Decoder,
        settings: PPOSettings,
        seed: int,
        expert: str | None,
        ranks: Ranks,
        pool_players: Sequence[Player] = (),
    ) -> None:
        self.env = env
        self.network = decoder.network
        self.settings = settings
        self.ranks = ranks
        self.seats = len(env.spec.seats)
        self.rng = stream(seed, Stream.EPISODES)
        self.generator = torch.Generator(self.network.device)
        self.generator.manual_seed(int(stream(seed, Stream.SAMPLING).integers(2**62)))
        opponents_rng = stream(seed, Stream.OPPONENTS)
        self.league = League(env, decoder, settings.opponents, expert, pool_players, opponents_rng, self.generator)
        self.actor = Actor(decoder, env.size, self.seats, env.spec.name)
        self.first_reward = FirstReward(self.network.critic.head, ranks, enabled=settings.normalise_returns)
        self.best_episode: Episode | None = None
        self.restart(np.arange(env.size))

    @torch.no_grad()
    def collect(self, start: int) -> Rollout:
        """The rollout from step `start` on. It outlasts `num_steps` only while some rank has nothing to learn from."""
        update = start // self.settings.steps_per_update
        self.league.rotate(update)
        stats = RolloutStats()
        parts: list[tuple[Samples, np.ndarray]] = []
        played = 0
        while not (played and all(self.ranks.gather(bool(parts)))):
            buffer = self._play(stats)
            parts += self._finish_samples(buffer, stats)
            played += 1
        samples = Samples.concat([samples for samples, _ in parts]) if parts[1:] else parts[0][0]
        streams = np.concatenate([own * len(parts) + number for number, (_, own) in enumerate(parts)])
        steps = range(update * self.settings.steps_per_update, (update + played) * self.settings.steps_per_update)
        return Rollout(samples, streams, steps, stats, self._batches(samples, streams))

    def restart(self, rows: np.ndarray) -> None:
        """Give up the episodes of these rows, between rollouts, and begin new ones."""
        self._begin_episodes(rows)

    def _play(self, stats: RolloutStats) -> RolloutBuffer:
        env = self.env
        steps = self.settings.num_steps
        timeline = Timeline.blank(steps, env.size, self.seats)
        buffer = RolloutBuffer(timeline, np.zeros((steps, env.size), bool), np.zeros((steps + 1, env.size), np.int64))
        for step in range(steps):
            timestep = observe_for(env, self.league.watching)
            picks = no_picks(env.size, env)
            rows = self._learners_rows(timestep, picks, timeline.seat[step])
            if len(rows):
                buffer.decided.append(self._act(only(timestep, rows), rows, picks))
            result = env.step(picks)
            self._store(timeline, step, result, rows, picks, stats)
            self._bootstrap(timeline, step, result)
            self._end_episodes(np.flatnonzero(result.done), stats)
            buffer.learned[step, rows] = True
            buffer.episode[step + 1] = buffer.episode[step] + result.done
        stats.largest_reward = max(stats.largest_reward, float(np.abs(timeline.rewards).max()))
        return buffer

    def _learners_rows(self, timestep: TimeStep, picks: np.ndarray, seats: np.ndarray) -> np.ndarray:
        """The rows in which the learner is to act. Writes who acts to `seats`, and any opponents' moves to `picks`."""
        seats[:] = timestep.seat
        return self.league.move(timestep, picks)

    def _act(self, timestep: TimeStep, rows: np.ndarray, picks: np.ndarray) -> tuple[Samples, Tensor]:
        """Sample the learner's actions into `picks`. The actor is `Decoder.decide` for NumPy arrays."""
        rnn_state = self.actor.memory(timestep, rows)
        chosen, decision = self.actor.decide(timestep, rows, self.generator, refiner(self.env, rows))
        picks[rows, : chosen.shape[1]] = chosen
        state = rnn_state.state if rnn_state else None
        return Samples(decision.actions, decision.log_prob, state=state), decision.context

    def _store(
        self,
        timeline: Timeline,
        step: int,
        result: StepResult,
        rows: np.ndarray,
        picks: np.ndarray,
        stats: RolloutStats,
    ) -> None:
        if not np.isfinite(result.rewards).all():
            raise EnvironmentFault(f"{self.env.spec.name}: NaN or infinity in the reward at step {self.actor.steps}")
        timeline.rewards[step, :, : self.seats] = result.rewards
        timeline.duration[step] = result.duration
        timeline.terminated[step] = result.terminated
        counts = count_picks(picks[rows])
        penalty = self.actor.decoder.decoding.settings.penalty_k
        timeline.rewards[step, rows, timeline.seat[step, rows]] -= penalty * np.maximum(counts - 1, 0)
        stats.picks += int(counts.sum())
        stats.decisions += len(rows)
        if not self.env.heuristic_mask:
            stats.rejected += int(result.rejected[rows].sum())

    def _bootstrap(self, timeline: Timeline, step: int, result: StepResult) -> None:
        """Value the next state wherever an episode is truncated, or the rollout ends in the middle of one."""
        last = step == self.settings.num_steps - 1
        self._value_next(timeline, step, ~result.terminated & (result.truncated | last))

    def _value_next(self, timeline: Timeline, step: int, cut: np.ndarray) -> None:
        if cut.any():
            rows = np.flatnonzero(cut)
            timestep = only(self.env.observe(), rows)
            timeline.next_seat[step, rows] = timestep.seat
            timeline.next_value[step, rows] = self.actor.value(timestep, rows).cpu().numpy()

    def _end_episodes(self, rows: np.ndarray, stats: RolloutStats) -> None:
        if len(rows):
            self._note_results(rows, stats)
            self._begin_episodes(rows)

    def _note_results(self, rows: np.ndarray, stats: RolloutStats) -> EpisodeStats:
        results = self.env.results(rows)
        self.league.record(rows, results.scores)
        mine = self.league.roles[rows] == Role.LEARNER
        stats.scores.append((results.scores * mine).sum(1) / (mine.sum(1) if self.env.spec.competitive else 1))
        for name in results.measures:
            stats.measures.setdefault(name, []).append(results.metrics[name])
        self.best_episode = keep_best(self.best_episode, self.env, rows, results)
        return results

    def _begin_episodes(self, rows: np.ndarray) -> None:
        self.env.reset(rows, training_seeds(self.rng, len(rows)))
        self.actor.reset_state(rows)
        self.league.seat(rows)

    def _finish_samples(self, buffer: RolloutBuffer, stats: RolloutStats) -> list[tuple[Samples, np.ndarray]]:
        """The decisions with their values, advantages and returns, and their streams."""
        # A new critic's values are noise, which would swamp tiny rewards. In that one rollout they count as 0.
        if self.first_reward.restarts_critic(stats.largest_reward):
            self._discard_values(buffer.timeline)
        samples = self._with_values(buffer) if buffer.decided else None
        advantages, known = self._advantages(buffer.timeline)
        return self._with_advantages(buffer, samples, advantages, known)

    def _discard_values(self, timeline: Timeline) -> None:
        timeline.next_value[:] = 0

    def _with_values(self, buffer: RolloutBuffer) -> Samples:
        """Join the decisions and value them. The critic runs only now, on batches that are worth a call."""
        samples = Samples.concat([samples for samples, _ in buffer.decided])
        contexts = torch.cat([context for _, context in buffer.decided])
        buffer.decided.clear()
        inputs = samples.actions.inputs
        values = torch.cat([self.network.critic(inputs.take(part), contexts[part]) for part in chunks(len(contexts))])
        buffer.timeline.values[buffer.learned] = values.cpu().numpy()
        return replace(samples, values=values)

    def _advantages(self, timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
        return estimate_advantages(timeline, float(self.settings.gamma), float(self.settings.gae_lambda))

    def _with_advantages(
        self, buffer: RolloutBuffer, samples: Samples | None, advantages: np.ndarray, known: np.ndarray
    ) -> list[tuple[Samples, np.ndarray]]:
        """With one agent every advantage is `known`. With several, a decision needs its agent's next one."""
        usable = buffer.learned & known
        if samples is None or not usable.any():
            return []
        samples = _kept(samples, known[buffer.learned])
        own = torch.as_tensor(advantages[usable], dtype=torch.float32, device=samples.values.device)
        samples = replace(samples, advantages=own, returns=own + samples.values, weight=torch.ones_like(own))
        episodes = buffer.episode[:-1] * self.env.size + np.arange(self.env.size)
        return [(samples, (episodes * self.seats + buffer.timeline.seat)[usable])]

    def _batches(self, samples: Samples, streams: np.ndarray) -> Batches:
        settings = self.settings
        sequences = None if samples.state is None else Sequences(streams, samples.state, settings.sequence_length)
        size = max(1, settings.minibatch_size // self.ranks.count)
        batches = Batches(len(streams), size, self.network.device, sequences)
        batches.agree(self.ranks)
        return batches


def chunks(length: int) -> list[slice]:
    """Slices of at most `VALUE_BATCH` that cover `length`."""
    return [slice(start, start + VALUE_BATCH) for start in range(0, length, VALUE_BATCH)]


def _kept(samples: Samples, keep: np.ndarray) -> Samples:
    """In place. Most of what goes is near the end, so few rows move."""
    if keep.all():
        return samples
    first = int(keep.argmin())
    kept = int(keep.sum())
    later = torch.as_tensor(np.flatnonzero(keep)[first:], device=samples.values.device)

    def close_gaps(array: Tensor) -> Tensor:
        array[first:kept] = array.index_select(0, later)
        return array[:kept]

    return samples.map(close_gaps)
