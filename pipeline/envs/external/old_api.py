"""Environments written for the old `gym` package, or only partly ported from it.

Shimmy's wrappers each expect one whole version of that API, so here each trait is translated by itself.
"""

import inspect
import random
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

OLD_CLASS = "it is built on the gym package"
OLD_SPACES = "its spaces are gym's"
NO_SEED = "reset() takes no seed"
NO_INFO = "reset() returns no info"
ASKED_INFO = "reset() returns its info only with return_info=True"
FOUR_RESULTS = "step() returns four values"
TRAITS = (OLD_CLASS, OLD_SPACES, NO_SEED, NO_INFO, ASKED_INFO, FOUR_RESULTS)

TIME_LIMIT_KEY = "TimeLimit.truncated"
MAKE_WRAPPERS = ("TimeLimit", "OrderEnforcing", "PassiveEnvChecker")
"""What `gym.make` adds. They fail on the older signatures, and the checker also fails under NumPy 2."""


def note(name: str, traits: set[str]) -> str:
    """The warning that tells a user which traits of the old API are translated, and how."""
    text = f"{name} follows the old gym API, and is translated: {'; '.join(each for each in TRAITS if each in traits)}."
    if NO_SEED in traits:
        text += " Before each reset we call its seed(), if any, and seed the generators that it holds."
    if FOUR_RESULTS in traits:
        text += f' An episode that is done counts as terminated, unless info["{TIME_LIMIT_KEY}"] is true.'
    return text


def is_old(value: Any, kind: str) -> bool:
    """Whether it is a `gym.Env` or a `gym.Space`. Whoever made one has imported gym, so we never do."""
    old = getattr(sys.modules.get("gym"), kind, None)
    return old is not None and isinstance(value, old) and not isinstance(value, getattr(gymnasium, kind))


def layers(env: Any) -> Iterator[Any]:
    """The wrappers from the outside in, and then the environment itself."""
    while env is not None:
        yield env
        inner = vars(env).get("env", vars(env).get("aec_env"))
        env = inner if env.unwrapped is not env else None


def takes_seed(env: Any) -> bool:
    """Whether `reset` has a `seed` parameter. A wrapper whose `reset` takes any keyword is taken to pass it on."""
    for layer in layers(env):
        parameters = inspect.signature(layer.reset).parameters
        if "seed" in parameters:
            return True
        if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters.values()):
            return False
    return True


def hides_seedless_reset(env: Any) -> bool:
    """Whether only Gymnasium's own wrappers, which all pass a seed on, surround a `reset` that takes none."""
    return has_only_stock_wrappers(env) and not takes_seed(env.unwrapped)


def has_only_stock_wrappers(env: Any) -> bool:
    """Whether every wrapper is Gymnasium's own. One of the user's may already translate the old API."""
    *wrappers, _ = layers(env)
    return all(type(wrapper).__module__.startswith("gymnasium.") for wrapper in wrappers)


def seed_by_hand(env: Any, seed: int) -> None:
    """Seed all that a `reset` with no seed might draw from, but for the global generators."""
    for depth, layer in enumerate(layers(env)):
        if isinstance(layer, gymnasium.Env) and layer.unwrapped is layer:
            gymnasium.Env.reset(layer, seed=seed)
        elif is_old(layer, "Env") and layer.unwrapped is layer and "np_random" not in vars(layer):
            vars(layer)["_np_random"] = np.random.default_rng(seed)
        for place, (name, held) in enumerate(vars(layer).items()):
            if name != "_np_random":
                _reseed(held, [seed, depth, place])
    if callable(method := getattr(env, "seed", None)):
        method(seed)


def _reseed(held: Any, entropy: list[int]) -> None:
    """In place, since other objects may hold the same generator."""
    if isinstance(held, np.random.Generator):
        held.bit_generator.state = type(held.bit_generator)(entropy).state
    elif isinstance(held, np.random.RandomState):
        held.seed(entropy)
    elif type(held) is random.Random:
        held.seed(str(entropy))


