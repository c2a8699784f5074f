"""Users' own Gymnasium and PettingZoo environments. A `Codec` imports with neither library."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.envs.external.codec import Codec
    from pipeline.envs.external.environment import GymEnvironment, PettingZooEnvironment, wrap
    from pipeline.envs.external.protocol import PickSpace

__all__ = ["Codec", "GymEnvironment", "PettingZooEnvironment", "PickSpace", "wrap"]
_MODULES = {"Codec": "codec", "PickSpace": "protocol"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'environment')}"), name)
