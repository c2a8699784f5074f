"""What every stored file says of itself, and the refusal of one that does not fit an environment."""

import json
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from pipeline.actions.diff import diff_layouts
from pipeline.actions.items import Items
from pipeline.data.manifests import checked_policy, checked_trajectories
from pipeline.data.versions import FORMATS
from pipeline.envs.contract import Environment, EnvSpec
from pipeline.envs.loading import describe_environment
from pipeline.errors import InputError
from pipeline.files import file_digest, fingerprint, read_json
from pipeline.parsing import parse, plain
from pipeline.settings import require

MANIFEST = "manifest.json"
CHECKSUM = "checksum"
_SEALED = ("spec", "codec", "contents")
"""The parts of a manifest that say what the stored numbers mean. Settings stay free to edit, as when a module moves."""


@dataclass(frozen=True)
class Header:
    """The environment that a stored file was made in: its `spec`, and `env`, its section of the config."""

    spec: EnvSpec
    env: dict[str, Any]

    @classmethod
    def of(cls, environment: Environment) -> Self:
        """The header of a file that is made in this environment."""
        return cls(environment.spec, describe_environment(environment))

    def to_json(self, kind: str, **details: Any) -> dict[str, Any]:
        """A manifest or a checkpoint's header, with the `details` that its kind adds."""
        content = {
            "layout_fingerprint": self.spec.actions.layout.fingerprint,
            "observation_fingerprint": self.spec.observations.fingerprint,
            "spec": plain(self.spec),
            "env": self.env,
            **details,
        }
        return FORMATS[kind].stamped(content | {CHECKSUM: _checksum(content)})

    @classmethod
    def read(cls, stored: Any, kind: str, path: Path) -> tuple[Self, dict[str, Any]]:
        """Undoes `to_json`. Also returns all of the data, upgraded; `stored_version` says from which version."""
        version = FORMATS[kind].version_of(stored, path)
        data = FORMATS[kind].stamped(FORMATS[kind].content(stored, path)) | {"stored_version": version}
        header = parse(cls, {"spec": data.get("spec"), "env": data.get("env")}, str(path))
        # The first release wrote no checksum.
        require(
            CHECKSUM not in stored or stored[CHECKSUM] == _checksum(stored),
            f"{path} was altered: its checksum does not match its "
            f"{' and '.join(key for key in _SEALED if stored.get(key))}. Use a good copy",
        )
        header._require_fingerprints(data, path)
        return header, data

    def _require_fingerprints(self, data: dict[str, Any], path: Path) -> None:
        layout = self.spec.actions.layout
        seen = self.spec.observations
        has_table = any(field.kind == "table" for field in seen.fields)
        agreements = {
            "layout_fingerprint": data.get("layout_fingerprint") == layout.fingerprint,
            "observation_fingerprint": data.get("observation_fingerprint") == seen.fingerprint,
            "number of actions": not has_table or len(seen.type_rows) == layout.size,
        }
        for name, agrees in agreements.items():
            require(agrees, f"{path} was altered: its spec does not match its {name}. Use a good copy")

    def require_observations(self, spec: EnvSpec, path: Path) -> None:
        """Refuse to use the file at `path` in an environment whose observations have another structure."""
        require(
            self.spec.observations.fingerprint == spec.observations.fingerprint,
            f"{path} was made for other observations.\n  stored ({self.spec.name}): {_outline(self.spec)}\n"
            f"  now ({spec.name}): {_outline(spec)}",
        )

    def require_fit(self, spec: EnvSpec, path: Path) -> None:
        """Refuse to use the file at `path` in an environment where its numbers would mean something else."""
        self.require_observations(spec, path)
        old = self.spec
        new = spec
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


def resizes(items: Items, spec: EnvSpec) -> bool:
    """Whether a policy for these items serves the environment, which has another number of them."""
    return items.count + items.extras != spec.actions.layout.size and items.serves(spec.observations, spec.actions)


def read_manifest(folder: Path, kind: str) -> tuple[Header, dict[str, Any]]:
    """The manifest of a `policy` or `trajectories` folder: upgraded, complete, and with every value of its type."""
    path = folder / MANIFEST
    inner = folder / kind
    require(folder.is_dir(), f"{folder} holds no saved {kind}: there is no such folder")
    hint = f". Did you mean {inner}?" if (inner / MANIFEST).is_file() else ""
    require(path.is_file(), f"{folder} holds no saved {kind}: there is no {MANIFEST} in it{hint}")
    header, data = Header.read(read_json(path), kind, path)
    check = checked_policy if kind == "policy" else checked_trajectories
    return header, data | check(data, header.spec, path, sealed=CHECKSUM in data)


def intact(path: Path, sha256: str) -> Path:
    """`path`, which must exist and have this checksum."""
    require(path.is_file(), f"{path} is missing")
    require(file_digest(path) == sha256, f"{path} is cut off or altered: its checksum differs from the manifest's")
    return path


def _checksum(data: dict[str, Any]) -> str:
    sealed = json.dumps([data.get(key) for key in _SEALED], default=repr)
    return fingerprint(json.loads(sealed, parse_int=float))  # a tool that reformats JSON may write 1.0 as 1


def _outline(spec: EnvSpec) -> str:
    seen = spec.observations
    parts = [f"{field.name} {field.kind} {list(field.shape)}" for field in seen.fields]
    return ", ".join([*parts, f"{len(seen.point_features)} point features", f"{seen.critic_features} for the critic"])
