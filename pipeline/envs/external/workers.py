"""A batch whose rows are shared out among worker processes."""

import mmap
import os
import signal
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any

import numpy as np

from pipeline.actions.constraints import PickRules
from pipeline.actions.observations import Turn
from pipeline.envs.contract import BatchEnv, EnvSpec, Outcome, Results
from pipeline.envs.external.guard import hang_message
from pipeline.errors import EnvironmentFault
from pipeline.records import concat_padded

BOARD_BYTES = 1024
"""A worker keeps "count place" in this much shared memory, which still speaks after its death."""
POLL_SECONDS = 0.1
GRACE_SECONDS = 2.0
START_SECONDS = 120.0


class Worker:
    """A fresh interpreter, so nothing of the caller's `__main__` runs again and no lock is inherited."""

    def __init__(self, name: str, timeout: float) -> None:
        self._name, self._timeout = name, timeout
        self._pipe, far_end = Pipe()
        with far_end, tempfile.TemporaryFile() as board:
            board.truncate(BOARD_BYTES)
            self._board = mmap.mmap(board.fileno(), BOARD_BYTES)
            shared = far_end.fileno(), board.fileno()
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.worker", *map(str, shared)],
                env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                stdin=subprocess.PIPE,
                pass_fds=shared,
                start_new_session=True,
            )
        self.stop = weakref.finalize(self, _stop, self.process, self._pipe)

    def send(self, method: str, *arguments: Any) -> None:
        with suppress(OSError):  # `receive` reports a dead worker
            self._pipe.send((method, arguments))

    def receive(self) -> Any:
        """The answer to the last request, which may be an exception for the caller to raise."""
        try:
            if self._answers():
                return self._pipe.recv()
            fault = hang_message(self._place(), self._timeout)
        except (EOFError, OSError):
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(GRACE_SECONDS)
            fault = f"{self._place()}: its worker process died with exit status {self.process.returncode}"
        self.stop()
        return EnvironmentFault(fault)

    def _answers(self) -> bool:
        """The worker's own timer comes first. This one is for a call that is stuck outside the interpreter."""
        seen, since = self._board[:], time.monotonic()
        while not self._pipe.poll(POLL_SECONDS):
            if self.process.poll() is not None and not self._pipe.poll():
                raise EOFError  # a child of the worker still holds the pipe open
            if self._board[:] != seen:
                seen, since = self._board[:], time.monotonic()
            elif time.monotonic() - since > 1.5 * self._timeout + (GRACE_SECONDS if seen[0] else START_SECONDS):
                return False
        return True

    def _place(self) -> str:
        text = self._board[:].rstrip(b"\0").decode(errors="replace")
        return text.partition(" ")[2] or f"{self._name}: construction"


def _stop(process: subprocess.Popen[bytes], pipe: Any) -> None:
    """End the worker together with whatever its environments started."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    pipe.close()


class WorkerBatch(BatchEnv):
    """Each worker builds its own `LocalBatch` from the `env` section, for a run of adjacent rows."""

    def __init__(
        self, spec: EnvSpec, section: Mapping[str, Any], *, size: int, workers: int, strict: bool, seeded: bool
    ) -> None:
        self.spec, self.size = spec, size
        self._starts = np.linspace(0, size, workers + 1).astype(np.int64)
        self._turn: Turn | None = None
        self._workers: list[Worker] = []
        try:
            self._workers.extend(Worker(spec.name, section["timeout"]) for _ in range(workers))
            shares = np.diff(self._starts).tolist()
            self._ask("open", {index: (section, share, strict, seeded) for index, share in enumerate(shares)})
        except BaseException:
            self._stop()
            raise

    def _ask(self, method: str, requests: Mapping[int, tuple[Any, ...]]) -> list[Any]:
        """Every answer is read before any error is raised, so the pipes stay in step."""
        try:
            for index, arguments in requests.items():
                self._workers[index].send(method, *arguments)
            answers = [self._workers[index].receive() for index in requests]
        except BaseException:
            self._stop()
            raise
        for answer in answers:
            if isinstance(answer, Exception):
                raise answer
        return answers

    def _ask_row(self, method: str, row: int, *arguments: Any) -> Any:
        index = int(np.searchsorted(self._starts, row, side="right")) - 1
        return self._ask(method, {index: (int(row - self._starts[index]), *arguments)})[0]

    def _split(self, rows: np.ndarray) -> tuple[dict[int, tuple[np.ndarray, np.ndarray]], np.ndarray]:
        """For each worker its own rows and their positions in `rows`; and the order that undoes the split."""
        owners = np.searchsorted(self._starts, rows, side="right") - 1
        places = {index: np.flatnonzero(owners == index) for index in np.unique(owners).tolist() or [0]}
        shares = {index: (rows[at] - self._starts[index], at) for index, at in places.items()}
        return shares, np.argsort(np.concatenate(list(places.values())))

    def reset(self, rows: np.ndarray, seeds: np.ndarray) -> None:
        self._turn = None
        self._ask("reset", {index: (own, seeds[at]) for index, (own, at) in self._split(rows)[0].items()})

    def observe(self) -> Turn:
        if self._turn is None:
            self._turn = Turn.concat(self._ask("observe", dict.fromkeys(range(len(self._workers)), ())))
        return self._turn

    def step(self, picks: np.ndarray) -> Outcome:
        self._turn = None
        shares = np.split(picks, self._starts[1:-1])
        return Outcome.concat(self._ask("step", {index: (share,) for index, share in enumerate(shares)}))

    def results(self, rows: np.ndarray) -> Results:
        shares, order = self._split(rows)
        parts = self._ask("results", {index: (own,) for index, (own, _) in shares.items()})
        figures = {name: np.concatenate([part.figures[name] for part in parts])[order] for name in parts[0].figures}
        return Results(np.concatenate([part.scores for part in parts])[order], figures)

    def expert(self, name: str, rows: np.ndarray, rules: PickRules) -> np.ndarray:
        shares, order = self._split(rows)
        parts = self._ask("expert", {index: (name, own, rules) for index, (own, _) in shares.items()})
        return np.concatenate(parts)[order]

    def refine(self, rows: np.ndarray, picks: np.ndarray) -> np.ndarray:
        shares, order = self._split(rows)
        parts = self._ask("refine", {index: (own, picks[at]) for index, (own, at) in shares.items()})
        return concat_padded([self.observe().offer.legal[:0], *parts], False)[order]

    def place(self, row: int, point: int, atype: int) -> None:
        self._turn = None
        self._ask_row("place", row, point, atype)

    def snapshot(self, row: int) -> Any:
        return self._ask_row("snapshot", row)

    def restore(self, row: int, snapshot: Any) -> None:
        self._turn = None
        self._ask_row("restore", row, snapshot)

    def accepts(self, row: int, point: int, atype: int) -> bool:
        return self._ask_row("accepts", row, point, atype)

    def round_trip(self, row: int, atype: int) -> int:
        return self._ask_row("round_trip", row, atype)

    def violations(self, row: int) -> list[str]:
        return self._ask_row("violations", row)

    def draw(self, row: int) -> str:
        return self._ask_row("draw", row)

    def close(self) -> None:
        try:
            self._ask("close", {index: () for index, worker in enumerate(self._workers) if worker.stop.alive})
        finally:
            self._stop()

    def _stop(self) -> None:
        for worker in self._workers:
            worker.stop()
