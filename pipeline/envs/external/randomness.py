"""Looks inside a user's environment for randomness: in its state after a reset, and in the generators it can reach.

Where it cannot see, as into a compiled simulator or another process, it raises `Unsupported`.
"""

import hashlib
import inspect
import pickle
import random
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pipeline.actions.constraints import PickRules
from pipeline.actions.picks import NO_PICK
from pipeline.envs.contract import BatchEnv, Unsupported
from pipeline.envs.external.drivers import Driver
from pipeline.envs.external.local_batch import LocalBatch
from pipeline.envs.protocols import Experts, required

MAX_STATE_BYTES = 2**22
"""The state is read once for each seed, so a larger one could cost more than the episodes."""

_SEED_RECORD = "_np_random_seed"
"""Gymnasium's `reset` notes the seed under this name, whether or not the environment uses it."""


def resets_to_one_state(env: BatchEnv, row: int, seeds: np.ndarray) -> bool:
    """Whether each seed resets the row to one and the same state, but for its random generators."""
    batch = _local(env)
    rows = np.array([row])
    batch.reset(rows, seeds[:1])  # a first reset may leave traces that later ones do not
    states = set()
    for seed in seeds:
        batch.reset(rows, np.array([seed]))
        states.add(_Contents(batch._rows[row].driver).digest)
        if len(states) > 1:
            return False
    return True


def draws_random_numbers(env: BatchEnv, row: int, seed: int, picks: np.ndarray, experts: Mapping[int, str]) -> bool:
    """Whether a random number is drawn after the reset, in the episode that `picks`, [steps, K, 2], play.

    `experts` names, by seat, those that made some of the picks. They are asked again, and their draws count too.
    """
    batch = _local(env)
    rows = np.array([row])
    own = batch._rows[row]
    user_expert: Any = batch.user_expert
    expert_drew = []

    def watched_expert(observation: Any, mask: Any) -> Any:
        before = _global_states()
        action = user_expert(observation, mask)
        expert_drew.append(_global_states() != before)
        return action

    def states() -> list[bytes]:
        shared = own.generators.save() if own.generators else None  # None until a global generator is drawn from
        generators = _Contents(own.driver, user_expert if experts else None).generators
        return [pickle.dumps(shared), _torch_state(), *map(_state, generators)]

    batch.reset(rows, np.array([seed]))
    at_start = states()
    batch.user_expert = watched_expert
    try:
        for decision in picks:
            if name := experts.get(own.driver.seat):
                required(batch, Experts).expert(name, rows, PickRules.of(batch.spec.actions))
            everyone = np.full((batch.size, *decision.shape), NO_PICK)
            everyone[row] = decision
            batch.step(everyone)
    finally:
        batch.user_expert = user_expert
    return any(expert_drew) or states() != at_start


def _local(env: BatchEnv) -> LocalBatch:
    if not isinstance(env, LocalBatch):
        raise Unsupported("the environment's randomness cannot be inspected")
    return env


class _Contents(pickle.Pickler):
    """A `digest` of all that an environment and its expert hold but for random `generators`, which are listed apart.

    Pickle walks their objects, and refuses one whose state lies outside Python. Nothing is ever unpickled, so
    what should not be followed is written as a `str` of its name.
    """

    def __init__(self, driver: Driver, expert: Any = None) -> None:
        self._spaces = {id(space) for space in driver.samplers()}  # the batch itself watches their generators
        self._sink = _Sink()
        super().__init__(self._sink)
        self.generators: list[Any] = []
        try:
            self.dump((driver.env, expert))
        except Exception as error:  # users' objects refuse in many ways
            raise Unsupported(f"the environment's state cannot be read: {error}") from None
        self.digest = self._sink.hash.digest()

    def reducer_override(self, value: Any) -> Any:
        """Pickle's hook for each object: collect generators, and do not follow modules, classes or spaces."""
        if value is str:
            return NotImplemented
        if _is_generator(value):
            self.generators.append(value)
            return str, ("generator",)
        if id(value) in self._spaces or inspect.ismodule(value):
            return str, (type(value).__name__,)
        if inspect.isclass(value):
            for owner in value.__mro__:
                self._collect(vars(owner).values())
                self._collect(getattr(sys.modules.get(owner.__module__), "__dict__", {}).values())
            return str, (value.__qualname__,)
        if inspect.isfunction(value):
            self._collect(value.__globals__.values())
            enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
            return str, (value.__qualname__,), (enclosed, value.__defaults__, value.__kwdefaults__)
        kind = type(value)
        # PettingZoo's environments pickle as their arguments alone, and others leave out what cannot be pickled.
        hides_state = inspect.isfunction(kind.__getstate__) and kind.__reduce_ex__ is object.__reduce_ex__
        if hasattr(value, "__dict__") and (hides_state or _SEED_RECORD in vars(value)):
            return str, (), (kind, {name: held for name, held in vars(value).items() if name != _SEED_RECORD})
        return NotImplemented

    def _collect(self, values: Iterable[Any]) -> None:
        self.generators += filter(_is_generator, values)


class _Sink:
    """A file that keeps only the hash of what is written to it."""

    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self._size = 0

    def write(self, content: Any) -> None:
        self._size += memoryview(content).nbytes
        if self._size > MAX_STATE_BYTES:
            raise Unsupported(f"it is larger than {MAX_STATE_BYTES:,} bytes")
        self.hash.update(content)


def _is_generator(value: Any) -> bool:
    kinds = (random.Random, np.random.Generator, np.random.RandomState, np.random.BitGenerator)
    torch = sys.modules.get("torch")
    return issubclass(type(value), (*kinds, torch.Generator) if torch else kinds)


def _state(generator: Any) -> bytes:
    if isinstance(generator, random.SystemRandom):
        raise Unsupported("the system's generator has no state to watch")
    if type(generator).__module__.startswith("torch"):
        return generator.get_state().numpy().tobytes()
    return pickle.dumps(generator)


def _global_states() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state(legacy=False)))


def _torch_state() -> bytes:
    torch = sys.modules.get("torch")
    return _state(torch.default_generator) if torch else b""
