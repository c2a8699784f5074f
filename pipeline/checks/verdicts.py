"""What a check reports."""

from dataclasses import dataclass, field
from typing import Any, Literal

Status = Literal["passed", "warning", "failed", "skipped"]


@dataclass(frozen=True)
class Verdict:
    """The result of one check.

    `detail` names the cause of a failure or the reason for a skip. `replay` is JSON that shows it again.
    """

    name: str
    status: Status
    detail: str
    replay: dict[str, Any] | None = None


@dataclass(frozen=True)
class Findings:
    """The result of one check stage. It holds no timings, so that equal runs give equal files.

    `coverage` maps each action name to the number of times that it was (legal, played).
    """

    verdicts: tuple[Verdict, ...]
    metrics: dict[str, float] = field(default_factory=dict)
    coverage: dict[str, tuple[int, int]] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        """Whether no check failed. Warnings and skips do not count against it."""
        return all(verdict.status != "failed" for verdict in self.verdicts)


def skipped(check: str, reason: str) -> Verdict:
    """The verdict of a check that cannot apply. `reason` is a clause."""
    return Verdict(check, "skipped", f"{reason[:1].upper()}{reason[1:].rstrip('.')}.")
