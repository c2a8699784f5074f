"""The process that starts a sweep: it holds the folder and the parent run, and sums up at the end."""

import os
from collections.abc import Callable
from dataclasses import replace

from omegaconf import DictConfig

from pipeline.console import say
from pipeline.errors import MaskwrightError
from pipeline.files import remove
from pipeline.interrupts import Postponed, terminable
from pipeline.sweeps.folder import next_note, read_note, take_over
from pipeline.sweeps.gpus import visible_gpus
from pipeline.sweeps.jobs import SweepJob
from pipeline.sweeps.plan import Plan
from pipeline.sweeps.results import Board, Result
from pipeline.tracking import RunLog, git_tags, open_tracker
from pipeline.workflow.progress import claimed

Launch = Callable[[Callable[[DictConfig], float]], None]
"""Has Hydra call the function for each job."""


class JobsFailed(MaskwrightError):
    def __init__(self, message: str, exit_status: int = 1) -> None:
        super().__init__(message)
        self.exit_status = exit_status


def run_sweep(plan: Plan, launch: Launch) -> None:
    """Started again, it keeps the jobs that finished, carries on those that did not, and tries the failed anew.

    A job runs again if a file that its settings name has changed, and so does each shared stage that reads the file.
    """
    board = Board(plan.folder)
    read_note(plan)  # a folder that is refused gets not even a lock file
    with terminable(), claimed(plan.folder):
        last = read_note(plan)
        note = next_note(plan, last)
        key = note.run
        resumed = note.starts > 1
        with open_tracker(plan.tracking, key) as tracker:
            tracker.connect(required=not resumed)
            take_over(plan, last, note)
            remove(board.stop)
            remove(board.of_sweep(key))
            say(f"{'Carrying on with' if resumed else 'Starting'} the sweep in {plan.folder}.")
            with tracker.running(key, f"sweep {plan.name}", git_tags() | {"kind": "sweep"}) as log:
                log.parameters({"overrides": " ".join(plan.overrides), "swept": ", ".join(plan.swept)})
                gpus = visible_gpus() if plan.side_by_side else ()
                try:
                    _launch(plan, launch, SweepJob(plan, key, plan.threads, gpus, os.getpid()))
                    if plan.search:  # a grid may hold fewer trials than were asked for
                        plan = replace(plan, jobs=len(board.results(key)))
                finally:
                    results = board.results(key)
                    _publish(plan, results, log, note.starts)
                    tracker.connect(required=False)
                    tracker.show_link(key)
                _require_success(results)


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


def _publish(plan: Plan, results: list[Result], log: RunLog, starts: int) -> None:
    if not results:
        return
    from pipeline.sweeps.summary import write_summary

    summary = write_summary(plan, results)
    for name in ("summary.html", "summary.json"):
        log.artifact(plan.folder / name)
    # Each start is a later step, so MLflow shows its figures: an edited file may have changed them all.
    log.metrics(summary.headline(), step=starts)
    log.tags({"best": summary.settings[0].label} if summary.settings else {})


def _require_success(results: list[Result]) -> None:
    if failed := [result for result in results if result.error]:
        first = f"The first was job {failed[0].number}: {failed[0].error}"
        status = max(result.exit_status for result in failed)
        raise JobsFailed(f"{len(failed)} of {len(results)} jobs failed. {first}", status)
