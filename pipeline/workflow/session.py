"""Runs stages under one MLflow parent, and carries on a run that an earlier process left unfinished."""

import shutil
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

import yaml

from pipeline.config import Config
from pipeline.console import say
from pipeline.errors import CheckFailed, EnvironmentFault
from pipeline.files import fingerprint, write_text
from pipeline.interrupts import terminable
from pipeline.project import code_digest
from pipeline.tracking import RunLog, Tracker, git_tags, open_tracker
from pipeline.workflow import ownership
from pipeline.workflow.check_stages import add_replay, write_summary
from pipeline.workflow.job import Job
from pipeline.workflow.progress import Progress, Receipt, State, checksums, claimed
from pipeline.workflow.shared_stages import fetch_or_make
from pipeline.workflow.stages import CHECKS, EVALUATE, STAGES, TRAIN, UPSTREAM, Logs, Stage

WRITTEN = {
    "run": tuple(ownership.SIGNATURES),
    "check": ("config.yaml", "checks.json", "replays/*.json", "report.html", *(stage.writes[0] for stage in CHECKS)),
    "evaluate": (
        "config.yaml",
        "solutions.json",
        "metrics.json",
        "report.html",
        "game.json",
        "solution.json",
        "solution.html",
        "instances.csv",
    ),
}
"""The outputs of each kind of session."""


@dataclass(frozen=True)
class Membership:
    """A job's place in a sweep: the key of the sweep's run, the folder that its jobs share, and its own labels.

    `at_once` jobs run on this machine.
    """

    sweep: str
    shared: Path
    name: str
    tags: Mapping[str, str]
    at_once: int


def write_config(job: Job) -> None:
    write_text(job.outputs.config, yaml.safe_dump(job.resolved, sort_keys=False, allow_unicode=True))


def run_pipeline(config: Config, member: Membership | None = None) -> bool:
    """Every stage. False on a node that only lends its ranks to the first, and so has no results."""
    if config.trainer.nodes > 1:
        from pipeline.workflow.launcher import Rendezvous, serve

        if (rendezvous := Rendezvous.of(config.trainer)).node:
            serve(config.trainer, rendezvous)
            return False
    job = Job(config)
    job.require_trainable(member.at_once if member else 1)
    run_stages(job, STAGES, member=member)
    return True


def run_stages(job: Job, stages: Sequence[Stage], *, dvc: bool = False, member: Membership | None = None) -> None:
    """Under `dvc` each process runs one stage, and joins the run that the earlier ones began."""
    session = Session(job, "check" if stages is CHECKS else "run", dvc=dvc, member=member)
    with terminable(), session.claimed(), ExitStack() as stack:
        if TRAIN in stages and job.config.trainer.ranks > 1:
            from pipeline.workflow.launcher import Launcher

            job.launcher = stack.enter_context(Launcher(job.config.trainer))
        if not session.kept_from_last_time():
            with session.tracked(closing=EVALUATE in stages):
                _run_in_order(session, stages)


def _run_in_order(session: "Session", stages: Sequence[Stage]) -> None:
    """Every check among `stages` runs, even after one has failed; nothing else does."""
    failures: list[str] = []
    for stage in stages:
        if failures and stage not in CHECKS:
            break
        try:
            session.complete(stage, shared=not failures)
        except CheckFailed as failure:
            failures.append(str(failure))
    if failures or stages is CHECKS:
        from pipeline.workflow.report import write_report

        if session.dvc:  # DVC would leave the last run's policy beside this run's config
            session.set_aside(keep=(*WRITTEN["check"], ".progress.json"))
        write_summary(session.job, session.parent)
        write_report(session.job, session.parent)
    if failures:
        see = f". See {session.job.outputs.report}" if session.job.keeps_files else ""
        raise CheckFailed("; ".join(failures) + see)


