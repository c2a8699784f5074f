"""From an id, a factory or an object to as many instances as a batch needs."""

import re
import sys
import warnings
from collections.abc import Callable
from copy import deepcopy
from difflib import get_close_matches
from typing import Any

import gymnasium
from gymnasium.envs.registration import find_highest_version, get_env_id, load_env_creator, parse_env_id

from pipeline.envs.external import old_api
from pipeline.errors import InputError

Build = Callable[[], Any]
VERSION = re.compile(r"[_-]v\d+$")


class GymId:
    """Builds an environment that is registered with Gymnasium, or failing that with the old gym package."""

    def __init__(self, name: str, kwargs: dict[str, Any]) -> None:
        self._name, self._kwargs = name, kwargs
        self._template: Any = None

    def __call__(self) -> Any:
        if self._template is None:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*Using the latest versioned environment")
                env = self._make(deepcopy(self._kwargs))
            if not _is_tabular(env.unwrapped):
                return env
            self._template = env
        table = self._template.unwrapped.P
        return deepcopy(self._template, {id(table): table})

    def _make(self, kwargs: dict[str, Any]) -> Any:
        own_id = self._name.rpartition(":")[2]
        try:
            return gymnasium.make(self._name, **{"disable_env_checker": True, **kwargs})
        except (gymnasium.error.UnregisteredEnv, gymnasium.error.DeprecatedEnv):
            if old_id := _old_gym_id(own_id):
                return sys.modules["gym"].make(old_id, **kwargs)
            namespace, name, _ = parse_env_id(own_id)
            if (version := find_highest_version(namespace, name)) is None:
                raise
            installed = self._name.removesuffix(own_id) + get_env_id(namespace, name, version)
            raise InputError(_other_version("Gymnasium", installed)) from None
        except TypeError as error:
            if "Gym is incompatible with Gymnasium" not in str(error):
                raise
            return _make_old_class(gymnasium.spec(own_id), kwargs)


def _old_gym_id(name: str) -> str | None:
    """The id in gym's registry, which is at hand if the module of `module:id` has imported gym."""
    if "gym" not in sys.modules:
        return None
    registry = sys.modules["gym"].envs.registry
    ids = [known for known in getattr(registry, "env_specs", registry) if name in (known, VERSION.sub("", known))]
    return max(ids, key=lambda known: (len(known), known), default=None)


def _make_old_class(spec: Any, kwargs: dict[str, Any]) -> Any:
    """`gymnasium.make` refuses a `gym.Env`, even one that is registered with it."""
    creator = spec.entry_point if callable(spec.entry_point) else load_env_creator(spec.entry_point)
    limit = kwargs.pop("max_episode_steps", spec.max_episode_steps)
    env = old_api.translated(creator(**deepcopy(spec.kwargs) | kwargs))
    return gymnasium.wrappers.TimeLimit(env, limit) if limit else env


def _other_version(library: str, installed: str) -> str:
    return f"{library} has another version of this environment. To use the installed one, set env.id={installed}"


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


def is_zoo_id(name: str) -> bool:
    """Also for a version that is not installed, where it is spelt in PettingZoo's way."""
    return bool(zoo_ids(name) or zoo_ids(re.sub(r"_v\d+$", "", name)))


def from_zoo_id(name: str, kwargs: dict[str, Any]) -> Build:
    import pettingzoo

    found = zoo_ids(name)
    if not found:
        bare = VERSION.sub("", name)
        if versions := zoo_ids(bare):
            raise InputError(_other_version("PettingZoo", f"{bare}_v{versions[0][1].rpartition('v')[2]}"))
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
