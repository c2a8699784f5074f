"""`python -m benchmarks gpu`, as far as a CPU can try it."""

import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from benchmarks import gpu
from benchmarks.__main__ import main
from pipeline.composition import compose_config
from tests.folders import ROOT

REHEARSAL = """
import os, sys
absent = "dvc hydra omegaconf mlflow pettingzoo psutil safetensors minari nle scienceworld onnx sb3_contrib"
for name in absent.split():
    sys.modules[name] = None
import pytest
from benchmarks import gpu
from benchmarks.__main__ import main

os.environ.update(gpu.NO_PLUGINS)
assert pytest.main(["--collect-only", *gpu.GPU_TESTS]) == 0  # here, to import torch only once
gpu.TEST_COMMAND = (sys.executable, "-c", "")
sys.exit(main(["gpu", "--rehearse"]))
"""


def test_the_rehearsal_trains_and_resumes_without_dvc_hydra_mlflow_or_an_extra():
    done = subprocess.run([sys.executable, "-c", REHEARSAL], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    rows = [line.split() for line in done.stdout.splitlines()]
    timed = [(row[0], row[3]) for row in rows if row[1:2] == ["cpu"]]
    hands = timed[2][1]  # whole hands and their branches, so the number depends on the play
    assert int(hands) >= 256
    assert (
        timed == [("city", "120")] * 2 + [("mahjong", hands)] * 2 + [("taxi", "256")] * 2 + [("self-play", "256")] * 2
    )
    assert "MaskablePPO was not timed" in done.stdout
    assert done.stdout.count("from step 240 to 480") == 2


def test_maskable_ppo_is_timed_over_as_many_steps_as_ours(capsys):
    gpu.time_peer(gpu.TASKS[gpu.SELF_PLAY].shrunk(2), gpu.CPU)
    name, device, _, steps, *_ = capsys.readouterr().out.split()
    assert (name, device, steps) == ("MaskablePPO", "cpu", "256")


def test_without_cuda_it_says_so_and_offers_the_rehearsal(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert main(["gpu"]) == 2
    message = capsys.readouterr().err
    assert "CUDA" in message
    assert "python -m benchmarks gpu --rehearse" in message


@pytest.mark.parametrize(("script", "seconds"), [("raise SystemExit(1)", 300), ("import time; time.sleep(300)", 0)])
def test_tests_that_fail_or_overrun_fail_the_command_and_the_rest_still_runs(monkeypatch, capsys, script, seconds):
    monkeypatch.setattr(gpu, "TEST_COMMAND", (sys.executable, "-c", script))
    monkeypatch.setattr(gpu, "TEST_SECONDS", seconds)
    monkeypatch.setattr(gpu, "resume", lambda *_: print("resumed"))
    assert gpu.run_all({}, gpu.CPU) == 1
    assert "resumed\n\nFailed: the GPU tests." in capsys.readouterr().out


@pytest.mark.parametrize(("task", "experiment"), [("city", "city"), ("mahjong", "mahjong"), ("taxi", "gym")])
def test_the_tasks_have_their_experiments_settings(task, experiment):
    config, ours = compose_config([f"experiment={experiment}"]), gpu.TASKS[task]
    unused = ("total_steps", "validation", "clone_", "anchor_", "critic_warmup")
    kept = {name: value for name, value in vars(ours.ppo).items() if name.startswith(unused)}
    assert (ours.policy, ours.ppo) == (config.policy, replace(config.ppo, **kept))


def test_an_unknown_benchmark_is_refused(capsys):
    assert main(["latancy"]) == 2
    assert "latency" in capsys.readouterr().err
