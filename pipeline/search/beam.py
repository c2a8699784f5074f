"""Beam search: keep the likeliest beginnings of an episode, and of those that end, the fittest."""

from functools import reduce

import numpy as np
import torch

from pipeline.actions.observations import TimeStep
from pipeline.actions.picks import NO_PICK
from pipeline.envs.contract import BatchEnv, Unsupported
from pipeline.envs.protocols import Snapshots, refiner, required
from pipeline.evaluation.players import no_picks, only
from pipeline.policy.actor import Actor
from pipeline.policy.decoder import Decoder
from pipeline.search.episodes import Episode, better

SAMPLED_BRANCHES = 7
"""An action of several picks has too many values to list. It branches on the greedy one, and on this many samples."""


def beam_search(env: BatchEnv, decoder: Decoder, seed: int, generator: torch.Generator) -> Episode:
    """The beam is as wide as the batch, with a beginning in each row."""
    actor = Actor(decoder, env.size, len(env.spec.seats), env.spec.name)
    everyone = np.arange(env.size)
    env.reset(everyone, np.full(env.size, seed))
    log_probs = np.where(everyone == 0, 0.0, -np.inf)  # -inf marks a row that is spare: a copy, or finished
    played = no_picks(env.size, env)[:, None][:, :0]
    finished: list[Episode] = []
    while len(rows := np.flatnonzero(log_probs > -np.inf)):
        parents, picks, totals = _branches(env, actor, rows, log_probs, generator)
        order = _placed(parents[: env.size], env.size)
        spare = order < 0
        order[spare] = 0  # a row must play something, so it repeats the likeliest
        parents = parents[order]
        played = played[parents]
        _copy_rows(env, parents, seed, played)
        if actor.state is not None:
            actor.state = actor.state[parents]
        played = np.concatenate([played, picks[order, None]], 1)
        done = env.step(picks[order]).done
        if len(ended := np.flatnonzero(done)):
            results = env.results(ended)
            fitness = env.spec.fitness(results.scores.sum(1), results.metrics)
            finished.append(Episode(seed, played[ended[fitness.argmax()]], float(fitness.max())))
        log_probs = np.where(spare | done, -np.inf, totals[order])
    return reduce(better, finished)


def _branches(
    env: BatchEnv, actor: Actor, rows: np.ndarray, log_probs: np.ndarray, generator: torch.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ways on from `rows`, likeliest first: their rows, their picks and their log-probabilities from the start."""
    timestep = only(env.observe(), rows)
    network = actor.decoder.network
    if network.has_points or network.actions.per_segment:
        at, picks, own = _sampled_actions(env, actor, timestep, rows, generator)
    else:
        probs = actor.probabilities(timestep, rows)
        at, types = np.nonzero(timestep.action_mask.legal[:, 0] & (probs > 0))
        picks = np.stack([np.zeros_like(types), types], 1)[:, None]
        own = np.log(probs[at, types])
        if actor.state is not None:
            actor.decide(timestep, rows, None)
    totals = log_probs[rows[at]] + own
    order = np.argsort(-totals, kind="stable")
    return rows[at[order]], picks[order], totals[order]


def _sampled_actions(
    env: BatchEnv, actor: Actor, timestep: TimeStep, rows: np.ndarray, generator: torch.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Distinct actions for the rows: positions in `rows`, picks and log-probabilities. The memory moves on once."""
    before = actor.state
    picks = np.full((1 + SAMPLED_BRANCHES, len(rows), env.spec.actions.max_picks, 2), NO_PICK)
    log_probs = []
    for branch, own in enumerate(picks):
        actor.state = None if before is None else before.clone()
        chosen, decision = actor.decide(timestep, rows, generator if branch else None, refiner(env, rows))
        own[:, : chosen.shape[1]] = chosen
        log_probs.append(decision.log_prob.cpu().numpy())
    at = np.tile(np.arange(len(rows)), len(picks))
    picks = np.concatenate(list(picks))
    _, distinct = np.unique(np.column_stack([at, picks.reshape(len(at), -1)]), axis=0, return_index=True)
    return at[distinct], picks[distinct], np.concatenate(log_probs)[distinct]


def _placed(parents: np.ndarray, size: int) -> np.ndarray:
    """Which branch each row takes, or -1. A parent's likeliest branch stays in its row, and so needs no copy."""
    order = np.full(size, -1)
    rows, first = np.unique(parents, return_index=True)
    order[rows] = first
    others = np.setdiff1d(np.arange(len(parents)), first)
    order[np.flatnonzero(order < 0)[: len(others)]] = others
    return order


def _copy_rows(env: BatchEnv, parents: np.ndarray, seed: int, played: np.ndarray) -> None:
    """Give each row its parent's state: from a snapshot, or else by replaying `played`, [size, steps, K, 2]."""
    moved = np.flatnonzero(parents != np.arange(env.size))
    try:
        for parent in np.unique(parents[moved]).tolist():
            snapshot = required(env, Snapshots).snapshot(parent)
            for row in moved[parents[moved] == parent].tolist():
                required(env, Snapshots).restore(row, snapshot)
    except Unsupported:
        env.reset(np.arange(env.size), np.full(env.size, seed))
        for picks in played.swapaxes(0, 1):
            env.step(picks)
