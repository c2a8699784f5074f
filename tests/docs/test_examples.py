"""Each page's examples, in order, as a reader would follow them. Training gets a tiny budget.

Commands of DVC, `make` and MLflow, and sweeps, are run by tests/workflow. Here a sweep is only composed.
"""

import json
import re
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from examples.memory import Corridor
from pipeline.belief.hypergraph import Hypergraph
from pipeline.belief.settings import BeliefSettings
from pipeline.cli import main
from pipeline.composition import compose_config
from pipeline.envs.external import wrap
from pipeline.envs.external.minari import write_minari
from pipeline.games.mahjong import Mahjong, MahjongSettings
from pipeline.library import calls
from pipeline.library.arguments import merge_settings
from pipeline.parsing import flatten
from pipeline.sweeps.plan import Plan, read_sweep
from tests.docs.pages import PAGES, blocks, commands, prose
from tests.external.toys import record
from tests.folders import ROOT
from tests.library.toys import SMALL, UPDATE
from tests.workflow.runs import mlflow_runs, run, without_charts

GAME = """
from examples.memory import Corridor

class Game(Corridor):
    def __init__(self, size=5):
        super().__init__(size)

make = Game
"""
FOLLOWED = ("README.md", "checks.md", "city.md", "deployment.md", "games.md", "storage.md")
"""Pages whose later examples use what their commands made. The commands of the others are composed and not run."""
FAST = {"city.md": ["env.months=6"]}


@pytest.fixture(autouse=True)
def own_modules():
    """Other tests have modules of the same names."""
    names = ("game", "my_game")
    others = {name: sys.modules.pop(name) for name in names if name in sys.modules}
    yield
    for name in names:
        sys.modules.pop(name, None)
    sys.modules.update(others)


def sweeping(arguments):
    return "-m" in arguments or any(word.startswith("sweep=") for word in arguments)


def compose(arguments):
    overrides = [word for word in arguments if "=" in word]
    if sweeping(arguments):
        named = [entry for word in overrides if word.startswith("sweep=") for entry in read_sweep(word[6:])]
        Plan.of([*named, *(word for word in overrides if not word.startswith("sweep="))], None, None)
    else:
        compose_config(overrides)


def follow(page, command, arguments):
    if command in ("run", "check"):
        compose(arguments)
    if page not in FOLLOWED or command == "ui" or sweeping(arguments):
        return
    if command in ("run", "check"):
        assert run(*arguments, command=command) == 0
    else:
        assert main([command, *arguments, *FAST.get(page, [])]) == 0


def on_a_tiny_budget(config, arguments):
    return flatten(SMALL) | merge_settings(config, arguments) | {"ppo.total_steps": 2 * UPDATE}


def what_the_reader_brings(page):
    for name in ("game.py", "my_game.py"):
        Path(name).write_text(GAME)
    names = {"__name__": "__main__", "gymnasium": gymnasium, "MyEnv": Corridor, "MyGame": lambda size=8: Corridor(size)}
    if page == "city.md":
        slots = np.random.default_rng(0).uniform((500_100, 4_100_330), (500_230, 4_100_400), (120, 2))
        np.savetxt("slots.csv", slots, "%.1f", ",")
        river = {"type": "LineString", "coordinates": [[500_165, 4_100_300], [500_165, 4_100_430]]}
        Path("river.geojson").write_text(json.dumps(river))
    if page == "deployment.md":
        assert run("experiment=gym", "env.id=Taxi") == 0
        runs = mlflow_runs()[1]
        names["run_id"] = next(one.info.run_id for one in runs if "mlflow.parentRunId" not in one.data.tags)
    if page == "environments.md":
        plain = wrap(names["MyGame"])
        write_minari([record(plain, 0)], plain, "my-game/expert-v0")
    if page == "mahjong.md":
        Path("hand.json").write_text(json.dumps(Mahjong(MahjongSettings()).record(0, np.zeros((0, 1, 2), np.int64))))
    return names


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)])
def test_the_examples_run(page, workdir, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(workdir / "minari"))
    monkeypatch.syspath_prepend(workdir)
    monkeypatch.setattr(calls, "merge_settings", on_a_tiny_budget)
    monkeypatch.setattr("pipeline.migrate.distil.OPTIMISER_STEPS", 4)
    monkeypatch.setattr("pipeline.migrate.stores.MOST_STATES", 256)
    names = what_the_reader_brings(page)
    for language, text in blocks(page):
        if language == "python":
            with without_charts():
                exec(compile(text, page, "exec"), names)
        elif language == "sh":
            for command, *arguments in commands(text):
                follow(page, command, arguments)
        elif language == "yaml" and text.startswith("version:"):
            Path("graph.yaml").write_text(text)
            Hypergraph(Path("graph.yaml"), BeliefSettings())
        else:
            assert language in ("text", "yaml", "json")
    for test in [value for name, value in names.items() if name.startswith("test_")]:
        test()


@pytest.mark.parametrize("page", PAGES)
def test_commands_in_the_text_name_real_settings(page):
    for arguments in re.findall(r"`maskwright (?:run|check) ([^`\[]*)`", prose(PAGES[page])):
        if not re.search(r"=[A-Z]{2,}|replay=|--", arguments):  # a placeholder, or no setting
            compose(arguments.split())


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert listed == PAGES.keys() - {"README.md"}
