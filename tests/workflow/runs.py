"""Running the command line on tiny budgets."""

import json
import socket
import subprocess
import time
from collections import defaultdict
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch

from filelock import FileLock

from pipeline.checks.rollback import check_rollback
from pipeline.cli import main
from pipeline.envs.loading import describe_environment
from pipeline.games.city import City

TINY = [
    "effort=smoke",
    "checks={steps:300,branch_steps:100,repeat_steps:100,validator_calls:500,round_trips:50,invariant_states:50}",
    "collect.episodes=8",
    "bc.epochs=2",
    "ppo={total_steps:512,num_envs:8,num_steps:32,validation_episodes:4}",
    "evaluation.episodes=8",
    "policy.hidden=16",
    "trainer.accelerator=cpu",
]
SHORT_CITY = ["env={months:8,generator:{slots_per_hub:12}}", "evaluation.bound_episodes=0"]

_rollbacks, _bounds = {}, {}


def _rollback_once(environment, **options):
    """Its verdicts follow from the environment alone, and it takes longer than a tiny run's training."""
    key = repr((describe_environment(environment), options))
    if key not in _rollbacks:
        _rollbacks[key] = check_rollback(environment, **options)
    return _rollbacks[key]


def _bound_once(city, seed, solve=City.bound):
    key = repr((describe_environment(city), seed))
    if key not in _bounds:
        _bounds[key] = solve(city, seed)
    return _bounds[key]


def without_charts():
    """Drawing them takes as long as the rest of a tiny run."""
    return patch("pipeline.report.page._charts", lambda content: defaultdict(str))


def run(*overrides, command="run", charts=False):
    with (
        patch("pipeline.checks.rollback.check_rollback", _rollback_once),
        patch.object(City, "bound", _bound_once),
        nullcontext() if charts else without_charts(),
    ):
        return main([command, *TINY, *overrides])


def start(*overrides, log="log.txt", **options):
    """`maskwright run` in a process of its own. Use it with the `warm` fixture."""
    with Path(log).open("a") as output:
        return subprocess.Popen(["maskwright", "run", *TINY, *overrides], stdout=output, stderr=output, **options)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def wait_for_death(out_dir):
    """Of the process that holds the folder."""
    with FileLock(f"{out_dir}/.lock", timeout=300):
        pass


@contextmanager
def before_update(number, action):
    """Calls `action` once, as the training run proper comes to that update."""
    from pipeline.learn.ppo import PPO
    from pipeline.learn.ppo_module import PPOModule

    step, actions = PPOModule.training_step, [action]

    def training_step(module, batch):
        if type(module.ppo) is PPO and module.ppo.updates == number and actions:  # the rollback check has a subclass
            actions.pop()()
        return step(module, batch)

    with patch.object(PPOModule, "training_step", training_step):
        yield
    assert not actions


def results(folder):
    """The files that equal runs have in common, bit for bit."""
    names = ("metrics.json", "checks.json", "*/weights.safetensors", "curves/*.json")
    return {str(path.relative_to(folder)): path.read_bytes() for name in names for path in Path(folder).glob(name)}


def read(path):
    return json.loads(Path(path).read_text())


def mlflow_runs(folder=".", uri=None, **tags):
    """The client, and the runs with these tags in the store of `folder`, oldest first."""
    from mlflow import MlflowClient

    client = MlflowClient(uri or f"sqlite:///{Path(folder).absolute()}/mlflow/mlflow.db")
    experiment = client.get_experiment_by_name("maskwright").experiment_id
    found = client.search_runs([experiment], order_by=["start_time ASC"])
    return client, [logged for logged in found if tags.items() <= logged.data.tags.items()]


def statuses(folder=".", **tags):
    return [logged.info.status for logged in mlflow_runs(folder, **tags)[1]]


def history(client, logged, metric):
    return [(point.step, point.value) for point in client.get_metric_history(logged.info.run_id, metric)]


def curve(folder, metric, name="ppo"):
    return [(row["step"], row[metric]) for row in read(f"{folder}/curves/{name}.json")]
