"""Composes `conf/`, `params.yaml` and command-line overrides with Hydra, in that order of precedence."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from pipeline.config import Config
from pipeline.errors import InputError
from pipeline.parsing import parse, takes_text
from pipeline.project import PARAMS, conf_dir
from pipeline.references import locate
from pipeline.settings import require

EFFORTS = ("smoke", "quick", "full")
CONFIG_ERRORS = (HydraException, OmegaConfBaseException, yaml.YAMLError)
PLUGINS = (
    "hydra/launcher/joblib",
    "hydra/launcher/submitit_local",
    "hydra/launcher/submitit_slurm",
    "hydra/sweeper/optuna",
)


def _by_effort(smoke: Any, quick: Any, full: Any, *, _root_: DictConfig) -> Any:
    return (smoke, quick, full)[EFFORTS.index(_root_.effort)]


OmegaConf.register_new_resolver("by_effort", _by_effort, replace=True)


def compose_config(overrides: Iterable[str] = ()) -> Config:
    overrides = list(overrides)
    try:
        with _own_hydra():
            composed = compose("config", for_hydra(overrides))
            if kept := _env_names_as_typed(composed, overrides):
                composed = compose("config", for_hydra([*overrides, *kept]))
            return to_config(composed)
    except CONFIG_ERRORS as error:
        raise explain(error) from None


@contextmanager
def _own_hydra() -> Iterator[None]:
    """Hydra allows a process one configuration, and the caller may be a Hydra app itself."""
    callers = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with initialize_config_dir(str(conf_dir()), version_base="1.3"):
            yield
    finally:
        GlobalHydra.instance().hydra = callers


def to_config(composed: DictConfig) -> Config:
    data = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    assert isinstance(data, dict)
    require(data.get("out_dir") is not None, "out_dir must name a folder")
    return parse(Config, _with_home_expanded(data))


def with_checkpoint_settings(overrides: list[str]) -> list[str]:
    """Where `ppo.resume` names a checkpoint, its learning settings go beneath the overrides, in place of defaults."""
    named = [override for override in for_hydra(overrides) if override.startswith(("++ppo.resume=", "++ppo={"))]
    try:
        values = [override.value() for override in OverridesParser.create().parse_overrides(named)]
    except HydraException as error:
        raise explain(error) from None
    paths = [value["resume"] if isinstance(value, dict) else value for value in values if _sets_resume(value)]
    if not (paths and isinstance(paths[-1], str) and Path(path := expand_home(paths[-1])).is_file()):
        return overrides
    from pipeline.data.checkpoints import read_checkpoint
    from pipeline.data.named_code import announce_code

    stored = read_checkpoint(Path(path))[1]["header"]["config"]
    announce_code(stored, path)
    return [*as_overrides(stored), *overrides]


def _sets_resume(value: Any) -> bool:
    return not isinstance(value, dict) or "resume" in value


def explain(error: Exception) -> InputError:
    if isinstance(error, MissingConfigException):
        group, _, option = str(error.missing_cfg_file).rpartition("/")
        if error.missing_cfg_file in PLUGINS:
            return InputError(f'{group}={option} needs a plugin: pip install "maskwright[sweeps]"')
        if error.options:
            return InputError(f"{group}={option} does not exist. Choose from: {', '.join(error.options)}")
    return InputError(str(error.__cause__ or error).strip())


def for_hydra(overrides: Iterable[str]) -> list[str]:
    """Let any key be set without a `+`: the typed config then refuses unknown ones, and suggests the right key."""
    groups, values = {}, []
    for override in overrides:
        key, equals, value = override.partition("=")
        require(equals or key.startswith("~"), f"expected key=value, got {override!r}")
        name = key.lstrip("+")
        if key.startswith(("~", "hydra")) or "/" in key or "@" in key:
            values.append(override)
        elif (conf_dir() / name).is_dir() and not value.startswith("{"):
            require(not value.startswith("["), f"{name} takes one name, got {value}")
            groups[name] = f"{key}={literal(value) if value == 'null' or _reads_as_data(value) else value}"
        elif takes_text(Config, name, value) and _reads_as_data(value):
            values.append(f"++{name}={literal(value)}")
        else:
            values.append(f"++{name}={_quoted_if_needed(value)}")
    return [*groups.values(), *values]


def as_overrides(values: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in values.items():
        if isinstance(value, Mapping) and value:
            yield from as_overrides(value, f"{prefix}{key}.")
        elif not prefix and isinstance(value, str) and (conf_dir() / key).is_dir():
            yield f"{key}={value}"
        else:
            yield f"{prefix}{key}={literal(value)}"


def read_params() -> dict[str, Any]:
    try:
        params = OmegaConf.to_container(OmegaConf.load(PARAMS))
    except (OSError, *CONFIG_ERRORS) as error:
        raise InputError(f"cannot read {PARAMS}: {error}") from None
    if not isinstance(params, dict):
        raise InputError(f"{PARAMS} must hold keys and values")
    return {str(key): value for key, value in params.items()}


def literal(value: Any) -> str:
    if isinstance(value, str):
        return QuotedString(value, Quote.single).with_quotes()
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(literal, value)) + "]"
    return json.dumps(value)


@cache
def _quoted_if_needed(value: str) -> str:
    """File names hold characters that Hydra's grammar lacks, such as accents and brackets."""
    try:
        OverridesParser.create().parse_overrides([f"key={value}"])
    except HydraException:
        return value if value.startswith(("[", "{")) else literal(value)
    return value


@cache
def _reads_as_data(value: str) -> bool:
    """Whether Hydra would turn the text into a number, a bool or a list, and so 2024.10 into 2024.1."""
    try:
        (override,) = OverridesParser.create().parse_overrides([f"key={value}"])
    except HydraException:
        return value.startswith("[")
    return not override.is_sweep_override() and isinstance(override.value(), int | float | list)


def _env_names_as_typed(composed: DictConfig, overrides: list[str]) -> list[str]:
    """Overrides that put back what was typed for an environment's paths and names. Its class says which those are."""
    typed = dict(override.lstrip("+").partition("=")[::2] for override in overrides)
    numbers = {key: text for key, text in typed.items() if key.startswith("env.") and text[:1].isdigit()}
    numbers = {key: text for key, text in numbers.items() if str(OmegaConf.select(composed, key)) != text}
    if not numbers:
        return []
    kind = getattr(locate(str(OmegaConf.select(composed, "env.class")), "env.class"), "settings_type", None)
    names = [key for key in numbers if takes_text(kind, key.removeprefix("env.")) and _reads_as_data(numbers[key])]
    return [f"{key}={literal(numbers[key])}" for key in names]


def _with_home_expanded(value: Any) -> Any:
    """A shell leaves the tilde of `key=~/folder` alone in quotes, and some shells always do."""
    if isinstance(value, dict):
        return {key: _with_home_expanded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_home_expanded(item) for item in value]
    return expand_home(value) if isinstance(value, str) else value


def expand_home(text: str) -> str:
    return os.path.expanduser(text) if text.startswith("~") else text  # noqa: PTH111  (pathlib would tidy the text)
