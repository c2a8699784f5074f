"""Search within a job: the player `search`, and the solutions that `plan` and a run hand to the user."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from pipeline.console import progress_bar, say
from pipeline.data.policies import SavedPolicy
from pipeline.envs.contract import Environment, Unsupported
from pipeline.errors import MaskwrightError
from pipeline.evaluation.matches import Match
from pipeline.evaluation.seeds import episode_count, evaluation_seeds
from pipeline.report.wording import number
from pipeline.search.episodes import Episode, better
from pipeline.search.search import search
from pipeline.search.settings import SearchSettings
from pipeline.search.solutions import Solution, replay, solution_of
from pipeline.settings import require
from pipeline.workflow.job import Job

FIXED_INSTANCE_ROUNDS = 20
FORESIGHT = "This environment may draw random numbers as it goes, so the actions suit this seed's draws alone."


def best_episodes(
    job: Job, policy: SavedPolicy, seeds: np.ndarray, settings: SearchSettings | None = None
) -> list[Episode]:
    """The best that training met or search finds, for each seed of the test environment."""
    require(not job.spec.competitive, f"cannot plan: the seats of {job.spec.name} are rivals")
    job.require_searchable()
    job.require_splits(policy.network.settings, "test")
    environment = job.environment.split("test")
    known = partial(_with_training_best, environment, policy)
    with progress_bar("search") as advance:
        return search(environment, policy.decoder(), seeds, settings or job.config.search, advance, known)


def search_player(job: Job, policy: SavedPolicy, *, fixed: bool) -> tuple[str, Match, float, Episode]:
    """The player's name, its replayed match, its seconds an episode, and its first episode.

    A `fixed` instance, the same for every seed, is searched once.
    If it has items or an objective, and no search is set, it gets the episodes that evaluation did not need.
    Search that can foresee a seed's random draws is no policy, so it is named `search_bound`.
    """
    environment = job.environment.split("test")
    count = 1 if fixed else episode_count(environment, min(job.config.search.episodes, job.config.evaluation.episodes))
    settings = job.config.search
    if not settings.enabled and (policy.network.items or job.spec.objective):
        settings = replace(settings, samples=job.config.evaluation.episodes, rounds=FIXED_INSTANCE_ROUNDS)
    began = time.perf_counter()
    episodes = best_episodes(job, policy, evaluation_seeds(count), settings)
    seconds = (time.perf_counter() - began) / count
    foresight = any(environment.draws_after_reset(each.seed, each.picks) for each in episodes)
    match = replay(environment, episodes, job.config.ppo.num_envs)
    return "search_bound" if foresight else "search", match, seconds, episodes[0]


def _with_training_best(environment: Environment, policy: SavedPolicy, episode: Episode) -> Episode:
    """Training's best episode, if it is better and plays just the same on this seed. Otherwise `episode`."""
    kept = Episode.from_json(policy.training.get("best_episode"))
    if kept is None or better(episode, kept) is episode or not environment.is_same_instance(kept.seed, episode.seed):
        return episode
    kept = replace(kept, seed=episode.seed)
    try:
        replay(environment, [kept], rows=1)
    except MaskwrightError:  # the environment's settings have changed since
        return episode
    return kept


def hand_over(environment: Environment, episode: Episode, folder: Path, name: str = "solution") -> None:
    """Write an episode in the environment's own plan format, or else as `name.json`, and say what it reached."""
    try:
        return say(environment.export_plan(episode.seed, episode.picks, folder))
    except Unsupported:
        solution = solution_of(environment, episode)
    path = folder / f"{name}.json"
    solution.save(path)
    say(f"{path}: {in_words(environment, solution)}.")


def in_words(environment: Environment, solution: Solution) -> str:
    """What a solution reached, and how that was proved."""
    objective = environment.spec.objective
    name, value = (objective.name, solution.metrics[objective.name]) if objective else ("score", solution.score)
    return f"{name} {number(value)} in {len(solution.actions):,} actions, replayed to prove it"
