"""Where an environment keeps its mask: in a method or attribute, in the observation, or in the info."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from pipeline.envs.external.drivers import Driver, ParallelDriver
from pipeline.envs.external.features import Key
from pipeline.envs.external.spaces import MASK_KEY

Place = Literal["env", "obs", "info"]
RESERVED = ("auto", "none", "env", "obs", "info")


@dataclass(frozen=True)
class MaskSource:
    """One place where a mask may be: on the environment, in the observation or in the info.

    `path` holds attributes and keys. `call` says how to call what it leads to, if that is a method.
    """

    place: Place
    path: tuple[Key, ...]
    call: Literal["", "()", "(agent)"] = ""

    @classmethod
    def named(cls, setting: str, driver: Driver) -> Self:
        """The source that a value of `env.mask` names, in an environment that has been reset."""
        words = setting.removesuffix("()").split(".")
        first, *rest = words
        place: Place = "obs" if first == "obs" else "info" if first == "info" else "env"
        if first != place or (place == "env" and not rest):
            rest = words
        source = cls(place, ())
        while rest:
            key, rest = _next_key(source._find(driver) if source.path or place != "env" else None, rest)
            source = cls(place, (*source.path, key))
        return source.bound(driver)

    def bound(self, driver: Driver) -> Self:
        """This source, with `call` set to how this environment's method must be called."""
        found = self._find(driver)
        if self.place != "env" or not callable(found):
            return self
        return replace(self, call="(agent)" if driver.agent is not None and _needs_argument(found) else "()")

    @property
    def setting(self) -> str:
        """The value of `env.mask` that names it. It has no brackets, which a shell and Hydra would both read."""
        bare = self.place == "env" and self.path[0] not in RESERVED
        return ".".join(map(str, self.path if bare else (self.place, *self.path)))

    def __str__(self) -> str:
        if self.place == "env":
            return ".".join(map(str, self.path)) + self.call
        return self.place + "".join(f'["{key}"]' if isinstance(key, str) else f"[{key}]" for key in self.path)

    def fetch(self, driver: Driver) -> Any:
        """The mask of the agent who is to act, or None."""
        mask = self._find(driver)
        if self.call and mask is not None:
            mask = mask() if self.call == "()" else mask(driver.agent)
        if type(mask) is not np.ndarray and driver.agent is not None and isinstance(mask, Mapping):
            return mask.get(driver.agent, mask)
        return mask

    def exists(self, driver: Driver) -> bool:
        """Whether anything is there now."""
        return self._find(driver) is not None

    def _find(self, driver: Driver) -> Any:
        keys = self.path
        if self.place == "env":
            name = str(keys[0])
            keys = keys[1:]
            holder = driver.holder(name)
            found = None if holder is None else getattr(holder, name)
        else:
            found = driver.info if self.place == "info" else driver.observation
        for key in keys:
            if type(found) is dict or isinstance(found, Mapping):
                found = found.get(key)
            elif isinstance(key, int):
                found = found[key] if isinstance(found, tuple | list) and key < len(found) else None
            else:
                found = getattr(found, key, None)
        return found


METHOD = MaskSource("env", ("action_masks",), "()")
USUAL = (METHOD, MaskSource("obs", (MASK_KEY,)), MaskSource("info", (MASK_KEY,)))
"""Where `env.mask=auto` looks, in order of preference."""


def usual_sources(driver: Driver) -> tuple[MaskSource, ...]:
    """Where `env.mask=auto` looks in this environment.

    A Parallel game's `action_masks()` could not say whose mask it returns, so it has to be named.
    """
    if isinstance(driver, ParallelDriver):
        return USUAL[1:]
    method = replace(METHOD, call="").bound(driver) if METHOD.exists(driver) else METHOD
    return method, *USUAL[1:]


def _next_key(container: Any, words: list[str]) -> tuple[Key, list[str]]:
    """The key that the first words spell, and the other words. A dict's key may be a number, or hold dots."""
    if isinstance(container, Mapping):
        keys = {str(key): key for key in container}
        for count in range(1, len(words) + 1):
            if (spelt := ".".join(words[:count])) in keys:
                return keys[spelt], words[count:]
    return int(words[0]) if words[0].isdecimal() else words[0], words[1:]


def _needs_argument(method: Any) -> bool:
    try:
        inspect.signature(method).bind()
    except TypeError:
        return True
    except ValueError:  # compiled code may have no signature
        pass
    return False
