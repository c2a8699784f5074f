"""What the players are called, and which of a run's policies the evaluated one is."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

PLAYERS = {
    "random": "Random",
    "expert": "Expert",
    "bc": "Clone",
    "ppo": "PPO",
    "ppo_last": "PPO, last",
    "search": "Search",
    "search_bound": "Search, with foresight",
    "solver": "Solver",
}
Kind = Literal["best", "last", "clone", "unknown"]
_CHECKPOINTS: dict[str, Kind] = {"best": "best", "last": "last"}
_FOLDERS: dict[str, Kind] = {"policy": "best", "last_policy": "last"}


@dataclass(frozen=True)
class Origin:
    """Which of a run's policies one is: PPO's best or last checkpoint, one of those two, or the clone.

    `migrated` marks a copy in another action layout.
    """

    kind: Kind
    migrated: bool = False

    @classmethod
    def of(cls, training: dict[str, Any], folder: Path | None = None) -> Self:
        """The origin that the `training` section of a policy's manifest records.

        Older manifests do not name their checkpoint. Then the folder's name does, if both of the run's folders
        still stand side by side.
        """
        migrated = "migration" in training
        metrics = training.get("figures", {})
        if training.get("stage") == "bc":
            return cls("clone", migrated)
        if kind := _CHECKPOINTS.get(str(training.get("checkpoint"))):
            return cls(kind, migrated)
        if folder is not None and not migrated:
            folder = folder.resolve()
            in_its_run = all((folder.parent / name).is_dir() for name in _FOLDERS)
            if folder.name == "last_policy" or (in_its_run and folder.name in _FOLDERS):
                return cls(_FOLDERS[folder.name])
        best_is_last = "steps" in metrics and metrics.get("best_step") == metrics["steps"]
        return cls("best" if best_is_last else "unknown", migrated)

    @property
    def labels(self) -> dict[str, str]:
        """`PLAYERS`, with this policy called what it is."""
        name = "bc" if self.kind == "clone" else "ppo"
        label = PLAYERS["ppo_last" if self.kind == "last" else name]
        return PLAYERS | {name: f"{label}, migrated" if self.migrated else label}

    def in_words(self, metrics: dict[str, Any]) -> list[str]:
        """Sentences that say which policy this is. `metrics` are those of the PPO run."""
        sentences = []
        if self.kind == "clone":
            sentences.append("The policy is the clone, from before PPO.")
        elif "best_step" in metrics:
            sentences.append(self._checkpoint_in_words(metrics["best_step"], metrics["steps"]))
        if self.migrated:
            sentences.append("This is a migrated copy: its training metrics are the original's.")
        return sentences

    def _checkpoint_in_words(self, best_step: int, steps: int) -> str:
        if self.kind == "last":
            return (
                f"The policy is the last checkpoint, from step {steps:,}. Its run kept step {best_step:,} as policy/."
            )
        if self.kind == "unknown":
            return f"The policy is from a run of {steps:,} steps. Its manifest does not say from which checkpoint."
        if best_step == 0:
            return "PPO gained nothing on the validation seeds, so the policy is the one that it started from."
        return f"The policy is the best on validation seeds, from step {best_step:,} of {steps:,}."


TRAINED = Origin("best")
"""The policy that a run ends with."""
