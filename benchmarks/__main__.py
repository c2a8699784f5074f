"""Runs the benchmarks named as arguments, or all of them, and writes `outputs/bench.json`.

`gpu` is a command of its own, which runs only when it is named. Each benchmark is imported only when its turn comes,
so that none needs another's libraries.
"""

import json
import sys
from importlib import import_module
from pathlib import Path

from pipeline.files import write_json
from pipeline.project import prepare_process

SIMULATORS = ("city_env", "mahjong_env", "nethack_env", "scienceworld_env")
VERSUS = ("versus.adapter", "versus.mahjong_training", "versus.peak", "versus.start_up", "versus.races")
BENCHMARKS = (*SIMULATORS, "five_picks", "latency", "cpu_backend", "two_cores", *VERSUS)
RESULTS = Path("outputs/bench.json")


def main(names: list[str]) -> int:
    """Returns the exit status."""
    if names[:1] == ["gpu"]:
        return int(import_module("benchmarks.gpu").main(names[1:]))
    for name in names:
        if name == "gpu" or not Path(__file__).parent.joinpath(f"{name.replace('.', '/')}.py").is_file():
            print(f"error: cannot run {name!r}. Name gpu alone, or some of: {', '.join(BENCHMARKS)}", file=sys.stderr)
            return 2
    import torch

    prepare_process()
    torch.set_num_threads(1)  # a benchmark that gives a side two cores says so itself
    metrics = json.loads(RESULTS.read_text()) if names and RESULTS.exists() else {}
    for name in names or BENCHMARKS:
        measured = import_module(f"benchmarks.{name}").measure()
        for key, value in measured.items():
            print(f"{key:<48}{value:>14,.3f}", flush=True)
        metrics |= measured
        write_json(RESULTS, metrics)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
