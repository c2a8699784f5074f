"""Plays given seeds to the end. Among rivals, each seed is played with the challenger in every seat."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.sparse import csr_array

from pipeline.actions.constraints import PickRules, first_illegal
from pipeline.actions.observations import TimeStep
from pipeline.actions.picks import NO_PICK, POINT, TYPE
from pipeline.envs.contract import BatchEnv, EpisodeStats
from pipeline.envs.protocols import observe_for, refiner
from pipeline.evaluation.digests import digest_decisions, extend
from pipeline.evaluation.openings import play_opening
from pipeline.evaluation.players import Player, ask, no_picks, only

WHOLE_TEAM = -1
"""In place of a seat's index: the challenger plays every seat."""
MIX_STEPS = 200
"""The action mix is kept step by step up to here; later steps share the last row."""


@dataclass(frozen=True)
class Match:
    """The results of one player, the challenger, on a list of seeds.

    Only an audited match has `digests`, `mix` and `decisions`.

    scores   [seeds]                       a team's total, or the mean over the seats taken in turn
    metrics  [episodes, scored seats]      each of the environment's own, by name
    measures                               the names of those that are the user's own
    digests  uint64 [seeds, seats taken]   equal for episodes with the same observations, masks, picks and rewards
    mix      sparse int [steps, types]     how often each type was picked at each step of an episode
    outcomes [seeds]                       among rivals: the share of them that it outscored, where a tie counts half
    parts                                  where it met several opponents, the match against each
    """

    scores: np.ndarray
    metrics: dict[str, np.ndarray]
    digests: np.ndarray
    mix: csr_array
    episodes: int
    decisions: int
    illegal_actions: int
    measures: tuple[str, ...] = ()
    outcomes: np.ndarray = field(default_factory=lambda: np.empty(0))
    parts: Mapping[str, "Match"] = field(default_factory=dict)

    @classmethod
    def pooled(cls, parts: Mapping[str, "Match"]) -> "Match":
        """Matches on the same seeds as one, in which a seed's score is its mean over the opponents."""
        first, *others = matches = list(parts.values())
        if not others:
            return first
        for match in matches:
            match.mix.resize(max(each.mix.shape for each in matches))
        return replace(
            first,
            scores=np.mean([match.scores for match in matches], 0),
            metrics={name: np.concatenate([match.metrics[name] for match in matches]) for name in first.metrics},
            digests=np.hstack([match.digests for match in matches]),
            mix=sum((match.mix for match in others), first.mix),
            episodes=sum(match.episodes for match in matches),
            decisions=sum(match.decisions for match in matches),
            illegal_actions=sum(match.illegal_actions for match in matches),
            outcomes=np.mean([match.outcomes for match in matches], 0),
            parts=parts,
        )

    @property
    def distinct_episodes(self) -> int:
        """A game counts once for each side that the challenger took in it."""
        return sum(len(np.unique(column)) for column in self.digests.T)

    @property
    def only_repeats(self) -> bool:
        """Whether every seed after the first gave the first one's episodes again."""
        return len(self.digests) > 1 and bool((self.digests == self.digests[0]).all())

    def repeated(self, seeds: int) -> "Match":
        """A match of `only_repeats`, as it would be on this many seeds."""
        played = len(self.scores)
        per_seed = self.episodes // played
        mix = self.mix.copy()
        mix.data = mix.data // played * seeds
        return Match(
            scores=np.full(seeds, self.scores[0]),
            metrics={name: np.tile(values[:per_seed], (seeds, 1)) for name, values in self.metrics.items()},
            digests=np.tile(self.digests[0], (seeds, 1)),
            mix=mix,
            episodes=per_seed * seeds,
            decisions=self.decisions // played * seeds,
            illegal_actions=self.illegal_actions // played * seeds,
            measures=self.measures,
            outcomes=self.outcomes[:1].repeat(seeds),
        )


def share_beaten(scores: np.ndarray, mine: np.ndarray) -> np.ndarray:
    """[n]: the share of its rivals that a seat outscored, where a tie counts half. `mine`, bool [n, S], marks it."""
    margins = scores[mine][:, None] - scores
    return 0.5 + 0.5 * np.sign(margins).sum(1) / (scores.shape[1] - 1)


