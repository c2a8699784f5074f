"""`maskwright export` and `maskwright migrate`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.actions.diff import diff_layouts, listing
from pipeline.actions.observations import TimeStep
from pipeline.checks.regression import find_migration
from pipeline.commands.arguments import config_for_stored, take, take_required, with_params
from pipeline.composition import compose_config
from pipeline.config import Config
from pipeline.console import say
from pipeline.data.headers import Header, read_manifest
from pipeline.data.named_code import announce_code, named_code
from pipeline.data.trajectories import Trajectories
from pipeline.envs.loading import load_environment
from pipeline.settings import require


def export(arguments: list[str]) -> None:
    onnx, minari = take(arguments, "onnx"), take(arguments, "minari")
    require(bool(onnx) != bool(minari), "give policy=PATH onnx=FILE, or trajectories=PATH minari=ID")
    if onnx:
        _export_onnx(_take_path(arguments, "policy"), Path(onnx).expanduser(), arguments)
    else:
        _export_minari(_take_path(arguments, "trajectories"), str(minari), arguments)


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


def migrate(arguments: list[str]) -> None:
    from pipeline.migrate import stores
    from pipeline.migrate.weights import RowMap

    source = _take_path(arguments, "source")
    target = _take_path(arguments, "target")
    states = take(arguments, "states")
    require(source.exists(), f"{source} does not exist")
    require(not os.path.lexists(target), f"{target} exists already: migrate writes a new copy")
    require(not target.resolve().is_relative_to(source.resolve()), "the target must lie outside the source")
    kind, header, stored = _identify(source)
    announce_code(stored, source)
    config = _target_config(header, stored["training"].get("experiment") if kind == "policy" else None, arguments)
    environment = load_environment(config.env)
    old, new = header.spec.actions.layout, environment.spec.actions.layout
    header.require_observations(environment.spec, source)
    require(old.names != new.names, f"{source} has this layout already. Name the new one with overrides")
    migration = find_migration(environment, old, config.mask_regression.migration)
    require(
        not migration.uncovered,
        f"no migration covers {listing(migration.uncovered)}. Map each to its successor in a dict, "
        "and name that in mask_regression.migration=module:name",
    )
    say(str(diff_layouts(old, new, migration)))

    if kind == "trajectories":
        count = stores.migrate_trajectories(source, target, environment, migration)
        return say(f"Wrote {target}: {count:,} steps, each legal under its new mask.")
    convert = stores.migrate_policy if kind == "policy" else stores.migrate_checkpoint
    metrics = convert(source, target, environment, migration, Path(states).expanduser() if states else None)
    say(f"Wrote {target}. Moved rows were copied exactly.")
    if added := RowMap.of(migration).added:
        say(f"New actions start untrained: {listing([new.names[index] for index in added])}.")
    for prefix, which in (("", "with a real choice"), ("merged_", "where a merged action is legal")):
        if count := int(metrics.get(f"{prefix}states", 0)):
            say(
                f"On {count:,} held-out states {which}, the greedy choice agrees in "
                f"{metrics[f'{prefix}agreement']:.2%}, and the KL from the old policy is {metrics[f'{prefix}kl']:.2g}."
            )


def _take_path(arguments: list[str], key: str) -> Path:
    return Path(take_required(arguments, key)).expanduser()


def _identify(source: Path) -> tuple[str, Header, dict[str, Any]]:
    """The kind of stored file, its header, and all of its manifest."""
    if source.is_file():
        from pipeline.data.checkpoints import read_checkpoint

        header, content = read_checkpoint(source)
        return "checkpoint", header, content["header"]
    kind = "trajectories" if any(source.glob("*.npz")) else "policy"
    return kind, *read_manifest(source, kind)


def _target_config(header: Header, experiment: str | None, arguments: list[str]) -> Config:
    """With `experiment=`, the environment is the one that `maskwright run` would use; else the stored one."""
    if take(list(arguments), "experiment"):
        return compose_config(with_params(arguments))
    return config_for_stored(header, {"experiment": experiment}, arguments)
