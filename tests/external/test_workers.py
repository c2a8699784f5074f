import os
import subprocess
import sys
from multiprocessing.connection import wait

import numpy as np
import pytest

from pipeline.actions.constraints import PickRules
from pipeline.envs.contract import Unsupported
from pipeline.envs.external import adapter as module
from pipeline.envs.external import wrap
from pipeline.envs.external.worker_batch import WorkerBatch
from pipeline.errors import EnvironmentFault, InputError
from tests.external.toys import Counter, choose, playthrough, start

TOYS = "tests.external.toys"


def all_ended(batch):
    return all(worker.process.poll() is not None for worker in batch._workers)


def test_offers_of_varying_size_do_not_depend_on_the_workers():
    with wrap(f"{TOYS}:Shelf", workers=2).make(5) as batch:
        assert playthrough(batch, 8) == playthrough(wrap(f"{TOYS}:Shelf").make(5), 8)
    assert all_ended(batch)


def test_chance_experts_and_hooks_do_not_depend_on_the_workers():
    here, there = (wrap(f"{TOYS}:Careless", expert=f"{TOYS}:guess", workers=count) for count in (0, 2))
    rows, rules, local = np.array([4, 0, 3, 1]), PickRules.of(here.spec.actions), here.make(5)
    with there.make(5) as batch:
        assert playthrough(batch, 6) == playthrough(local, 6)
        assert np.array_equal(batch.expert("user", rows, rules), local.expert("user", rows, rules))
        batch.restore(4, batch.snapshot(0))
        batch.step(choose(0, 0, 0, 0, 0))
        features = batch.observe().observation.features[:, 0]
        assert features[4] == features[0] != features[3]
        with pytest.raises(Unsupported, match="accepts_action"):
            batch.accepts(3, 0, 0)


@pytest.mark.parametrize(
    ("fault", "message"),
    [("raise", "raised ZeroDivisionError"), ("die", "died with exit status 7"), ("freeze", "hung")],
)
def test_a_fault_in_a_worker_surfaces_and_nothing_is_left(fault, message):
    with wrap(f"{TOYS}:Counter", kwargs={"fault": fault}, workers=1, timeout=0.5).make(2) as batch:
        start(batch).step(choose(1, 1))
        with pytest.raises(EnvironmentFault, match=rf"Counter: step\(\) at step 2 of seed 1.*{message}"):
            batch.step(choose(2, 2))
    assert all_ended(batch)


def test_a_worker_ends_with_a_parent_that_is_killed():
    program = (
        "import os; from pipeline.envs.external import wrap;"
        f"batch = wrap('{TOYS}:Counter', workers=1).make(1); os.kill(os.getpid(), 9)"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        assert parent.wait(120) == -9
        assert wait([parent.stdout], 30), "the worker still holds the parent's output open"
        assert parent.stdout.read() == b""


def test_a_slow_environment_goes_to_workers(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 1}, raising=False)
    for threshold, remote in ((0.002, True), (60.0, False)):
        monkeypatch.setattr(module, "SLOW_STEP_SECONDS", threshold)
        with wrap(f"{TOYS}:Counter", kwargs={"delay": 0.003}, workers="auto").make(2) as batch:
            assert isinstance(batch, WorkerBatch) == remote


def test_workers_cannot_take_an_object():
    with pytest.raises(InputError, match="workers build their own"):
        wrap(Counter, workers=2)
