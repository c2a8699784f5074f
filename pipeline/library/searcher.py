"""Tree search in a game that the caller steps."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from pipeline.deploy.policy import Policy, load_policy
from pipeline.envs.contract import Environment
from pipeline.envs.external.branching_batch import BranchingBatch
from pipeline.envs.external.codec import Codec
from pipeline.envs.views import AECView, GymView
from pipeline.errors import InputError
from pipeline.library.arguments import merge_settings, set_up
from pipeline.library.caller import caller_left_alone
from pipeline.library.calls import PathLike, reading_settings
from pipeline.search.fairness import open_simulator
from pipeline.search.tree_player import TreeSearch
from pipeline.settings import require
from pipeline.tournament.roster import guide_of


class Searcher:
    """A policy that looks ahead by tree search. It tries its moves in spare instances, so close it when done.

    Args:
        policy: A `Policy`, or a saved one's folder.
        env: As for `train`. It must build the game with the same wrappers as the one that `act` is given.
        simulations: For each move.
        seed: Seeds the redrawing of what is hidden.
        config: Any settings, such as `{"env.information": "perfect"}`.
    """

    def __init__(
        self,
        policy: Policy | PathLike,
        env: Any,
        simulations: int = 128,
        *,
        seed: int = 0,
        config: Mapping[str, Any] | None = None,
    ) -> None:
        require(simulations, "simulations must be at least 1")
        saved = (policy if isinstance(policy, Policy) else load_policy(policy)).saved
        settings = merge_settings(config, {"search.simulations": simulations})
        if saved.codec and not isinstance(env, Environment):  # the spare instances stay beside the game
            settings["env.workers"] = 0
        self._codec = Codec.from_json(saved.codec) if saved.codec else None
        with caller_left_alone():
            environment = set_up(env, settings, beneath=reading_settings(saved.header, env)).environment
            saved.header.require_fit(environment.spec, Path("the policy"))
            guide = guide_of(saved)
            self._simulator = open_simulator(environment, 1)
        self._search = TreeSearch(self._simulator, guide, simulations, np.random.default_rng(seed), sample=False)

    def act(self, game: Any) -> Any:
        """The action for the agent whose turn it is in `game`, a PettingZoo AEC game, which is left as it is."""
        (action,) = self._search.choose([self._state_of(game)])
        return action if self._codec is None else self._codec.action(np.array([[0, action]]))

    def close(self) -> None:
        self._simulator.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _state_of(self, game: Any) -> Any:
        batch = self._simulator.batch
        if isinstance(batch, BranchingBatch):
            return batch.state_of(game, self._simulator.copying)
        view = getattr(game, "unwrapped", None)
        if not isinstance(view, AECView | GymView):
            raise InputError(f"act takes the Gymnasium or PettingZoo view of {batch.spec.name}, got {game!r:.80}")
        require(not view.game.over, "the game is over")
        return self._simulator.copy(view.game.batch, np.array([0]))[0]
