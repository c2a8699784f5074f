"""One job of a sweep, as Hydra's launchers call it. Whatever becomes of it, the other jobs go on."""

import math
import os
import signal
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import psutil
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from pipeline.composition import CONFIG_ERRORS, explain, to_config
from pipeline.console import describe, exit_status, say, show_warnings
from pipeline.errors import MaskwrightError
from pipeline.files import read_json
from pipeline.interrupts import Terminated
from pipeline.project import prepare_process
from pipeline.sweeps.gpus import share_of
from pipeline.sweeps.isolation import isolated
from pipeline.sweeps.plan import Plan, key_of
from pipeline.sweeps.results import Board, Result
from pipeline.tracking import open_tracker
from pipeline.workflow.outputs import Outputs
from pipeline.workflow.progress import Progress, claimed
from pipeline.workflow.session import Membership, run_pipeline


@dataclass
class SweepJob:
    """Pickled to each worker. `key` is that of the sweep's run, and `driver` the process that waits for the jobs.

    `gpus` are those that the jobs share out.
    """

    plan: Plan
    key: str
    threads: int | None
    gpus: tuple[str, ...]
    driver: int

    @property
    def board(self) -> Board:
        return Board(self.plan.folder)

    def __call__(self, composed: DictConfig) -> float:
        """The score that a search maximises: that on the validation seeds, never the evaluation's."""
        prepare_process()
        state = HydraConfig.get()
        given = {key_of(override): override.partition("=")[2] for override in state.overrides.task}
        values = {key: given[key] for key in self.plan.swept}
        blank = Result(state.job.num, str(state.sweep.subdir), values)
        if self.plan.serial:
            self._attempt(composed, blank)
        elif not self._stopping():
            self._attempt_apart(composed, blank)
        result = self.board.read(self.key, blank.number)
        if result is None or result.validation_score is None:
            say(f"Job {blank.number} {f'failed: {result.error}' if result else 'did not finish.'}", "red")
            return -math.inf
        say(f"Job {blank.number} finished, with a validation score of {result.validation_score:,.6g}.")
        return result.validation_score

    def _stopping(self) -> bool:
        """On Slurm, jobs outlive a driver that was killed."""
        return self.board.stop.exists() or (self.plan.at_once is not None and not psutil.pid_exists(self.driver))

    def _attempt_apart(self, composed: DictConfig, blank: Result) -> None:
        status = isolated(partial(self._apart, blank, partial(self._attempt, composed, blank)), self._stopping)
        if status not in (0, Terminated.exit_status):
            cause = f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
            isolated(partial(self._apart, blank, partial(self._fail, blank, f"its process {cause}", 1)))

    def _apart(self, blank: Result, work: Callable[[], None]) -> None:
        if self.threads:
            import torch

            torch.set_num_threads(self.threads)
            os.environ["OMP_NUM_THREADS"] = str(self.threads)
        show_warnings()
        with _logged(self.plan.folder / blank.folder / "log.txt"):
            work()

    def _attempt(self, composed: DictConfig, blank: Result) -> None:
        folder = self.plan.folder / blank.folder
        try:
            config = replace(to_config(composed), out_dir=str(folder))
            slot = blank.number % (self.plan.at_once or 1)
            with share_of(self.gpus, config.trainer.devices, self.board.of_sweep(self.key), slot):
                if not run_pipeline(config, self._membership(blank)):
                    return
            metrics, curve = read_json(Outputs(folder).metrics)["ppo"], read_json(Outputs(folder).curve("validation"))
        except Exception as error:
            cause = explain(error) if isinstance(error, CONFIG_ERRORS) else error
            if isinstance(cause, MaskwrightError | OSError):
                return self._fail(blank, describe(cause), exit_status(cause))
            traceback.print_exc()
            return self._fail(blank, repr(cause), exit_status(cause))
        points = [(row["step"], row["validation_score"]) for row in curve]
        result = replace(
            blank,
            score=metrics["mean"],
            validation_score=metrics["validation_score"],
            curve=points,
            distinct_episodes=metrics["distinct_episodes"],
            only_repeats=metrics["ci_low"] is None,
        )
        self.board.post(self.key, result)

    def _fail(self, blank: Result, error: str, status: int) -> None:
        """A job that was refused, or that crashed, could not mark its own run."""
        self.board.post(self.key, replace(blank, error=error, exit_status=status))
        outputs, member = Outputs(self.plan.folder / blank.folder), self._membership(blank)
        with claimed(outputs.root, wait=True):
            try:
                progress = Progress.read(outputs.progress)
            except MaskwrightError:
                progress = Progress()
            key = progress.run if progress.sweep == self.key else f"{self.key}-{blank.number}"
            with open_tracker(self.plan.tracking, key, abandoned="FAILED") as tracker:
                log = tracker.open(key, f"job {blank.number} {member.name}", {"kind": "run", **member.tags}, self.key)
                log.end("FAILED", error)

    def _membership(self, blank: Result) -> Membership:
        name = " ".join(f"{key}={value}" for key, value in blank.values.items() if key != "seed")
        tags = {"sweep_job": str(blank.number)} | ({"threads": str(self.threads)} if self.threads else {})
        return Membership(self.key, self.board.shared, name, tags, self.plan.at_once or 1)


@contextmanager
def _logged(path: Path) -> Iterator[None]:
    """Jobs that run side by side would write over each other's progress bars."""
    with path.open("a", encoding="utf-8", buffering=1) as log, redirect_stdout(log), redirect_stderr(log):
        yield
