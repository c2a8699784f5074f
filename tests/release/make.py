"""Makes the files in `frozen/` and `expected.json`. Only the code of the first release, commit 51100da, may run it.

Copy this folder into a checkout of that commit, and there run `python -m tests.release.make`. A later release adds
files beside these, and never replaces them.
"""

import json
import os
import shutil
import signal
import sys
import tempfile
import zipfile
from pathlib import Path
from unittest.mock import patch

from tests.release import uses
from tests.release.uses import CITY, CITY_LEARNING, LADDER, LEARNING, SUMS, TINY, maskwright

HERE = Path(__file__).resolve().parent
FROZEN = HERE / "frozen"
TRAINED = {
    "plain": [*LADDER, "env.expert=frozen_games:climber"],
    "encoder": [*LADDER, "policy.encoder=frozen_games:encoder"],
    "recurrent": ["experiment=gym", "env.factory=frozen_games:Dials", "policy.recurrent=true", "env.frame_stack=2"],
    "picks": ["experiment=gym", "env.factory=frozen_games:Staffing", "multi_action.mode=flat"],
    "mahjong": ["experiment=mahjong", "env.layout=211", "ppo.num_steps=32", "ppo.num_envs=8"],
}


def keep(source, name):
    """Store a file or folder, and put it where the tests' copy of `frozen/` will have it."""
    for target in {FROZEN / name, Path(name).resolve()} - {Path(source).resolve()}:
        target.parent.mkdir(parents=True, exist_ok=True)
        if Path(source).is_dir():
            shutil.copytree(source, target, ignore=shutil.ignore_patterns(".lock"))
        else:
            shutil.copy(source, target)


def run_halfway(*arguments):
    """SIGTERM arrives in the second of four updates."""
    from pipeline.learn.ppo_module import PPOModule

    step = PPOModule.training_step

    def training_step(module, batch):
        if module.ppo.updates == 1:
            signal.raise_signal(signal.SIGTERM)
        step(module, batch)

    with patch.object(PPOModule, "training_step", training_step):
        assert maskwright("run", *arguments) == 143


def make_files():
    for name, overrides in TRAINED.items():
        assert maskwright("run", *TINY, *LEARNING, *overrides, f"out_dir={name}") == 0
        keep(f"{name}/policy", f"policies/{name}")
    keep("plain/trajectories", "trajectories")
    keep("plain/checkpoint.ckpt", "ladder.ckpt")
    keep("mahjong/game.json", "hand.json")

    run_halfway(*TINY, *CITY_LEARNING, *CITY, "out_dir=city")
    keep("city/checkpoint.ckpt", "city.ckpt")
    assert maskwright("run", *TINY, *CITY_LEARNING, *CITY, "out_dir=city") == 0
    keep("city/last_policy", "policies/city")
    run_halfway(*TINY, *LEARNING, *SUMS, "out_dir=unfinished")
    keep("unfinished", "unfinished")
    assert maskwright("run", *TINY, *LEARNING, *SUMS, "out_dir=unfinished") == 0

    assert maskwright("baseline", *LADDER) == 0
    keep("mask-baseline.json", "mask-baseline.json")
    assert maskwright("check", *TINY, "experiment=gym", "env.factory=frozen_games:RottenLadder", "out_dir=rotten") == 1
    keep("rotten/replays/sound.json", "replay.json")

    assert maskwright("init", "project") == 0
    with zipfile.ZipFile(FROZEN / "project.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(Path("project").rglob("*")):
            if path.is_file() and ".git" not in path.parts:
                archive.write(path)


def record_expectations():
    assert maskwright("run", *TINY, *LEARNING, *LADDER, "collect.trajectories=trajectories", "out_dir=cloned") == 0
    return {
        "greedy": {name: uses.actions(name, greedy=True) for name in uses.POLICIES},
        "sampled": {name: uses.actions(name, greedy=False) for name in uses.POLICIES},
        "onnx": {name: uses.exported_decisions(name) for name in ("recurrent", "picks", "city")},
        "score": {name: uses.score(name) for name in uses.POLICIES},
        "training": {name: uses.training(name) for name in ("city", "unfinished")},
        "cloning": uses.cloning("cloned"),
    }


if __name__ == "__main__":
    for path in FROZEN.iterdir():
        if not path.name.startswith("frozen_"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    with tempfile.TemporaryDirectory() as work:
        shutil.copy(FROZEN / "frozen_games.py", work)
        os.chdir(work)
        sys.path.insert(0, work)
        make_files()
        expected = record_expectations()
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in expected.items()]
    (HERE / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
