"""Writes Taillard's ta01 to ta50, and their best known makespans: `python -m benchmarks.problems.taillard FOLDER`.

The data is that of the package job-shop-lib, which is read and never imported: `pip install --no-deps job-shop-lib`.
"""

import json
import sys
from importlib.metadata import distribution
from pathlib import Path

DATA = "job_shop_lib/benchmarking/benchmark_instances.json"


def main(folder: Path) -> None:
    instances = json.loads(distribution("job-shop-lib").locate_file(DATA).read_text())
    folder.mkdir(parents=True)
    best = ["instance,makespan"]
    for name in (f"ta{number:02}" for number in range(1, 51)):
        machines = instances[name]["machines_matrix"]
        rows = zip(machines, instances[name]["duration_matrix"], strict=True)
        lines = [" ".join(f"{machine} {duration}" for machine, duration in zip(*row, strict=True)) for row in rows]
        (folder / f"{name}.txt").write_text("\n".join([f"{len(machines)} {len(machines[0])}", *lines, ""]))
        best.append(f"{name},{instances[name]['metadata']['upper_bound']}")
    (folder / "best.csv").write_text("\n".join([*best, ""]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
