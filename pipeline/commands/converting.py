"""`maskwright export` and `maskwright migrate`."""

from pathlib import Path

import numpy as np

from pipeline.commands.arguments import take, take_required
from pipeline.commands.using import open_job
from pipeline.console import say
from pipeline.settings import require


def export(arguments: list[str]) -> None:
    onnx, minari = take(arguments, "onnx"), take(arguments, "minari")
    require(bool(onnx) != bool(minari), "give policy=PATH onnx=FILE, or trajectories=PATH minari=ID")
    if onnx:
        _export_onnx(Path(take_required(arguments, "policy")), Path(onnx), arguments)
    else:
        _export_minari(Path(take_required(arguments, "trajectories")), str(minari), arguments)


def _export_onnx(folder: Path, path: Path, arguments: list[str]) -> None:
    require(not path.is_dir(), f"onnx must name a file, but {path} is a folder")
    job, policy = open_job(folder, arguments, "export")

    from pipeline.deploy.onnx import export_onnx

    with job.environment.make(1) as env:
        env.reset(np.array([0]), np.array([0]))
        export_onnx(policy, env.observe(), path)
    say(f"Wrote {path}.")


def _export_minari(folder: Path, dataset_id: str, arguments: list[str]) -> None:
    from pipeline.commands.arguments import config_for_stored
    from pipeline.data.trajectories import Trajectories
    from pipeline.envs.loading import load_environment
    from pipeline.workflow.exchange import export_minari

    trajectories = Trajectories.open(folder)
    environment = load_environment(config_for_stored(trajectories.header, {}, arguments).env)
    say(f"Wrote {export_minari(trajectories, environment, dataset_id)}.")
