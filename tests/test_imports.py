"""Imports run one way. The sources are parsed and never run, so imports inside functions and for typing count too."""

import ast
from collections import deque
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ("pipeline", "maskwright")

GAMES = ("pipeline.games",)
CORE = ("pipeline.actions", "pipeline.envs", "pipeline.policy", "pipeline.learn", "pipeline.belief")
APPLICATION = (
    "pipeline.workflow",
    "pipeline.sweeps",
    "pipeline.commands",
    "pipeline.tracking",
    "pipeline.library",
    "maskwright",
    "hydra",
    "mlflow",
    "dvc",
)


def within(module, packages):
    return any(module == package or module.startswith(f"{package}.") for package in packages)


def import_statements(node):
    """Every import under a node. Expressions hold none, and skipping them is most of the speed."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import | ast.ImportFrom):
            yield child
        elif not isinstance(child, ast.expr):
            yield from import_statements(child)


def named_modules(statement, package, known):
    """The modules that a statement in `package` names. In `from a import b`, that is `a.b` if it is a module."""
    if isinstance(statement, ast.Import):
        return {alias.name for alias in statement.names}
    anchor = package[: len(package) - statement.level + 1] if statement.level else ()
    source = ".".join(filter(None, [*anchor, statement.module]))
    candidates = {f"{source}.{alias.name}" for alias in statement.names}
    return {name if name in known else source for name in candidates}


def import_graph(root, packages):
    """Each module of the packages, with the modules that importing it or calling into it may run."""
    files = {}
    for package in packages:
        for path in sorted((root / package).rglob("*.py")):
            name = ".".join(path.relative_to(root).with_suffix("").parts)
            files[name.removesuffix(".__init__")] = path

    graph = {}
    for module, path in files.items():
        package = path.parent.relative_to(root).parts
        imported = set()
        for statement in import_statements(ast.parse(path.read_bytes())):
            imported |= named_modules(statement, package, files)
        # Importing a.b.c runs a and a.b first, unless the importer is inside them and they have run already.
        parents = {name[:index] for name in imported for index, letter in enumerate(name) if letter == "."}
        graph[module] = (imported | {parent for parent in parents if not within(module, [parent])}) - {module}
    return graph


def shortest_chain(graph, start, goals):
    """The fewest imports that lead from `start` to one of `goals`, as a list of modules. Empty if none do."""
    chains = deque([[start]])
    seen = set()
    while chains:
        chain = chains.popleft()
        for module in sorted(graph.get(chain[-1], set()) - seen):
            if module in goals:
                return [*chain, module]
            seen.add(module)
            chains.append([*chain, module])
    return []


def circles(graph):
    """The shortest circle through each module that lies on one, each circle once."""
    found = {}
    for module in sorted(graph):
        if chain := shortest_chain(graph, module, {module}):
            found.setdefault(frozenset(chain), " -> ".join(chain))
    return list(found.values())


def forbidden_imports(graph, importers, packages):
    """For each importer that reaches one of the packages, directly or through other modules, how it does."""
    goals = {module for imported in graph.values() for module in imported if within(module, packages)}
    chains = (shortest_chain(graph, importer, goals) for importer in sorted(importers))
    return [" -> ".join(chain) for chain in chains if chain]


@pytest.fixture(scope="module")
def graph():
    graph = import_graph(ROOT, PACKAGES)
    assert {*GAMES, *CORE} <= set(graph), "a package has moved, and the rules here would hold for nothing"
    return graph


def test_no_module_imports_itself_through_others(graph):
    found = circles(graph)
    assert not found, "\n".join(found)


def test_shared_code_imports_no_game(graph):
    shared = [module for module in graph if not within(module, GAMES)]
    found = forbidden_imports(graph, shared, GAMES)
    assert not found, "\n".join(found)


def test_the_core_imports_nothing_of_the_application(graph):
    core = [module for module in graph if within(module, CORE)]
    found = forbidden_imports(graph, core, APPLICATION)
    assert not found, "\n".join(found)


def made_up_graph(folder, sources):
    for name, source in {"__init__.py": "", **sources}.items():
        path = folder / "shop" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
    return import_graph(folder, ["shop"])


@pytest.mark.parametrize(
    "way_back",
    [
        "import shop.cart",
        "from shop import cart",
        "from shop.cart import Cart",
        "from . import cart",
        "from .cart import Cart",
        "def pay():\n    from shop.cart import Cart",
        "if TYPE_CHECKING:\n    from shop.cart import Cart",
        "try:\n    pass\nexcept ImportError:\n    import shop.cart",
    ],
)
def test_a_circle_is_found_however_it_is_written(tmp_path, way_back):
    graph = made_up_graph(tmp_path, {"cart.py": "from shop.till import pay", "till.py": way_back})
    assert circles(graph) == ["shop.cart -> shop.till -> shop.cart"]


def test_a_circle_through_a_package_is_found(tmp_path):
    sources = {"cart.py": "import shop.pay.card", "pay/__init__.py": "from ..cart import Cart", "pay/card.py": ""}
    assert circles(made_up_graph(tmp_path, sources)) == ["shop.cart -> shop.pay -> shop.cart"]


def test_a_package_may_export_from_modules_that_import_each_other_one_way(tmp_path):
    sources = {"__init__.py": "from shop.cart import Cart", "cart.py": "from shop import till", "till.py": ""}
    assert circles(made_up_graph(tmp_path, sources)) == []


def test_a_forbidden_import_is_found_through_another_module(tmp_path):
    sources = {"cart.py": "import shop.till", "till.py": "def pay():\n    from bank.cards import charge", "bag.py": ""}
    found = forbidden_imports(made_up_graph(tmp_path, sources), ["shop.bag", "shop.cart"], ["bank"])
    assert found == ["shop.cart -> shop.till -> bank"]
