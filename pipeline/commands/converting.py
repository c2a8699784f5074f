"""`maskwright export` and `maskwright migrate`."""

from pathlib import Path

import numpy as np

from pipeline.actions.diff import diff_layouts, listing
from pipeline.checks.regression import find_migration
from pipeline.commands.arguments import config_for_stored, take, take_required, with_params
from pipeline.commands.using import open_job
from pipeline.composition import compose_config
from pipeline.config import Config
from pipeline.console import say
from pipeline.data.headers import Header, read_manifest
from pipeline.data.trajectories import Trajectories
from pipeline.envs.loading import load_environment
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
    from pipeline.workflow.exchange import export_minari

    trajectories = Trajectories.open(folder)
    environment = load_environment(config_for_stored(trajectories.header, {}, arguments).env)
    say(f"Wrote {export_minari(trajectories, environment, dataset_id)}.")


def migrate(arguments: list[str]) -> None:
    from pipeline.migrate import stores
    from pipeline.migrate.weights import RowMap

    source, target = (Path(take_required(arguments, key)) for key in ("source", "target"))
    states = take(arguments, "states")
    require(source.exists(), f"{source} does not exist")
    require(not target.exists(), f"{target} exists already: migrate writes a new copy")
    require(not target.resolve().is_relative_to(source.resolve()), "the target must lie outside the source")
    kind, header, experiment = _identify(source)
    config = _target_config(header, experiment, arguments)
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
    figures = convert(source, target, environment, migration, Path(states) if states else None)
    say(f"Wrote {target}. Moved rows were copied exactly.")
    if added := RowMap.of(migration).added:
        say(f"New actions start untrained: {listing([new.names[index] for index in added])}.")
    for prefix, which in (("", "with a real choice"), ("merged_", "where a merged action is legal")):
        if count := int(figures.get(f"{prefix}states", 0)):
            say(
                f"On {count:,} held-out states {which}, the greedy choice agrees in "
                f"{figures[f'{prefix}agreement']:.2%}, and the KL from the old policy is {figures[f'{prefix}kl']:.2g}."
            )


def _identify(source: Path) -> tuple[str, Header, str | None]:
    """The kind of stored file, its header, and the experiment that made it if it says."""
    if source.is_file():
        from pipeline.data.checkpoints import read_checkpoint

        return "checkpoint", read_checkpoint(source)[0], None
    kind = "trajectories" if any(source.glob("*.npz")) else "policy"
    header, manifest = read_manifest(source, kind)
    return kind, header, manifest.get("training", {}).get("experiment")


def _target_config(header: Header, experiment: str | None, arguments: list[str]) -> Config:
    """With `experiment=`, the environment is the one that `maskwright run` would use; else the stored one."""
    if take(list(arguments), "experiment"):
        return compose_config(with_params(arguments))
    return config_for_stored(header, {"experiment": experiment}, arguments)
