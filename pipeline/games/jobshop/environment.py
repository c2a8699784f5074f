"""A job shop: each job visits the machines in its own order, and a machine does one operation at a time."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from pipeline.games.jobshop.chart import gantt_chart
from pipeline.games.jobshop.files import read_instance

FEATURES = (
    "duration", "start", "end", "machine_idle", "job_wait", "job_slack", "machine_slack", "queue",
    "next_duration", "next_wait", "next_slack", "next_queue", "second_slack", "to_bottleneck", "after_bottleneck",
    "contested", "work_left", "operations_left", "pressure",
)  # fmt: skip
TIMES = FEATURES.index("contested")
"""The features before this one are times."""
STATE = ("done", "job_free", "machine_free", "machine_left", "starts", "legal", "bound")


class JobShop(gymnasium.Env[dict[str, np.ndarray], Any]):
    """Schedule every operation so that the last ends as early as possible. An action starts a job's next operation.

    A seed draws an instance as Taillard's were drawn, and `reset(options={"instance": path})` reads one.
    The legal jobs are Giffler and Thompson's conflict set, which always leaves an optimal schedule within reach.
    The reward is minus the rise of a lower bound, so the return is the first bound minus the makespan.
    """

    metadata = {"render_modes": ["svg"]}  # noqa: RUF012

    def __init__(self, jobs: int = 15, machines: int = 10) -> None:
        self.size = (jobs, machines)
        self._resize(jobs)

    def reset(self, *, seed: int | None = None, options: Mapping[str, Any] | None = None) -> Any:
        super().reset(seed=seed)
        if options and "instance" in options:
            machines, durations = read_instance(options["instance"])
        else:
            machines = self.np_random.random(self.size).argsort(1)
            durations = self.np_random.integers(1, 100, self.size)
        jobs, self.operations = machines.shape
        count = machines.max() + 1
        self._resize(jobs)
        self.jobs = np.arange(jobs)
        self.unit = durations.mean() or 1.0
        # Three empty operations on a machine of their own end each job, so that looking ahead needs no test.
        self.machines = np.pad(machines, ((0, 0), (0, 3)), constant_values=count)
        self.durations = np.pad(durations, ((0, 0), (0, 3))).astype(float)
        self.work_from = self.durations[:, ::-1].cumsum(1)[:, ::-1]
        self.position = np.zeros((jobs, count + 1), int)
        self.position[self.jobs[:, None], machines] = np.arange(self.operations)
        self.done = np.zeros(jobs, int)
        self.job_free = np.zeros(jobs)
        self.machine_free = np.zeros(count + 1)
        self.machine_left = np.bincount(self.machines.ravel(), self.durations.ravel())
        self.starts = np.full(machines.shape, -1)
        self.bound = 0.0
        self._find_conflict()
        return self._observe(), {}

    def step(self, action: int) -> Any:
        if not self.legal[action]:
            raise ValueError(f"job {action} is not in the conflict set")
        before = self.bound
        self._schedule(action)
        while np.count_nonzero(self.legal) == 1:  # a forced move is no decision
            self._schedule(int(self.legal.argmax()))
        observation = self._observe()
        finished = not self.legal.any()
        info = {"makespan": self.job_free.max(), "starts": self.starts.copy()} if finished else {}
        return observation, before - self.bound, finished, False, info

    def action_masks(self) -> np.ndarray:
        return self.legal

    def render(self) -> Any:
        return gantt_chart(self.machines[:, : self.operations], self.durations[:, : self.operations], self.starts)

    def save_snapshot(self) -> dict[str, Any]:
        """With `load_snapshot`, it lets a beam search copy a state in place of replaying it."""
        return vars(self) | {name: np.copy(getattr(self, name)) for name in STATE}

    def load_snapshot(self, snapshot: dict[str, Any]) -> None:
        vars(self).update(snapshot | {name: np.copy(snapshot[name]) for name in STATE})

    def _resize(self, jobs: int) -> None:
        if getattr(getattr(self, "action_space", None), "n", 0) != jobs:
            table = gymnasium.spaces.Box(-np.inf, np.inf, (jobs, len(FEATURES)), np.float32)
            self.observation_space = gymnasium.spaces.Dict({"jobs": table})
            self.action_space = gymnasium.spaces.Discrete(jobs)

    def _schedule(self, job: int) -> None:
        operation = self.done[job]
        machine = self.machines[job, operation]
        start = max(self.job_free[job], self.machine_free[machine])
        self.starts[job, operation] = start
        self.job_free[job] = self.machine_free[machine] = start + self.durations[job, operation]
        self.machine_left[machine] -= self.durations[job, operation]
        self.done[job] += 1
        self._find_conflict()

    def _find_conflict(self) -> None:
        """The operation that can end first, and those that could start on its machine before then."""
        machine = self.machines[self.jobs, self.done]
        start = np.maximum(self.job_free, self.machine_free[machine])
        waiting = self.done < self.operations
        end = np.where(waiting, start + self.durations[self.jobs, self.done], np.inf)
        first = end.argmin()
        self.legal = (machine == machine[first]) & (start < end[first]) & waiting
        self.legal[first] = waiting[first]

    def _observe(self) -> dict[str, np.ndarray]:
        """A row for each job, all zero once it is finished. Every time is relative, so that any size reads alike."""
        jobs = self.jobs
        ahead = (jobs, self.done + np.arange(3)[:, None])
        machine, next_machine, second_machine = self.machines[ahead]
        duration, next_duration, _ = self.durations[ahead]
        work = self.work_from[jobs, self.done]
        start = np.maximum(self.job_free, self.machine_free[machine])
        end = start + duration
        now = start[self.legal].min(initial=np.inf) if self.legal.any() else 0.0
        machine_bound = np.maximum(self.machine_free, now) + self.machine_left
        self.bound = max((start + work).max(), machine_bound.max())
        slack = self.bound - machine_bound
        queue = np.bincount(machine, duration, len(slack))
        position = self.position[:, self.machine_left.argmax()]
        from_bottleneck = self.work_from[jobs, position] * (position >= self.done)
        left = np.arange(self.machines.shape[1]) >= self.done[:, None]
        load = (self.durations * self.machine_left[self.machines] * left).sum(1)
        table = np.array(
            [
                duration,
                start - now,
                end - now,
                start - self.machine_free[machine],
                start - self.job_free,
                self.bound - start - work,
                slack[machine],
                queue[machine],
                next_duration,
                (self.machine_free[next_machine] - end) * (next_duration > 0),
                slack[next_machine],
                queue[next_machine],
                slack[second_machine],
                work - from_bottleneck,
                from_bottleneck,
                machine == machine[self.legal.argmax()],
                work / (work.max() + 1e-9),
                1 - self.done / self.operations,
                load / (work * self.machine_left.max() + 1e-9),
            ],
            np.float32,
        )
        table[:TIMES] = np.arcsinh(table[:TIMES] / self.unit)  # near linear for short times, and a logarithm for long
        return {"jobs": (table * (self.done < self.operations)).T}


def most_work_remaining(observation: Mapping[str, np.ndarray], mask: np.ndarray) -> int:
    """The textbook dispatching rule: of the jobs that can start soonest, the one with the most work left."""
    table = observation["jobs"]
    soonest = mask & (table[:, FEATURES.index("start")] == 0)
    return int(np.where(soonest, table[:, FEATURES.index("work_left")], -1).argmax())
