"""The stage table. `dvc.yaml` mirrors it."""

from dataclasses import dataclass

from pipeline.files import fingerprint
from pipeline.parsing import flatten
from pipeline.project import code_digest
from pipeline.tracking import RunLog
from pipeline.workflow.job import Job


@dataclass(frozen=True)
class Stage:
    """`module` has a function `name(job, logs)`. `reads` are the keys of the resolved config that affect it.

    `writes` are its files in `out_dir`; one that lists none is never skipped. It reads those of the stage `after`.
    `checkpoint` is the file from which it carries on after a kill.
    """

    name: str
    module: str
    reads: tuple[str, ...]
    writes: tuple[str, ...] = ()
    after: "Stage | None" = None
    checkpoint: str | None = None

    @property
    def files(self) -> tuple[str, ...]:
        return (*self.writes, self.checkpoint) if self.checkpoint else self.writes

    def settings_key(self, job: Job) -> str:
        flat, prefixes = flatten(job.resolved), tuple(f"{read}." for read in self.reads)
        return fingerprint({key: flat[key] for key in flat if f"{key}.".startswith(prefixes)})

    def key(self, job: Job) -> str:
        """Equal for two jobs only if the stage does the same work in both."""
        return fingerprint([self.name, self.settings_key(job), self.after.key(job) if self.after else code_digest()])


_ENV = ("env", "sources.env")
_LEARNER = (*_ENV, "experiment", "seed", "multi_action", "trainer")
CHECKS = (
    Stage("validate", "checking", (*_ENV, "seed", "checks"), ("checks/validate.json",)),
    Stage(
        "mask_regression",
        "checking",
        (*_ENV, "mask_regression", "sources.mask_regression"),
        ("checks/mask_regression.json",),
    ),
    Stage("rollback", "checking", (*_ENV, "checks.deterministic", "checks.instances"), ("checks/rollback.json",)),
)
SOLVE = Stage("solve", "evaluating", (*_ENV, "evaluation.bound_episodes"), ("solutions.json",))
COLLECT = Stage(
    "collect",
    "imitating",
    (*_ENV, "seed", "multi_action", "collect", "sources.collect", "bc.enabled"),
    ("trajectories",),
)
PRETRAIN = Stage(
    "pretrain",
    "imitating",
    (*_LEARNER, "policy", "sources.policy", "bc"),
    ("clone", "curves/bc.json"),
    COLLECT,
    ".cloning.ckpt",
)
TRAIN = Stage(
    "train",
    "training",
    (*_LEARNER, "policy", "sources.policy", "ppo", "sources.ppo", "evaluation.opponent", "evaluation.greedy"),
    ("policy", "last_policy", "curves/ppo.json", "curves/validation.json"),
    PRETRAIN,
    "checkpoint.ckpt",
)
EVALUATE = Stage("evaluate", "evaluating", (*_LEARNER, "effort", "evaluation", "dependencies", "tracking"), after=TRAIN)
UPSTREAM = (*CHECKS, SOLVE, COLLECT, PRETRAIN)
"""What the jobs of a sweep share."""
STAGES = (*UPSTREAM, TRAIN, EVALUATE)


@dataclass(frozen=True)
class Logs:
    """A stage's own run, and the pipeline's, which gets what MLflow's compare view should show.

    `resuming`: a process that did not see the pipeline through began this stage, under the same settings.
    """

    stage: RunLog
    pipeline: RunLog
    resuming: bool = False
