"""The Python code that a stored file names. Using such a file imports and calls it, as using a config would."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from pipeline.console import err

_CODE_KEYS = ("class", "factory", "expert", "encoder", "migration", "id", "players")
"""The settings whose values are imported, wherever in a file they stand."""


def announce_code(data: Any, source: object) -> None:
    """Print the code that `data` names, if any. Call it before building anything from the file at `source`.

    `data` is the file's JSON (a manifest, a replay, a baseline), or just the sections that will be used.
    """
    if names := named_code(data):
        err.print(f"Running code that {source} names: {' '.join(names)}", soft_wrap=True)


def named_code(data: Any) -> list[str]:
    """Each setting in `data` that names code, as `key=value`. Maskwright's own environment classes are left out."""
    settings = [f"{key}={value}" for key, value in _texts(data, "") if _is_code(key, value)]
    # Escaped, so that a name cannot move the cursor and hide itself.
    return [setting if setting.isprintable() else json.dumps(setting) for setting in settings]


def _texts(data: Any, key: str) -> Iterator[tuple[str, str]]:
    """Every string in nested mappings and in lists of players, with its dotted key."""
    if isinstance(data, str):
        yield key, data
    elif isinstance(data, list) and key.endswith("players"):
        yield from ((key, value) for value in data if isinstance(value, str))
    elif isinstance(data, Mapping):
        for name, value in data.items():
            yield from _texts(value, f"{key}.{name}" if key else str(name))


def _is_code(key: str, value: str) -> bool:
    name = key.rpartition(".")[2]
    if name not in _CODE_KEYS:
        return False
    if "${" in value:  # Hydra would replace it, with anything
        return True
    if name == "class":
        return not value.startswith("pipeline.")
    # With no colon it is a registered id. A text encoder is a model's name, and a model's own code is never run.
    return ":" in value and not key.endswith("text.encoder")
