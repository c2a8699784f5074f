"""Gymnasium and PettingZoo views of any `Environment` with a fixed number of points, over a batch of one.

An observation holds `observation`, `points` where they have features, and `action_mask`: the legal first
picks, int8 [points * types]. With one point and one pick, an action is an index. Otherwise it is an array
[K, 2] padded with -1, a list of (point, type) pairs and legacy ids, one legacy id, or a `Sequence`.
"""

import warnings
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils.seeding import np_random
from pettingzoo import AECEnv

from pipeline.actions.constraints import ActionMask, PickRules, first_mask, random_picks
from pipeline.actions.layout import ActionSpec
from pipeline.actions.observations import TimeStep
from pipeline.actions.picks import NO_PICK, CandidateIndex, Sequence, pack
from pipeline.envs.contract import SEED_LIMIT, Environment, StepResult
from pipeline.envs.protocols import Drawing, refiner, required
from pipeline.errors import IllegalActionError
from pipeline.settings import require

RENDER_MODES = ["html"]
_RANGES = {"float32": (-np.inf, np.inf), "uint8": (0, 255), "int8": (0, 1)}
_ROW = np.zeros(1, np.int64)


class Picks(spaces.MultiDiscrete):
    """Decisions as int64 [K, 2]: rows of (point, type), padded with -1."""

    def __init__(self, actions: ActionSpec, points: int) -> None:
        choices = np.tile([points + 1, actions.layout.size + 1], (actions.max_picks, 1))
        super().__init__(choices, start=np.full_like(choices, NO_PICK))
        self._actions = actions
        self._table = (1, points, actions.layout.size)

    def sample(self, mask: Any = None, probability: Any = None) -> np.ndarray:
        """A decision of one pick, or of as many as are required: a mask vouches only for the first."""
        legal = np.ones(self._table, bool) if mask is None else np.reshape(mask, self._table).astype(bool)
        weights = None if probability is None else np.reshape(probability, self._table)
        count = max(1, self._actions.min_picks)
        rules = replace(PickRules.of(self._actions), min_picks=count, max_picks=count)
        picks = random_picks(ActionMask(legal), rules, self.np_random, weights=weights)
        return pack(picks, self._actions.max_picks)[0]


class SingleGame:
    """A batch of one behind the interface of a single environment, which both views share.

    `timestep` is the current time step, and `mask`, bool [P, T], holds its legal first picks.
    """

    def __init__(self, environment: Environment) -> None:
        self.spec = environment.spec
        self.batch = environment.make(1)
        self.reset(0, np.random.default_rng(0))
        actions = self.spec.actions
        self._discrete = len(self.mask) == actions.min_picks == actions.max_picks == 1

    @property
    def seat(self) -> str:
        """The name of the agent to act."""
        return self.spec.seats[self.timestep.seat[0]]

    @property
    def candidates(self) -> CandidateIndex:
        """What legacy ids count at this step."""
        return CandidateIndex.from_mask(self.mask)

    def action_space(self) -> spaces.Space:
        """`Discrete` for one point and one pick, and otherwise `Picks`."""
        actions = self.spec.actions
        return spaces.Discrete(actions.layout.size) if self._discrete else Picks(actions, len(self.mask))

    def observation_space(self) -> spaces.Dict:
        """A `Box` for each array of `observation()`."""
        parts: dict[str, spaces.Space] = {}
        for name, array in self.observation().items():
            low, high = _RANGES[array.dtype.name]
            parts[name] = spaces.Box(low, high, array.shape, array.dtype.type)
        return spaces.Dict(parts)

    def observation(self) -> dict[str, np.ndarray]:
        """Copies of the features, the flat action mask and any point features."""
        seen = self.timestep.observation
        parts = {"observation": seen.features[0].copy(), "action_mask": self.mask.ravel().astype(np.int8)}
        return parts if seen.points is None else parts | {"points": seen.points[0].copy()}

    def reset(self, seed: int | None, rng: np.random.Generator) -> None:
        """Start an episode. A seed gives the episode that it gives in a batch; without one, `rng` draws it."""
        episode = rng.integers(SEED_LIMIT) if seed is None else seed % SEED_LIMIT
        self.batch.reset(_ROW, np.array([episode], np.int64))
        self.over = False
        self._look()

    def step(self, action: Any) -> StepResult:
        """Play an action in any of the module's forms. Raises `IllegalActionError` for an illegal one."""
        if self.over:
            raise gymnasium.error.ResetNeeded("the episode is over: call reset")
        step_result = self.batch.step(self._picks(action))
        self.over = bool(step_result.done[0])
        self._look()
        return step_result

    def scores(self) -> dict[str, float]:
        """Each agent's score in the episode that has just ended."""
        return dict(zip(self.spec.seats, self.batch.results(_ROW).scores[0].tolist(), strict=True))

    def _look(self) -> None:
        self.timestep: TimeStep = self.batch.observe().copy()
        refine = refiner(self.batch, _ROW) if self.timestep.action_mask.legal.any() else None
        self.mask = first_mask(self.timestep.action_mask, self.spec.actions, refine)[0]

    def _picks(self, action: Any) -> np.ndarray:
        if isinstance(action, Sequence):
            if action.agent != self.seat:
                raise IllegalActionError(f"the sequence is for {action.agent}, but {self.seat} is to act")
            return pack([action.resolve(self.candidates)])
        entries = action.tolist() if isinstance(action, np.ndarray | np.generic) else action
        if isinstance(entries, int):
            entries = [(0, entries) if self._discrete else entries]
        if not isinstance(entries, list | tuple) or not all(map(_is_pick, entries)):
            raise IllegalActionError(f"an action is made of ids and (point, type) pairs, got {action!r}")
        return pack([Sequence(self.seat, list(entries)).resolve(self.candidates)])


