"""The `env` section for a user's environment. `conf/env/gym.yaml` and `pettingzoo.yaml` explain each key."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pipeline.envs.external.flat_masks import MaskForm
from pipeline.settings import Settings, ranged, require

MAX_WORKERS = 256


@dataclass(frozen=True, kw_only=True)
class InstanceSettings(Settings):
    """Named instances: files, folders or patterns for each split. docs/problems.md explains each key."""

    train: str | tuple[str, ...] = ()
    validation: str | tuple[str, ...] = ()
    test: str | tuple[str, ...] = ()
    argument: str | None = None
    reference: str | None = None


@dataclass(frozen=True, kw_only=True)
class GymSettings(Settings):
    """How to build and read a user's Gymnasium environment. docs/environments.md has a table of the keys."""

    id: str | None = None
    factory: str | None = None
    kwargs: dict[str, Any] = field(default_factory=dict)
    mask: str = "auto"
    mask_form: Literal["auto", MaskForm] = "auto"
    check_bounds: bool = True
    action_names: tuple[str, ...] | None = None
    layout_version: int = ranged(1, 1)
    exclusive: bool = False
    frame_stack: int = ranged(1, 1, 256)
    normalise: bool = True
    max_episode_steps: int = ranged(10_000, 1)
    expert: str | None = None
    workers: int | Literal["auto", "each"] = "auto"
    single_instance: bool = False
    timeout: float = ranged(60.0, 0, 86_400, above=True)
    objective: str | None = None
    minimise: bool = False
    instances: InstanceSettings = field(default_factory=InstanceSettings)

    def check(self) -> None:
        require(not (self.id and self.factory), "give either id or factory, not both")
        require(self.objective or not self.minimise, "minimise applies to an objective: name one in env.objective")
        require(
            all(self.mask.removesuffix("()").split(".")),
            f"mask must be auto, none, a method or attribute, obs.KEY or info.KEY, got {self.mask!r}",
        )
        require(
            isinstance(self.workers, str) or 0 <= self.workers <= MAX_WORKERS,
            f"workers must be auto, each or a count from 0 to {MAX_WORKERS}, got {self.workers}",
        )


@dataclass(frozen=True, kw_only=True)
class PettingZooSettings(GymSettings):
    """`GymSettings`, whether the agents are scored as rivals or as one team, and whether they see everything."""

    seats: Literal["rivals", "team"] = "rivals"
    information: Literal["auto", "perfect", "unknown"] = "auto"

    def check(self) -> None:
        super().check()
        require(
            self.objective is None and self.instances == InstanceSettings(),
            "objective and instances are for Gymnasium environments",
        )
