"""`wrap`: an `Environment` from whatever a Python program has at hand."""

from typing import Any

import numpy as np

from pipeline.envs.external import builders
from pipeline.envs.external.adapter import ExternalEnvironment, PassedObjects
from pipeline.envs.external.drivers import Driver, ZooDriver, drive
from pipeline.envs.external.environment import GymEnvironment, PettingZooEnvironment
from pipeline.envs.external.generators import preserve_global_rngs
from pipeline.envs.external.guard import Guard
from pipeline.envs.external.settings import GymSettings
from pipeline.parsing import parse
from pipeline.references import locate
from pipeline.settings import require


def wrap(source: Any, **settings: Any) -> ExternalEnvironment:
    """An `Environment` from an environment, a function that builds one, an id, or `module:callable`.

    `settings` are the keys of the `env` section, and `expert` may be a function. Unless `workers` is given,
    everything stays in this process.
    """
    expert = settings.pop("expert") if callable(settings.get("expert")) else None
    settings.setdefault("workers", 0)
    given = PassedObjects(expert=expert)
    if isinstance(source, str) and not _is_reference(source):
        settings["id"] = source
        kind = PettingZooEnvironment if builders.is_zoo_id(source) else GymEnvironment
        return kind(parse(kind.settings_type, settings), given)
    kwargs = settings.get("kwargs", {})
    if isinstance(source, str):
        settings["factory"] = source
        name = source
        build = builders.from_factory(locate(source, "factory"), kwargs)
    elif callable(source):
        name = getattr(source, "__name__", type(source).__name__)
        build = builders.from_factory(source, kwargs)
    else:
        require(not kwargs, "kwargs need a factory or an id, but this environment is already built")
        require(
            not settings.get("single_instance"),
            "a copy of this environment would be a second instance: close it, and pass a function that builds it",
        )
        name = type(getattr(source, "unwrapped", source)).__name__
        build = builders.from_instance(source)
    driver = None  # a factory that needs an instance cannot be tried without one
    if not settings.get("instances"):
        driver = _sample(name, build, settings.get("timeout", GymSettings.timeout))
    kind = PettingZooEnvironment if isinstance(driver, ZooDriver) else GymEnvironment
    if not isinstance(source, str):
        name = name if name.isidentifier() or driver is None else type(driver.layers[-1]).__name__
        given = PassedObjects(name, None, expert, source) if callable(source) else PassedObjects(name, build, expert)
    return kind(parse(kind.settings_type, settings), given)


def _is_reference(text: str) -> bool:
    """`module:callable`, as against Gymnasium's `module:Name-v0`."""
    return ":" in text and all(part.isidentifier() for part in text.partition(":")[2].split("."))


def _sample(name: str, build: builders.Build, timeout: float) -> Driver:
    """An instance that is built only to show its kind, and closed."""
    with preserve_global_rngs(np.random.MT19937(0)), Guard(name, parse(GymSettings, {"timeout": timeout}).timeout):
        driver = drive(build())
        driver.env.close()
    return driver
