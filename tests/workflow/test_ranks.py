"""One training run on two CPU processes."""

import os
import signal
import sys
from pathlib import Path

import psutil
import pytest
import torch

from pipeline.data.checkpoints import read_checkpoint
from pipeline.errors import InputError
from pipeline.learn.settings import TrainerSettings
from pipeline.workflow.launcher import Rendezvous
from tests.workflow import coin
from tests.workflow.runs import before_update, curve, free_port, history, mlflow_runs, results, run, start, statuses

ON_CPU = "trainer.accelerator=cpu"
"""Two ranks would need two GPUs, and only a CPU repeats a run bit for bit."""
COIN = [*coin.COIN, ON_CPU]
MAHJONG = [
    ON_CPU,
    "experiment=mahjong",
    "ppo.group_size=1",  # rollouts of a fixed length
    "policy.encoder=recording:Encoder",
    "checks.deterministic=false",
    "checks={steps:30,branch_steps:10,validator_calls:1,round_trips:1}",
    "mask_regression.lockstep_steps=50",
    "evaluation.episodes=2",
    # Each rank has its own number of decisions, and stops on KL at its own time, unless they agree.
    "ppo={total_steps:1280,minibatch_size:24,update_epochs:3,target_kl:0.002,lr:0.01,validations:1}",
    "ppo.opponents={latest:1,past:1,expert:1,random:0}",
]
RECORDING = '''
"""Every rank imports this for its encoder, and from then on saves what each update saw and left."""
import os, signal, torch
from pipeline.learn.ppo import PPO

class Encoder(torch.nn.Linear):
    def __init__(self, spec, hidden):
        super().__init__(spec.size, hidden)

    def forward(self, fields):
        return super().forward(torch.cat([values.flatten(1) for values in fields.values()], 1) / 10).tanh()

def learn(ppo, rollout, optimizer, descend, original=PPO.learn):
    steps = []
    metrics = original(ppo, rollout, optimizer, lambda loss: steps.append(descend(loss)))
    seen = {"weights": ppo.network.state_dict(), "decisions": len(rollout.stream), "steps": len(steps)}
    torch.save(seen, f"rank{ppo.ranks.rank}-{ppo.updates}.pt")
    if ppo.ranks.rank == 0 and os.environ.get("STOP_AFTER") == str(ppo.updates):
        signal.raise_signal(signal.SIGTERM)
    return metrics

PPO.learn = learn
'''


def test_two_ranks_end_with_equal_weights_from_different_rollouts_log_once_and_resume_exactly(quick, warm):
    Path("recording.py").write_text(RECORDING)
    assert start(*MAHJONG, "trainer.devices=2", "out_dir=out").wait() == 0, Path("log.txt").read_text()
    first, second = ([torch.load(f"rank{rank}-{update}.pt") for update in range(1, 6)] for rank in (0, 1))
    assert [seen["decisions"] for seen in first] != [seen["decisions"] for seen in second]
    assert first[-2]["steps"] < first[0]["steps"] / 2  # it did stop early
    for mine, theirs in zip(first, second, strict=True):
        torch.testing.assert_close(mine["weights"], theirs["weights"], rtol=0, atol=0)
    assert statuses() == ["FINISHED"] * 9
    client, (train,) = mlflow_runs(stage="train")
    assert history(client, train, "entropy") == curve("out", "entropy")
    assert [step for step, _ in curve("out", "entropy")] == [256, 512, 768, 1024, 1280]

    again = [*MAHJONG, "trainer.devices=2", "out_dir=again"]
    assert start(*again, env=os.environ | {"STOP_AFTER": "3"}).wait() == 143
    assert read_checkpoint(Path("again/checkpoint.ckpt"))[1]["ppo"]["updates"] == 3
    assert start(*again).wait() == 0
    assert results("again") == results("out")


