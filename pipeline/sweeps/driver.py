"""The process that starts a sweep: it holds the folder and the parent run, and sums up at the end."""

import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from omegaconf import DictConfig

from pipeline.console import say
from pipeline.errors import InputError, MaskwrightError
from pipeline.files import read_json, remove, write_json
from pipeline.interrupts import Postponed, terminable
from pipeline.sweeps.jobs import SweepJob
from pipeline.sweeps.plan import Plan
from pipeline.sweeps.results import Board, Result
from pipeline.tracking import RunLog, Tracker, git_tags
from pipeline.workflow.progress import claimed

Launch = Callable[[Callable[[DictConfig], float]], None]
"""Has Hydra call the function for each job."""


class JobsFailed(MaskwrightError):
    def __init__(self, message: str, exit_status: int = 1) -> None:
        super().__init__(message)
        self.exit_status = exit_status


def run_sweep(plan: Plan, launch: Launch) -> None:
    """Started again, it keeps the jobs that finished, carries on those that did not, and tries the failed anew."""
    board = Board(plan.folder)
    with terminable(), claimed(plan.folder):
        key, resumed = _key(plan, board)
        with Tracker(plan.experiment, key) as tracker:
            tracker.connect(required=not resumed)
            write_json(board.note, {"identity": plan.identity, "run": key})
            remove(board.stop)
            remove(board.path(key, 0).parent)
            say(f"{'Carrying on with' if resumed else 'Starting'} the sweep in {plan.folder}.")
            with tracker.running(key, f"sweep {plan.name}", git_tags() | {"kind": "sweep"}) as log:
                log.parameters({"overrides": " ".join(plan.overrides), "swept": ", ".join(plan.swept)})
                try:
                    _launch(plan, launch, SweepJob(plan, key, plan.threads, os.getpid()))
                    if plan.search:  # a grid may hold fewer trials than were asked for
                        plan = replace(plan, jobs=len(board.results(key)))
                finally:
                    results = board.results(key)
                    _publish(plan, results, log)
                    tracker.connect(required=False)
                _require_success(results)


def _key(plan: Plan, board: Board) -> tuple[str, bool]:
    with suppress(InputError):
        note = read_json(board.note)
        if note["identity"] == plan.identity:
            return note["run"], True
    return uuid.uuid4().hex, False


def _launch(plan: Plan, launch: Launch, job: SweepJob) -> None:
    if plan.serial:
        return launch(job)
    # Interrupted, joblib would kill the jobs before they could save.
    with Postponed(job.board.stop.touch) as signals:
        signals.hold()
        try:
            launch(job)
        except RuntimeError as error:
            if not type(error).__module__.startswith(("submitit", "joblib")):
                raise
            cause = str(error).strip().partition("\n")[0]
            raise JobsFailed(f"the launcher lost a job ({cause}). The same command carries on") from error


def _publish(plan: Plan, results: list[Result], log: RunLog) -> None:
    if not results:
        return
    from pipeline.sweeps.summary import write_summary

    summary = write_summary(plan, results)
    for name in ("summary.html", "summary.json"):
        log.artifact(plan.folder / name)
    # A later start that finishes more jobs is a later step, so MLflow shows its figures.
    log.metrics(summary.headline(), step=summary.finished)
    log.tags({"best": summary.settings[0].label} if summary.settings else {})


def _require_success(results: list[Result]) -> None:
    if failed := [result for result in results if result.error]:
        first = f"The first was job {failed[0].number}: {failed[0].error}"
        status = max(result.exit_status for result in failed)
        raise JobsFailed(f"{len(failed)} of {len(results)} jobs failed. {first}", status)
