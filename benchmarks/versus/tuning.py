"""One search, with one budget, for the settings of both trainers. A run adds a round of trials to `tuned.json`.

    python -m benchmarks.versus.tuning [taxi] [city]

A side first tries the openings. A further trial moves three knobs of the best so far to a neighbouring value. It is
kept if it takes less processor time on seeds that the races do not use or, short of the target, scores higher.
"""

import json
import math
import sys
from typing import Any

import numpy as np
import torch

from benchmarks.versus.races import TUNED, Knobs, race
from benchmarks.versus.tasks import TASKS, Task
from pipeline.errors import InputError
from pipeline.files import write_json

SEEDS = {"taxi": (100, 101, 102, 103), "city": (100, 101)}
LIMIT = 60.0
TRIALS = {"taxi": {"ours": 16, "peer": 32}, "city": {"ours": 10, "peer": 16}}
"""In a round. Some openings came from settings tried on our side alone, which the peer's extra trials offset."""
SPACE: dict[str, list[Any]] = {
    "num_envs": [8, 16, 32, 64, 128, 256],
    "num_steps": [4, 8, 16, 32, 64, 128, 256],
    "minibatch_size": [64, 128, 256, 512, 1024, 2048],
    "update_epochs": [1, 2, 4, 8],
    "lr": [1e-4, 3e-4, 1e-3, 2e-3, 4e-3, 8e-3, 1.6e-2],
    "gamma": [0.0, 0.5, 0.9, 0.95, 0.99, 1.0],
    "gae_lambda": [0.3, 0.6, 0.8, 0.95],
    "clip_coef": [0.1, 0.2, 0.4, 0.8],
    "ent_coef": [0.0, 0.01, 0.03, 0.1, 0.2],
    "width": [32, 64, 128, 256],
    "layers": [1, 2],
    "normalise": [False, True],
    "adam_beta1": [0.0, 0.5, 0.9],
}
OPENINGS = {
    "taxi": [
        (64, 16, 512, 2, 8e-3, 0.99, 0.8, 0.8, 0.1, 64, 1, True, 0.5),
        (128, 8, 512, 2, 8e-3, 0.99, 0.8, 0.8, 0.1, 128, 1, True, 0.5),
        (64, 64, 256, 4, 2e-3, 0.95, 0.8, 0.2, 0.01, 32, 1, True, 0.9),
    ],
    "city": [
        (64, 16, 256, 2, 4e-3, 0.5, 0.8, 0.4, 0.01, 64, 1, True, 0.5),
        (64, 32, 256, 1, 2e-3, 1.0, 0.6, 0.2, 0.01, 256, 2, True, 0.9),
        (32, 128, 512, 2, 2e-3, 0.95, 0.6, 0.2, 0.1, 128, 2, False, 0.0),
    ],
}


def _neighbour(knobs: Knobs, rng: np.random.Generator) -> Knobs:
    moved = dict(knobs)
    for name in rng.choice(list(SPACE), 3, replace=False).tolist():
        values, at = SPACE[name], SPACE[name].index(knobs[name])
        moved[name] = values[rng.choice([near for near in (at - 1, at + 1) if 0 <= near < len(values)])]
    return moved


def _trial(task: Task, side: str, knobs: Knobs, seeds: tuple[int, ...], to_beat: float) -> dict[str, Any]:
    """Stops once it can no longer beat a total of `to_beat` seconds, or has taken most of that for one seed."""
    runs, left = [], to_beat
    for seed in seeds:
        try:
            runs.append(race(task, side, knobs, seed, min(LIMIT, left, 1.5 * to_beat / len(seeds))))
        except InputError:  # the loss diverged
            return {"knobs": knobs, "seconds": None, "score": -math.inf}
        left -= runs[-1].seconds
        if not runs[-1].reached:
            return {"knobs": knobs, "seconds": None, "score": round(runs[-1].score, 3)}
    return {"knobs": knobs, "seconds": round(sum(run.seconds for run in runs), 2), "score": task.target}


def search(name: str, side: str, earlier: dict[str, Any] | None) -> dict[str, Any]:
    """One round. After the first, it opens with the best settings of both sides."""
    rows = earlier[side]["trials"] if earlier else [" ".join([*SPACE, "seconds", "score"])]
    first = [dict(zip(SPACE, values, strict=True)) for values in OPENINGS[name]]
    openings = [found["best"] for found in earlier.values()] if earlier else first
    task, rng, trials, to_beat = TASKS[name](), np.random.default_rng(len(rows) - 1), [], np.inf
    race(task, side, openings[0], 0, limit=0.0)
    best: dict[str, Any] = {}
    for number in range(TRIALS[name][side]):
        knobs = openings[number] if number < len(openings) else _neighbour(best["knobs"], rng)
        trials.append(_trial(task, side, knobs, SEEDS[name], to_beat))
        print(name, side, trials[-1], flush=True)
        best = min(trials, key=lambda trial: (trial["seconds"] or np.inf, -trial["score"]))
        to_beat = best["seconds"] or np.inf
    added = [" ".join(map(str, [*trial["knobs"].values(), trial["seconds"], trial["score"]])) for trial in trials]
    return {"best": best["knobs"], "trials": [*rows, *added]}


def main(names: list[str]) -> None:
    torch.set_num_threads(1)
    for name in names or TASKS:
        tuned = json.loads(TUNED.read_text()) if TUNED.exists() else {}
        write_json(TUNED, tuned | {name: {side: search(name, side, tuned.get(name)) for side in TRIALS[name]}})


if __name__ == "__main__":
    main(sys.argv[1:])
