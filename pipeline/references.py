"""`module:name` references, by which settings and stored files name Python code."""

import inspect
import sys
from importlib import import_module
from typing import Any

from pipeline.errors import InputError

_REGISTERED: dict[str, Any] = {}
"""Objects that no import reaches, such as a lambda or a class in a notebook, under the names that they were given."""


def locate(reference: str, key: str) -> Any:
    """Import `module:attribute`. `key` is the setting that named it."""
    if reference in _REGISTERED:
        return _REGISTERED[reference]
    module, colon, attribute = reference.partition(":")
    if not (module and colon and attribute):
        raise InputError(f"{key} must look like module:name, got {reference!r}")
    try:
        found = import_module(module)
        for name in attribute.split("."):
            found = getattr(found, name)
    except Exception as error:
        raise InputError(f"{key}: cannot import {reference}: {type(error).__name__}: {error}") from error
    return found


def locate_player(reference: str, *other_types: type) -> Any:
    """Import a function from (observation, mask) to an action, or an instance of one of `other_types`."""
    found = locate(reference, "a player")
    if not isinstance(found, other_types):
        require_player_function(found, reference, "a player")
    return found


def require_player_function(function: Any, name: str, key: str) -> None:
    """Refuse what cannot be called with (observation, mask). `key` is the setting that named it."""
    if not callable(function):
        raise InputError(f"{key} must name a function, but {name} is a {type(function).__name__}")
    try:
        signature = inspect.signature(function)
    except ValueError:  # compiled code may have no signature
        return
    try:
        signature.bind("observation", "mask")
    except TypeError as error:
        raise InputError(
            f"{key} is called with (observation, mask) and returns an action, but {name} takes {signature}: "
            f"{error}. Wrap it in a function of those two arguments"
        ) from None


def is_registered(reference: str) -> bool:
    """Whether the reference holds in this process only."""
    return reference in _REGISTERED


def importable_name(code: Any) -> str | None:
    """The reference by which another process would find this class or function, if there is one."""
    module_name, _, attribute = _own_name(code).partition(":")
    module = sys.modules.get(module_name)
    if module_name == "__main__" or getattr(module, "__file__", None) is None:
        return None
    return f"{module_name}:{attribute}" if getattr(module, attribute, None) is code else None


def register(code: Any, reference: str | None = None) -> str:
    """Let `locate` find `code` in this process, under `reference` or else under a name of its own. Returns that."""
    if reference is None:
        if name := importable_name(code):
            return name
        reference = _own_name(code)
        while _REGISTERED.get(reference, code) is not code:  # a notebook's cell that was run again, or a second lambda
            reference += "_"
    _REGISTERED[reference] = code
    return reference


def _own_name(code: Any) -> str:
    named = code if hasattr(code, "__qualname__") else type(code)
    return f"{named.__module__}:{named.__qualname__}"
