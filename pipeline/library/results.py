"""What the library's calls return."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.deploy.policy import Policy
    from pipeline.search.solutions import Solution


@dataclass(frozen=True)
class CheckResult:
    """The checks' verdict, as in `checks.json`. It is true if no check failed.

    Each of `checks` has a `name`, a `stage`, a `status` (passed, warning, failed or skipped) and a `detail`.
    """

    passed: bool
    checks: list[dict[str, str]]

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        notable = [check for check in self.checks if check["status"] in ("failed", "warning")]
        lines = [f"  {check['status']} {check['name']}: {check['detail']}" for check in notable]
        return "\n".join([f"CheckResult(passed={self.passed})", *lines])


@dataclass(frozen=True)
class TrainResult:
    """A trained policy and its record.

    policy       the checkpoint that scored best on the validation seeds
    metrics      each player's score on the evaluation seeds, as in `metrics.json`
    history      a row of metrics for each PPO update, which `pandas.DataFrame` reads
    checks       what the checks found before training
    interrupted  whether Ctrl-C ended the run. If it came during evaluation, `metrics` is empty
    solution     where the environment is one fixed instance, the best episode that training or search met
    """

    policy: "Policy"
    metrics: dict[str, Any] = field(repr=False)
    history: list[dict[str, float]] = field(repr=False)
    checks: CheckResult = field(repr=False)
    interrupted: bool = False
    solution: "Solution | None" = None
