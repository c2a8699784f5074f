"""Runs the benchmarks named as arguments, or all of them, and writes `outputs/bench.json`."""

import sys
from importlib import import_module
from pathlib import Path

from pipeline.files import write_json

BENCHMARKS = ("city_env", "five_picks", "mahjong_env", "nethack_env", "scienceworld_env")
RESULTS = Path("outputs/bench.json")


def main(names: list[str]) -> None:
    figures: dict[str, float] = {}
    for name in names or BENCHMARKS:
        measured = import_module(f"benchmarks.{name}").measure()
        for key, value in measured.items():
            print(f"{key:<48}{value:>14,.2f}", flush=True)
        figures |= measured
    write_json(RESULTS, figures)


if __name__ == "__main__":
    main(sys.argv[1:])
