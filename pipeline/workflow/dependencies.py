"""The users' files that a run depends on. Work is reused only while their digests stay the same."""

import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pipeline.config import Config
from pipeline.data.headers import MANIFEST
from pipeline.envs.contract import Environment
from pipeline.envs.loading import CLASS_KEY
from pipeline.files import file_digest, fingerprint
from pipeline.project import project_root
from pipeline.references import is_registered, locate
from pipeline.settings import require
from pipeline.tournament.names import PlayerName

Players = Mapping[str, list[PlayerName]]
"""The players that a config names, by the key that names them."""
MOST_FILES = 100_000
_NOT_DATA = frozenset({".git", ".dvc", ".venv", "__pycache__", ".ipynb_checkpoints"})


def find_sources(config: Config, environment: Environment, players: Players) -> dict[str, list[Path]]:
    """The files and folders that each section of the config names."""
    collect = config.collect
    regression = config.mask_regression
    require(
        not regression.baseline or Path(regression.baseline).is_file(),
        f"mask_regression.baseline: {regression.baseline} does not exist. To record it, give `maskwright baseline` "
        "the same overrides",
    )
    named = {
        "mask_regression": [_module_file(regression.migration, "mask_regression.migration"), regression.baseline],
        "policy": [_module_file(config.policy.encoder, "policy.encoder")],
        "collect": [collect.trajectories, *_player_files(players, "collect.policy")],
        "ppo": [config.ppo.init, config.ppo.resume, *_player_files(players, "ppo.opponents.players")],
        "evaluation": list(_player_files(players, "evaluation.opponent")),
        "dependencies.include": config.dependencies.include,
    }
    files = {section: [Path(name) for name in names if name] for section, names in named.items()}
    for section, paths in files.items():
        for path in paths:
            require(path.exists(), f"{section}: {path} does not exist")
    if collect.minari:
        from pipeline.envs.external.minari import dataset_folder

        files["collect"] += sorted(path for path in dataset_folder(collect.minari).iterdir() if path.is_file())
    in_settings = _paths_in({key: value for key, value in config.env.items() if key != CLASS_KEY})
    of_env = [*environment.sources(), *in_settings, *files.pop("dependencies.include")]
    excluded = _excluded(config)
    files["env"] = [path for path in of_env if not any(map(path.resolve().is_relative_to, excluded))]
    return {section: list(dict.fromkeys(map(_nearby, paths))) for section, paths in files.items()}


def digest(path: Path, config: Config) -> str:
    """A stored policy or trajectory set is known by its manifest, which holds the checksums of the rest."""
    if path.is_file():
        return file_digest(path)
    if (path / MANIFEST).is_file() and b'"maskwright-' in (path / MANIFEST).read_bytes():
        return file_digest(path / MANIFEST)
    written_by_us = [Path(config.out_dir), Path("outputs"), project_root() / "mlflow"]
    files = _files_in(path, {*_excluded(config), *(folder.resolve() for folder in written_by_us)})
    return fingerprint({file.relative_to(path).as_posix(): file_digest(file) for file in files})


def _excluded(config: Config) -> list[Path]:
    return [Path(name).resolve() for name in config.dependencies.exclude]


def _paths_in(value: Any) -> Iterator[Path]:
    """Every text, at any depth, that is the name of a file or folder."""
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _paths_in(item)
    # A lone slash is a separator, and pathlib's tests raise on a text that is too long for a name.
    elif isinstance(value, str) and value.strip("/") and (os.path.isfile(value) or os.path.isdir(value)):  # noqa: PTH112, PTH113
        yield Path(value)


def _files_in(folder: Path, skipped: set[Path]) -> list[Path]:
    found: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in _NOT_DATA and Path(parent, name).resolve() not in skipped]
        found += [path for name in names if (path := Path(parent, name)).is_file() and path.resolve() not in skipped]
        require(
            len(found) <= MOST_FILES,
            f"a setting names the folder {folder}, which has more than {MOST_FILES:,} files to watch for edits. "
            "List it in dependencies.exclude",
        )
    return found


def _player_files(players: Players, key: str) -> Iterator[str | None]:
    for name in players[key]:
        yield name.target if name.kind == "stored" else _module_file(name.target, key) if name.kind == "code" else None


def _module_file(reference: str | None, key: str) -> str | None:
    if reference is None:
        return None
    locate(reference, key)
    on_disk = not is_registered(reference)
    return getattr(sys.modules.get(reference.partition(":")[0]), "__file__", None) if on_disk else None


def _nearby(path: Path) -> Path:
    """Relative to the working directory where possible, so that a moved project has the same config."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
