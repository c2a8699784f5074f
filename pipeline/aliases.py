"""Keeps the import paths and names of earlier releases working. Nothing in the package uses the old ones."""

import sys
from collections.abc import Callable, Sequence
from functools import wraps
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)

MOVED = {
    f"pipeline.envs.{game}": f"pipeline.games.{game}"
    for game in ("city", "mahjong", "nethack", "scienceworld", "joint")
}
"""Packages that have moved, with everything in them."""


def current_name(name: str) -> str:
    """Today's form of a module's name or of a `module:attribute` reference, such as a stored file holds."""
    for old, new in MOVED.items():
        if name == old or name.startswith((f"{old}.", f"{old}:")):
            return new + name.removeprefix(old)
    return name


class MovedModules(MetaPathFinder, Loader):
    """An import hook that answers an old path with the very module of the new one, so that nothing is loaded twice."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        moved = current_name(name) != name and find_spec(current_name(name)) is not None
        return ModuleSpec(name, self) if moved else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(current_name(module.__name__))


def renamed_field(old: str, new: str) -> Callable[[Class], Class]:
    """A decorator for a dataclass whose field `new` was once called `old`. Both work, as attribute and as keyword."""

    def decorate(kind: Any) -> Any:
        initialise = kind.__init__

        @wraps(initialise)
        def initialise_by_either_name(self: Any, *values: Any, **named: Any) -> None:
            if old in named:
                named[new] = named.pop(old)
            initialise(self, *values, **named)

        kind.__init__ = initialise_by_either_name
        setattr(kind, old, property(lambda self: getattr(self, new)))
        return kind

    return decorate


def adopt_renamed_method(subclass: type, old: str, new: str) -> None:
    """For `__init_subclass__`: a method that the subclass defines under either name is found under both."""
    own = vars(subclass)
    if old in own and new not in own:
        setattr(subclass, new, own[old])
    elif new in own and old not in own:
        setattr(subclass, old, own[new])
