"""Seconds of training to the targets of the single-agent tasks, for PufferLib 3.0.0's trainer on two cores.

    python -m benchmarks.versus.puffer [TASK ...]

It trains MaskablePPO's networks on the same environments, and the action mask rides in the observation.
PufferLib's pins conflict with ours, so build it into a folder of its own, and add that to `PYTHONPATH`.
In its unpacked source distribution, with no `nvcc` on the path:

    sed -i '1i c_extension_paths = []' setup.py  # NO_OCEAN leaves it undefined
    NO_OCEAN=1 pip install --no-deps --no-build-isolation --target FOLDER . pyro-ppl pyro-api 'heavyball<2'
"""

import json
import math
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import chdir, closing, suppress
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, cast

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from benchmarks.timing import Finished, Stopwatch, torch_threads
from benchmarks.versus.races import ENDLESS, LOOK_GAP, SEEDS, TRIAL_SECONDS, Knobs, Run, looker
from benchmarks.versus.tasks import TASKS, Task
from pipeline.project import prepare_process

with tempfile.TemporaryDirectory() as scratch, chdir(scratch):  # the import leaves a link in the working directory
    import pufferlib
    import pufferlib.vector
    from pufferlib import pufferl

TUNED = Path(__file__).with_name("puffer_tuned.json")
LAYOUTS = ("one_process", "two_threads", "two_processes", "two_workers")
"""`two_processes` is `TwoProcesses`. `two_workers` is PufferLib's own: one half steps while the other is decided."""
FIXED = {
    "device": "cpu",
    "precision": "float32",
    "torch_deterministic": True,
    "cpu_offload": False,
    "use_rnn": False,
    "compile": False,
    "anneal_lr": False,
    "total_timesteps": ENDLESS,
    "checkpoint_interval": ENDLESS,
    "max_minibatch_size": ENDLESS,
    "batch_size": "auto",
    "adam_beta2": 0.999,
    "adam_eps": 1e-8,
    "vf_coef": 1.0,
    "vf_clip_coef": 10.0,
    "max_grad_norm": 0.5,
    "vtrace_rho_clip": 1.0,
    "vtrace_c_clip": 1.0,
    "prio_beta0": 0.2,
}


class _Native(pufferlib.PufferEnv):
    """One of the task's vector environments. An observation is flattened, and followed by its mask."""

    def __init__(self, task: Task, knobs: Knobs, vector: str, size: int, buf: Any = None, seed: int = 0) -> None:
        self.vector = cast(Any, task.peer_vector(knobs["view"], vector, size))
        self._reward_scale = knobs["reward_scale"]  # the trainer clamps rewards to [-1, 1]
        self.num_agents = size
        self.single_action_space = self.vector.action_space
        width = math.prod(self.vector.observation_space.shape) + int(self.vector.action_space.n)
        self.single_observation_space = spaces.Box(-np.inf, np.inf, (width,), np.float32)
        super().__init__(buf)

    def reset(self, seed: int = 0) -> Any:
        self.vector.seed(seed * self.num_agents)  # the workers' seeds are consecutive
        self.observations[:] = _packed(self.vector.reset(), self.vector.env_method("action_masks"))
        return self.observations, []

    def step(self, actions: np.ndarray) -> Any:
        observations, rewards, self.terminals[:], _ = self.vector.step(actions.astype(np.int64))
        self.observations[:] = _packed(observations, self.vector.env_method("action_masks"))
        self.rewards[:] = rewards * self._reward_scale
        return self.observations, self.rewards, self.terminals, self.truncations, []

    def close(self) -> None:
        self.vector.close()


def _packed(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
    return np.hstack([observations.reshape(len(masks), -1), masks], dtype=np.float32)


class _Policy(nn.Module):
    def __init__(self, task: Task, knobs: Knobs) -> None:
        super().__init__()
        vector: Any = task.peer_vector(knobs["view"], "one_process", 1)
        self.network = task.peer_network(knobs["view"], vector, [knobs["width"]], knobs["standardise"])
        self._shape = vector.observation_space.shape
        self._actions = int(vector.action_space.n)

    def forward(self, packed: Tensor, state: Any = None) -> tuple[Tensor, Tensor]:
        observations = packed[:, : -self._actions].reshape(-1, *self._shape)
        return self.network(observations, packed[:, -self._actions :] > 0)

    forward_eval = forward

    @torch.no_grad()
    def greedy(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return self(torch.from_numpy(_packed(observations, masks)))[0].argmax(1).numpy()


class _Trainer(pufferl.PuffeRL):
    def print_dashboard(self, *_: Any, **__: Any) -> None:
        """Drawing it four times a second would be on the clock."""


def _environments(task: Task, knobs: Knobs, layout: str) -> Any:
    if layout != "two_workers":
        return _Native(task, knobs, layout if layout in task.vectors else "one_process", knobs["num_envs"])
    half = partial(_Native, task, knobs, "one_process", knobs["num_envs"] // 2)
    return pufferlib.vector.make(
        half, backend="Multiprocessing", num_envs=2, num_workers=2, batch_size=1, overwork=True
    )


def _train(task: Task, knobs: Knobs, seed: int, layout: str, policy: _Policy, watch: Stopwatch) -> None:
    threads = 2 if layout == "two_threads" else 1
    with closing(_environments(task, knobs, layout)) as envs, torch_threads(threads), suppress(Finished):
        trainer = _Trainer(FIXED | knobs | {"seed": seed}, envs, policy)
        trainer.utilization.stop()
        watch.start()
        while True:
            trainer.evaluate()
            trainer.train()
            watch.lap(trainer.global_step)


def race(
    task: Task,
    knobs: Knobs,
    seed: int,
    limit: float,
    layout: str = "one_process",
    clock: Callable[[], float] = time.perf_counter,
    look_gap: float = LOOK_GAP,
) -> Run:
    """As `races.race`."""
    torch.manual_seed(seed)
    policy = _Policy(task, knobs)
    run = Run()
    look = looker(run, task, partial(task.score, policy.greedy, knobs["view"]), limit, look_gap)
    _train(task, knobs, seed, layout, policy, Stopwatch(look, clock))
    return run


def _rate(task: Task, knobs: Knobs, layout: str) -> float:
    watch = Stopwatch.for_seconds(TRIAL_SECONDS)
    _train(task, knobs, 100, layout, _Policy(task, knobs), watch)
    return watch.steady_rate


def main(*names: str) -> None:
    """Each task runs in the layout that trains the most steps a second."""
    prepare_process()
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "CUDA is not available")
    tuned = json.loads(TUNED.read_text())
    if unknown := set(names) - set(tuned):
        sys.exit(f"expected tasks among {list(tuned)}, got {sorted(unknown)}")
    for name in names or tuned:
        task = TASKS[name]()
        knobs = tuned[name]["best"]
        rates = {layout: round(_rate(task, knobs, layout)) for layout in LAYOUTS}
        fastest = max(rates, key=rates.__getitem__)
        runs = [race(task, knobs, seed, task.limit, fastest) for seed in SEEDS]
        each = ", ".join(f"{run.seconds:.2f}" + ("" if run.reached else " (not reached)") for run in runs)
        print(f"{name}: median {median(run.seconds for run in runs):.2f} s of {each}; steps a second: {rates}")


if __name__ == "__main__":
    main(*sys.argv[1:])
