"""The files of one run."""

from pathlib import Path

from pipeline.files import replacing

SKIPPED = "skipped.txt"


class Outputs:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.config = root / "config.yaml"
        self.checks = root / "checks.json"
        self.replays = root / "replays"
        self.solutions = root / "solutions.json"
        self.trajectories = root / "trajectories"
        self.clone = root / "clone"
        self.policy = root / "policy"
        self.last_policy = root / "last_policy"
        self.checkpoint = root / "checkpoint.ckpt"
        self.metrics = root / "metrics.json"
        self.report = root / "report.html"
        self.game = root / "game.json"
        self.solution = root / "solution.json"
        self.instances = root / "instances.csv"
        self.progress = root / ".progress.json"
        self.cloning_checkpoint = root / ".cloning.ckpt"

    def findings(self, stage: str) -> Path:
        return self.root / "checks" / f"{stage}.json"

    def curve(self, name: str) -> Path:
        return self.root / "curves" / f"{name}.json"


def mark_skipped(folder: Path, reason: str) -> None:
    """A skipped stage still leaves its folder, which DVC needs, with the reason in it."""
    with replacing(folder) as draft:
        draft.mkdir()
        (draft / SKIPPED).write_text(reason + "\n", encoding="utf-8")


def skip_reason(folder: Path) -> str | None:
    return (folder / SKIPPED).read_text(encoding="utf-8").strip() if (folder / SKIPPED).is_file() else None
