"""From a command's arguments to a config."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pipeline.composition import as_overrides, compose_config, expand_home, read_params
from pipeline.config import Config
from pipeline.console import say
from pipeline.data.headers import Header
from pipeline.project import PARAMS, conf_dir, in_project
from pipeline.settings import require


def take(arguments: list[str], key: str) -> str | None:
    """Remove the command's own `key=value` from the arguments, and return the value as typed but for a leading ~."""
    found = [argument for argument in arguments if argument.startswith(f"{key}=")]
    for argument in found:
        arguments.remove(argument)
    return expand_home(found[-1].partition("=")[2]) if found else None


def take_required(arguments: list[str], key: str) -> str:
    value = take(arguments, key)
    require(value, f"{key}=PATH is required")
    return str(value)


def take_integer(arguments: list[str], key: str, default: int, limit: int) -> int:
    value = take(arguments, key)
    if value is None:
        return default
    require(value.isdecimal() and int(value) < limit, f"{key} must be a whole number below {limit:,}, got {value!r}")
    return int(value)


def require_none_left(arguments: list[str]) -> None:
    require(not arguments, f"this command does not take {' '.join(arguments)}")


def with_params(arguments: list[str]) -> list[str]:
    """In a project, `params.yaml` lies beneath the arguments, unless they choose another experiment.

    Its `out_dir` belongs to DVC, which must be the only one to write there.
    """
    if not (in_project() and PARAMS.is_file()):
        return arguments
    params = read_params()
    params.pop("out_dir", None)
    if take(list(arguments), "experiment") not in (None, params.get("experiment")):
        params = {key: params[key] for key in ("effort", "seed") if key in params}
    if extra := [key for key in params if key not in ("experiment", "effort", "seed")]:
        say(f"Using {', '.join(extra)} from {PARAMS}.")
    return [*as_overrides(params), *arguments]


def config_for_stored(
    header: Header, stored: dict[str, Any], arguments: list[str], defaults: Iterable[str] = ()
) -> Config:
    """The settings that a stored file was made under, then the arguments.

    `stored` has the file's `experiment` and any sections to keep. Choosing another experiment drops its `env`.
    """
    stored = dict(stored)
    experiment = stored.pop("experiment", None)
    base = [*defaults, *as_overrides(stored)]
    if experiment and (conf_dir() / "experiment" / f"{experiment}.yaml").is_file():
        base.append(f"experiment={experiment}")
    if take(list(arguments), "experiment") in (None, experiment) and not take(list(arguments), "env"):
        base += ["~env", *as_overrides({"env": header.env})]
    return compose_config([*base, *arguments])


def take_path(arguments: list[str], key: str) -> Path:
    """Remove a required argument that names a file or folder."""
    return Path(take_required(arguments, key)).expanduser()
