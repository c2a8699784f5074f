"""Plays given seeds to the end. Among rivals, each seed is played with the challenger in every seat."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pipeline.actions.constraints import PickRules, first_illegal
from pipeline.actions.observations import Turn
from pipeline.actions.picks import NO_PICK, POINT, TYPE
from pipeline.envs.contract import BatchEnv, Results
from pipeline.evaluation.players import Player, ask, no_picks

WHOLE_TEAM = -1
MIX_STEPS = 200
"""The action mix is kept step by step up to here; later steps share the last row."""


@dataclass(frozen=True)
class Match:
    """The challenger's side of a match.

    scores   [seeds]                    a team's total, or the mean over the seats taken in turn
    figures  [episodes, scored seats]   each of the environment's own, by name
    mix      int [steps, types]         how often each type was picked at each step of an episode
    """

    scores: np.ndarray
    figures: dict[str, np.ndarray]
    mix: np.ndarray
    episodes: int
    decisions: int
    illegal_actions: int


def play_match(
    env: BatchEnv,
    challenger: Player,
    seeds: np.ndarray,
    opponent: Player | None = None,
    *,
    audit: bool = True,
    advance: Callable[[float], None] | None = None,
) -> Match:
    """`opponent` fills the other seats of a competitive game. `audit` tests every pick against its mask."""
    seats = np.arange(len(env.spec.seats)) if env.spec.competitive else np.array([WHOLE_TEAM])
    tally = _Tally(env, np.tile(seats, len(seeds)))
    episode = np.full(env.size, -1)
    step = np.zeros(env.size, np.int64)
    started, idle = 0, np.arange(env.size)
    while True:
        rows = idle[: len(tally.seat) - started]
        if len(rows):
            episode[rows], step[rows] = started + np.arange(len(rows)), 0
            started += len(rows)
            env.reset(rows, seeds[episode[rows] // len(seats)])
            for player in filter(None, (challenger, opponent)):
                player.forget(rows)
        active = episode >= 0
        if not active.any():
            return tally.match(len(seeds))
        held = (tally.seat[episode, None] == WHOLE_TEAM) | (tally.seat[episode, None] == np.arange(len(env.spec.seats)))
        watching = np.where(held, challenger.reads_observations, opponent is not None and opponent.reads_observations)
        turn, picks = env.observe_for(watching), no_picks(env.size, env)
        own = active & held[np.arange(env.size), turn.seat]
        rows = np.flatnonzero(own)
        ask(challenger, turn, rows, picks)
        if opponent is not None:
            ask(opponent, turn, np.flatnonzero(active & ~own), picks)
        if audit and len(rows):
            tally.note(turn, rows, picks[rows], step[rows])
        outcome = env.step(picks)
        if not env.heuristic_mask:
            tally.illegal_actions += int(outcome.rejected[rows].sum())
        step += 1
        idle = np.flatnonzero(active & outcome.done)
        if len(idle):
            tally.finish(episode[idle], env.results(idle))
            episode[idle] = -1
            if advance:
                advance(tally.finished / len(tally.seat))


class _Tally:
    def __init__(self, env: BatchEnv, seat: np.ndarray) -> None:
        self.env, self.seat = env, seat
        self.scores = np.zeros((len(seat), len(env.spec.seats)))
        self.figures: dict[str, np.ndarray] = {}
        self.mix = np.zeros((MIX_STEPS, env.spec.actions.layout.size), np.int64)
        self.finished = self.decisions = self.illegal_actions = self.longest = 0

    def note(self, turn: Turn, rows: np.ndarray, picks: np.ndarray, step: np.ndarray) -> None:
        rules = PickRules.of(self.env.spec.actions)
        faults = first_illegal(turn.offer.take(rows), rules, picks, self.env.refiner(rows))
        self.illegal_actions += int((faults >= 0).sum())
        self.decisions += len(rows)
        self.longest = max(self.longest, int(step.max()) + 1)
        row, position = np.nonzero((picks[..., POINT] != NO_PICK) & (faults < 0)[:, None])
        np.add.at(self.mix, (step[row].clip(max=MIX_STEPS - 1), picks[row, position, TYPE]), 1)

    def finish(self, episodes: np.ndarray, results: Results) -> None:
        self.finished += len(episodes)
        self.scores[episodes] = results.scores
        for name, values in results.figures.items():
            if name not in self.figures:
                self.figures[name] = np.zeros_like(self.scores)
            self.figures[name][episodes] = values

    def match(self, seeds: int) -> Match:
        scores, figures = self.scores, self.figures
        if self.env.spec.competitive:
            mine = np.arange(scores.shape[1]) == self.seat[:, None]
            figures = {name: values[mine][:, None] for name, values in figures.items()}
            best_rival = np.where(mine, -np.inf, scores).max(1, keepdims=True)
            scores = scores[mine][:, None]
            figures["first_place"] = (scores > best_rival).astype(float)
        by_seed = scores.sum(1).reshape(seeds, -1).mean(1)
        return Match(by_seed, figures, self.mix[: self.longest], len(self.seat), self.decisions, self.illegal_actions)
