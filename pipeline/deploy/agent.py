"""A saved policy that acts on an environment's own observations."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pipeline.actions.constraints import ActionMask
from pipeline.actions.observations import Observation, TimeStep
from pipeline.actions.picks import unpack
from pipeline.data.headers import read_manifest
from pipeline.data.named_code import announce_code, named_code
from pipeline.data.policies import SavedPolicy
from pipeline.envs.external.codec import Codec
from pipeline.policy.actor import Actor
from pipeline.settings import require

_ROW = np.array([0])


def load_policy(path: str | os.PathLike[str], *, seed: int = 0, trust_code: bool = True) -> "Agent":
    """Open a `policy/` folder. `seed` is for `act(..., greedy=False)`.

    A policy with its own `policy.encoder` imports and calls that, after printing its name. With `trust_code=False` it
    is refused. No environment is built, so nothing else that the manifest names is ever run.
    """
    folder = Path(path).expanduser()
    used = {"policy": read_manifest(folder, "policy")[1]["policy"]}
    code = named_code(used)
    require(
        trust_code or not code,
        f"{folder} cannot load without running the code that it names: {' '.join(code)}. "
        "Pass trust_code=True if you trust its source",
    )
    announce_code(used, folder)
    return Agent(SavedPolicy.load(folder), seed)


class Agent:
    """Plays one episode at a time. Call `reset` between episodes if it is recurrent or stacks frames."""

    def __init__(self, saved: SavedPolicy, seed: int = 0) -> None:
        self.spec = saved.header.spec
        self._codec = Codec.from_json(saved.codec) if saved.codec else None
        self._actor = Actor(saved.decoder(), 1, len(self.spec.seats), self.spec.name)
        self._generator = torch.Generator().manual_seed(seed)
        self.reset()

    def reset(self) -> None:
        self._actor.reset_state(_ROW)
        self._frames = self._codec.frames() if self._codec else None

    def act(self, observation: Any, mask: Any, *, greedy: bool = True, seat: int | str = 0) -> Any:
        """The action for the environment's `step`. `seat` tells the agents of a game apart."""
        refine = self._codec.refiner(mask) if self._codec and mask is not None else None
        timestep = self._timestep(observation, mask, seat)
        picks = self._actor.decide(timestep, _ROW, None if greedy else self._generator, refine)[0][0]
        if self._codec:
            return self._codec.action(picks)
        return unpack(picks) if self._actor.decoder.network.has_points else unpack(picks)[0].atype

    def onnx_inputs(self, observation: Any, mask: Any, *, seat: int | str = 0) -> dict[str, np.ndarray]:
        """What the exported model takes, as a batch of one. A recurrent model also takes its `state`."""
        from pipeline.deploy.onnx import model_inputs

        return model_inputs(self._timestep(observation, mask, seat))

    def _timestep(self, observation: Any, mask: Any, seat: int | str) -> TimeStep:
        if self._codec:
            return self._codec.timestep(observation, mask, seat, self._frames)
        index = self.spec.seats.index(seat) if isinstance(seat, str) and seat in self.spec.seats else seat
        require(index in range(len(self.spec.seats)), f"unknown seat {seat!r}: choose from {self.spec.seats}")
        return TimeStep(self._read_observation(observation), self._read_mask(mask), np.array([index]))

    def _read_observation(self, observation: Any) -> Observation:
        """From the Gymnasium or PettingZoo view of a built-in environment."""
        seen = self.spec.observations
        keys = ["observation", *(["points"] if seen.point_features else [])]
        require(
            isinstance(observation, Mapping) and all(key in observation for key in keys),
            f"the observation must be a dict with {' and '.join(keys)}, as {self.spec.name} gives it",
        )
        features, *points = (np.asarray(observation[key], np.float32)[None] for key in keys)
        require(features.shape[1:] == (seen.size,), f"expected {seen.size} features, got shape {features.shape[1:]}")
        return Observation(features, *points)

    def _read_mask(self, mask: Any) -> ActionMask:
        if isinstance(mask, ActionMask):
            return mask
        require(mask is not None, "a mask is required: pass the environment's mask for this observation")
        require(
            not self._actor.decoder.network.has_points,
            "later picks depend on costs and conflicts, which a flat mask lacks: pass `env.unwrapped.offer()`",
        )
        legal, size = np.asarray(mask), self.spec.actions.layout.size
        require(legal.shape == (size,), f"the mask must have shape ({size},), got {legal.shape}")
        require(np.isin(legal, (0, 1)).all(), "the mask must hold only 0 and 1")
        return ActionMask(legal.astype(bool)[None, None])
