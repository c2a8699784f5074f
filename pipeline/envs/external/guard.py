"""Turns what goes wrong inside a user's code into an error that says where."""

import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType, TracebackType
from typing import Any

from pipeline.envs.contract import EnvironmentHang, Unsupported
from pipeline.envs.external.array_checks import Malformed
from pipeline.envs.external.torch_modes import UserModes
from pipeline.errors import ContractViolation, EnvironmentFault, InputError

BUILDING = "construction"
TICKS = 4
"""Looks at the progress in one timeout."""


class Hang(BaseException):
    """Raised by the timer inside a call that is overdue. `except Exception` lets it through."""


class ConstructionError(InputError):
    """The user's code raised while an instance was being built."""


class Guard:
    """A context for calls into an environment, each announced by `at`. They run under the user's torch modes.

    One timer covers the whole context and watches `at` for progress, so a call costs no system call.
    The timer is a signal: it needs the main thread, and the call must come back to the interpreter.
    """

    def __init__(self, name: str, timeout: float, modes: UserModes | None = None) -> None:
        self.name = name
        self.timeout = timeout
        self._modes = modes or UserModes()
        self.calls = 0
        self.row = -1
        self.listener: Callable[[], None] | None = None
        self._call = BUILDING
        self._seed = -1
        self._step = 0
        self._seen = -1
        self._since = 0.0
        self._inside = False
        self._timer_held = False
        self._outer: tuple[Any, float, float, float] | None = None

    def at(self, call: str, seed: int = -1, step: int = 0, row: int = -1) -> None:
        """Announce the next call, for error messages and the timer.

        `row` is given for the calls that a replay of the row's episode makes too.
        """
        self.calls += 1
        self.row = row
        self._call = call
        self._seed = seed
        self._step = step
        if self.listener:
            self.listener()

    @property
    def call(self) -> str:
        """The latest call that was announced, such as `step()`."""
        return self._call

    @property
    def place(self) -> str:
        """The environment, call, step and seed, as an error message begins."""
        moment = f" at step {self._step} of seed {self._seed}" if self._seed >= 0 else ""
        return f"{self.name}: {self._call}{moment}"

    @contextmanager
    def timer_held(self) -> Iterator[None]:
        """Keep the timer running between the contexts within this one, which saves each four system calls."""
        self._start_timer()
        self._timer_held = True
        try:
            yield
        finally:
            self._timer_held = False
            self._stop_timer()

    def __enter__(self) -> None:
        self.calls += 1
        self._modes.__enter__()
        if not self._timer_held:
            self._start_timer()
        self._inside = True

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._inside = False
        if not self._timer_held:
            self._stop_timer()
        self._modes.__exit__()
        if isinstance(error, Hang):
            raise hang_error(self.place, self.timeout) from error
        if isinstance(error, Malformed):
            violation = ContractViolation(f"{self.place}: {error}")
            violation.waiver = error.waiver
            raise violation from None
        if isinstance(error, Unsupported) or (isinstance(error, InputError) and self._call == BUILDING):
            return
        if isinstance(error, Exception | SystemExit):
            frame = traceback.extract_tb(trace)[-1]
            fault = ConstructionError if self._call == BUILDING else EnvironmentFault
            cause = f"{type(error).__name__}: {error} ({frame.filename}, line {frame.lineno})"
            raise fault(f"{self.place} raised {cause}") from error

    def _tick(self, number: int, frame: FrameType | None) -> None:
        if self.calls != self._seen:
            self._seen = self.calls
            self._since = time.monotonic()
        elif self._inside and time.monotonic() - self._since >= self.timeout:
            raise Hang

    def _start_timer(self) -> None:
        if hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread():
            handler = signal.signal(signal.SIGALRM, self._tick)
            delay, interval = signal.setitimer(signal.ITIMER_REAL, self.timeout / TICKS, self.timeout / TICKS)
            self._outer = handler, delay, interval, time.monotonic()

    def _stop_timer(self) -> None:
        """Hand the signal back to whoever had it, such as a test runner's own timeout."""
        if self._outer is None:
            return
        (handler, delay, interval, started) = self._outer
        self._outer = None
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, signal.SIG_DFL if handler is None else handler)
        if delay:
            signal.setitimer(signal.ITIMER_REAL, max(delay - (time.monotonic() - started), 1e-3), interval)


def hang_error(place: str, timeout: float) -> EnvironmentHang:
    """The error for a call that outlasted its timeout."""
    return EnvironmentHang(
        f"{place} hung: it did not return within {timeout:g} s. If it is only slow, raise env.timeout"
    )
