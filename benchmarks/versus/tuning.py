"""One search, with one budget, for the settings of both trainers. A run adds a round of trials to `tuned.json`.

    python -m benchmarks.versus.tuning SIDE TRIALS [TASK ...]

A side first tries the best settings of both sides so far and, in its first round, the openings.
A further trial moves three knobs of its best to a neighbouring value.
The best takes the least processor time on one core, on seeds that the races do not use.
A seed that misses the target counts as `LIMIT` seconds.
"""

import json
import math
import sys
import time
from typing import Any

import numpy as np
import torch

from benchmarks.versus.races import SIDES, TUNED, Knobs, race
from benchmarks.versus.tasks import TASKS, Task
from pipeline.errors import InputError
from pipeline.files import write_json
from pipeline.project import prepare_process

SEEDS = range(100, 106)
LIMIT = 8.0
LOOK_GAP = 1.25
SPACE: dict[str, list[Any]] = {
    "num_envs": [16, 32, 64, 128, 256],
    "num_steps": [4, 8, 16, 32, 64, 128],
    "minibatch_size": [128, 256, 512, 1024, 2048],
    "update_epochs": [1, 2, 4, 8],
    "lr": [3e-4, 1e-3, 2e-3, 4e-3, 8e-3, 1.6e-2, 3.2e-2, 6.4e-2],
    "gamma": [0.0, 0.5, 0.9, 0.95, 0.99, 1.0],
    "gae_lambda": [0.3, 0.6, 0.8, 0.95],
    "clip_coef": [0.1, 0.2, 0.4, 0.8],
    "ent_coef": [0.0, 0.01, 0.03, 0.1, 0.2],
    "width": [32, 64, 128, 256],
    "layers": [1, 2],
    "normalise": [False, True],
    "standardise": [False, True],
    "adam_beta1": [0.0, 0.5, 0.9],
}
KNOBS = ("view", *SPACE)
OPENINGS = {
    "taxi": [
        ("flat", 64, 16, 512, 2, 8e-3, 0.99, 0.8, 0.8, 0.1, 64, 1, True, False, 0.5),
        ("flat", 64, 16, 512, 2, 8e-3, 0.99, 0.6, 0.4, 0.1, 32, 1, True, False, 0.5),
    ],
    "connect_four": [
        ("flat", 64, 16, 256, 4, 2e-3, 0.95, 0.6, 0.2, 0.03, 128, 2, False, False, 0.9),
        ("board", 64, 16, 256, 2, 4e-3, 0.95, 0.6, 0.4, 0.03, 64, 1, False, False, 0.9),
    ],
    "jobshop": [
        ("flat", 64, 16, 256, 4, 2e-3, 0.95, 0.8, 0.2, 0.01, 64, 1, True, True, 0.9),
        ("table", 64, 16, 256, 4, 4e-3, 0.95, 0.8, 0.2, 0.01, 32, 1, True, True, 0.9),
    ],
    "tour": [
        ("flat", 64, 16, 256, 4, 4e-3, 0.99, 0.8, 0.2, 0.01, 64, 2, True, True, 0.9),
        ("table", 64, 16, 256, 2, 8e-3, 0.99, 0.8, 0.4, 0.01, 32, 1, True, True, 0.9),
    ],
    "city": [
        ("flat", 64, 32, 256, 2, 4e-3, 0.5, 0.8, 0.4, 0.1, 64, 1, True, False, 0.9),
        ("flat", 64, 32, 512, 4, 2e-3, 0.95, 0.6, 0.2, 0.01, 64, 2, True, True, 0.9),
    ],
}


def openings(name: str) -> list[Knobs]:
    """The settings from which both sides' searches start."""
    return [dict(zip(KNOBS, values, strict=True)) for values in OPENINGS[name]]


def _neighbour(knobs: Knobs, rng: np.random.Generator) -> Knobs:
    moved = dict(knobs)
    for name in rng.choice(list(SPACE), 3, replace=False).tolist():
        values = SPACE[name]
        at = values.index(knobs[name])
        moved[name] = values[rng.choice([near for near in (at - 1, at + 1) if 0 <= near < len(values)])]
    return moved


def _trial(task: Task, side: str, knobs: Knobs, to_beat: float) -> tuple[float, float]:
    """The seconds over all seeds, and the worst score. It stops once it can no longer beat `to_beat`, or hardly can."""
    seconds = 0.0
    worst = task.target
    for seed in SEEDS:
        limit = min(LIMIT, to_beat - seconds, 3 * to_beat / len(SEEDS))
        try:
            run = race(task, side, knobs, seed, limit, clock=time.process_time, look_gap=LOOK_GAP)
        except (InputError, ValueError):  # the loss diverged
            return math.inf, -math.inf
        if not run.reached and limit < LIMIT:
            return math.inf, round(run.score, 3)
        seconds += run.seconds
        worst = min(worst, run.score)
    return round(seconds, 2), round(worst, 3)


def search(name: str, side: str, trials: int, earlier: dict[str, Any]) -> dict[str, Any]:
    """One round: the side's `best` knobs, and a line for each of its `trials` so far."""
    lines = list(earlier.get(side, {}).get("trials", [" ".join([*KNOBS, "seconds", "score", "seeds"])]))
    rng = np.random.default_rng([SIDES.index(side), len(lines)])
    waiting = [earlier[each]["best"] for each in sorted(earlier, key=lambda each: each != side)]
    waiting += [] if side in earlier else openings(name)
    if side == "ours" and "peer" in earlier:  # the peer's settings, on the features that its network works out
        waiting.insert(0, earlier["peer"]["best"] | {"view": "features"})
        waiting.remove(earlier["peer"]["best"])
    if side == "peer":
        waiting = [knobs | {"view": "flat"} if knobs["view"] == "features" else knobs for knobs in waiting]
    waiting = [knobs for place, knobs in enumerate(waiting) if knobs not in waiting[:place]]
    task = TASKS[name]()
    race(task, side, waiting[0], 0, limit=0.5, look_gap=10)  # loads the compiled kernels
    best = waiting[0]
    least = (math.inf, math.inf)
    for _ in range(trials):
        knobs = waiting.pop(0) if waiting else _neighbour(best, rng)
        seconds, score = _trial(task, side, knobs, least[0])
        lines.append(" ".join(map(str, [*knobs.values(), seconds, score, len(SEEDS)])))
        print(name, side, lines[-1], flush=True)
        if (seconds, -score) < least:
            best = knobs
            least = (seconds, -score)
    return {"best": best, "trials": lines}


def main(side: str, trials: str, *names: str) -> None:
    """The two sides may search at once, each on a core."""
    prepare_process()
    torch.set_num_threads(1)
    for name in names or TASKS:
        found = search(name, side, int(trials), json.loads(TUNED.read_text()).get(name, {}))
        tuned = json.loads(TUNED.read_text())
        write_json(TUNED, tuned | {name: tuned.get(name, {}) | {side: found}})


if __name__ == "__main__":
    main(*sys.argv[1:])
