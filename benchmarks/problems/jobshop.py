"""The job shop's baselines, as mean gaps by size on a folder that `taillard` wrote.

python -m benchmarks.problems.jobshop FOLDER rules
python -m benchmarks.problems.jobshop FOLDER noisy PLAYS         the best of that many plays of the tuned rule
python -m benchmarks.problems.jobshop FOLDER tabu SECONDS        for each instance, on one thread
python -m benchmarks.problems.jobshop FOLDER cp_sat SECONDS      for each instance, on one thread. Needs ortools
python -m benchmarks.problems.jobshop FOLDER peer SECONDS        MaskablePPO, trained for that long
python -m benchmarks.problems.jobshop FOLDER run INSTANCES.CSV   the players of a run
"""

import csv
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from benchmarks.problems.tabu import check_schedule, tabu_search
from pipeline.envs.external.instance_files import read_references
from pipeline.games.jobshop.environment import FEATURES, JobShop
from pipeline.games.jobshop.files import read_instance

Priority = Callable[[np.ndarray, int, float], float]
"""From a job's durations, the number of its next operation, and the work queued at the machine after that.

The lowest goes first.
"""
RULES: dict[str, Priority] = {
    "shortest operation": lambda durations, next_, _: durations[next_],
    "most operations left": lambda durations, next_, _: next_,
    "most work left": lambda durations, next_, _: -durations[next_:].sum(),
    "most work after this": lambda durations, next_, _: -durations[next_ + 1 :].sum(),
    # These constants were chosen on 800 random instances.
    "tuned": lambda durations, next_, queue: (durations[next_] + 15 + 0.15 * queue) / durations[next_:].sum() ** 1.5,
}
SHOWN_JOBS = 6
NOISE = 0.1
"""The deviation of the logarithm of the factor on each priority, in a noisy play."""


def dispatch(priority: Priority, path: Path, rng: np.random.Generator | None = None) -> np.ndarray:
    """Each operation's end in a non-delay schedule, which suits these rules better than the conflict sets do."""
    machines, durations = read_instance(path)
    jobs, operations = machines.shape
    ends = np.zeros_like(durations)
    done = np.zeros(jobs, int)
    job_free = np.zeros(jobs, int)
    machine_free = np.zeros(operations, int)
    for _ in range(machines.size):
        left = np.flatnonzero(done < operations)
        wanted = machines[left, done[left]]
        starts = np.maximum(job_free[left], machine_free[wanted])
        now = starts.min()
        job, *others = ready = left[starts == now]
        if others:
            queues = np.bincount(wanted, durations[left, done[left]], operations) + np.maximum(machine_free - now, 0)
            after = [queues[machines[each, done[each] + 1 :][:1]].sum() for each in ready]
            scores = [priority(durations[each], done[each], queue) for each, queue in zip(ready, after, strict=True)]
            job = ready[np.argmin(scores * (rng.lognormal(0, NOISE, len(ready)) if rng else np.ones(1)))]
        end = now + durations[job, done[job]]
        ends[job, done[job]] = job_free[job] = machine_free[machines[job, done[job]]] = end
        done[job] += 1
    return ends


def best_of_rule(priority: Priority, plays: int, path: Path) -> float:
    """The shortest makespan of the rule itself, and of further noisy plays."""
    rng = np.random.default_rng(0)
    return min(dispatch(priority, path, rng if play else None).max() for play in range(1 + plays))


def tabu(seconds: float, path: Path) -> float:
    """The best makespan of a tabu search from the tuned rule's schedule. The time includes the rule's."""
    machines, durations = read_instance(path)
    one = np.ones((1, 1), int)
    next(tabu_search(one, one, one, np.random.default_rng(0)))  # it compiles before the clock starts
    deadline = time.perf_counter() + seconds
    ends = dispatch(RULES["tuned"], path)
    search = tabu_search(machines, durations, ends, np.random.default_rng(0))
    while time.perf_counter() < deadline:
        ends = next(search)
    check_schedule(machines, durations, ends)
    return ends.max()


def cp_sat(seconds: float, path: Path) -> float:
    """The best makespan that OR-Tools finds in that time, from the tuned rule's schedule."""
    from ortools.sat.python import cp_model

    machines, durations = read_instance(path)
    model = cp_model.CpModel()
    ends = dispatch(RULES["tuned"], path)
    horizon = int(ends.max())
    makespan = model.new_int_var(0, horizon, "")
    model.add_hint(makespan, horizon)
    on_machine = defaultdict(list)
    for own_machines, own_durations, hints in zip(
        machines.tolist(), durations.tolist(), (ends - durations).tolist(), strict=True
    ):
        starts = [model.new_int_var(0, horizon, "") for _ in own_machines]
        for start, hint in zip(starts, hints, strict=True):
            model.add_hint(start, hint)
        for machine, duration, (start, following) in zip(
            own_machines, own_durations, pairwise([*starts, makespan]), strict=True
        ):
            on_machine[machine].append(model.new_fixed_size_interval_var(start, duration, ""))
            model.add(following >= start + duration)
    for intervals in on_machine.values():
        model.add_no_overlap(intervals)
    model.minimize(makespan)
    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds = seconds
    solver.parameters.num_workers = 1
    # One worker runs no large neighbourhood search by default. With it alone, random instances end 7% shorter in 10 s.
    solver.parameters.interleave_search = True
    solver.parameters.use_lns_only = True
    return solver.objective_value if solver.solve(model) in (cp_model.OPTIMAL, cp_model.FEASIBLE) else horizon


