"""The share of time that goes to Lightning and MLflow, by looking at the stack at short intervals."""

import signal
import time
from collections.abc import Callable
from types import FrameType
from typing import Self

INTERVAL = 0.002
OVERHEAD = ("lightning", "mlflow", "pipeline.tracking")


class Sampler:
    """Time belongs to the innermost frame that is ours or theirs. It counts while `counting` is true."""

    def __init__(self, counting: Callable[[], bool]) -> None:
        self._counting, self._seconds, self._since = counting, [0.0, 0.0], time.perf_counter()

    def __enter__(self) -> Self:
        self._outer = signal.signal(signal.SIGPROF, self._look)
        signal.setitimer(signal.ITIMER_PROF, INTERVAL, INTERVAL)
        return self

    def __exit__(self, *_: object) -> None:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, self._outer)

    @property
    def share(self) -> float:
        return self._seconds[True] / sum(self._seconds)

    def _look(self, _: int, frame: FrameType | None) -> None:
        """A signal waits for a long call to return, and for the disk, so each look weighs the time since the last."""
        elapsed, self._since = time.perf_counter() - self._since, time.perf_counter()
        while frame and not frame.f_globals.get("__name__", "").startswith((*OVERHEAD, "pipeline")):
            frame = frame.f_back
        if frame and self._counting():
            self._seconds[frame.f_globals["__name__"].startswith(OVERHEAD)] += elapsed
