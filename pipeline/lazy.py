"""Names that a package imports only when they are first used."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def exported(package: str, homes: dict[str, str], asking: str | None = None) -> Callable[[str], Any]:
    """A package's `__getattr__`. `homes` gives each name's module, relative to `package`.

    `asking` is the package whose attributes they are, if that is another one.
    """

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {asking or package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{homes[name]}"), name)

    return find
