"""Functions that build a new instance at each call, from a registered id, a factory or an object."""

import re
import sys
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from difflib import get_close_matches
from importlib import import_module
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, load_env_creator, parse_env_id

from pipeline.envs.external import old_api
from pipeline.errors import InputError

Build = Callable[[], Any]
VERSION = re.compile(r"[_-]v\d+$")


class GymId:
    """Builds an environment that is registered with Gymnasium, or failing that with the old gym package."""

    def __init__(self, name: str, kwargs: dict[str, Any]) -> None:
        self._name = name
        self._kwargs = kwargs
        self._template: Any = None

    def __call__(self) -> Any:
        if self._template is None:
            env = self._make(deepcopy(self._kwargs))
            if not _is_tabular(env.unwrapped):
                return env
            self._template = env
        table = self._template.unwrapped.P
        return deepcopy(self._template, {id(table): table})

    def _make(self, kwargs: dict[str, Any]) -> Any:
        module, _, env_id = self._name.rpartition(":")
        if module:
            import_module(module)
        namespace, name, version = parse_env_id(env_id)
        newest = find_highest_version(namespace, name)
        wanted = get_env_id(namespace, name, newest if version is None else version)
        if wanted in gymnasium.registry:
            spec = _accepting_old_classes(gymnasium.registry[wanted])
            return gymnasium.make(spec, **{"disable_env_checker": True, **kwargs})
        if old_id := _old_gym_id(env_id):
            return sys.modules["gym"].make(old_id, **kwargs)
        if newest is not None:
            installed = self._name.removesuffix(env_id) + get_env_id(namespace, name, newest)
            raise InputError(_other_version("Gymnasium", installed))
        return gymnasium.make(env_id)  # raises Gymnasium's own error, which suggests a similar name


def _old_gym_id(name: str) -> str | None:
    """The id in gym's registry, which is at hand if the module of `module:id` has imported gym."""
    if "gym" not in sys.modules:
        return None
    registry = sys.modules["gym"].envs.registry
    ids = [known for known in getattr(registry, "env_specs", registry) if name in (known, VERSION.sub("", known))]
    return max(ids, key=lambda known: (len(known), known), default=None)


def _accepting_old_classes(spec: EnvSpec) -> EnvSpec:
    """The spec with an entry point that translates a `gym.Env`, which `gymnasium.make` would refuse."""
    creator: Any = load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
    if creator is None or (isinstance(creator, type) and issubclass(creator, gymnasium.Env)):
        return spec

    def create(**kwargs: Any) -> Any:
        env = creator(**kwargs)
        return old_api.translated(env) if old_api.is_old(env, "Env") else env

    return replace(spec, entry_point=create)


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
    """Whether the name is a PettingZoo id. A version that is not installed counts, if spelt in PettingZoo's way."""
    return bool(zoo_ids(name) or zoo_ids(re.sub(r"_v\d+$", "", name)))


def from_zoo_id(name: str, kwargs: dict[str, Any]) -> Build:
    """A builder for a PettingZoo id. An unknown id raises `InputError` with a suggestion."""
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
    """A builder that calls a function or class with its own copy of `kwargs`."""
    if not callable(factory):
        raise InputError(f"the factory must be a function or a class, got a {type(factory).__name__}")
    return lambda: factory(**deepcopy(kwargs))


def from_instance(env: Any) -> Build:
    """A builder that deep-copies `env`, so that the user's own object is never stepped."""

    def build() -> Any:
        try:
            return deepcopy(env)
        except Exception as error:
            raise InputError(f"it cannot be copied ({error}). Pass a function that builds it") from error

    return build
