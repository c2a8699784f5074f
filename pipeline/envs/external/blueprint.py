"""What detection found out about an environment, from which its batches are built."""

from dataclasses import dataclass
from typing import Any

from gymnasium import Space

from pipeline.envs.contract import EnvSpec
from pipeline.envs.external.codec import Codec
from pipeline.envs.external.features import Key
from pipeline.envs.external.mask_sources import MaskSource


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    """An environment's spaces and mask, and so its codec and spec.

    other_sources  where a second mask, if there is one, must agree with the first
    translated     its instances need the translation from the old gym API
    state_scale    multiplies a PettingZoo `state()` on its way to the critic
    objective      the user's name for the measure that ranks episodes
    """

    spec: EnvSpec
    codec: Codec
    observation_space: Space[Any]
    action_space: Space[Any]
    mask_source: MaskSource | None
    other_sources: tuple[MaskSource, ...]
    check_bounds: bool
    translated: bool
    state_scale: float
    objective: str | None
    notes: tuple[str, ...]

    @property
    def mask_path(self) -> tuple[Key, ...]:
        """Where the mask lies in an observation. Empty if it is elsewhere."""
        return self.mask_source.path if self.mask_source and self.mask_source.place == "obs" else ()
