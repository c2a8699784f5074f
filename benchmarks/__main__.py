"""Runs the benchmarks named as arguments, or all of them, on one thread, and writes `outputs/bench.json`."""

import json
import sys
from importlib import import_module
from pathlib import Path

import torch

from pipeline.files import write_json

SIMULATORS = ("city_env", "mahjong_env", "nethack_env", "scienceworld_env")
VERSUS = ("versus.mahjong_training", "versus.peak", "versus.start_up", "versus.races")
BENCHMARKS = (*SIMULATORS, "five_picks", "latency", *VERSUS)
RESULTS = Path("outputs/bench.json")


def main(names: list[str]) -> None:
    torch.set_num_threads(1)
    figures = json.loads(RESULTS.read_text()) if names and RESULTS.exists() else {}
    for name in names or BENCHMARKS:
        measured = import_module(f"benchmarks.{name}").measure()
        for key, value in measured.items():
            print(f"{key:<48}{value:>14,.3f}", flush=True)
        figures |= measured
        write_json(RESULTS, figures)


if __name__ == "__main__":
    main(sys.argv[1:])
