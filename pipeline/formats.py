"""How a stored file names its kind and the version of its format."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pipeline.settings import require


@dataclass(frozen=True)
class Format:
    kind: str
    version: int

    @property
    def name(self) -> str:
        return f"maskwright-{self.kind}"

    def stamped(self, content: Mapping[str, Any]) -> dict[str, Any]:
        return {"format": self.name, "format_version": self.version, **content}

    def content(self, data: Any, source: object) -> dict[str, Any]:
        """Undoes `stamped`, and refuses another kind or version."""
        rest = dict(data) if isinstance(data, Mapping) else {}
        name, version = rest.pop("format", None), rest.pop("format_version", None)
        require(name == self.name, f'{source} is no {self.name} file: its "format" is {name!r}')
        remedy = "Upgrade Maskwright" if isinstance(version, int) and version > self.version else "The file is damaged"
        require(
            version == self.version,
            f"{source} has format version {version!r}, and this Maskwright reads version {self.version}. {remedy}",
        )
        return rest
