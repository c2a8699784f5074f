"""The stage table, and the running of stages under one MLflow parent. `dvc.yaml` mirrors the table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module

import yaml

from pipeline.errors import CheckFailed
from pipeline.files import fingerprint, read_json, write_json, write_text
from pipeline.tracking import RunLog, Tracker, git_tags
from pipeline.workflow.job import Job


@dataclass(frozen=True)
class Stage:
    """`module` has a function `name(job, log)`. `reads` are the keys of the resolved config that affect it."""

    name: str
    module: str
    reads: tuple[str, ...]


_ENV = ("env", "sources.env")
_LEARNER = (*_ENV, "experiment", "seed", "multi_action", "trainer")
CHECKS = (
    Stage("validate", "checking", (*_ENV, "seed", "checks")),
    Stage("mask_regression", "checking", (*_ENV, "mask_regression", "sources.mask_regression")),
    Stage("rollback", "checking", (*_ENV, "checks.deterministic")),
)
STAGES = (
    *CHECKS,
    Stage("baselines", "evaluating", (*_ENV, "evaluation.bound_episodes")),
    Stage("collect", "imitating", (*_ENV, "seed", "multi_action", "collect", "sources.collect", "bc.enabled")),
    Stage("pretrain", "imitating", (*_LEARNER, "policy", "sources.policy", "bc")),
    Stage(
        "train",
        "training",
        (*_LEARNER, "policy", "sources.policy", "ppo", "sources.ppo", "evaluation.opponent", "evaluation.greedy"),
    ),
    Stage("evaluate", "evaluating", (*_LEARNER, "effort", "evaluation", "tracking")),
)


@dataclass(frozen=True)
class Logs:
    """A stage's own run, and the pipeline's, which gets what MLflow's compare view should show."""

    stage: RunLog
    pipeline: RunLog


def write_config(job: Job) -> None:
    write_text(job.outputs.config, yaml.safe_dump(job.resolved, sort_keys=False, allow_unicode=True))


def run_stages(job: Job, stages: Sequence[Stage], *, continuing: bool = False) -> None:
    """Every check among `stages` runs, even after one has failed; nothing else does.

    With `continuing`, as under DVC, the stages join the parent run that earlier processes began.
    """
    kind, closing = "check" if stages is CHECKS else "run", not continuing or stages[-1] is STAGES[-1]
    with tracked(job, kind=kind, continuing=continuing, closing=closing) as session:
        failures: list[str] = []
        for stage in stages:
            if failures and stage not in CHECKS:
                break
            try:
                with session.stage(stage.name) as logs:
                    getattr(import_module(f"pipeline.workflow.{stage.module}"), stage.name)(job, logs)
            except CheckFailed as failure:
                failures.append(str(failure))
        if failures or stages is CHECKS:
            from pipeline.workflow.reporting import write_report

            write_report(job, session.parent)
        if failures:
            raise CheckFailed("; ".join(failures) + f". See {job.outputs.report}")


class Session:
    """The parent run. A note in the output folder lets a later process find it, and the stages that it reuses."""

    def __init__(self, job: Job, *, continuing: bool, kind: str) -> None:
        self.job, self.tracker = job, Tracker(job.config.tracking.experiment)
        path, config = job.outputs.tracking, job.config
        self.note = read_json(path) if continuing and path.is_file() else {"stages": {}}
        self.tags = git_tags() | {
            "environment": job.spec.name,
            "layout_fingerprint": job.spec.actions.layout.fingerprint,
            "observation_fingerprint": job.spec.observations.fingerprint,
            "mlflow.source.name": "dvc repro" if continuing else f"maskwright {kind}",
        }
        key = fingerprint(job.resolved)
        parent = self.tracker.find(self.note["parent"]) if self.note.get("open") == key else None
        if parent is None:
            name = f"{config.experiment}-{config.effort if kind == 'run' else kind}-seed{config.seed}"
            parent = self.tracker.create(config.tracking.run_name or name, self.tags | {"kind": kind})
            parent.parameters({key: value for key, value in job.resolved.items() if key != "sources"})
            parent.artifact(job.outputs.config)
        self.parent = parent
        self.note |= {"parent": parent.id, "open": key}

    @contextmanager
    def stage(self, name: str) -> Iterator[Logs]:
        log = self.tracker.create(name, self.tags | {"kind": "stage", "stage": name}, self.parent)
        self.note["stages"][name] = log.id
        with log.running():
            yield Logs(log, self.parent)

    def save(self, *, closed: bool) -> None:
        self.parent.tags({f"stage_run.{name}": run_id for name, run_id in self.note["stages"].items()})
        write_json(self.job.outputs.tracking, self.note | ({"open": None} if closed else {}))


@contextmanager
def tracked(job: Job, *, kind: str = "run", continuing: bool = False, closing: bool = True) -> Iterator[Session]:
    if not continuing:
        write_config(job)
    session, closed = Session(job, continuing=continuing, kind=kind), True
    with session.parent.running():
        try:
            yield session
            closed = closing
        finally:
            session.save(closed=closed)
