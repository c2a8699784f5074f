"""Turn plain data (config sections, manifests) into typed dataclasses, or say what is wrong with it."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from difflib import get_close_matches
from functools import cache
from types import UnionType
from typing import Any, TypeVar, get_args, get_type_hints

from pydantic import TypeAdapter, ValidationError

from pipeline.errors import InputError

T = TypeVar("T")
_adapter = cache(TypeAdapter)
_SB3_NAMES = {
    "learning_rate": "lr",
    "batch_size": "minibatch_size",
    "n_epochs": "update_epochs",
    "clip_range": "clip_coef",
    "net_arch": "hidden",
    "device": "accelerator",
}
"""What those who come from Stable-Baselines3 type, where spelling alone would not lead to our key."""


def parse(kind: type[T], data: Any, where: str = "") -> T:
    """`where` is the dotted path of `data`, for messages."""
    try:
        parsed = _adapter(kind).validate_python(data)  # type: ignore[arg-type]
    except ValidationError as error:
        raise InputError("\n".join(_describe(kind, fault, where) for fault in error.errors())) from None
    _refuse_bools_as_numbers(data, parsed, where)
    return parsed


def plain(value: Any) -> Any:
    """The JSON form of a dataclass, which `parse` reads back."""
    return _adapter(type(value)).dump_python(value, mode="json")  # type: ignore[arg-type]


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested mappings as one, with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        nested = isinstance(value, Mapping) and value
        flat |= flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def takes_text(kind: Any, key: str, typed: str = "") -> bool:
    """Whether the dotted `key` of a dataclass is declared as text, such as a path or a name, and not as a number.

    Where it may also be a list, what was `typed` in square brackets is one.
    """
    for name in key.split("."):
        kind = get_type_hints(kind).get(name) if is_dataclass(kind) else None
    options = set(get_args(kind)) if isinstance(kind, UnionType) else {kind}
    if typed.startswith("[") and tuple[str, ...] in options:
        return False
    return str in options and options.isdisjoint({int, float, bool})


def _refuse_bools_as_numbers(given: Any, parsed: Any, path: str) -> None:
    """Pydantic reads true as 1. Its strict mode would also refuse a list for a tuple."""
    if isinstance(given, bool):
        if not isinstance(parsed, bool):
            raise InputError(f"{path}: input should be a number, got {str(given).lower()}")
    elif isinstance(given, Mapping):
        values = parsed if isinstance(parsed, Mapping) else getattr(parsed, "__dict__", {})
        for key in given.keys() & values.keys():
            _refuse_bools_as_numbers(given[key], values[key], f"{path}.{key}".removeprefix("."))
    elif isinstance(given, list | tuple) and isinstance(parsed, list | tuple):
        for item, value in zip(given, parsed, strict=False):
            _refuse_bools_as_numbers(item, value, path)


def _describe(kind: type, fault: Any, where: str) -> str:
    path = ".".join(str(part) for part in (where, *fault["loc"]) if part != "")
    if fault["type"] in ("unexpected_keyword_argument", "extra_forbidden"):
        return f"{path}: unknown key.{_suggestion(path, list(_keys(kind, where)))}"
    if fault["type"] == "value_error":
        return f"{path}: {fault['ctx']['error']}".removeprefix(": ")
    if fault["type"] == "tuple_type":
        return f"{path}: this must be a list, in square brackets, got {fault['input']!r}"
    if fault["type"] == "missing":
        return f"{path}: this key is required"
    return f"{path}: {fault['msg'].lower()[:1]}{fault['msg'][1:]}, got {fault['input']!r}"


def _suggestion(path: str, keys: list[tuple[str, str]]) -> str:
    """The nearest name, with its section if that is another one."""
    section, _, key = path.rpartition(".")
    for near in get_close_matches(_SB3_NAMES.get(key, key), {name for _, name in keys}, n=1):
        sections = [home for home, name in keys if name == near]
        return f" Did you mean {near if section in sections or '' in sections else f'{sections[0]}.{near}'}?"
    return ""


def _keys(kind: Any, section: str) -> Iterator[tuple[str, str]]:
    """Every (section, name). Within a list or mapping the section is not known, and is left empty."""
    if is_dataclass(kind):
        hints = get_type_hints(kind)
        for entry in fields(kind):
            yield section, entry.name
            yield from _keys(hints[entry.name], f"{section}.{entry.name}".removeprefix("."))
    for argument in get_args(kind):
        yield from (("", name) for _, name in _keys(argument, ""))
