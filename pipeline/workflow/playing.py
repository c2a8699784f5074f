"""A person against a saved policy, with or without tree search."""

from pathlib import Path
from typing import Any

import numpy as np

from pipeline.actions.picks import TYPE
from pipeline.data.policies import SavedPolicy
from pipeline.evaluation.players import PolicyPlayer
from pipeline.policy.actor import Actor
from pipeline.settings import require
from pipeline.tournament.roster import Roster
from pipeline.tournament.terminal import TerminalGame
from pipeline.workflow.job import Job

_ROW = np.array([0])


def play_against(job: Job, policy: SavedPolicy, *, seed: int, seat: int, record_path: Path | None) -> None:
    """A user's game is played in the general terminal, and a built-in one in its own."""
    environment = job.environment
    simulations = job.config.search.simulations
    with Roster(environment, games=1) as roster:
        searching = roster.searching(policy, simulations) if simulations else None
        if environment.codec is not None:
            require(record_path is None, f"{job.spec.name} has no format for records: leave out record=")
            with environment.make(1) as env:
                public = environment.information == "perfect" or len(job.spec.seats) == 1
                searcher = searching(env, seed) if searching else None
                return TerminalGame(env, PolicyPlayer(env, policy.decoder()), searcher, seat, public).play(seed)
        actor = Actor(policy.decoder(), 1, len(job.spec.seats), job.spec.name)
        options: dict[str, Any] = {"seed": seed, "seat": seat, "record_path": record_path}
        if searching:
            options["search"] = lambda env: int(searching(env, seed).act(env.observe(), _ROW)[0, 0, TYPE])
        environment.play(lambda timestep: actor.probabilities(timestep, _ROW)[0], **options)
