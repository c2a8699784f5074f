"""A user's function from (observation, mask) to an action, as a player."""

import numpy as np

from pipeline.actions.constraints import PickRules, first_illegal
from pipeline.actions.observations import TimeStep
from pipeline.actions.picks import POINT, TYPE
from pipeline.envs.contract import BatchEnv
from pipeline.envs.protocols import Experts, refiner, required
from pipeline.errors import EnvironmentFault
from pipeline.evaluation.players import Player, no_picks
from pipeline.references import locate_player


class FunctionPlayer(Player):
    """Asks the function that `reference` names, and refuses an illegal move, which would pass for a lost game.

    In a user's environment, which is `adapted`, the function gets that environment's own observations.
    In a built-in one it gets those of its PettingZoo view, and returns an index.
    """

    reads_observations = True

    def __init__(self, env: BatchEnv, reference: str, *, adapted: bool) -> None:
        super().__init__(env)
        self.reference = reference
        self.adapted = adapted
        self.rules = PickRules.of(env.spec.actions)

    def act(self, timestep: TimeStep, rows: np.ndarray) -> np.ndarray:
        if self.adapted:
            picks = required(self.env, Experts).expert(self.reference, rows, self.rules)
        else:
            picks = self._ask_directly(timestep, rows)
        masks = timestep.action_mask.take(rows)
        illegal = first_illegal(masks, self.rules, picks, refiner(self.env, rows)) >= 0
        if illegal.any():
            row = illegal.argmax()
            legal = np.flatnonzero(masks.legal[row].any(0)).tolist()
            raise EnvironmentFault(
                f"the player {self.reference} chose action {picks[row, 0, TYPE]}, but the mask allows {legal!s:.200}"
            )
        return picks

    def _ask_directly(self, timestep: TimeStep, rows: np.ndarray) -> np.ndarray:
        function = locate_player(self.reference)
        picks = no_picks(len(rows), self.env)
        picks[:, 0, POINT] = 0
        for position, row in enumerate(rows):
            mask = timestep.action_mask.legal[row, 0].copy()
            seen = {"observation": timestep.observation.features[row].copy(), "action_mask": mask.astype(np.int8)}
            try:
                picks[position, 0, TYPE] = function(seen, mask)
            except Exception as error:
                raise EnvironmentFault(f"the player {self.reference} gave no action index: {error!r}") from error
        return picks
