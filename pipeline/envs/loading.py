"""From the `env` section of a config to an `Environment`."""

from collections.abc import Mapping
from typing import Any

from pipeline.envs.contract import Environment
from pipeline.parsing import parse, plain
from pipeline.references import locate
from pipeline.settings import require

CLASS_KEY = "class"


def load_environment(section: Mapping[str, Any], where: str = "env") -> Environment:
    """`section["class"]` is `module:name` of an `Environment` subclass; the other keys are its settings.

    `where` is the section's dotted path in the config, for messages.
    """
    require(isinstance(section, Mapping), f"{where} must hold keys and values, got {section!r}")
    require(CLASS_KEY in section, f"{where}.{CLASS_KEY} is required: it names an Environment as module:name")
    kind = locate(str(section[CLASS_KEY]), f"{where}.{CLASS_KEY}")
    require(
        isinstance(kind, type) and issubclass(kind, Environment),
        f"{where}.{CLASS_KEY}: {section[CLASS_KEY]} is not an Environment. For a Gymnasium or PettingZoo "
        "environment use experiment=gym or experiment=pettingzoo with env.factory",
    )
    values = {key: value for key, value in section.items() if key != CLASS_KEY}
    return kind(parse(kind.settings_type, values, where))


def describe_environment(environment: Environment) -> dict[str, Any]:
    """The section from which `load_environment` builds an equal environment."""
    kind = type(environment)
    return {CLASS_KEY: f"{kind.__module__}:{kind.__qualname__}", **plain(environment.settings)}
