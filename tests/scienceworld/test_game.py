"""Against the real simulator. One file, so that one JVM serves them all."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from scienceworld import ScienceWorldEnv

from benchmarks.scienceworld_masks import follow
from pipeline.belief.tables import Source
from pipeline.composition import compose_config
from pipeline.evaluation.seeds import evaluation_seeds, training_seeds, validation_seeds
from pipeline.games.scienceworld.settings import TASKS
from pipeline.games.scienceworld.simulator import Simulator, Variation, World
from tests.scienceworld.house import ROW, Credulous, Player, environment

SIX = list(compose_config(["experiment=scienceworld"]).env["tasks"])


@pytest.fixture(scope="module", autouse=True)
def simulator(cache, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("work"))
        yield Simulator.shared()
        assert not list(Path().iterdir()), "the simulator wrote into the working directory"


def words(text):
    return sorted(re.findall(r"\w+", text))


def test_worlds_and_splits_are_the_packages_own(simulator):
    stock = ScienceWorldEnv()
    try:
        for task, number in (("find-plant", 230), ("lifespan-longest-lived", 99), ("test-conductivity", 7)):
            stock.load(task, number, "easy")
            world = simulator.load(Variation(task, number, "easy"), 0)
            splits = stock.get_variations_train(), stock.get_variations_dev(), stock.get_variations_test()
            assert simulator.splits(task) == tuple(map(list, splits))
            assert world.description == stock.server.getTaskDescription()
            for command in ("teleport to outside", "teleport to workshop", "pick up table", "focus on air"):
                reply = world.step(command)
                assert (reply.text, reply.score) == (stock.server.step(command), round(100 * stock.server.getScore()))
                assert words(world.look()) == words(stock.look())
    finally:
        stock.close()


def test_the_three_ranges_of_seeds_play_the_three_splits(simulator):
    world = environment(tasks=["find-plant", "lifespan-longest-lived"])
    ranges = training_seeds(np.random.default_rng(0), 4_000), validation_seeds(150), evaluation_seeds(150)
    for part, seeds in enumerate(ranges):
        played = {world.variation(seed)[:2] for seed in seeds.tolist()}
        assert played == {(task, number) for task in world.tasks for number in simulator.splits(task)[part]}


def test_all_thirty_tasks_load_and_run():
    with environment().make(1) as env:
        for seed, task in enumerate(TASKS):
            env.reset(ROW, np.array([seed]))
            episode = env.episodes[0]
            option = episode.gate.open("teleport")[seed % 9]
            assert np.isfinite(env.observe().observation.points).all()
            assert not env.step(np.array([[[option.point, option.operator]]])).rejected[0]
            assert (episode.task.name, episode.game.scene.room) == (task, episode.belief.names[option.first])
    assert len(TASKS) == 30


def test_a_world_is_the_same_whatever_others_do_in_between(simulator):
    def grown(disturb):
        world = simulator.load(Variation("identify-life-stages-2", 0, "easy"), 5)
        for command in ("teleport to outside", "wait", "wait"):
            if disturb:
                simulator.load(Variation("lifespan-longest-lived", 1, ""), 1).step("wait1")
            world.step(command)
        return world.look()

    assert grown(disturb=True) == grown(disturb=False)


@pytest.mark.parametrize("task", [*SIX, "power-component", "chemistry-mix-paint-secondary-color"])
def test_the_expert_completes_a_task(task):
    player = Player(task)
    player.follow_expert()
    assert (player.game.ending().score, player.episode.refusals) == (100, 0)


def test_the_expert_teleports_where_it_can_and_else_opens_doors():
    assert Player("lifespan-longest-lived", 47).follow_expert() == ["teleport(outside)", "focus(giant tortoise egg)"]
    walker = Player("lifespan-longest-lived", 47, simplifications=())
    assert not walker.gate.open("teleport")
    assert walker.follow_expert() == ["open(outside)", "go(outside)", "focus(giant tortoise egg)"]


def test_the_mask_admits_gold_paths_as_they_stand():
    episode = environment(tasks=SIX).make_episode()
    counts = [follow(episode, seed, states=1).counts for seed in (1, 2)]
    assert all(count["admitted"] == count["gold"] > 3 for count in counts)
    assert all(0.8 * count["ours"] < count["right"] <= count["found"] < count["listed"] for count in counts)


def test_tasks_with_opposite_answers_have_the_same_masks_and_beliefs(monkeypatch):
    monkeypatch.setattr(World, "gold_path", lambda _: pytest.fail("only the expert may read a gold path"))
    players = [Player(f"lifespan-{length}-lived", 47) for length in ("longest", "shortest")]
    for action in ("inventory", "teleport(outside)", "pick_up(axe)"):
        for player in players:
            player.play(action)
        assert players[0].open == players[1].open
        assert list(players[0].belief) == list(players[1].belief)
    assert {f"focus({name})" for name in players[0].things} <= set(players[0].open)


def test_no_mask_or_macro_reads_the_task():
    told = Player("find-plant", 47)
    untold = Player("find-plant", 47)
    untold.game.scene.task = ""
    while not told.game.over:
        action = told.episode.describe(told.game.advise(told.gate))
        told.play(action), untold.play(action)
        assert told.open == untold.open
    box = told.things["purple box"]
    assert (told.belief.value(box, "named"), untold.belief.value(box, "named")) == (1, 0)


def test_advice_changes_nothing_that_the_policy_sees():
    advised = Player()
    alone = Player()
    while not advised.game.over:
        option = advised.game.advise(advised.gate)
        assert advised.game.advise(advised.gate) == option
        advised.take(option), alone.take(option)
        for (_, left), (_, right) in zip(advised.env.observe().arrays(), alone.env.observe().arrays(), strict=True):
            assert (left == right).all()


def test_a_wrong_focus_ends_the_episode_and_scores_nothing():
    player = Player()
    assert player.play("pick_up(axe)", "focus(wood)").terminated[0]
    results = player.env.results(ROW)
    assert results.scores[0, 0] == results.metrics["success"][0, 0] == 0
    assert (results.metrics["failure_rate"][0, 0], results.metrics["best_score"][0, 0]) == (1, 8)


def test_the_step_limit_truncates():
    assert Player(max_steps=2).play("wait", "look_around").truncated[0]


def test_the_inventory_is_learned_by_a_query_or_from_effects():
    player = Player()
    player.play("pick_up(axe)")
    assert ("put_down(axe)" in player.open, "put_down(orange)" in player.open) == (True, False)
    player.play("put_down(axe)")
    assert player.play("inventory").duration[0] == 0
    assert "put_down(orange)" in player.open
    assert "inventory" not in player.open


def test_looking_at_a_thing_takes_no_time_in_the_simulator():
    player = Player("find-non-living-thing", belief={"gate": False})
    player.play("teleport(kitchen)", "activate(stopwatch)", "focus(stopwatch)")
    before = player.game.world.ask("look at stopwatch")
    assert player.play("look_at(stopwatch)").duration[0] == 0
    assert re.match("a stopwatch, which is activated. The time reads [1-9]", player.game.text())
    assert player.game.world.ask("look at stopwatch") == before
    player.play("wait")
    assert player.game.world.ask("look at stopwatch") != before


def test_an_ambiguous_name_reaches_the_thing_that_was_picked():
    for held in (0, 1):
        player = Player()
        player.play("inventory", "teleport(kitchen)")
        oranges = [option for option in player.gate.open("eat") if player.belief.names[option.first] == "orange"]
        [chosen] = [option for option in oranges if player.belief.value(option.first, "held") == held]
        assert player.take(chosen).duration[0] == 1
        assert ("an orange" in player.game.world.look(), "an orange" in player.game.world.inventory()) == (
            held,
            not held,
        )


def test_like_cups_are_told_apart_by_what_is_in_them():
    player = Player()
    player.play("teleport(art studio)")
    for colour in ("yellow", "blue"):
        cup = player.game.scene.things[player.things[f"{colour} paint"]].parent.entity
        player.take(next(option for option in player.gate.open("pick_up") if option.first == cup))
        assert f"{colour} paint" in player.game.world.inventory()
    assert "red paint" in player.game.world.look()


def test_the_macros_fill_measure_and_load():
    player = Player("boil", 0)
    player.play("teleport(kitchen)", "pick_up(glass cup)")
    assert player.play("fill(glass cup, sink)").duration[0] == 4
    assert "glass cup (containing a substance called water)" in player.game.world.inventory()
    player.play("load(glass cup, oven)")
    assert re.search(r"oven, which is turned on.*glass cup", player.game.world.look())
    assert not player.gate.open("measure")
    player.play("focus(water)", "measure(thermometer, water)")
    assert "the thermometer measures a temperature" in player.game.text()


def test_the_macro_enter_opens_a_door_and_goes_through():
    player = Player(simplifications=())
    assert not player.gate.open("enter"), "nothing can be moved yet, so confidence is low"
    assert player.play("pick_up(axe)", "enter(kitchen)").duration[0] == 2
    assert player.game.scene.room == "kitchen"


def test_a_models_word_takes_the_place_of_the_parsers(monkeypatch):
    monkeypatch.setattr("pipeline.belief.language.grounding.Questioner", lambda _: Credulous())
    player = Player(grounding={"source": "model", "model": "any"})
    [closed] = [atom for atom in player.belief if atom[:2] == (player.things["axe"], "closed")]
    assert (closed.value, closed.confidence, closed.source) == (1, pytest.approx(0.7), Source.MODEL)
    assert "open(axe)" in player.open
    assert "open(axe)" not in Player().open


def test_a_small_run_reports_each_task(workdir):
    from pipeline.cli import main

    cheaper = ["env.text.encoder=hashed", "checks.deterministic=false", "checks.steps=30", "collect.episodes=6"]
    assert main(["run", "experiment=scienceworld", "effort=smoke", "env.max_steps=10", *cheaper]) == 0
    metrics = json.loads(Path("outputs/scienceworld/metrics.json").read_text())
    assert metrics["expert"]["success_rate"] == 1
    assert all(0 <= metrics["ppo"][f"score_{task}"] <= 100 for task in SIX)
