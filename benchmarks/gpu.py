"""Tries the GPU path from end to end, and times it beside the same machine's CPU.

    python -m benchmarks gpu [--rehearse]

It runs the GPU tests, trains the city, mahjong and Taxi under Lightning on each device, and resumes a checkpoint.
Where sb3-contrib is installed, MaskablePPO trains mahjong by self-play on the same GPU.
A rehearsal does the same on small budgets, with the CPU in the GPU's place. Neither needs Hydra, MLflow, DVC or an
extra, so the experiments' settings are repeated here.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import gymnasium
import torch

from benchmarks.timing import Finished, Stopwatch
from benchmarks.versus.recipes import MAHJONG, Recipe, equal_width
from pipeline.envs.contract import Environment
from pipeline.envs.external import GymEnvironment
from pipeline.envs.external.settings import GymSettings
from pipeline.errors import InputError
from pipeline.games.city import City
from pipeline.games.mahjong import Mahjong, MahjongSettings
from pipeline.learn.devices import Hardware, describe_hardware
from pipeline.learn.ppo import PPO
from pipeline.learn.ppo_module import PPOModule
from pipeline.learn.runtime import Checkpoints, Report
from pipeline.learn.settings import Opponents, PPOSettings, TrainerSettings
from pipeline.learn.training import TrainingRun
from pipeline.policy.settings import PolicySettings

ROOT = Path(__file__).parents[1]
GPU_TESTS = ("-q", "-m", "gpu", "tests/learn/test_gpu.py", "tests/learn/test_lightning.py")
TEST_COMMAND = (sys.executable, "-m", "pytest", *GPU_TESTS)
NO_PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
"""The tests need none, and some import large libraries."""
TEST_SECONDS = 240
"""The tests' limit. The simulators' kernels compile meanwhile."""
RUN_SECONDS = 20
"""Each of the nine timed runs ends with the update that passes this, which keeps the whole within eight minutes."""
SELF_PLAY = "self-play"
"""The task that MaskablePPO trains too: mahjong, as in `versus.mahjong_training`."""
CPU, GPU = TrainerSettings(accelerator="cpu"), TrainerSettings(accelerator="gpu")


@dataclass(frozen=True)
class Task:
    """An experiment's environment, network and PPO, trained from scratch."""

    make: Callable[[], Environment]
    policy: PolicySettings
    ppo: PPOSettings

    def shrunk(self, updates: int) -> "Task":
        """With four environments."""
        return replace(self, ppo=replace(self.ppo, num_envs=4, total_steps=updates * 4 * self.ppo.num_steps))


def _taxi() -> Environment:
    return GymEnvironment(GymSettings(id=max(name for name in gymnasium.registry if name.startswith("Taxi-v"))))


TASKS = {
    "city": Task(
        City,
        PolicySettings(),
        PPOSettings(total_steps=76_800, num_envs=128, update_epochs=2, minibatch_size=512, group_size=8, ent_coef=0.03),
    ),
    "mahjong": Task(
        partial(Mahjong, MahjongSettings()),
        PolicySettings(hidden=64, critic="shared", critic_hidden=96),
        PPOSettings(
            total_steps=655_360,
            num_envs=2_048,
            num_steps=64,
            minibatch_size=1_024,
            critic_lr=2e-3,
            gae_lambda=0.7,
            ent_coef=0.02,
            group_size=9,
            group_rule="branch",
            opponents=Opponents(latest=0.0, past=0.0, expert=1.0, random=0.0),
        ),
    ),
    "taxi": Task(
        _taxi,
        PolicySettings(critic="shared", critic_hidden=64),
        PPOSettings(
            total_steps=163_840,
            num_envs=64,
            num_steps=64,
            update_epochs=4,
            minibatch_size=512,
            lr=2e-3,
            gamma=0.99,
            gae_lambda=0.95,
        ),
    ),
    SELF_PLAY: Task(partial(Mahjong, MahjongSettings()), MAHJONG.policy, MAHJONG.ppo),
}


def main(arguments: list[str]) -> int:
    """Returns 0 if everything worked, 1 if something failed, and 2 without a usable GPU."""
    parser = argparse.ArgumentParser("python -m benchmarks gpu", description="Tries the GPU path, and times it.")
    parser.add_argument("--rehearse", action="store_true", help="use the CPU in the GPU's place, on small budgets")
    rehearse = parser.parse_args(arguments).rehearse
    if rehearse:
        print("A rehearsal: the CPU stands in for the GPU, whose tests skip without one. The times mean nothing.")
        return run_all({name: task.shrunk(2) for name, task in TASKS.items()}, CPU)
    try:
        describe_hardware(GPU)
    except InputError as error:
        reason = str(error).removeprefix("trainer.accelerator=gpu, but ")
        print(f"error: {reason}. To rehearse on the CPU: python -m benchmarks gpu --rehearse", file=sys.stderr)
        return 2
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, {torch.get_num_threads()} CPU threads")
    return run_all(TASKS, GPU)


