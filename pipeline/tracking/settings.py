"""The `tracking` section."""

from dataclasses import dataclass

from pipeline.settings import Settings


@dataclass(frozen=True, kw_only=True)
class TrackingSettings(Settings):
    """Whether runs go to MLflow, and under which names."""

    enabled: bool = True
    experiment: str = "maskwright"
    run_name: str | None = None
