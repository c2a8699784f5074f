"""Users' own Gymnasium and PettingZoo environments. A `Codec` imports with neither library."""

from typing import TYPE_CHECKING

from pipeline.lazy import exported

if TYPE_CHECKING:
    from pipeline.envs.external.codec import Codec
    from pipeline.envs.external.environment import GymEnvironment, PettingZooEnvironment
    from pipeline.envs.external.protocol import PickSpace
    from pipeline.envs.external.wrapping import wrap

__all__ = ["Codec", "GymEnvironment", "PettingZooEnvironment", "PickSpace", "wrap"]
__getattr__ = exported(
    __name__, dict.fromkeys(__all__, "environment") | {"Codec": "codec", "PickSpace": "protocol", "wrap": "wrapping"}
)