def play_match(
    env: BatchEnv,
    challenger: Player,
    seeds: np.ndarray,
    opponent: Player | None = None,
    *,
    opening: int = 0,
    audit: bool = True,
    advance: Callable[[float], None] | None = None,
    note_picks: Callable[[np.ndarray, np.ndarray], None] | None = None,
) -> Match:
    """Play every seed to the end of its episode, `env.size` episodes at a time.

    `opponent` fills the other seats of a competitive game. Without one, the challenger takes all at once.
    The first `opening` moves are random, and the same in each of a seed's episodes.

    `audit` tests every pick against its mask, and digests every episode.
    `note_picks` is told at each step the numbers of the episodes under way, [n], and their picks, [n, K, 2].
    """
    seats = np.array([WHOLE_TEAM]) if opponent is None else np.arange(len(env.spec.seats))
    tally = _Tally(env, np.tile(seats, len(seeds)))
    episode = np.full(env.size, -1)  # the number of each row's episode, or -1
    step = np.zeros(env.size, np.int64)
    started = 0
    idle = np.arange(env.size)
    while True:
        rows = idle[: len(tally.seat) - started]
        if len(rows):
            episode[rows] = started + np.arange(len(rows))
            step[rows] = 0
            started += len(rows)
            env.reset(rows, seeds[episode[rows] // len(seats)])
            for player in filter(None, (challenger, opponent)):
                player.reset_state(rows)
        active = episode >= 0
        if not active.any():
            return tally.match(len(seeds))
        seat = tally.seat[episode, None]
        challenger_seats = (seat == WHOLE_TEAM) | (seat == np.arange(len(env.spec.seats)))  # bool [size, S]
        opponent_reads = opponent is not None and opponent.reads_observations
        observed_seats = np.where(challenger_seats, challenger.reads_observations, opponent_reads)
        timestep = observe_for(env, observed_seats)
        picks = no_picks(env.size, env)
        deciding = active & (step >= opening)
        for row in np.flatnonzero(active & ~deciding).tolist():
            play_opening(env, timestep, row, seeds[episode[row] // len(seats)], step[row], picks)
        challenger_acts = deciding & challenger_seats[np.arange(env.size), timestep.seat]
        rows = np.flatnonzero(challenger_acts)
        live = np.flatnonzero(active)
        ask(challenger, timestep, rows, picks)
        if opponent is not None:
            ask(opponent, timestep, np.flatnonzero(deciding & ~challenger_acts), picks)
        if note_picks:
            note_picks(episode[live], picks[live])
        if audit:
            tally.digest(episode[live], digest_decisions(only(timestep, live), picks[live]))
            if len(rows):
                tally.note(timestep, rows, picks[rows], step[rows])
        step_result = env.step(picks)
        if audit:
            tally.digest(episode[live], step_result.rewards[live])
        if not env.heuristic_mask:
            tally.illegal_actions += int(step_result.rejected[rows].sum())
        step += 1
        idle = np.flatnonzero(active & step_result.done)
        if len(idle):
            tally.finish(episode[idle], env.results(idle))
            episode[idle] = -1
            if advance:
                advance(tally.finished / len(tally.seat))


class _Tally:
    """What a match has shown so far. `seat` is the challenger's in each episode."""

    def __init__(self, env: BatchEnv, seat: np.ndarray) -> None:
        self.env = env
        self.seat = seat
        self.types = env.spec.actions.layout.size
        self.scores = np.zeros((len(seat), len(env.spec.seats)))
        self.metrics: dict[str, np.ndarray] = {}
        self.measures: dict[str, None] = {}
        self.digests = np.zeros(len(seat), np.uint64)
        self.picked = Counter[int]()  # by step * types + type
        self.finished = 0
        self.decisions = 0
        self.illegal_actions = 0
        self.longest = 0

    def digest(self, episodes: np.ndarray, values: np.ndarray) -> None:
        """Add one row of `values` to the hash of each episode."""
        self.digests[episodes] = extend(self.digests[episodes], values)

    def note(self, timestep: TimeStep, rows: np.ndarray, picks: np.ndarray, step: np.ndarray) -> None:
        """Audit the challenger's picks in `rows`, and count them for the action mix."""
        rules = PickRules.of(self.env.spec.actions)
        faults = first_illegal(only(timestep, rows).action_mask, rules, picks, refiner(self.env, rows))
        self.illegal_actions += int((faults >= 0).sum())
        self.decisions += len(rows)
        self.longest = max(self.longest, int(step.max()) + 1)
        row, position = np.nonzero((picks[..., POINT] != NO_PICK) & (faults < 0)[:, None])
        cells = step[row].clip(max=MIX_STEPS - 1) * self.types + picks[row, position, TYPE]
        self.picked.update(cells.tolist())

    def finish(self, episodes: np.ndarray, results: EpisodeStats) -> None:
        """Record the scores and metrics of episodes that have ended."""
        self.finished += len(episodes)
        self.scores[episodes] = results.scores
        self.measures |= dict.fromkeys(results.measures)
        self.digest(episodes, self.scores[episodes])
        for name, values in results.metrics.items():
            if name not in self.metrics:
                self.metrics[name] = np.full_like(self.scores, np.nan if name in results.measures else 0)
            self.metrics[name][episodes] = values

    def match(self, seeds: int) -> Match:
        """The finished match, from the challenger's side."""
        scores = self.scores
        metrics = self.metrics
        outcomes = np.empty(0)
        if self.seat[0] != WHOLE_TEAM:
            mine = np.arange(scores.shape[1]) == self.seat[:, None]
            metrics = {name: values[mine][:, None] for name, values in metrics.items()}
            outcomes = share_beaten(scores, mine).reshape(seeds, -1).mean(1)
            best_rival = np.where(mine, -np.inf, scores).max(1, keepdims=True)
            scores = scores[mine][:, None]
            metrics["first_place"] = (scores > best_rival).astype(float)
        return Match(
            scores=scores.sum(1).reshape(seeds, -1).mean(1),
            metrics=metrics,
            digests=self.digests.reshape(seeds, -1),
            mix=self._mix(),
            episodes=len(self.seat),
            decisions=self.decisions,
            illegal_actions=self.illegal_actions,
            measures=tuple(self.measures),
            outcomes=outcomes,
        )

    def _mix(self) -> csr_array:
        cells = np.fromiter(self.picked.keys(), np.int64)
        counts = np.fromiter(self.picked.values(), np.int64)
        return csr_array((counts, np.divmod(cells, self.types)), shape=(min(self.longest, MIX_STEPS), self.types))
