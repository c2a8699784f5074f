"""A saved policy in a job that does not train it."""

from dataclasses import replace
from pathlib import Path

from pipeline.data.policies import SavedPolicy
from pipeline.interrupts import terminable
from pipeline.settings import require
from pipeline.workflow import evaluate_stages
from pipeline.workflow.job import Job
from pipeline.workflow.policies import open_policy
from pipeline.workflow.preflight import require_usable_players
from pipeline.workflow.session import Session
from pipeline.workflow.stages import EVALUATE, SOLVE


def open_for(job: Job, folder: Path) -> SavedPolicy:
    """The policy under the job's pick rules. Refuses an environment or settings that it cannot play under."""
    policy = replace(open_policy(job, folder), multi_action=job.config.multi_action)
    policy.decoder()
    return policy


def evaluate_saved(job: Job, policy: SavedPolicy, folder: Path | None) -> None:
    """Run `solve` and `evaluate` on it. `folder` is where the user keeps it, if anywhere."""
    require(
        not job.outputs.clone.exists(),
        f"{job.outputs.root} holds a training run, whose results this would overwrite: choose another out_dir",
    )
    job.require_searchable()
    job.require_splits(policy.network.settings, "test")
    require_usable_players(job.environment, job.players, searched=bool(job.config.search.simulations))
    session = Session(job, "evaluate", inputs=[folder] if folder else [])
    with terminable(), session.claimed(), session.tracked():
        with session.stage(SOLVE) as logs:
            evaluate_stages.solve(job, logs)
        with session.stage(EVALUATE) as logs:
            policies = {policy.training.get("stage", "ppo"): policy}
            evaluate_stages.evaluate_policies(job, logs, policies, trained=False, folder=folder)
