"""`maskwright init`."""

import shlex
import shutil
import subprocess
from pathlib import Path

from pipeline.console import say
from pipeline.project import INPUTS, shipped
from pipeline.settings import require
from pipeline.workflow.dvc_file import dvc_file

COPIED = ("conf", "stages")
PARAMS = """\
# What `dvc repro` runs. Any key here overrides conf/.
experiment: gym
effort: quick
seed: 0
out_dir: outputs/dvc

# For your own environment, put its module in inputs/ and name it here. For PettingZoo, change experiment too.
env:
  factory: inputs.knapsack:Knapsack
mask_regression:
  baseline: null  # set it to inputs/mask-baseline.json, then record that with `maskwright baseline`
"""
WRITTEN = {
    "params.yaml": PARAMS,
    ".gitignore": "/outputs/\n/mlflow/\n/dvc_plots/\n__pycache__/\n",
    ".dvcignore": "__pycache__\n",
    ".dvc/config": "[core]\n    analytics = false\n    check_update = false\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
}


def init(arguments: list[str]) -> None:
    require(len(arguments) == 1 and not arguments[0].startswith("-"), "init takes one argument: the folder to make")
    folder = Path(arguments[0])
    taken = [name for name in (*COPIED, INPUTS.name, "dvc.yaml", *WRITTEN) if (folder / name).exists()]
    require(not taken, f"{folder} already has {', '.join(taken)}: choose a new or empty folder")
    require(shutil.which("git"), "DVC needs git, which is not on the PATH")

    for name in COPIED:
        shutil.copytree(shipped() / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in (INPUTS.name, ".dvc"):
        (folder / name).mkdir(exist_ok=True)
    shutil.copy(shipped() / "examples" / "knapsack.py", folder / INPUTS)
    for name, text in (WRITTEN | {"dvc.yaml": dvc_file(watches_package=False)}).items():
        (folder / name).write_text(text, encoding="utf-8")
    if subprocess.run(["git", "rev-parse", "--git-dir"], cwd=folder, capture_output=True, check=False).returncode:
        subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    say(f"Made a project. Next:\n  cd {shlex.quote(str(folder))}\n  dvc repro")
