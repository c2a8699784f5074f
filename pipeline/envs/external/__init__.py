"""The adapter for users' own Gymnasium and PettingZoo environments. Start reading at `adapter.py`.

`detection` inspects one instance and gives a `Blueprint`. Its `Codec` converts observations, masks and actions, and
imports neither library. A `Driver` steps one instance. A `LocalBatch` steps many in this process, and a
`WorkerBatch` shares them out among processes.
"""

from typing import TYPE_CHECKING

from pipeline.lazy import exported

if TYPE_CHECKING:
    from pipeline.envs.external.codec import Codec
    from pipeline.envs.external.environment import GymEnvironment, PettingZooEnvironment
    from pipeline.envs.external.pick_space import PickSpace
    from pipeline.envs.external.wrapping import wrap

__all__ = ["Codec", "GymEnvironment", "PettingZooEnvironment", "PickSpace", "wrap"]
__getattr__ = exported(
    __name__, dict.fromkeys(__all__, "environment") | {"Codec": "codec", "PickSpace": "pick_space", "wrap": "wrapping"}
)
