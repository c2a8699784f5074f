"""Records a player's episodes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pipeline.actions.observations import TimeStep
from pipeline.data.trajectories import Steps
from pipeline.envs.contract import BatchEnv, Environment
from pipeline.envs.protocols import MaskCallback, required
from pipeline.evaluation.players import Player, ask, no_picks
from pipeline.evaluation.repeats import RepeatFinder

BYTES_PER_STEP = 2**20
MOST_ROWS = 256


def recording_size(environment: Environment, episodes: int) -> int:
    """How many episodes to record at once, so that a shard stays small however large an observation is."""
    with environment.make(1) as env:
        env.reset(np.array([0]), np.array([0]))
        size = sum(array.nbytes for _, array in env.observe().arrays())
    return environment.most_rows(max(1, min(MOST_ROWS, episodes, BYTES_PER_STEP // size)))


def record_episodes(env: BatchEnv, player: Player, seeds: np.ndarray) -> Iterator[Steps]:
    """Play an episode for each seed, with `player` in every seat. Yields a shard for each batch of them.

    Where every seed is known to repeat the first, its episode is copied. The copies keep the set's size, and
    with it the number of optimiser steps in an epoch of cloning.
    """
    if not RepeatFinder(env, seeds).trial(player):
        yield from _play(env, player, seeds)
        return
    (first,) = _play(env, player, seeds[:1])
    length = len(first.episode)
    for start in range(0, len(seeds), env.size):
        episodes = np.arange(start, min(start + env.size, len(seeds)))
        copies = first.take(np.tile(np.arange(length), len(episodes)))
        yield replace(copies, episode=np.repeat(episodes, length))


def label_episodes(env: BatchEnv, player: Player, expert: Player, seeds: np.ndarray) -> Iterator[Steps]:
    """DAgger's demonstrations: the states that `player` reaches, with the picks that `expert` would make in them."""
    return _play(env, player, seeds, expert)


def _play(env: BatchEnv, player: Player, seeds: np.ndarray, expert: Player | None = None) -> Iterator[Steps]:
    for start in range(0, len(seeds), env.size):
        rows = np.arange(min(env.size, len(seeds) - start))
        env.reset(rows, seeds[start + rows])
        player.reset_state(rows)
        parts = []
        timestep = env.observe()
        step = 0
        while len(rows):
            picks = no_picks(env.size, env)
            ask(player, timestep, rows, picks)
            labels = picks if expert is None else no_picks(env.size, env)
            if expert is not None:
                ask(expert, timestep, rows, labels)
            steps = _steps(env, timestep, rows, labels[rows], start, step)
            steps.require_legal(env.spec.actions)
            step_result = env.step(picks)
            steps.rewards[:] = step_result.rewards[rows]
            steps.terminated[:] = step_result.terminated[rows]
            parts.append(steps)
            timestep = env.observe()
            step += 1
            done = step_result.done[rows]
            if done.any():
                parts.append(_steps(env, timestep, rows[done], None, start, step))
            rows = rows[~done]
        shard = Steps.concat(parts)
        yield shard.take(np.argsort(shard.episode, kind="stable"))


def _steps(
    env: BatchEnv, timestep: TimeStep, rows: np.ndarray, picks: np.ndarray | None, start: int, step: int
) -> Steps:
    """One step of these rows, with no rewards yet. Without picks, the rows that hold the final observation."""
    count = len(rows)
    final = picks is None
    timestep = timestep.take(rows)
    # No value is estimated from a stored state, so what a truncation withholds is not kept.
    timestep = replace(timestep, action_mask=replace(timestep.action_mask, withheld=None))
    picks = no_picks(count, env) if picks is None else picks
    refined = None
    if env.spec.actions.refined:
        refined = np.zeros((count, picks.shape[1], *timestep.action_mask.legal.shape[1:]), bool)
        for k in range(0 if final else picks.shape[1]):
            refined[:, k] = required(env, MaskCallback).refine(rows, picks[:, :k])
    return Steps(
        timestep,
        picks,
        episode=start + rows,
        step=np.full(count, step),
        rewards=np.zeros((count, len(env.spec.seats))),
        terminated=np.zeros(count, bool),
        final=np.full(count, final),
        refined=refined,
    )
