"""The interface of experiment=scienceworld_all, against the real simulator."""

import numpy as np
import pytest
from scienceworld import ScienceWorldEnv

from pipeline.checks.regression import check_regression
from pipeline.checks.settings import RegressionSettings
from pipeline.composition import compose_config
from pipeline.envs.loading import load_environment
from pipeline.games.scienceworld import FullScienceWorld
from pipeline.games.scienceworld.full.episode import MOST_DIGS, MOST_REPEATS
from pipeline.games.scienceworld.full.task_text import TaskText
from pipeline.games.scienceworld.simulator import Simulator, World
from tests.scienceworld.house import ROW, Credulous, FullPlayer, environment

MEASURING = ("travel(kitchen)", "pick_up(thermometer)", "focus(thermometer)", "focus(gallium)")


@pytest.fixture(scope="module", autouse=True)
def simulator(cache):
    return Simulator.shared()


@pytest.mark.parametrize(
    ("task", "number", "needed"),
    [
        ("boil", 7, "load(metal pot, blast furnace)"),  # the stove is broken
        ("freeze", 2, "fill(metal pot, sink)"),  # and here the kitchen's sink
        ("power-component-renewable-vs-nonrenewable-energy", 2, "connect(red light bulb, wind generator)"),
        ("chemistry-mix", 1, "read(recipe titled instructions to make soapy water)"),
        ("identify-life-stages-1", 3, "focus(juvenile beaver)"),
    ],
)
def test_the_gold_path_reaches_full_score_through_the_mask(task, number, needed):
    player = FullPlayer(task, number)
    assert needed in player.follow_expert()
    assert (player.game.ending().score, player.episode.refusals) == (100, 0)


def test_an_episode_is_commands_that_score_the_same_in_the_packages_own_class(monkeypatch):
    sent = []
    step = World.step
    monkeypatch.setattr(World, "step", lambda world, command: (sent.append(command), step(world, command))[1])
    player = FullPlayer("measure-melting-point-known-substance", 109)
    played = player.follow_expert()
    assert {"measure(thermometer, liquid gallium)", "watch"} <= set(played)
    assert player.belief.now == len(sent), "queries and the links of macros count toward the limit"
    stock = ScienceWorldEnv()
    try:
        stock.load("measure-melting-point-known-substance", 109, "easy")
        for command in sent:
            stock.server.step(command)
        assert round(100 * stock.server.getScore()) == player.game.ending().score == 100
    finally:
        stock.close()


def test_a_reading_is_asked_for_when_unsure_and_then_opens_the_macros():
    player = FullPlayer("measure-melting-point-known-substance", 109)
    player.play(*MEASURING)
    assert ("measure(thermometer, gallium)" in player.open, "watch" in player.open) == (True, False)
    assert player.value("yellow box", "fits") == player.value("orange box", "fits") == 0
    player.play("measure(thermometer, gallium)")
    assert ("measure(thermometer, gallium)" in player.open, "watch" in player.open) == (False, True)
    assert (player.value("yellow box", "fits"), player.value("orange box", "fits")) == (1, -1)


@pytest.mark.parametrize(("number", "conducts"), [(54, True), (225, False)])
def test_a_lamp_shows_whether_the_thing_in_the_circuit_conducts(number, conducts):
    player = FullPlayer("test-conductivity", number)
    while not player.episode.describe(option := player.game.advise(player.gate)).startswith("move"):
        player.take(option)
    assert (player.belief.value(0, "circuit_closed"), player.belief.value(0, "circuit_live")) == (1, conducts)


def test_the_steeper_plane_is_known_only_once_both_are_timed(monkeypatch):
    monkeypatch.setattr(World, "gold_path", lambda _: pytest.fail("only the expert may read a gold path"))
    player = FullPlayer("inclined-plane-determine-angle", 1)
    planes = ("inclined plane b", "inclined plane c")
    player.play("travel(workshop)", "pick_up(steel block)", f"move(steel block, {planes[0]})", "wait_long")
    assert not any(player.value(plane, "fastest") for plane in planes)
    player.play(f"move(steel block, {planes[1]})", "wait_long")
    [fastest] = [plane for plane in planes if player.value(plane, "fastest")]
    player.play(f"focus({fastest})")
    assert player.game.ending().score == 100


