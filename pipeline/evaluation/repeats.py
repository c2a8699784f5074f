"""Finds out, before they are played, that more seeds would only repeat the first one's episodes.

Equal episodes alone never show that, since an environment's randomness may show in one episode of a thousand.
So the environment must also start every seed from the same state, and draw no random number afterwards.
"""

from collections import defaultdict
from functools import cached_property

import numpy as np

from pipeline.envs.contract import BatchEnv, Unsupported
from pipeline.envs.external.randomness import draws_random_numbers, resets_to_one_state
from pipeline.evaluation.matches import Match, play_match
from pipeline.evaluation.openings import opening_length
from pipeline.evaluation.players import ExpertPlayer, Player
from pipeline.evaluation.seeds import validation_seeds

TRIAL_SEEDS = 3
OPENING_TRIALS = 4


def opening_for(*players: Player) -> int:
    """How many random moves their games begin with: none, unless one of them always plays itself the same game."""
    env = players[0].env
    repeating = any(play_match(env, player, validation_seeds(OPENING_TRIALS)).only_repeats for player in players)
    return opening_length(env) if repeating else 0


class RepeatFinder:
    """Decides whether a match on one batch and one list of seeds would only repeat itself.

    It remembers what rules repeats out, so a random environment pays once.
    """

    def __init__(self, env: BatchEnv, seeds: np.ndarray) -> None:
        self.env = env
        self.seeds = seeds
        self._ruled_out: set[bool] = set()  # by whether an expert played

    def trial(self, challenger: Player, opponent: Player | None = None) -> Match | None:
        """The match on the first few seeds, if every other seed would repeat it. Otherwise None."""
        players = [player for player in (challenger, opponent) if player]
        scripted = any(isinstance(player, ExpertPlayer) for player in players)
        if len(self.seeds) <= TRIAL_SEEDS or scripted in self._ruled_out:
            return None
        if not all(player.deterministic for player in players):
            return None
        try:
            match = self._try(challenger, opponent)
        except Unsupported:
            match = None
        if match is None:
            self._ruled_out.add(scripted)
        return match

    def _try(self, challenger: Player, opponent: Player | None) -> Match | None:
        """The cheapest evidence comes first."""
        first = self.seeds[:TRIAL_SEEDS]
        if not resets_to_one_state(self.env, 0, first):
            return None
        played = defaultdict(list)

        def note_picks(episodes: np.ndarray, picks: np.ndarray) -> None:
            for episode, decision in zip(episodes.tolist(), picks, strict=True):
                played[episode].append(decision)

        match = play_match(self.env, challenger, first, opponent, note_picks=note_picks)
        if not match.only_repeats:
            return None
        seats = range(len(self.env.spec.seats))
        # The first seed's episodes are numbered by the challenger's seat.
        for episode in range(match.digests.shape[1]):
            players = [challenger if opponent is None or seat == episode else opponent for seat in seats]
            experts = {seat: player.name for seat, player in enumerate(players) if isinstance(player, ExpertPlayer)}
            if draws_random_numbers(self.env, 0, int(first[0]), np.stack(played[episode]), experts):
                return None
        return match if self._all_start_alike else None

    @cached_property
    def _all_start_alike(self) -> bool:
        return resets_to_one_state(self.env, 0, self.seeds)
