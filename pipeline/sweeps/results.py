"""What each job tells its sweep. Jobs may run on other machines, so it goes by file."""

from dataclasses import dataclass, field
from pathlib import Path

from pipeline.files import read_json, write_json
from pipeline.parsing import parse, plain


@dataclass(frozen=True)
class Result:
    """`values` are the job's own of the swept keys. A job with an `error` has no scores.

    `score` is the policy's on the evaluation seeds, and `curve` has (environment steps, validation score).
    `only_repeats`: every evaluation seed gave the same play, so `score` rests on `distinct_episodes` alone.
    """

    number: int
    folder: str
    values: dict[str, str]
    score: float | None = None
    validation_score: float | None = None
    curve: list[tuple[int, float]] = field(default_factory=list)
    error: str | None = None
    exit_status: int = 0
    distinct_episodes: int | None = None
    only_repeats: bool = False


@dataclass(frozen=True)
class Board:
    """The files of a sweep, beside its jobs' folders."""

    root: Path

    @property
    def note(self) -> Path:
        return self.root / ".sweep.json"

    @property
    def stop(self) -> Path:
        """While this exists, jobs save and stop, and no more start."""
        return self.root / ".stop"

    @property
    def shared(self) -> Path:
        return self.root / "shared"

    def post(self, sweep: str, result: Result) -> None:
        write_json(self.path(sweep, result.number), plain(result))

    def of_sweep(self, sweep: str) -> Path:
        """The folder of its jobs' results and locks."""
        return self.root / ".results" / sweep

    def path(self, sweep: str, number: int) -> Path:
        return self.of_sweep(sweep) / f"{number}.json"

    def read(self, sweep: str, number: int) -> Result | None:
        path = self.path(sweep, number)
        return parse(Result, read_json(path), str(path)) if path.exists() else None

    def results(self, sweep: str) -> list[Result]:
        numbers = sorted(int(path.stem) for path in self.of_sweep(sweep).glob("*.json"))
        return [result for number in numbers if (result := self.read(sweep, number))]
