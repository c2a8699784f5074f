"""Runs a job in a child of the launcher's worker.

A worker that dies takes every other job of joblib's with it, so the worker only watches. It has imported the
libraries and computed nothing, which makes forking it both safe and quick.
"""

import multiprocessing
import signal
import sys
from collections.abc import Callable
from importlib import import_module

from pipeline.interrupts import WARNINGS, Postponed, Terminated, raise_terminated, terminable

PRELOADED = (
    "pipeline.workflow.train_stage",
    "pipeline.report.charts",
    "torch._dynamo",  # the first optimiser imports it
    "mlflow.pyfunc",
    "mlflow.store.tracking.sqlalchemy_store",
)
POLL_SECONDS = 0.2


def isolated(work: Callable[[], object], stopping: Callable[[], bool] = lambda: False) -> int:
    """The child's exit status, negative for a signal. It saves and stops once `stopping`, or on a signal here.

    The launcher then gets that signal. If it answers by going on, as submitit does to SIGTERM, so does the job.
    """
    try:
        with terminable(), Postponed() as signals:
            signals.hold()
            for name in PRELOADED:
                import_module(name)
            while True:
                status = _watch(work, lambda: bool(signals.pending) or stopping())
                if status != Terminated.exit_status or not signals.pending or stopping():
                    return status
                signals.release()
    except KeyboardInterrupt:
        return Terminated.exit_status


def _watch(work: Callable[[], object], stopping: Callable[[], bool]) -> int:
    if stopping():
        return Terminated.exit_status
    child, told = multiprocessing.get_context("fork").Process(target=_work, args=(work,)), False
    child.start()
    while child.exitcode is None:
        child.join(POLL_SECONDS)
        if not told and stopping():
            child.terminate()
            told = True
    return child.exitcode


def _work(work: Callable[[], object]) -> None:
    for number in set(WARNINGS) - {signal.SIGTERM}:
        signal.signal(number, signal.SIG_IGN)
    try:
        signal.signal(signal.SIGTERM, raise_terminated)
        work()
    except KeyboardInterrupt:
        sys.exit(Terminated.exit_status)
