"""Ctrl-C and SIGTERM: both unwind like `KeyboardInterrupt`, and both can wait until work is saved."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, Self

WARNINGS = tuple(getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR2") if hasattr(signal, name))
"""Submitit has Slurm send the last before a time limit, and answers it by requeueing the job. Windows lacks it."""


class Terminated(KeyboardInterrupt):
    exit_status = 128 + signal.SIGTERM


def raise_terminated(number: int, frame: FrameType | None) -> None:
    """Schedulers and parents often both send the signal. The second must not cut the tidying-up short."""
    if not isinstance(sys.exception(), KeyboardInterrupt):
        raise Terminated


@contextmanager
def terminable() -> Iterator[None]:
    """SIGTERM raises `Terminated`, unless a launcher has its own use for it."""
    ours = _in_main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    if ours:
        signal.signal(signal.SIGTERM, raise_terminated)
    try:
        yield
    finally:
        if ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


class Postponed:
    """From `hold` on, signals are `pending` until `release` or the block's end. A second Ctrl-C acts at once.

    They then go to the handlers that were in place when this was made. `notify` is told of each as it comes.
    """

    def __init__(self, notify: Callable[[], None] = lambda: None) -> None:
        handlers = {number: signal.getsignal(number) for number in WARNINGS} if _in_main_thread() else {}
        self._handlers: dict[int, Any] = {number: found for number, found in handlers.items() if callable(found)}
        self._notify = notify
        self.pending: list[int] = []

    def hold(self) -> None:
        for number in self._handlers:
            signal.signal(number, self._note)

    def release(self) -> None:
        numbers, self.pending = self.pending, []
        for number in numbers:
            self._handlers[number](number, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        self.release()

    def _note(self, number: int, frame: FrameType | None) -> None:
        again = number == signal.SIGINT and number in self.pending
        self.pending.append(number)
        self._notify()
        if again:
            self.release()


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
