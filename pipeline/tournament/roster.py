"""Turns players' names into players."""

from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from pipeline.actions.constraints import PickRules
from pipeline.actions.observations import TimeStep
from pipeline.data.checkpoints import read_checkpoint
from pipeline.data.headers import read_manifest
from pipeline.data.named_code import announce_code
from pipeline.data.policies import SavedPolicy, policy_of_checkpoint
from pipeline.deploy.policy import Policy
from pipeline.envs.contract import BatchEnv, Environment
from pipeline.evaluation.arena import best_expert
from pipeline.evaluation.functions import FunctionPlayer
from pipeline.evaluation.players import Player, PlayerFactory, policy_player, random_player, scripted_player
from pipeline.evaluation.seeds import Stream, stream
from pipeline.policy.actor import Actor
from pipeline.references import locate_player
from pipeline.search.fairness import open_simulator
from pipeline.search.simulator import Simulator
from pipeline.search.tree_player import Guide, TreePlayer, TreeSearch, no_guide
from pipeline.settings import require
from pipeline.tournament.names import EXPERT, PlayerName

GAMES_AT_ONCE = 128
"""How many games one tree search has under way. More would gain little, and each holds a tree."""


class Roster:
    """Makes the players of one environment. It owns the simulator that those who search share, so close it."""

    def __init__(self, environment: Environment, games: int = GAMES_AT_ONCE) -> None:
        self.environment = environment
        self.games = min(games, GAMES_AT_ONCE)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "simulator" in vars(self):
            self.simulator.close()

    @cached_property
    def simulator(self) -> Simulator:
        return open_simulator(self.environment, self.games)

    def factory(self, name: PlayerName, *, greedy: bool = True) -> PlayerFactory:
        """Loads what the name stands for, and raises `InputError` if that cannot play here.

        A policy that is not `greedy` samples its moves.
        """
        if name.kind == "random":
            return random_player
        if name.kind == "scripted":
            best = name.target == EXPERT and best_expert(self.environment, PickRules.of(self.environment.spec.actions))
            return partial(scripted_player, best or name.target)
        if name.kind == "lookahead":
            return self._searching(no_guide, name.simulations, sample=True)
        found = self.load(name)
        if not isinstance(found, SavedPolicy):
            require(not name.simulations, f"{name.text} cannot search: it is a function, and no policy")
            return lambda env, seed: FunctionPlayer(env, name.target, adapted=self.environment.codec is not None)
        if name.simulations:
            return self.searching(found, name.simulations, sample=not greedy)
        return partial(policy_player, found.decoder(), greedy)

    def load(self, name: PlayerName) -> Any:
        """The `SavedPolicy` or the function that a name of kind `stored` or `code` stands for."""
        found = _read(Path(name.target)) if name.kind == "stored" else locate_player(name.target, Policy)
        found = found.saved if isinstance(found, Policy) else found
        if isinstance(found, SavedPolicy):
            found.header.require_fit(self.environment.spec, Path(name.target))
        return found

    def searching(self, policy: SavedPolicy, simulations: int, *, sample: bool = False) -> PlayerFactory:
        """Tree search with a policy's moves and values."""
        return self._searching(guide_of(policy), simulations, sample=sample)

    def _searching(self, guide: Guide, simulations: int, *, sample: bool) -> PlayerFactory:
        simulator = self.simulator

        def make(env: BatchEnv, seed: int) -> Player:
            return TreePlayer(env, TreeSearch(simulator, guide, simulations, stream(seed, Stream.MATCH), sample=sample))

        return make


def guide_of(policy: SavedPolicy) -> Guide:
    """A policy's logits and values. A clone's critic was never trained, so its values count as 0."""
    require(policy.network.recurrence is None, "tree search cannot use a recurrent policy: set policy.recurrent=false")
    actor = Actor(policy.decoder(), 1, 1, policy.header.spec.name)
    trained = policy.training.get("stage") != "bc"

    def guide(timestep: TimeStep) -> tuple[np.ndarray, np.ndarray]:
        logits, values = actor.logits_and_values(timestep)
        return logits, values * trained

    return guide


def _read(path: Path) -> SavedPolicy:
    if path.is_dir():
        announce_code({"policy": read_manifest(path, "policy")[1]["policy"]}, path)
        return SavedPolicy.load(path)
    header, content = read_checkpoint(path)
    announce_code({"policy": content["header"]["config"]["policy"]}, path)
    return policy_of_checkpoint(header, content, path)
