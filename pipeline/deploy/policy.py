"""A trained policy that acts on an environment's own observations."""

import copy
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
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
from pipeline.envs.external.features import FrameStack
from pipeline.policy.actor import Actor
from pipeline.references import register
from pipeline.settings import require

Seat = int | str
"""An agent of a game: its index or its name."""

_ROW = np.array([0])


def load_policy(
    path: str | os.PathLike[str], *, seed: int = 0, trust_code: bool = True, encoder: Callable[..., Any] | None = None
) -> "Policy":
    """Open a saved policy's folder. No environment is built.

    Args:
        path: What `Policy.save` wrote, or a run's `policy/`.
        seed: Seeds the sampling of `act(..., greedy=False)`.
        trust_code: A policy with its own encoder imports and calls that, after printing its name. False refuses it.
        encoder: That encoder, where it cannot be imported: one from a notebook or a script, or one that has moved.
    """
    folder = Path(path).expanduser()
    used = {"policy": read_manifest(folder, "policy")[1]["policy"]}
    if encoder is not None:
        require(used["policy"]["encoder"], f"{folder} has no encoder of its own, so it takes none")
        register(encoder, used["policy"]["encoder"])
        return open_saved(folder, seed)
    code = named_code(used)
    require(
        trust_code or not code,
        f"{folder} cannot load without running the code that it names: {' '.join(code)}. "
        "Pass trust_code=True if you trust its source",
    )
    announce_code(used, folder)
    return open_saved(folder, seed)


def open_saved(folder: Path, seed: int = 0) -> "Policy":
    """A policy that this program wrote, or has vetted."""
    return Policy(SavedPolicy.load(folder), seed)


class _Episodes:
    """What a policy remembers of `size` episodes that run side by side: hidden states and stacked frames."""

    def __init__(self, saved: SavedPolicy, codec: Codec | None, size: int) -> None:
        spec = saved.header.spec
        self.size = size
        self.codec = codec
        self.actor = Actor(saved.decoder(), size, len(spec.seats), spec.name)
        self.frames: list[FrameStack | None] = [None] * size
        self.reset(np.arange(size))

    def reset(self, rows: np.ndarray) -> None:
        self.actor.reset_state(rows)
        for row in rows:
            self.frames[row] = self.codec.frames() if self.codec and self.codec.frame_stack > 1 else None


