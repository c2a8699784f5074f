"""Running the command line in this process, on tiny budgets."""

import json
from pathlib import Path
from unittest.mock import patch

from pipeline.checks.rollback import check_rollback
from pipeline.cli import main
from pipeline.envs.loading import describe_environment

TINY = [
    "effort=smoke",
    "checks={steps:300,branch_steps:100,repeat_steps:100,validator_calls:500,round_trips:50,invariant_states:50}",
    "collect.episodes=8",
    "bc.epochs=2",
    "ppo={total_steps:512,num_envs:8,num_steps:32,validation_episodes:4}",
    "evaluation.episodes=8",
    "policy.hidden=16",
]


_rollbacks = {}


def _rollback_once(environment, **options):
    """Its verdicts follow from the environment alone, and it takes longer than a tiny run's training."""
    key = repr((describe_environment(environment), options))
    if key not in _rollbacks:
        _rollbacks[key] = check_rollback(environment, **options)
    return _rollbacks[key]


def run(*overrides, command="run"):
    with patch("pipeline.checks.rollback.check_rollback", _rollback_once):
        return main([command, *TINY, *overrides])


def read(path):
    return json.loads(Path(path).read_text())


def mlflow_runs(folder):
    """The client, and the runs of the store in `folder`, oldest first."""
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{folder}/mlflow/mlflow.db")
    experiment = client.get_experiment_by_name("maskwright").experiment_id
    return client, client.search_runs([experiment], order_by=["start_time ASC"])
