"""From an id, a factory or an object to as many instances as a batch needs."""

import warnings
from collections.abc import Callable
from copy import deepcopy
from difflib import get_close_matches
from typing import Any

import gymnasium

from pipeline.errors import InputError

Build = Callable[[], Any]


class GymId:
    """Builds a registered Gymnasium environment."""

    def __init__(self, name: str, kwargs: dict[str, Any]) -> None:
        self._name, self._kwargs = name, kwargs
        self._template: Any = None

    def __call__(self) -> Any:
        if self._template is None:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*Using the latest versioned environment")
                env = gymnasium.make(self._name, **{"disable_env_checker": True, **deepcopy(self._kwargs)})
            if not _is_tabular(env.unwrapped):
                return env
            self._template = env
        table = self._template.unwrapped.P
        return deepcopy(self._template, {id(table): table})


def _is_tabular(env: Any) -> bool:
    """Gymnasium's own tabular tasks spend their construction on a table that copies can safely share."""
    return type(env).__module__.startswith("gymnasium.envs.toy_text.") and hasattr(env, "P")


def zoo_ids(name: str) -> list[tuple[str, str]]:
    """The (API, id) pairs that PettingZoo has registered under a name, Parallel first."""
    import pettingzoo

    def spellings(spec: Any) -> set[str]:
        ends = ("", f"_v{spec.version}", f"-v{spec.version}")
        starts = ("", f"{spec.namespace}/", f"{spec.namespace}.", f"pettingzoo.{spec.namespace}.")
        return {start + spec.name + end for start in starts for end in ends}

    registries = {"parallel": pettingzoo.parallel_registry, "aec": pettingzoo.aec_registry}
    newest_first = {
        api: sorted(registry.values(), key=lambda spec: -(spec.version or 0)) for api, registry in registries.items()
    }
    return [(api, spec.id) for api, specs in newest_first.items() for spec in specs if name in spellings(spec)]


def from_zoo_id(name: str, kwargs: dict[str, Any]) -> Build:
    import pettingzoo

    found = zoo_ids(name)
    if not found:
        near = get_close_matches(name, pettingzoo.aec_registry, n=1, cutoff=0.5)
        hint = f"Did you mean {near[0]}?" if near else "For a game of your own, use env.factory=module:callable"
        raise InputError(f"PettingZoo has no environment of this id. {hint}")
    make: Callable[..., Any] = pettingzoo.make
    return lambda: make(*found[0], **deepcopy(kwargs))


def from_factory(factory: Any, kwargs: dict[str, Any]) -> Build:
    if not callable(factory):
        raise InputError(f"the factory must be a function or a class, got a {type(factory).__name__}")
    return lambda: factory(**deepcopy(kwargs))


def from_instance(env: Any) -> Build:
    """The user's own object is never stepped."""

    def build() -> Any:
        try:
            return deepcopy(env)
        except Exception as error:
            raise InputError(f"it cannot be copied ({error}). Pass a function that builds it") from error

    return build