def run_all(tasks: dict[str, Task], gpu: TrainerSettings) -> int:
    """A part that fails is shown, and the rest still run: time on such a machine is scarce."""
    began = time.monotonic()
    failed = []

    def attempt(name: str, part: Callable[[], object]) -> None:
        try:
            part()
        except Exception:
            traceback.print_exc()
            failed.append(name)
        sys.stdout.flush()

    attempt("the GPU tests", partial(run_tests, meanwhile=partial(compile_kernels, tasks)))
    print(f"\n{'task':<13}{'device':<8}{'precision':<12}{'steps':>9}{'seconds':>9}{'steps/s':>10}  episode score")
    for name, task in tasks.items():
        for trainer in (gpu, CPU):
            attempt(f"{name} on the {trainer.accelerator.upper()}", partial(time_training, name, task, trainer))
    if SELF_PLAY in tasks:
        attempt("MaskablePPO", partial(time_peer, tasks[SELF_PLAY], gpu))
    attempt("resuming", partial(resume, TASKS["city"], gpu))
    verdict = f"Failed: {', '.join(failed)}" if failed else "Everything passed"
    print(f"\n{verdict}. It took {time.monotonic() - began:.0f} s.")
    return 1 if failed else 0


def run_tests(meanwhile: Callable[[], None]) -> None:
    """In a process of their own, since a fault in CUDA spoils every later call in the same one."""
    sys.stdout.flush()
    deadline = time.monotonic() + TEST_SECONDS
    with subprocess.Popen(TEST_COMMAND, cwd=ROOT, env=os.environ | NO_PLUGINS) as tests:
        try:
            meanwhile()
            status = tests.wait(max(deadline - time.monotonic(), 0))
        finally:
            tests.kill()
    if status:
        raise RuntimeError(f"pytest exited with {status}")


def compile_kernels(tasks: dict[str, Task]) -> None:
    for task in tasks.values():
        train(task.shrunk(1), CPU)


def time_training(name: str, task: Task, trainer: TrainerSettings) -> None:
    """Prints a row. The first update warms up, and is not timed."""
    watch = _stopwatch()
    module = train(task, trainer, lambda steps, *_: watch.lap(steps) if steps else watch.start())
    updates = module.record.history[1:]
    if illegal := sum(row["illegal_actions"] for row in updates):
        raise RuntimeError(f"{name} took {illegal:.0f} illegal actions")
    scores = [row["episode_score"] for row in updates if "episode_score" in row]
    progress = f"{scores[0]:,.1f} to {scores[-1]:,.1f}" if scores else "no episode ended"
    _print_row(name, describe_hardware(trainer, module.network), watch, progress)


def time_peer(task: Task, trainer: TrainerSettings) -> None:
    """Prints MaskablePPO's row. It has our batch simulator, sizes and precision, and no more weights than ours."""
    try:
        from benchmarks.versus import peer
    except ModuleNotFoundError:
        print("MaskablePPO was not timed: pip install sb3-contrib")
        return
    from benchmarks.versus.peer_envs import Batched

    environment = task.make()
    recipe = Recipe(task.policy, task.ppo)
    network = recipe.decoder(environment, seed=0).network
    hardware = describe_hardware(trainer, network)
    model = peer.build(
        Batched(environment, task.ppo.num_envs),
        [equal_width(network)] * 2,
        seed=0,
        bfloat16=hardware.precision != "32-true",
        device=str(hardware.device),
        **recipe.peer_sizes(task.ppo.num_envs),
    )
    watch = _stopwatch()
    peer.train(model, task.ppo.total_steps + 1, watch)  # its lap is taken as the next rollout starts
    _print_row("MaskablePPO", hardware, watch, f"compare with {SELF_PLAY}")


def _stopwatch() -> Stopwatch:
    watch: Stopwatch = Stopwatch(lambda _, seconds: seconds > RUN_SECONDS and len(watch.laps) > 2)
    return watch


def _print_row(name: str, hardware: Hardware, watch: Stopwatch, remark: str) -> None:
    steps = watch.laps[-1][0] - watch.laps[1][0]
    print(
        f"{name:<13}{hardware.device.type:<8}{hardware.precision:<12}{steps:>9,}{steps / watch.steady_rate:>9.1f}"
        f"{watch.steady_rate:>10,.0f}  {remark}"
    )


def resume(task: Task, gpu: TrainerSettings) -> None:
    """Trains for two updates on the GPU, and from that checkpoint for two more on each device."""
    with tempfile.TemporaryDirectory() as folder:
        half, whole = Path(folder, "half.ckpt"), Path(folder, "whole.ckpt")
        before = train(task.shrunk(2), gpu, checkpoints=Checkpoints(half, {})).record.history
        for trainer in (gpu, CPU):
            after = train(task.shrunk(4), trainer, checkpoints=Checkpoints(whole, {}, half)).record.history
            if after[:-2] != before:
                raise RuntimeError(f"the resumed run has steps {[row['step'] for row in after]}, or another past")
            print(
                f"A checkpoint from the {gpu.accelerator.upper()} resumed on the {trainer.accelerator.upper()}, "
                f"from step {before[-1]['step']} to {after[-1]['step']}."
            )


def train(
    task: Task, trainer: TrainerSettings, report: Report = lambda *_: None, checkpoints: Checkpoints | None = None
) -> PPOModule:
    """The `train` stage's own run, without validation."""
    environment = task.make()
    decoder = Recipe(task.policy, task.ppo).decoder(environment, seed=0)
    with environment.make(task.ppo.num_envs) as env:
        ppo = PPO(env, decoder, task.ppo, seed=0, expert=next(iter(environment.experts), None))
        run = TrainingRun(ppo, trainer, report=report, checkpoints=checkpoints)
        with suppress(Finished):
            run.fit()
    return run.module