def srun(node, **changed):
    """What `srun -N2 -n2` sets on a node, with loopback for the hosts."""
    return {
        "SLURM_JOB_ID": "4321987",
        "SLURM_JOB_NAME": "maskwright",
        "SLURM_NNODES": "2",
        "SLURM_NTASKS": "2",
        "SLURM_NODELIST": "127.0.0.[1-2]",
        "SLURM_NODEID": str(node),
        "SLURM_PROCID": str(node),
        "SLURM_LOCALID": "0",
    } | changed


@pytest.mark.parametrize(
    ("variables", "rendezvous"),
    [
        (srun(1), Rendezvous("127.0.0.1", 16_987, 1)),
        (srun(0, SLURM_NODELIST="rack[07-09,12]-gpu[3-4],big1"), Rendezvous("rack07-gpu3", 16_987, 0)),
        (srun(0, SLURM_NNODES="4", SLURM_STEP_NUM_NODES="2", SLURM_STEP_NODELIST="c,d"), Rendezvous("c", 16_987, 0)),
        (srun(1, MASTER_ADDR="head", MASTER_PORT="29500"), Rendezvous("head", 29_500, 1)),
        ({"MASTER_ADDR": "head", "MASTER_PORT": "29500", "NODE_RANK": "1"}, Rendezvous("head", 29_500, 1)),
    ],
)
def test_nodes_find_the_first_from_their_variables(monkeypatch, variables, rendezvous):
    monkeypatch.setattr(os, "environ", variables)
    assert Rendezvous.of(TrainerSettings(nodes=2)) == rendezvous


def test_a_slurm_task_for_each_device_is_refused(monkeypatch):
    monkeypatch.setattr(os, "environ", srun(0, SLURM_NTASKS="4"))
    with pytest.raises(InputError, match="4 tasks on 2: use srun -N2 -n2"):
        Rendezvous.of(TrainerSettings(nodes=2))


def test_two_nodes_under_slurm_equal_two_devices_and_a_sweep_runs_each_job_once(quick, warm):
    rendezvous = os.environ | {"MASTER_PORT": str(free_port())}
    nodes = [start(*COIN, "trainer.nodes=2", "out_dir=nodes", env=rendezvous | srun(node)) for node in (0, 1)]
    assert [node.wait() for node in nodes] == [0, 0], Path("log.txt").read_text()
    assert start(*COIN, "-m", "trainer.devices=2,1", "out_dir=sweep").wait() == 0
    assert results("nodes") == results("sweep/0") != results("sweep/1")
    assert statuses(kind="run") == statuses(stage="train") == ["FINISHED"] * 3


def test_a_rank_that_dies_ends_the_run_with_a_message(quick, warm, warm_folder, monkeypatch, capsys):
    def kill_the_other():
        (other,) = (child for child in psutil.Process().children() if "pipeline.workflow.rank_main" in child.cmdline())
        other.send_signal(signal.SIGKILL)

    monkeypatch.setattr(sys, "executable", str(warm_folder / "python"))
    with before_update(2, kill_the_other):
        assert run(*COIN, "trainer.devices=2", "ppo.total_steps=24000", "out_dir=out") == 1
    assert "another rank failed or was killed" in capsys.readouterr().err
    assert not torch.distributed.is_initialized()


def test_a_fault_on_the_second_rank_leaves_its_cause_a_replay_and_the_best_policy(
    quick, warm, warm_folder, monkeypatch, capsys
):
    monkeypatch.setattr(sys, "executable", str(warm_folder / "python"))
    assert run(*COIN, "env.factory=tests.workflow.coin:BrittleRank", "trainer.devices=2", "out_dir=out") == 1
    assert "ZeroDivisionError: no demand today" in capsys.readouterr().err
    assert list(Path("out/replays").iterdir())
    assert Path("out/policy/weights.safetensors").exists()


@pytest.mark.parametrize(
    ("setting", "cause"), [("trainer.devices=3", "divided evenly among 3 ranks"), ("trainer.nodes=2", "MASTER_ADDR")]
)
def test_ranks_that_cannot_work_are_refused(workdir, capsys, setting, cause):
    assert run(*COIN, setting) == 2
    assert cause in capsys.readouterr().err
