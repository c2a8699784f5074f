"""The typed form of a resolved config. Nothing past this point sees Hydra or OmegaConf."""

from dataclasses import dataclass, field
from typing import Any

from pipeline.checks.settings import RegressionSettings, ValidationSettings
from pipeline.evaluation.settings import EvaluationSettings
from pipeline.learn.settings import CloningSettings, CollectSettings, PPOSettings, TrainerSettings
from pipeline.policy.settings import MultiActionSettings, PolicySettings
from pipeline.search.settings import SearchSettings
from pipeline.settings import Settings, ranged, require
from pipeline.tracking.settings import TrackingSettings


@dataclass(frozen=True, kw_only=True)
class DependencySettings(Settings):
    """Any file or folder that an `env` setting names is a dependency. These add to those, and take from them."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Config(Settings):
    """`env` stays a mapping here: its `class` key decides which settings it becomes."""

    experiment: str
    effort: str
    seed: int = ranged(0, 0, 2**31 - 1)
    out_dir: str
    env: dict[str, Any]
    dependencies: DependencySettings = field(default_factory=DependencySettings)
    policy: PolicySettings = field(default_factory=PolicySettings)
    multi_action: MultiActionSettings = field(default_factory=MultiActionSettings)
    checks: ValidationSettings = field(default_factory=ValidationSettings)
    mask_regression: RegressionSettings = field(default_factory=RegressionSettings)
    collect: CollectSettings = field(default_factory=CollectSettings)
    bc: CloningSettings = field(default_factory=CloningSettings)
    ppo: PPOSettings = field(default_factory=PPOSettings)
    trainer: TrainerSettings = field(default_factory=TrainerSettings)
    evaluation: EvaluationSettings = field(default_factory=EvaluationSettings)
    search: SearchSettings = field(default_factory=SearchSettings)
    tracking: TrackingSettings = field(default_factory=TrackingSettings)

    def check(self) -> None:
        require(self.out_dir.strip(), "out_dir must name a folder")
