"""What every stored file says of itself, and the refusal of one that does not fit an environment."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from pipeline.actions.diff import diff_layouts
from pipeline.envs.contract import Environment, EnvSpec
from pipeline.envs.loading import describe_environment
from pipeline.errors import InputError
from pipeline.files import file_digest, read_json
from pipeline.formats import Format
from pipeline.parsing import parse, plain
from pipeline.settings import require

MANIFEST = "manifest.json"
FORMATS = {each.kind: each for each in (Format("trajectories", 1), Format("policy", 1), Format("checkpoint", 1))}


@dataclass(frozen=True)
class Header:
    """`env` is the config section of the environment that the file was made in."""

    spec: EnvSpec
    env: dict[str, Any]

    @classmethod
    def of(cls, environment: Environment) -> Self:
        return cls(environment.spec, describe_environment(environment))

    def to_json(self, kind: str) -> dict[str, Any]:
        content = {
            "layout_fingerprint": self.spec.actions.layout.fingerprint,
            "observation_fingerprint": self.spec.observations.fingerprint,
            "spec": plain(self.spec),
            "env": self.env,
        }
        return FORMATS[kind].stamped(content)

    @classmethod
    def from_json(cls, data: Any, kind: str, path: Path) -> Self:
        data = FORMATS[kind].content(data, path)
        return parse(cls, {"spec": data.get("spec"), "env": data.get("env")}, str(path))

    def require_observations(self, spec: EnvSpec, path: Path) -> None:
        require(
            self.spec.observations.fingerprint == spec.observations.fingerprint,
            f"{path} was made for other observations.\n  stored ({self.spec.name}): {_outline(self.spec)}\n"
            f"  now ({spec.name}): {_outline(spec)}",
        )

    def require_fit(self, spec: EnvSpec, path: Path) -> None:
        """Refuse to use the file at `path` in an environment where its numbers would mean something else."""
        self.require_observations(spec, path)
        old, new = self.spec, spec
        if old.actions.layout.fingerprint != new.actions.layout.fingerprint:
            raise InputError(
                f"{path} was made under another action layout.\n"
                f"{diff_layouts(old.actions.layout, new.actions.layout)}\n"
                f"Convert it with this command, and any experiment= or env overrides that you gave here:\n"
                f"  maskwright migrate source={shlex.quote(str(path))} target=NEW_PATH"
            )
        require(
            replace(old.actions, layout=new.actions.layout, max_picks=new.actions.max_picks) == new.actions
            and old.actions.max_picks >= new.actions.max_picks,
            f"{path} was made for {old.actions.min_picks} to {old.actions.max_picks} picks a step under other "
            f"pick rules; the environment now takes {new.actions.min_picks} to {new.actions.max_picks}",
        )


def read_manifest(folder: Path, kind: str) -> tuple[Header, dict[str, Any]]:
    path, inner = folder / MANIFEST, folder / kind
    require(folder.is_dir(), f"{folder} holds no saved {kind}: there is no such folder")
    hint = f". Did you mean {inner}?" if (inner / MANIFEST).is_file() else ""
    require(path.is_file(), f"{folder} holds no saved {kind}: there is no {MANIFEST} in it{hint}")
    data = read_json(path)
    return Header.from_json(data, kind, path), data


def intact(path: Path, sha256: str) -> Path:
    require(path.is_file(), f"{path} is missing")
    require(file_digest(path) == sha256, f"{path} is cut off or altered: its checksum differs from the manifest's")
    return path


def _outline(spec: EnvSpec) -> str:
    seen = spec.observations
    parts = [f"{field.name} {field.kind} {list(field.shape)}" for field in seen.fields]
    return ", ".join([*parts, f"{len(seen.point_features)} point features", f"{seen.critic_features} for the critic"])
