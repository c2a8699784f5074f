"""`maskwright export`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pipeline.actions.observations import TimeStep
from pipeline.commands.arguments import config_for_stored, take, take_path
from pipeline.config import Config
from pipeline.console import say
from pipeline.data.headers import Header, read_manifest
from pipeline.data.named_code import announce_code, named_code
from pipeline.data.trajectories import Trajectories
from pipeline.envs.loading import load_environment
from pipeline.settings import require


def export(arguments: list[str]) -> None:
    """Export a policy to ONNX, or trajectories to Minari."""
    onnx, minari = take(arguments, "onnx"), take(arguments, "minari")
    require(bool(onnx) != bool(minari), "give policy=PATH onnx=FILE, or trajectories=PATH minari=ID")
    if onnx:
        _export_onnx(take_path(arguments, "policy"), Path(onnx).expanduser(), arguments)
    else:
        _export_minari(take_path(arguments, "trajectories"), str(minari), arguments)


def _export_onnx(folder: Path, path: Path, arguments: list[str]) -> None:
    require(not path.is_dir(), f"onnx must name a file, but {path} is a folder")
    header, manifest = read_manifest(folder, "policy")
    stored = {key: manifest[key] for key in ("policy", "multi_action")}
    config = config_for_stored(header, stored | {"experiment": manifest["training"].get("experiment")}, arguments)

    from pipeline.data.policies import SavedPolicy
    from pipeline.deploy.onnx import example_timestep, export_onnx

    announce_code({"policy": manifest["policy"]}, folder)
    policy = replace(SavedPolicy.load(folder), multi_action=config.multi_action)
    export_onnx(policy, example_timestep(policy) or _first_timestep(header, config, folder, arguments), path)
    say(f"Wrote {path}.")


def _first_timestep(header: Header, config: Config, folder: Path, arguments: list[str]) -> TimeStep:
    """Only a batched environment knows which constraints its picks have. It must be ours, or named by the user."""
    unasked = [setting for setting in named_code({"env": config.env}) if setting not in arguments]
    require(
        not unasked,
        f"{folder} does not say which constraints its picks have, and exporting runs no environment that a file "
        f"names. If you trust this code, add it to the command: {' '.join(unasked)}",
    )
    environment = load_environment(config.env)
    header.require_fit(environment.spec, folder)
    with environment.make(1) as env:
        env.reset(np.array([0]), np.array([0]))
        return env.observe().copy()


def _export_minari(folder: Path, dataset_id: str, arguments: list[str]) -> None:
    from pipeline.workflow.exchange import export_minari

    trajectories = Trajectories.open(folder)
    announce_code({"env": trajectories.header.env}, folder)
    environment = load_environment(config_for_stored(trajectories.header, {}, arguments).env)
    say(f"Wrote {export_minari(trajectories, environment, dataset_id)}.")
