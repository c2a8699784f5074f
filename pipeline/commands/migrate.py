"""`maskwright migrate`."""

import os
from pathlib import Path
from typing import Any

from pipeline.actions.diff import diff_layouts, listing
from pipeline.checks.regression import find_migration
from pipeline.commands.arguments import config_for_stored, take, take_path, with_params
from pipeline.composition import compose_config
from pipeline.config import Config
from pipeline.console import say
from pipeline.data.headers import Header, read_manifest
from pipeline.data.named_code import announce_code
from pipeline.envs.loading import load_environment
from pipeline.settings import require


def migrate(arguments: list[str]) -> None:
    """Copy trajectories, a policy or a checkpoint into today's action layout."""
    from pipeline.migrate import stores
    from pipeline.migrate.weights import RowMap

    source = take_path(arguments, "source")
    target = take_path(arguments, "target")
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