def _is_pick(entry: Any) -> bool:
    if isinstance(entry, list | tuple | np.ndarray):
        return np.shape(entry) == (2,) and all(isinstance(part, int | np.integer) for part in entry)
    return isinstance(entry, int | np.integer)


def _checked(render_mode: str | None) -> str | None:
    require(render_mode in (None, *RENDER_MODES), f"render_mode must be None or 'html', got {render_mode!r}")
    return render_mode


class GymView(gymnasium.Env):
    """An `Environment` as a `gymnasium.Env`.

    One player takes every seat, and is paid a team's whole reward or a rival seat's own.

    Gymnasium's tools step with unmasked samples. So an illegal action changes nothing, warns, and gives its
    cause in `info["illegal_action"]`; with `strict` it raises `IllegalActionError`.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": 1}  # noqa: RUF012

    def __init__(self, environment: Environment, *, strict: bool = False, render_mode: str | None = None):
        self.game = SingleGame(environment)
        self.strict = strict
        self.render_mode = _checked(render_mode)
        self.action_space = self.game.action_space()
        self.observation_space = self.game.observation_space()

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        self.game.reset(seed, self.np_random)
        return self.game.observation(), {"seat": self.game.seat}

    def step(self, action: Any) -> tuple[dict, float, bool, bool, dict]:
        game = self.game
        seat = self.game.timestep.seat[0]
        try:
            step_result = game.step(action)
        except IllegalActionError as error:
            if self.strict:
                raise
            warnings.warn("an illegal action was not played: see info['illegal_action']", stacklevel=2)
            return game.observation(), 0.0, False, False, {"seat": game.seat, "illegal_action": str(error)}
        rewards = step_result.rewards[0]
        reward = float(rewards[seat] if game.spec.competitive else rewards.sum())
        info = {"rewards": rewards.copy(), **({"scores": game.scores()} if game.over else {"seat": game.seat})}
        return game.observation(), reward, bool(step_result.terminated[0]), bool(step_result.truncated[0]), info

    def action_masks(self) -> np.ndarray:
        """The legal first picks, flat, as sb3-contrib's MaskablePPO expects them."""
        return self.game.mask.flatten()

    def offer(self) -> ActionMask:
        """The mask with its costs, conflicts and requirements: what a policy needs for several picks."""
        return self.game.timestep.action_mask

    def render(self) -> Any:
        return required(self.game.batch, Drawing).draw(0) if self.render_mode else None

    def close(self) -> None:
        self.game.batch.close()


class AECView(AECEnv):
    """An `Environment` as a `pettingzoo.AECEnv`, with an agent for each seat.

    An agent that is not to act observes zeros. An illegal action raises.
    """

    def __init__(self, environment: Environment, *, render_mode: str | None = None) -> None:
        super().__init__()
        self.game = SingleGame(environment)
        self.render_mode = _checked(render_mode)
        self.metadata = {"name": environment.spec.name, "render_modes": RENDER_MODES}
        self.possible_agents = list(environment.spec.seats)
        self.action_spaces = {agent: self.game.action_space() for agent in self.possible_agents}
        self.observation_spaces = {agent: self.game.observation_space() for agent in self.possible_agents}
        self._rng, _ = np_random()

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def reset(self, seed: int | None = None, options: dict | None = None) -> None:
        if seed is not None:
            self._rng, _ = np_random(seed)
        self.game.reset(seed, self._rng)
        self.agents = list(self.possible_agents)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in self.agents}
        self.agent_selection = self.game.seat

    def offer(self) -> ActionMask:
        """As `GymView.offer`, for the agent to act."""
        return self.game.timestep.action_mask

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        seen = self.game.observation()
        return seen if agent == self.game.seat else {name: np.zeros_like(part) for name, part in seen.items()}

    def step(self, action: Any) -> None:
        if self.game.over:
            self._was_dead_step(action)
            return
        step_result = self.game.step(action)
        self._cumulative_rewards[self.agent_selection] = 0.0
        self.rewards = dict(zip(self.agents, step_result.rewards[0].tolist(), strict=True))
        self._accumulate_rewards()
        self.terminations = dict.fromkeys(self.agents, bool(step_result.terminated[0]))
        self.truncations = dict.fromkeys(self.agents, bool(step_result.truncated[0]))
        if self.game.over:
            self.infos = {agent: {"score": score} for agent, score in self.game.scores().items()}
        self.agent_selection = self.game.seat

    def render(self) -> Any:
        return required(self.game.batch, Drawing).draw(0) if self.render_mode else None

    def close(self) -> None:
        self.game.batch.close()