class Session:
    """One process's part in a pipeline run. Only the kind `run` resumes.

    `inputs` are files that it reads besides those that the config names.
    """

    parent: RunLog

    def __init__(
        self, job: Job, kind: str, *, dvc: bool = False, member: Membership | None = None, inputs: Sequence[Path] = ()
    ) -> None:
        self.job = job
        self.kind = kind
        self.dvc = dvc
        self.member = member
        self.inputs = [*inputs, *(path for paths in job.sources.values() for path in paths)]
        self.sweep = member.sweep if member else None
        self.identity = fingerprint([job.resolved | {"out_dir": None}, code_digest(), self.sweep])
        self.progress = Progress()
        source = f"maskwright.{job.call.name}()" if job.call else f"maskwright {kind}"
        self.tags = git_tags() | {
            "environment": job.spec.name,
            "layout_fingerprint": job.spec.actions.layout.fingerprint,
            "observation_fingerprint": job.spec.observations.fingerprint,
            "mlflow.source.name": "dvc repro" if dvc else source,
        }

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the output folder, unless writing to it would replace a user's file or an input."""
        job = self.job
        root = job.outputs.root
        last = Progress.read(job.outputs.progress)
        begun = [stage for stage in STAGES if stage.name in last.stages and last.state == "open"]
        trusted = [name for stage in begun for name in stage.files]
        ownership.require_ours(root, WRITTEN[self.kind], trusted)
        ownership.require_apart(root, WRITTEN[self.kind], [path for path in self.inputs if not _in_place(job, path)])
        with claimed(root, wait=self.member is not None):
            yield

    def set_aside(self, keep: Collection[str]) -> None:
        """Move an earlier run's outputs out of the way, so that the folder never mixes two runs."""
        job = self.job
        folder = ownership.set_aside(job.outputs.root, keep, self.inputs)
        if folder is None:
            return
        if job.config.ppo.resume and _in_place(job, Path(job.config.ppo.resume)):
            shutil.copy(job.outputs.checkpoint, folder)  # training is about to write over the one that it resumes
        say(f"The files of the earlier run in {job.outputs.root} are now in {folder}.", "yellow")

    def kept_from_last_time(self) -> bool:
        """Whether this is a job that an earlier start of its sweep finished."""
        if self.member is None:
            return False
        last = Progress.read(self.job.outputs.progress)
        return (last.state, last.identity) == ("finished", self.identity) and self.job.outputs.metrics.is_file()

    @contextmanager
    def tracked(self, *, closing: bool = True) -> Iterator[None]:
        """The run stays open to resuming until the block ends with `closing`, or a check fails."""
        job, last = self.job, Progress.read(self.job.outputs.progress) if self.kind == "run" else Progress()
        resumed = (last.state, last.identity) == ("open", self.identity)
        self.progress = Progress(
            self.identity, last.run if resumed else uuid.uuid4().hex, self.sweep, "open", last.stages
        )
        if last.state == "open" and not self.dvc:
            changed = "The settings or the code have changed, so only stages that are unaffected carry on"
            say(f"{'Carrying on' if resumed else changed} from the unfinished run in {job.outputs.root}.")
        try:
            with open_tracker(job.config.tracking, self.progress.run) as tracker:
                tracker.connect(required=not resumed and self.member is None)
                if not (self.dvc or resumed):
                    self.set_aside(keep=[name for stage in STAGES if self._begun(stage) for name in stage.files])
                self._save()
                if not self.dvc:
                    write_config(job)
                with self._parent_run(tracker):
                    yield
                if self.member is None and (closing or self.kind == "check"):
                    tracker.show_link()
        except CheckFailed:
            self._close("failed")
            raise
        if closing:
            self._close("finished")

    def complete(self, stage: Stage, *, shared: bool = True) -> None:
        """Run the stage, unless this run has done so already or another job of the sweep has."""
        key, root = stage.key(self.job), self.job.outputs.root
        receipt = self._begun(stage)
        if receipt and receipt.holds(root, stage.name):
            say(f"{stage.name} is done already.", "dim")
        elif self.member and shared and stage in UPSTREAM:
            shelf = self.member.shared / f"{stage.name}-{key}"
            receipt = fetch_or_make(shelf, stage.name, stage.writes, root, lambda: self._perform(stage))
            if not receipt.run.startswith(self.parent.key):
                say(f"{stage.name} is shared with another job.", "dim")
        else:
            receipt = self._perform(stage)
        self.progress.stages[stage.name] = receipt
        self._save()

    @contextmanager
    def stage(self, stage: Stage) -> Iterator[Logs]:
        resuming, run = self._begun(stage) is not None, f"{self.parent.key}-{stage.name}"
        self.progress.stages[stage.name] = Receipt(stage.key(self.job), run)
        self._save()
        tags = self.tags | {"kind": "stage", "stage": stage.name}
        with self.parent.tracker.running(run, stage.name, tags, self.parent.key) as log:
            try:
                yield Logs(log, self.parent, resuming)
            except EnvironmentFault as fault:
                add_replay(self.job, log, stage.name, fault)
                raise

    def _perform(self, stage: Stage) -> Receipt:
        with self.stage(stage) as logs:
            getattr(import_module(f"pipeline.workflow.{stage.module}"), stage.name)(self.job, logs)
        return replace(self.progress.stages[stage.name], files=checksums(self.job.outputs.root, stage.writes))

    def _begun(self, stage: Stage) -> Receipt | None:
        receipt = self.progress.stages.get(stage.name)
        return receipt if receipt and not receipt.spent and receipt.key == stage.key(self.job) else None

    @contextmanager
    def _parent_run(self, tracker: Tracker) -> Iterator[None]:
        job, config, member = self.job, self.job.config, self.member
        name = f"{config.experiment}-{config.effort if self.kind == 'run' else self.kind}-seed{config.seed}"
        name = f"{config.tracking.run_name or name} {member.name if member else ''}".strip()
        tags = {**self.tags, "kind": self.kind, **(member.tags if member else {})}
        with tracker.running(self.progress.run, name, tags, self.sweep) as self.parent:
            self.parent.parameters({key: value for key, value in job.resolved.items() if key != "sources"})
            self.parent.artifact(job.outputs.config)
            yield
            for stage in STAGES:
                if (receipt := self.progress.stages.get(stage.name)) and receipt.key == stage.key(job):
                    self.parent.link(f"stage_run.{stage.name}", receipt.run)

    def _close(self, state: State) -> None:
        spent = {name: replace(receipt, files={}, spent=True) for name, receipt in self.progress.stages.items()}
        self.progress = replace(self.progress, state=state, stages=spent)
        self._save()

    def _save(self) -> None:
        if self.kind == "run":
            self.progress.write(self.job.outputs.progress)


def _in_place(job: Job, source: Path) -> bool:
    """Whether an input is the folder's own trajectories, which are used as they are, or its own checkpoint."""
    own = {job.config.collect.trajectories: job.outputs.trajectories, job.config.ppo.resume: job.outputs.checkpoint}
    return any(name and source.resolve() == Path(name).resolve() == path.resolve() for name, path in own.items())
