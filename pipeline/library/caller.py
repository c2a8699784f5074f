"""Keeps a call from changing the program that made it. Lightning, MLflow and Hydra each set process-wide state."""

import gc
import logging
import random
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from pipeline.project import GC_THRESHOLD, turn_off_telemetry


@contextmanager
def caller_left_alone() -> Iterator[None]:
    """Put back the signal handlers, the global generators, torch's modes and the logging set-up."""
    turn_off_telemetry()
    with _rare_garbage_collection(), _signal_handlers(), _logging(), _generators(), _torch_state():
        yield


@contextmanager
def _rare_garbage_collection() -> Iterator[None]:
    """It saves seconds while the libraries are imported."""
    thresholds = gc.get_threshold()
    gc.set_threshold(GC_THRESHOLD)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@contextmanager
def _signal_handlers() -> Iterator[None]:
    may_set = threading.current_thread() is threading.main_thread()
    handlers = {number: signal.getsignal(number) for number in signal.valid_signals()} if may_set else {}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            if handler is not None and signal.getsignal(number) != handler:
                signal.signal(number, handler)


@contextmanager
def _logging() -> Iterator[None]:
    """Loggers that the call's own imports create keep their settings."""
    named = [logger for logger in logging.root.manager.loggerDict.values() if isinstance(logger, logging.Logger)]
    with ExitStack() as restoring:
        for logger in (logging.root, *named):
            restoring.callback(logger.setLevel, logger.level)
            restoring.callback(setattr, logger, "handlers", list(logger.handlers))
            restoring.callback(setattr, logger, "disabled", logger.disabled)
            restoring.callback(setattr, logger, "propagate", logger.propagate)
        yield


@contextmanager
def _generators() -> Iterator[None]:
    with ExitStack() as restoring:
        restoring.callback(random.setstate, random.getstate())
        restoring.callback(np.random.set_state, np.random.get_state(legacy=False))
        yield


@contextmanager
def _torch_state() -> Iterator[None]:
    """Gradients are on within the block, even if the caller has them off."""
    import torch

    devices = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(devices), torch.enable_grad(), ExitStack() as restoring:
        restoring.callback(torch.set_num_threads, torch.get_num_threads())
        yield
