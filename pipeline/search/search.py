"""Finds the best episode of each seed, by whichever searches the settings ask for."""

from collections.abc import Callable
from itertools import count

import numpy as np
import torch

from pipeline.envs.contract import Environment
from pipeline.evaluation.players import PolicyPlayer
from pipeline.policy.decoder import Decoder
from pipeline.policy.layers import copy_of
from pipeline.search.beam import beam_search
from pipeline.search.episodes import Episode, better
from pipeline.search.sampling import best_of, play_once
from pipeline.search.settings import SearchSettings

MOST_ROWS = 128


def search(
    environment: Environment,
    decoder: Decoder,
    seeds: np.ndarray,
    settings: SearchSettings,
    advance: Callable[[float], None] = lambda share: None,
    known: Callable[[Episode], Episode] = lambda episode: episode,
) -> list[Episode]:
    """For each seed, the fittest of the greedy play, the beam and the samples. It is the same at every call.

    `known` may swap a greedy episode for a better one that is already at hand.
    """
    generator = torch.Generator(decoder.network.device).manual_seed(0)
    with environment.make(environment.most_rows(min(len(seeds), MOST_ROWS))) as env:
        found = play_once(PolicyPlayer(env, decoder), seeds)
    found = list(map(known, found))
    total = len(seeds) * (bool(settings.beam) + bool(settings.samples))
    done = count(1)
    if settings.beam:
        with environment.make(settings.beam) as env:
            for index, best in enumerate(found):
                found[index] = better(best, beam_search(env, decoder, best.seed, generator))
                advance(next(done) / total)
    if settings.samples:
        softened = Decoder(copy_of(decoder.network), decoder.decoding)
        softened.network.soften(settings.temperature)
        with environment.make(environment.most_rows(min(-(-settings.samples // settings.rounds), MOST_ROWS))) as env:
            player = PolicyPlayer(env, softened, generator)
            for index, best in enumerate(found):
                found[index] = best_of(player, best, settings.samples, settings.rounds)
                advance(next(done) / total)
    return found