def test_the_open_options_do_not_depend_on_the_tasks_text():
    told = FullPlayer("test-conductivity", 54)
    untold = FullPlayer("test-conductivity", 54)
    untold.game.house.task = TaskText("")
    while not told.game.over:
        action = told.episode.describe(told.game.advise(told.gate))
        told.play(action), untold.play(action)
        assert told.open == untold.open


def test_advice_changes_nothing_that_the_policy_sees():
    advised = FullPlayer("use-thermometer", 135)
    alone = FullPlayer("use-thermometer", 135)
    while not advised.game.over:
        option = advised.game.advise(advised.gate)
        assert advised.game.advise(advised.gate) == option
        advised.take(option), alone.take(option)
        for (_, left), (_, right) in zip(advised.env.observe().arrays(), alone.env.observe().arrays(), strict=True):
            assert (left == right).all()


def test_other_rooms_are_remembered_with_fading_confidence():
    player = FullPlayer()
    player.play("travel(kitchen)", "travel(bedroom)", "wait")
    stove = player.things["stove"]
    assert player.belief.confidence(stove, "on") == pytest.approx(0.95**2)
    assert "activate(stove)" not in player.open
    forgetful = FullPlayer(memory=False)
    forgetful.play("travel(kitchen)", "travel(bedroom)")
    assert "stove" not in forgetful.things


def test_without_teleporting_travel_finds_its_way_through_closed_doors():
    player = FullPlayer(simplifications=())
    first = player.play("travel(workshop)").duration[0]
    player.play("travel(foundry)")
    assert player.game.house.room == "foundry"
    again = player.play("travel(workshop)").duration[0]
    assert (player.game.house.room, again) == ("workshop", 4), "by outside, a room next to it, and the hallway"
    assert first > again


def test_an_episode_that_goes_round_in_a_circle_is_cut_short():
    player = FullPlayer("power-component", 0)
    player.play("travel(bedroom)")
    assert [player.play("wait").truncated[0] for _ in range(MOST_REPEATS)] == [False] * (MOST_REPEATS - 1) + [True]


def test_an_episode_that_digs_without_end_is_cut_short():
    player = FullPlayer("grow-plant", 0)
    for room in ("greenhouse", "outside"):
        player.play(f"travel({room})")
        if "pick_up(shovel)" in player.open:
            player.play("pick_up(shovel)")
    ended = [player.play("use(shovel, ground)").truncated[0] for _ in range(MOST_DIGS)]
    assert ended == [False] * (MOST_DIGS - 1) + [True]


def test_a_language_model_can_ground_what_is_stated(monkeypatch):
    monkeypatch.setattr("pipeline.belief.language.grounding.Questioner", lambda _: Credulous())
    player = FullPlayer(grounding={"source": "model", "model": "any"})
    player.play("travel(kitchen)")
    assert "open(chair)" in player.open


def test_the_masks_keep_to_the_shipped_baseline():
    verdicts = check_regression(environment(FullScienceWorld), RegressionSettings()).verdicts
    assert [(verdict.name, verdict.status) for verdict in verdicts[:2]] == [("layout", "passed"), ("masks", "passed")]


def test_the_joint_run_takes_all_thirty_tasks():
    pytest.importorskip("nle")
    config = compose_config(["experiment=joint_all", "env.members.scienceworld.env.text.encoder=hashed"])
    alone = compose_config(["experiment=scienceworld_all", "env.text.encoder=hashed"])
    assert config.env["members"]["scienceworld"]["env"] == alone.env
    joint = load_environment(config.env)
    with joint.make(1) as env:
        names = set()
        for seed in range(14):
            env.reset(ROW, np.array([seed]))
            legal = env.observe().action_mask.legal[0].any(0)
            names |= {joint.spec.actions.layout.names[at] for at in np.flatnonzero(legal)}
    assert "macro:search" in names