def modern_space(space: Any) -> Any:
    """Gymnasium's form of one of gym's spaces. What has none is left as it is, to be refused by name."""
    if isinstance(space, gymnasium.Space) or not is_old(space, "Space"):
        return space
    old = sys.modules["gym"].spaces
    if isinstance(space, old.Box):
        return spaces.Box(space.low, space.high, space.shape, space.dtype)
    if isinstance(space, old.Discrete):
        return spaces.Discrete(space.n, start=getattr(space, "start", 0))
    if isinstance(space, old.MultiDiscrete):
        return spaces.MultiDiscrete(space.nvec, space.dtype)
    if isinstance(space, old.MultiBinary):
        return spaces.MultiBinary(space.n)
    if isinstance(space, old.Tuple):
        return spaces.Tuple(map(modern_space, space.spaces))
    if isinstance(space, old.Dict):
        return spaces.Dict([(key, modern_space(part)) for key, part in space.spaces.items()])
    return space


class OldApi(gymnasium.Env[Any, Any]):
    """Gives one environment Gymnasium's API. `traits` collects what had to be translated."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self.metadata = env.metadata
        self._takes_seed = takes_seed(env)
        own = getattr(env, "observation_space", None), getattr(env, "action_space", None)
        self._old_spaces: Sequence[Any] = [space for space in own if is_old(space, "Space")]
        self.observation_space, self.action_space = map(modern_space, own)
        found = {OLD_CLASS: is_old(env, "Env"), OLD_SPACES: self._old_spaces, NO_SEED: not self._takes_seed}
        found[ASKED_INFO] = "return_info" in inspect.signature(env.reset).parameters
        self.traits = {trait for trait, holds in found.items() if holds}

    @property
    def unwrapped(self) -> Any:
        return self.env.unwrapped

    @property
    def spec(self) -> Any:  # type: ignore[override]
        """`gymnasium.make` stores it on the unwrapped environment, and reads it back from the outermost."""
        return self.unwrapped.spec

    @property
    def np_random(self) -> Any:
        return self.env.np_random

    @np_random.setter
    def np_random(self, generator: Any) -> None:
        self.env.np_random = generator

    def __getattr__(self, name: str) -> Any:
        """The wrapper around this one expects the environment's own attributes here."""
        if name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if seed is not None:
            for index, space in enumerate(self._old_spaces, start=1):
                space.seed(seed + index)
            if not self._takes_seed:
                seed_by_hand(self.env, seed)
        arguments: dict[str, Any] = {"seed": seed} if self._takes_seed else {}
        results = self.env.reset(**arguments, **({"return_info": True} if ASKED_INFO in self.traits else {}))
        if results is None or self._holds_info(results):
            return results
        self.traits.add(NO_INFO)
        return results, {}

    def _holds_info(self, results: Any) -> bool:
        if not (isinstance(results, tuple | list) and len(results) == 2 and isinstance(results[1], Mapping)):
            return False
        space = self.observation_space
        last = space[-1] if isinstance(space, spaces.Tuple) and len(space) == 2 else None
        return not (isinstance(last, spaces.Dict) and last.keys() == results[1].keys())

    def step(self, action: Any) -> Any:
        results = self.env.step(action)
        if not (isinstance(results, tuple | list) and len(results) == 4 and isinstance(results[-1], dict)):
            return results
        self.traits.add(FOUR_RESULTS)
        observation, reward, done, info = results
        truncated = bool(done and info.get(TIME_LIMIT_KEY))
        return observation, reward, bool(done) and not truncated, truncated, info

    def close(self) -> None:
        self.env.close()


def five_parallel_results(observations: Any, rewards: Any, dones: Any, infos: Any) -> tuple[Any, ...]:
    """The results of a Parallel game's old `step`, with `dones` split into terminations and truncations."""
    cut = {agent: bool(done and infos.get(agent, {}).get(TIME_LIMIT_KEY)) for agent, done in dones.items()}
    return observations, rewards, {agent: done and not cut[agent] for agent, done in dones.items()}, cut, infos


def translated(env: Any) -> Any:
    """The environment with an `OldApi` just inside the Gymnasium wrappers that are up to date."""
    limit = None
    while type(env).__module__.startswith("gym.wrappers.") and type(env).__name__ in MAKE_WRAPPERS:
        limit = vars(env).get("_max_episode_steps", limit)
        env = env.env
    outer = None
    inner = env
    while isinstance(inner, gymnasium.Wrapper) and "seed" in inspect.signature(inner.reset).parameters:
        outer = inner
        inner = inner.env
    if not isinstance(inner, OldApi):
        if outer is None:
            env = OldApi(inner)
        else:
            outer.env = OldApi(inner)
    return gymnasium.wrappers.TimeLimit(env, limit) if limit else env
