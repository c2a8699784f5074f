"""From the arguments of a library call to a job: a config, and the environment that it runs on."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pipeline.composition import as_overrides, compose_config, with_checkpoint_settings
from pipeline.config import Config
from pipeline.envs.contract import Environment
from pipeline.envs.external import PettingZooEnvironment, wrap
from pipeline.envs.loading import describe_environment, load_environment
from pipeline.errors import InputError
from pipeline.parsing import flatten
from pipeline.project import conf_dir
from pipeline.references import importable_name, is_registered, register
from pipeline.settings import require

Expert = Callable[[Any, Any], Any]
"""From an observation and its action mask to an action."""

_PLAYER_KEYS = {"collect.policy", "ppo.opponents.players", "evaluation.opponent"}
_ADAPTERS = ("gym", "pettingzoo")
"""The experiments that take a user's environment. The others bring their own."""


@dataclass(frozen=True)
class Setup:
    """A call's config and environment. `by_name`: another process could build the same from the config alone."""

    config: Config
    environment: Environment
    by_name: bool


def merge_settings(config: Mapping[str, Any] | None, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """One flat mapping of dotted keys. `arguments` are the call's own, by their keys, and None where not given."""
    require(isinstance(config, Mapping | None), f"config must be a dict of settings, got a {type(config).__name__}")
    settings = flatten(config or {})
    for key, value in arguments.items():
        if value is not None:
            require(settings.get(key, value) == value, f"{key} is given twice: as an argument, and in config")
            settings[key] = value
    return settings


def set_up(env: Any, settings: Mapping[str, Any], beneath: Mapping[str, Any] | None = None) -> Setup:
    """`settings` override `beneath`, which overrides the experiment's defaults."""
    settings = {**(beneath or {}), **settings}
    by_name = True
    if callable(encoder := settings.get("policy.encoder")):
        by_name = importable_name(encoder) is not None
        settings["policy.encoder"] = register(encoder)
    for key in _PLAYER_KEYS & settings.keys():
        several = isinstance(settings[key], list | tuple)
        names = [player and player_name(player) for player in (settings[key] if several else [settings[key]])]
        by_name &= not any(name and is_registered(name.partition("@")[0]) for name in names)
        settings[key] = names if several else names[0]
    if _is_built_in(env):
        require(
            not callable(settings.get("env.expert")), f"{env} has its own experts: expert= is for your own environment"
        )
        config = _compose(settings | {"experiment": env})
        return Setup(config, load_environment(config.env), by_name)

    env_settings = _section(settings, "env")
    if isinstance(env, Environment):
        require(not env_settings, f"this environment is built already, so it cannot take {', '.join(env_settings)}")
        environment = env
        by_name = False
    else:
        source = _named_if_possible(env)
        env_settings["expert"] = _named_if_possible(env_settings.get("expert"))
        by_name &= isinstance(source, str) and not callable(env_settings["expert"])
        if by_name and ":" in source:  # a bare id may be one that only this process has registered
            env_settings.setdefault("workers", "auto")
        environment = wrap(source, **env_settings)
    adapter = "pettingzoo" if isinstance(environment, PettingZooEnvironment) else "gym"
    others = {key: value for key, value in settings.items() if not key.startswith("env.")}
    config = replace(_compose({"experiment": adapter} | others), env=describe_environment(environment))
    return Setup(config, environment, by_name)


def player_name(player: Any) -> str:
    """The name by which a setting knows a player that may be a path, a function or a `Policy`."""
    return os.fspath(player) if isinstance(player, str | os.PathLike) else register(player)


def _is_built_in(env: Any) -> bool:
    names = {path.stem for path in (conf_dir() / "experiment").glob("*.yaml")}
    return isinstance(env, str) and env in names.difference(_ADAPTERS)


def _named_if_possible(source: Any) -> Any:
    """A name goes into the saved policy, so that the commands can build the environment again."""
    return (callable(source) and importable_name(source)) or source


def _section(settings: Mapping[str, Any], name: str) -> dict[str, Any]:
    """The dotted keys under `name`, nested again."""
    section: dict[str, Any] = {}
    for key, value in settings.items():
        first, *path = key.split(".")
        if first == name and path:
            place = section
            for part in path[:-1]:
                place = place.setdefault(part, {})
            place[path[-1]] = value if callable(value) and path == ["expert"] else _plain(value, key)
    return section


def _compose(settings: Mapping[str, Any]) -> Config:
    overrides = as_overrides({key: _plain(value, key) for key, value in settings.items()})
    return compose_config(with_checkpoint_settings(list(overrides)))


def _plain(value: Any, key: str) -> Any:
    """A setting as JSON holds it, since it is stored with the run."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, list | tuple):
        return [_plain(item, key) for item in value]
    if isinstance(value, Mapping):
        return {name: _plain(item, key) for name, item in value.items()}
    if isinstance(value, str | int | float | None):
        return value
    remedy = ". To pass it to the environment, give `lambda: MyEnv(...)` as env" if key.startswith("env.") else ""
    raise InputError(f"{key} must be a number, a text or a list of those, got a {type(value).__name__}{remedy}")
