"""A hypergraph as its YAML file spells it. `hypergraph` checks that the parts fit together."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import yaml

from pipeline.errors import InputError
from pipeline.parsing import parse
from pipeline.settings import Settings, ranged, require

MOST_BYTES = 2**20
MOST_NODES = 200_000
MOST_DEPTH = 12


@dataclass(frozen=True, kw_only=True)
class Relation(Settings):
    """A property that the entities of a kind have. `text` is how an atom of it reads.

    `hidden` ones are not on screen, so something must settle them. `stated` ones are put into words by the game, so a
    language model can ground them.
    """

    type: Literal["flag", "number", "entity"] = "flag"
    decay: float | None = ranged(None, 0, 1, above=True)
    hidden: bool = False
    stated: bool = False
    text: str | None = None


@dataclass(frozen=True, kw_only=True)
class Kind(Settings):
    """A class of entities with the same relations.

    Without `most`, it is one entity that bears the kind's name. `listed_by` is believed while the list is complete.
    """

    relations: dict[str, Relation | None] = field(default_factory=dict)
    most: int | None = ranged(None, 1, 1_000)
    listed_by: str | None = None


@dataclass(frozen=True, kw_only=True)
class Variant(Settings):
    """One hyperedge. `arguments` maps up to two names to their kinds. The scene defaults to the preconditions."""

    arguments: dict[str, str] = field(default_factory=dict)
    needs: tuple[str, ...] = ()
    scene: tuple[str, ...] = ()
    effects: tuple[str, ...] = ()
    settles: tuple[str, ...] = ()
    chain: tuple[str, ...] = ()
    risky: bool = False


@dataclass(frozen=True, kw_only=True)
class Operator(Variant):
    """A type of action. Without `variants` it is its own only edge. With them, its own keys go into each."""

    cost: float = ranged(1.0, 0, 1_000)
    level: int = ranged(2, 1, 9)
    priority: int = ranged(1, 1, 9)
    variants: dict[str, Variant | None] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Goal(Settings):
    """What a task may ask for: its words, the conditions that meet it, and the edges that lead there."""

    text: str
    reached: tuple[str, ...] = ()
    served_by: tuple[str, ...] = ()
    subgoals: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Document(Settings):
    """A whole file. `links` are operators that only macros use. A macro breaks off when one of `danger` turns true."""

    version: Literal[1]
    kinds: dict[str, Kind | None]
    goals: dict[str, Goal]
    execute: dict[str, Operator | None]
    queries: dict[str, Operator | None] = field(default_factory=dict)
    macros: dict[str, Operator | None] = field(default_factory=dict)
    links: dict[str, Operator | None] = field(default_factory=dict)
    danger: tuple[str, ...] = ()


def read_document(path: Path, beneath: Sequence[Path] = ()) -> Document:
    """Parse a hypergraph's file. Raises `InputError`, with the place, for one that is malformed or too large.

    A file that says `extends: true` is laid over the last of `beneath`, which may extend the one before it.
    """
    data = _read_layers([*beneath, path])
    try:
        return parse(Document, data)
    except InputError as error:
        hint = ". To add to the game's own file, say `extends: true`" if beneath and "goals" not in data else ""
        raise InputError(f"{path}: {error}{hint}") from None


def _read_layers(paths: Sequence[Path]) -> dict[str, Any]:
    *beneath, path = paths
    data = _read_yaml(path)
    extends = data.pop("extends", False)
    require(isinstance(extends, bool), f"{path}: extends is true or false, got {extends!r}")
    require(beneath or not extends, f"{path} extends a hypergraph, but there is none beneath it")
    return _overlaid(_read_layers(beneath), data) if extends else data


def _overlaid(under: Any, over: Any) -> Any:
    """Mappings are merged key by key. A key with no value changes nothing, and any other value replaces the old."""
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: _overlaid(under.get(key), value) for key, value in over.items()}
    return under if over is None else over


def _read_yaml(path: Path) -> dict[str, Any]:
    require(path.is_file(), f"the hypergraph {path} does not exist")
    require(path.stat().st_size <= MOST_BYTES, f"{path} is larger than {MOST_BYTES:,} bytes")
    try:
        loader = yaml.SafeLoader(path.read_bytes())
        root = loader.get_single_node()
        require(isinstance(root, yaml.MappingNode), f"{path} must hold keys and values")
        _require_plain(root, path)
        return loader.construct_document(root)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"cannot read {path}: {error}") from None


def _require_plain(root: Any, path: Path) -> None:
    """YAML would let a repeated key win silently, and aliases multiply without end."""
    waiting = [(root, 0)]
    count = 0
    while waiting:
        node, depth = waiting.pop()
        count += 1
        require(count <= MOST_NODES, f"{path} has more than {MOST_NODES:,} entries")
        require(depth <= MOST_DEPTH, f"{path} is nested more than {MOST_DEPTH} deep")
        if isinstance(node, yaml.SequenceNode):
            waiting += [(child, depth + 1) for child in node.value]
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, child in node.value:
                place = f"{path}, line {key.start_mark.line + 1}"
                require(isinstance(key, yaml.ScalarNode), f"{place}: a key must be a name")
                require(key.value not in seen, f"{place}: {key.value} is given twice")
                seen.add(key.value)
                waiting.append((child, depth + 1))
