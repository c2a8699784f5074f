"""How a stored file names its kind and version, and how one of an older version is brought up to today's."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from pipeline.errors import InputError
from pipeline.settings import require

Data = dict[str, Any]


@dataclass(frozen=True)
class Upgrade:
    """From one version of a format to the next. Each function may change the dict that it is given.

    `content` converts the file's JSON. `arrays` converts what is stored beside that, by name: a policy's weights,
    the arrays of a trajectory shard, or all of a checkpoint but its header.
    """

    content: Callable[[Data], Data] = dict
    arrays: Callable[[Data], Data] = dict


@dataclass(frozen=True)
class Format:
    """A kind of stored file. `upgrades[0]` leads from version 1 to 2, and the last one leads to `version`.

    `added` has the settings that came after some files were written, by dotted key. Each value is the one that
    reproduces what those files did, so it never follows a default.
    """

    kind: str
    version: int
    upgrades: tuple[Upgrade, ...] = ()
    added: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.upgrades) != self.version - 1:
            raise TypeError(f"{self.name} version {self.version} needs one upgrade from each earlier version")

    @property
    def name(self) -> str:
        """What a file of this kind has under `format`."""
        return f"maskwright-{self.kind}"

    def stamped(self, content: Mapping[str, Any]) -> Data:
        """`content` with this kind's name and today's version."""
        return {"format": self.name, "format_version": self.version, **content}

    def content(self, data: Any, source: object) -> Data:
        """Undoes `stamped`, and upgrades what is left to today's version."""
        version = self.version_of(data, source)
        content = {key: value for key, value in data.items() if key not in ("format", "format_version")}
        with _expecting(version, source):
            content = deepcopy(content)
            for upgrade in self.upgrades[version - 1 :]:
                content = upgrade.content(content)
            for key, value in self.added.items():
                _set_if_absent(content, key, value)
        return content

    def arrays(self, arrays: Data, version: int, source: object) -> Data:
        """The arrays of a file of that version, as today's version has them."""
        with _expecting(version, source):
            for upgrade in self.upgrades[version - 1 :]:
                arrays = upgrade.arrays(arrays)
        return arrays

    def version_of(self, data: Any, source: object) -> int:
        """The version that stamped `data` was written in. Refuses another kind of file, and a newer version."""
        stamp = data if isinstance(data, Mapping) else {}
        name = stamp.get("format")
        require(name == self.name, f'{source} is no {self.name} file: its "format" is {name!r}')
        version: Any = stamp.get("format_version")
        is_version = type(version) is int and version >= 1
        readable = "version 1" if self.version == 1 else f"versions 1 to {self.version}"
        remedy = "Upgrade Maskwright" if is_version else "The file is damaged"
        require(
            is_version and version <= self.version,
            f"{source} has format version {version!r}, and this Maskwright reads {readable}. {remedy}",
        )
        return version


@contextmanager
def _expecting(version: int, source: object) -> Iterator[None]:
    """An upgrade takes its version's keys and types for granted. Where one is amiss, report the file as damaged."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{source} is damaged: it is not what version {version} holds ({error!r})") from None


def _set_if_absent(content: Data, key: str, value: Any) -> None:
    *sections, name = key.split(".")
    for section in sections:
        content = content[section]
    content.setdefault(name, deepcopy(value))
