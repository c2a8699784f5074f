"""Best-of-N: play each seed several times, and keep its best episode."""

import numpy as np

from pipeline.actions.observations import TimeStep
from pipeline.evaluation.matches import play_match
from pipeline.evaluation.players import Player, PolicyPlayer, no_picks
from pipeline.search.episodes import Episode, better


def play_once(player: Player, seeds: np.ndarray) -> list[Episode]:
    """One episode for each seed."""
    batches = np.split(seeds, range(player.env.size, len(seeds), player.env.size))
    return [episode for batch in batches for episode in _best_of_batch(player, batch, 1)]


def best_of(player: PolicyPlayer, best: Episode, plays: int, rounds: int) -> Episode:
    """The fittest of `best` and further `plays` of its seed.

    The plays are shared among `rounds`. Round r begins with the first r / `rounds` of the best episode so far.
    """
    for number, share in enumerate(np.diff(np.linspace(0, plays, rounds + 1).round().astype(int))):
        for size in _batches(share, player.env.size):
            opening = best.picks[: len(best.picks) * number // rounds]
            best = better(best, _best_of_batch(AfterOpening(player, opening), np.array([best.seed]), size)[0])
    return best


class AfterOpening(Player):
    """Plays the picks of `opening`, [steps, K, 2], and then as the policy does. All its episodes start together."""

    reads_observations = True

    def __init__(self, policy: PolicyPlayer, opening: np.ndarray) -> None:
        super().__init__(policy.env)
        self.policy = policy
        self.opening = iter(opening)

    def act(self, timestep: TimeStep, rows: np.ndarray) -> np.ndarray:
        planned = next(self.opening, None)
        if planned is None:
            return self.policy.act(timestep, rows)
        if self.policy.actor.state is not None:  # a memory must see the opening too
            self.policy.act(timestep, rows)
        picks = no_picks(len(rows), self.env)
        picks[:] = planned
        return picks

    def reset_state(self, rows: np.ndarray) -> None:
        self.policy.reset_state(rows)


def _batches(plays: int, size: int) -> list[int]:
    return [min(size, plays - done) for done in range(0, plays, size)]


def _best_of_batch(player: Player, seeds: np.ndarray, plays: int) -> list[Episode]:
    steps: list[tuple[np.ndarray, np.ndarray]] = []
    match = play_match(
        player.env, player, seeds.repeat(plays), audit=False, note_picks=lambda *step: steps.append(step)
    )
    episodes, picks = map(np.concatenate, zip(*steps, strict=True))
    fitness = player.env.spec.fitness(match.scores, match.metrics)
    winners = fitness.reshape(-1, plays).argmax(1) + plays * np.arange(len(seeds))
    return [
        Episode(int(seed), picks[episodes == at], float(fitness[at])) for seed, at in zip(seeds, winners, strict=True)
    ]
