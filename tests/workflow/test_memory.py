from pathlib import Path

import pytest

from pipeline.composition import compose_config
from pipeline.errors import InputError
from pipeline.workflow import memory
from pipeline.workflow.job import Job
from tests.workflow.coin import COIN
from tests.workflow.runs import run


@pytest.mark.parametrize(
    ("own", "file"),
    [("0::/slurm/job/step", "slurm/job/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_a_jobs_memory_allowance_counts_and_not_only_the_machines(workdir, monkeypatch, capsys, own, file):
    Path(file).parent.mkdir(parents=True)
    Path(file).write_text(f"{2**30}\n")
    Path("memory.max").write_text("max\n")
    Path("own").write_text(own + "\n")
    monkeypatch.setattr(memory, "CGROUPS", workdir)
    monkeypatch.setattr(memory, "OWN_CGROUPS", Path("own"))
    assert run(*COIN, "policy.hidden=16384") == 2
    assert "1.0 can be had here: lower policy.hidden" in capsys.readouterr().err


def test_jobs_that_fit_in_memory_only_one_at_a_time_are_refused(monkeypatch):
    job = Job(compose_config(COIN))
    monkeypatch.setattr(memory, "memory_limit", lambda: 2 * 2**30)
    job.require_trainable(jobs=2)
    with pytest.raises(InputError, match="run fewer than 8 jobs at once"):
        job.require_trainable(jobs=8)
