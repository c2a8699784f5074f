"""Composes `conf/`, `params.yaml` and command-line overrides with Hydra, in that order of precedence."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from pipeline.config import Config
from pipeline.errors import InputError
from pipeline.parsing import parse
from pipeline.project import PARAMS, conf_dir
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
    try:
        with initialize_config_dir(str(conf_dir()), version_base="1.3"):
            return to_config(compose("config", for_hydra(overrides)))
    except CONFIG_ERRORS as error:
        raise explain(error) from None


def to_config(composed: DictConfig) -> Config:
    data = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    assert isinstance(data, dict)
    return parse(Config, data | {"out_dir": "" if data.get("out_dir") is None else str(data["out_dir"])})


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
            groups[name] = f"{key}={value}"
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


def _quoted_if_needed(value: str) -> str:
    """File names hold characters that Hydra's grammar lacks, such as accents and brackets."""
    try:
        OverridesParser.create().parse_overrides([f"key={value}"])
    except HydraException:
        return value if value.startswith(("[", "{")) else literal(value)
    return value