class Shortlist(gymnasium.Wrapper[Any, Any, Any, Any]):
    """The job shop as suits a flat network: the legal jobs alone, in the tuned rule's order."""

    def __init__(self) -> None:
        super().__init__(JobShop(20, 15))
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (SHOWN_JOBS * len(FEATURES),), np.float32)
        self.action_space = gymnasium.spaces.Discrete(SHOWN_JOBS)

    def reset(self, **arguments: Any) -> Any:
        observation, info = self.env.reset(**arguments)
        return self._shown(observation["jobs"]), info

    def step(self, action: int) -> Any:
        observation, *rest = self.env.step(self.jobs[action])
        return self._shown(observation["jobs"]), *rest

    def action_masks(self) -> np.ndarray:
        return np.arange(SHOWN_JOBS) < max(len(self.jobs), 1)

    def _shown(self, table: np.ndarray) -> np.ndarray:
        legal = np.flatnonzero(self.env.get_wrapper_attr("action_masks")())
        rows = table[legal]
        unit = self.env.get_wrapper_attr("unit")
        duration, start, queue = np.sinh(
            rows[:, [FEATURES.index(name) for name in ("duration", "start", "next_queue")]].T
        )
        priority = (unit * (duration + 0.15 * queue) + 15) / (rows[:, FEATURES.index("work_left")] + 1e-9) ** 1.5
        self.jobs = legal[np.lexsort((priority, start))][:SHOWN_JOBS]
        shown = np.zeros((SHOWN_JOBS, len(FEATURES)), np.float32)
        shown[: len(self.jobs)] = table[self.jobs]
        return shown.ravel()


def trained_peer(seconds: float) -> Callable[[Path], float]:
    """MaskablePPO with our own rollout sizes and discount, and a rate that falls to 0 as the time runs out."""
    import torch

    from benchmarks.timing import Stopwatch
    from benchmarks.versus import peer

    torch.set_num_threads(1)
    end = time.perf_counter() + seconds
    model = peer.build(
        peer.VECTORS["dummy"](Shortlist, 64),
        [128, 128],
        seed=2**21,
        normalise_rewards=True,
        n_steps=64,
        batch_size=512,
        n_epochs=4,
        gamma=0.99,
        ent_coef=0.01,
        learning_rate=lambda _: 1e-3 * max(end - time.perf_counter(), 0) / seconds,
    )
    model.policy.action_net.bias.data[0] = 2  # it starts out near the rule
    end = time.perf_counter() + seconds
    peer.train(model, 10**9, Stopwatch.for_seconds(seconds))
    print(f"MaskablePPO trained for {model.num_timesteps:,} steps.")

    def makespan(path: Path) -> float:
        env = Shortlist()
        observation, info = env.reset(options={"instance": path})
        while not info:
            action, _ = model.predict(observation, action_masks=env.action_masks(), deterministic=True)
            observation, *_, info = env.step(int(action))
        return info["makespan"]

    return makespan


def main(folder: str, baseline: str, argument: str = "0") -> None:
    paths = sorted(Path(folder).glob("*.txt"))
    best = read_references(Path(folder) / "best.csv", paths)
    players: dict[str, Callable[[Path], float]]
    if baseline == "run":
        rows = {row["instance"]: row for row in csv.DictReader(Path(argument).read_text().splitlines())}
        names = [name.removesuffix("_gap") for name in rows[paths[0].stem] if name.endswith("_gap")]
        players = {name: partial(lambda name, path: float(rows[path.stem][name]), name) for name in names}
    elif baseline == "rules":
        players = {name: partial(best_of_rule, priority, 0) for name, priority in RULES.items()}
    elif baseline == "noisy":
        players = {"tuned, with noise": partial(best_of_rule, RULES["tuned"], int(argument))}
    elif baseline == "tabu":
        players = {baseline: partial(tabu, float(argument))}
    else:
        players = {baseline: trained_peer(float(argument)) if baseline == "peer" else partial(cp_sat, float(argument))}
    for name, makespan in players.items():
        gaps = defaultdict(list)
        for path in paths:
            gap = makespan(path) / best[path] - 1
            gaps["x".join(map(str, read_instance(path)[0].shape))].append(gap)
        sizes = "  ".join(f"{size} {np.mean(own):.1%}" for size, own in gaps.items())
        print(f"{name:<30}{sizes}  all {np.concatenate(list(gaps.values())).mean():.1%}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