class Policy:
    """A trained policy. It takes the environment's own observations and masks, and needs none of its code.

    One that is recurrent or stacks frames remembers its episode: call `reset` when a new one begins.
    In a game, `seat` is the name or index of the agent to act.
    """

    def __init__(self, saved: SavedPolicy, seed: int = 0) -> None:
        self.spec = saved.header.spec
        self.network = saved.network
        self.saved = saved
        self._codec = Codec.from_json(saved.codec) if saved.codec else None
        self._generator = torch.Generator().manual_seed(seed)
        self._single = _Episodes(saved, self._codec, 1)
        self._batch: _Episodes | None = None

    def __repr__(self) -> str:
        return f"Policy({self.spec.name}, {sum(each.numel() for each in self.network.parameters()):,} weights)"

    def act(self, observation: Any, mask: Any, *, greedy: bool = True, seat: Seat = 0) -> Any:
        """The action for the environment's `step`: the likeliest legal one, or with `greedy=False` a sample."""
        return self._decide(self._single, _ROW, [observation], [mask], [seat], greedy)[0]

    def act_batch(self, observations: Any, masks: Any, *, greedy: bool = True, seat: Seat | Sequence[Seat] = 0) -> Any:
        """An action for each of several environments, as an array where actions are numbers, and otherwise a list.

        `observations` and `masks` are lists with an entry for each, or batches as a Gymnasium `VectorEnv` gives them.
        Each position is one episode, apart from that of `act`. A call with another count begins new episodes.
        """
        tuples = self._codec is not None and any(
            isinstance(key, int) for leaf in self._codec.features.leaves for key in leaf.path[:1]
        )
        observations = _unbatch(observations) if tuples or not isinstance(observations, tuple) else list(observations)
        count = len(observations)
        masks = [None] * count if masks is None else list(masks) if isinstance(masks, tuple) else _unbatch(masks)
        seats: list[Any] = [seat] * count if np.ndim(seat) == 0 else np.asarray(seat).tolist()
        require(
            len(masks) == len(seats) == count, f"got {count} observations, {len(masks)} masks and {len(seats)} seats"
        )
        if not count:
            return []
        if self._batch is None or self._batch.size != count:
            self._batch = _Episodes(self.saved, self._codec, count)
        rows = np.arange(count)
        if self.network.has_points:  # each mask brings its own constraints and callback
            return [self._decide(self._batch, row, observations, masks, seats, greedy)[0] for row in rows[:, None]]
        actions = self._decide(self._batch, rows, observations, masks, seats, greedy)
        return actions if isinstance(actions[0], dict | tuple) else np.array(actions)

    def probabilities(self, observation: Any, mask: Any, *, seat: Seat = 0) -> np.ndarray:
        """The probability of each action, laid out as a flat mask is. An illegal action has 0.

        Each dimension of a `MultiDiscrete` sums to 1. For several picks a step it is [points, types], for the first
        pick, and what is missing from 1 is the probability of stopping. The episode's memory stays as it is.
        """
        timestep = self._peek(observation, mask, seat)
        inputs = timestep.map(torch.as_tensor)
        actor = self._single.actor
        with torch.no_grad():
            _, pairs = actor.decoder.first_pick_probs(
                inputs.observation, self._refined(inputs.action_mask, mask), actor.memory(timestep, _ROW)
            )
        return pairs[0].numpy() if self.network.has_points else pairs[0, 0].numpy()

    def value(self, observation: Any, mask: Any, *, seat: Seat = 0) -> float:
        """The critic's estimate of the discounted return from here. The episode's memory stays as it is."""
        require(
            not self.spec.observations.critic_features,
            f"the critic of {self.spec.name} reads state that an agent's observation lacks, so it cannot value one",
        )
        require(self.saved.training.get("stage") != "bc", "this policy is a clone, whose critic was never trained")
        return float(self._single.actor.value(self._peek(observation, mask, seat), _ROW))

    def reset(self, done: Any = None) -> None:
        """Forget every episode. With `done`, a bool for each position of `act_batch`, forget just those."""
        if done is None:
            self._single.reset(_ROW)
            self._batch = None
        elif self._batch is not None:
            size = self._batch.size
            require(np.shape(done) == (size,), f"done must have shape ({size},), got {np.shape(done)}")
            self._batch.reset(np.flatnonzero(done))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a folder for `load_policy`. It replaces a saved policy that is there, and never other files."""
        self.saved.save(Path(path).expanduser())

    def onnx_inputs(self, observation: Any, mask: Any, *, seat: Seat = 0) -> dict[str, np.ndarray]:
        """What the exported model takes, as a batch of one. A recurrent model also takes its `state`."""
        from pipeline.deploy.onnx import model_inputs

        return model_inputs(self._timestep(observation, mask, seat, self._single.frames[0]))

    def _decide(
        self, episodes: _Episodes, rows: np.ndarray, observations: list, masks: list, seats: list, greedy: bool
    ) -> list[Any]:
        """The actions of some rows, from one pass of the network. Only a single row can have a mask callback."""
        timesteps = [self._timestep(observations[row], masks[row], seats[row], episodes.frames[row]) for row in rows]
        require(
            self.network.has_points or len({each.action_mask.legal.shape for each in timesteps}) == 1,
            "the observations of one batch must have the same number of items",
        )
        refine = self._codec.refiner(masks[rows[0]]) if self._codec else None
        timestep = TimeStep.concat(timesteps) if timesteps[1:] else timesteps[0]
        picks, _ = episodes.actor.decide(timestep, rows, None if greedy else self._generator, refine)
        if codec := self._codec_for(masks[rows[0]]):
            return [codec.action(own) for own in picks]
        return [unpack(own) if self.network.has_points else unpack(own)[0].atype for own in picks]

    def _codec_for(self, mask: Any) -> Codec | None:
        """A policy that reads items takes their number from the mask."""
        items = self.network.items
        codec = self._codec
        if not (items and codec) or getattr(codec.actions, "mask_form", None) == "indices" or np.ndim(mask) != 1:
            return codec
        if len(mask) == self.spec.actions.layout.size or len(mask) <= items.extras:
            return codec
        return codec.resized(items.resized(len(mask) - items.extras).observations.fields, len(mask))

    def _refined(self, action_mask: ActionMask, mask: Any) -> ActionMask:
        """Narrowed by the mask's callback, as it is before a step's first pick."""
        refine = self._codec.refiner(mask) if self._codec else None
        if refine is None:
            return action_mask
        return replace(action_mask, legal=action_mask.legal & torch.as_tensor(refine(np.empty((1, 0, 2), np.int64))))

    def _peek(self, observation: Any, mask: Any, seat: Seat) -> TimeStep:
        return self._timestep(observation, mask, seat, copy.deepcopy(self._single.frames[0]))

    def _timestep(self, observation: Any, mask: Any, seat: Seat, frames: FrameStack | None) -> TimeStep:
        if codec := self._codec_for(mask):
            return codec.timestep(observation, mask, seat, frames)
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
            not self.network.has_points,
            "later picks depend on costs and conflicts, which a flat mask lacks: pass `env.unwrapped.offer()`",
        )
        legal, size = np.asarray(mask), self.spec.actions.layout.size
        require(legal.shape == (size,), f"the mask must have shape ({size},), got {legal.shape}")
        require(np.isin(legal, (0, 1)).all(), "the mask must hold only 0 and 1")
        return ActionMask(legal.astype(bool)[None, None])


def _unbatch(batch: Any) -> list[Any]:
    """The entries of a list or array. Gymnasium batches a dict or a tuple part by part."""
    if isinstance(batch, Mapping):
        return [dict(zip(batch, entry, strict=True)) for entry in _unbatch(tuple(batch.values()))]
    if isinstance(batch, tuple):
        return list(zip(*map(_unbatch, batch), strict=True))
    require(isinstance(batch, list) or np.ndim(batch), f"act_batch takes batches, got {batch!r:.80}. Use act for one")
    return list(batch)
