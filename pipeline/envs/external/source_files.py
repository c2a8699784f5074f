"""The user's own Python files behind an environment."""

import ast
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path

import pipeline

FOREIGN = (Path(sysconfig.get_path("stdlib")).resolve(), Path(pipeline.__file__).resolve().parent)


def user_files(modules: Iterable[str]) -> list[Path]:
    """The user's files among these modules and all that they import, even inside functions.

    Reading the imports, and not watching them, gives the same answer whatever was imported before.
    """
    files: set[Path] = set()
    seen: set[str] = set()
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        if not name or name in seen:
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])
        path, _ = _find(name)
        if path is not None and _is_users(path):
            files.add(path)
            waiting.extend(_imports(name, path))
    return sorted(files)


def _find(name: str) -> tuple[Path | None, list[str]]:
    """A module's file and, for a package, its folders. Nothing is imported."""
    if (module := sys.modules.get(name)) is not None:
        origin = vars(module).get("__file__")
        folders = vars(module).get("__path__")
    else:
        parent, _, own = name.rpartition(".")
        spec = PathFinder.find_spec(own, _find(parent)[1] if parent else None)
        origin, folders = (spec.origin, spec.submodule_search_locations) if spec else (None, None)
    return Path(origin).resolve() if origin else None, list(folders or ())


def _is_users(path: Path) -> bool:
    installed = any(map(_holds_installed_packages, path.parents))
    return path.is_file() and not installed and not any(map(path.is_relative_to, FOREIGN))


@cache
def _holds_installed_packages(folder: Path) -> bool:
    """`pip install --target` makes such a folder under any name."""
    if folder.name in ("site-packages", "dist-packages"):
        return True
    return not Path.cwd().is_relative_to(folder) and any(folder.glob("*.dist-info"))


def _imports(name: str, path: Path) -> Iterator[str]:
    if path.suffix != ".py":
        return
    package = name if path.name == "__init__.py" else name.rpartition(".")[0]
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError:  # a module that is imported lazily reports this itself, if it is ever reached
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= (package.count(".") + 1 if package else 0):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
