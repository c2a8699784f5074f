"""The stage graph. `maskwright run` walks it, and `dvc_file.py` writes it as `dvc.yaml`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pipeline.files import fingerprint
from pipeline.parsing import flatten
from pipeline.project import code_digest

if TYPE_CHECKING:
    from pipeline.tracking import RunLog
    from pipeline.workflow.job import Job


@dataclass(frozen=True)
class Stage:
    """One stage of the pipeline.

    module      holds the function `name(job, logs)`
    reads       the keys of the resolved config that affect it
    writes      its files in `out_dir`. A stage that lists none is never skipped
    after       the stage whose results it builds on
    checkpoint  the file from which it carries on after a kill
    needs       the files of earlier stages that must be there first
    """

    name: str
    module: str
    reads: tuple[str, ...]
    writes: tuple[str, ...] = ()
    after: "Stage | None" = None
    checkpoint: str | None = None
    needs: tuple[str, ...] = ()

    @property
    def files(self) -> tuple[str, ...]:
        return (*self.writes, self.checkpoint) if self.checkpoint else self.writes

    def settings_key(self, job: "Job") -> str:
        flat, prefixes = flatten(job.resolved), tuple(f"{read}." for read in self.reads)
        return fingerprint({key: flat[key] for key in flat if f"{key}.".startswith(prefixes)})

    def key(self, job: "Job") -> str:
        """Equal for two jobs only if the stage does the same work in both."""
        return fingerprint([self.name, self.settings_key(job), self.after.key(job) if self.after else code_digest()])


_ENV = ("env", "sources.env")
_LEARNER = (*_ENV, "experiment", "seed", "multi_action", "trainer")
_VALIDATION = ("evaluation.opponent", "evaluation.openings", "evaluation.greedy", "sources.evaluation")
CHECKS = (
    Stage("validate", "check_stages", (*_ENV, "seed", "checks"), ("checks/validate.json",)),
    Stage(
        "mask_regression",
        "check_stages",
        (*_ENV, "mask_regression", "sources.mask_regression"),
        ("checks/mask_regression.json",),
    ),
    Stage("rollback", "check_stages", (*_ENV, "checks.deterministic", "checks.instances"), ("checks/rollback.json",)),
)
_VERDICTS = tuple(name for check in CHECKS for name in check.writes)
SOLVE = Stage("solve", "evaluate_stages", (*_ENV, "evaluation.bound_episodes"), ("solutions.json",), needs=_VERDICTS)
COLLECT = Stage(
    "collect",
    "clone_stages",
    reads=(*_ENV, "seed", "multi_action", "collect", "sources.collect", "bc.enabled"),
    writes=("trajectories",),
    needs=_VERDICTS,
)
PRETRAIN = Stage(
    "pretrain",
    "clone_stages",
    reads=(*_LEARNER, "policy", "sources.policy", "bc"),
    writes=("clone", "curves/bc.json"),
    after=COLLECT,
    checkpoint=".cloning.ckpt",
    needs=COLLECT.writes,
)
TRAIN = Stage(
    "train",
    "train_stage",
    reads=(*_LEARNER, "policy", "sources.policy", "ppo", "sources.ppo", *_VALIDATION),
    writes=("policy", "last_policy", "curves/ppo.json", "curves/validation.json"),
    after=PRETRAIN,
    checkpoint="checkpoint.ckpt",
    needs=("clone",),
)
EVALUATE = Stage(
    "evaluate",
    "evaluate_stages",
    reads=(*_LEARNER, "effort", "evaluation", "sources.evaluation", "search", "dependencies", "tracking"),
    after=TRAIN,
    needs=(*_VERDICTS, *SOLVE.writes, *PRETRAIN.writes, *TRAIN.writes),
)
UPSTREAM = (*CHECKS, SOLVE, COLLECT, PRETRAIN)
"""What the jobs of a sweep share."""
STAGES = (*UPSTREAM, TRAIN, EVALUATE)


@dataclass(frozen=True)
class Logs:
    """A stage's own run, and the pipeline's, which gets what MLflow's compare view should show.

    `resuming`: a process that did not see the pipeline through began this stage, under the same settings.
    """

    stage: "RunLog"
    pipeline: "RunLog"
    resuming: bool = False
