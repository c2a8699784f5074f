"""Seconds from starting Python to the end of the first update on Taxi, by each library's usual call.

Ours is `maskwright.train`, which first checks the environment and opens its MLflow store.
This module imports neither library, so that each side pays for its own.
"""

import os
import subprocess
import sys
import tempfile
import time
from statistics import median

from benchmarks.timing import SEEDS

OURS = """
import gc, os, sys, maskwright
from pipeline.project import GC_THRESHOLD

gc.set_threshold(GC_THRESHOLD)  # as `train` does while it imports Lightning, which only this callback needs sooner
from lightning.pytorch import Callback

class First(Callback):
    def on_train_batch_end(self, *_):
        os._exit(0)

maskwright.train("Taxi", seed=int(sys.argv[1]), config=%r, callbacks=First(), verbose=False)
"""
PEER = """
import os, sys
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env
from benchmarks.versus.views import MaskedTaxi

sizes = {"n_steps": 64, "batch_size": 512, "n_epochs": 4}  # as ours
MaskablePPO("MlpPolicy", make_vec_env(MaskedTaxi, 64), seed=int(sys.argv[1]), **sizes).learn(1)
os._exit(0)
"""
BARE = {"tracking.enabled": False, "checks.steps": 1, "checks.branch_steps": 1, "checks.repeat_steps": 1}
"""No MLflow, and next to no checks, as the peer has none."""
PROGRAMS = {"ours": OURS % ({},), "ours_bare": OURS % (BARE,), "peer": PEER}


def _seconds(program: str, seed: int, folder: str) -> float:
    """`folder` holds numba's cache, the MLflow store, and what a run leaves behind."""
    variables = {
        "NUMBA_CACHE_DIR": folder,
        "TMPDIR": folder,
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
    }
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", program, str(seed)], env=os.environ | variables, cwd=folder, check=True)
    return time.perf_counter() - began


def measure() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        first = {side: _seconds(PROGRAMS[side], 0, folder) for side in ("ours", "peer")}
        rounds = [{side: _seconds(program, seed, folder) for side, program in PROGRAMS.items()} for seed in SEEDS]
    seconds = {side: median(each[side] for each in rounds) for side in PROGRAMS}
    return (
        {f"start_up_{side}_seconds": value for side, value in seconds.items()}
        | {f"compile_{side}_seconds": value - seconds[side] for side, value in first.items()}
        | {"start_up_vs_maskable_ppo": seconds["ours"] / seconds["peer"]}
    )
