"""The extended belief, in the real game: on levels made for one test, on the hard suite and in whole games."""

import numpy as np
import pytest
from nle import nethack

from pipeline.checks.regression import RegressionSettings, check_regression
from pipeline.composition import compose_config
from pipeline.envs.contract import SEED_BLOCK
from pipeline.envs.loading import load_environment
from pipeline.games.nethack import ExtendedNetHack, NetHack
from pipeline.games.nethack.extended.hero import FRESH_FOR
from pipeline.games.nethack.extended.splits import first_map
from pipeline.games.nethack.tasks import HARD_SUITE
from tests.nethack.levels import MONK, ROOM, ROW, level, monster, thing
from tests.workflow.runs import read, run

MINES = 2
LAVA = ["-------------", *["|...L.......|"] * 3, "-------------"]


def environment(experiment, *overrides):
    return load_environment(compose_config([f"experiment={experiment}", *overrides]).env)


def expert_plays(episode, seed):
    """Yields after each decision."""
    episode.begin(seed)
    while not (episode.game.over or episode.out_of_steps):
        episode.play(episode.game.advise(episode.gate))
        yield


@pytest.fixture
def extended(play):
    def make(*features, character=MONK, plan=ROOM, **settings):
        player = play(level(*features, plan=plan), character, kind=ExtendedNetHack, **settings)
        player.do("inventory")
        return player

    return make


def test_the_actions_are_the_same_56():
    assert environment("nethack_score").spec.actions == environment("nethack").spec.actions


@pytest.mark.parametrize("experiment", ["minihack", "nethack", "minihack_hard", "nethack_score"])
def test_the_masks_keep_to_the_shipped_baseline(experiment):
    verdicts = check_regression(environment(experiment), RegressionSettings()).verdicts
    assert [(verdict.name, verdict.status) for verdict in verdicts[:2]] == [("layout", "passed"), ("masks", "passed")]


def test_a_users_own_hypergraph_is_not_held_to_the_shipped_baseline():
    assert environment("minihack", f"env.belief.hypergraph={NetHack.hypergraph}").mask_baseline is None


@pytest.mark.parametrize(("experiment", "least"), [("minihack", 0.9), ("minihack_hard", 0.7)])
def test_the_expert_solves_a_suite_without_false_conflicts(experiment, least):
    episode = environment(experiment).make_episode()
    conflicted = []
    successes = []
    for seed in range(SEED_BLOCK, SEED_BLOCK + 30):
        conflicted += [episode.belief.value(0, "conflicted") for _ in expert_plays(episode, seed)]
        successes.append(episode.game.ending().success)
    assert np.mean(successes) >= least
    assert np.mean(conflicted) < 0.01


def test_no_opening_map_is_in_two_splits():
    """This task has only 25 of them, so plain seeds would share most."""
    task = "LavaCross-Levitate-Ring-Inv-Full"
    assert task in HARD_SUITE
    episode = environment("minihack_hard", f"env.tasks=[{task}]").make_episode()
    maps = [set(), set(), set()]
    for block, found in enumerate(maps):
        for seed in range(block * SEED_BLOCK, block * SEED_BLOCK + 20):
            episode.begin(seed)
            found.add(first_map(episode.game.hero.terminal))
    assert len(set.union(*maps)) == sum(map(len, maps)) > 6


def test_only_looking_shows_whether_an_engraving_is_whole(extended):
    player = extended(belief={"gate": True})
    readings = set()
    for _ in range(25):
        assert player.masked("look")
        player.do("engrave")
        assert player.masked("recover_hp")
        player.do("look")
        assert player.believes("here", "warded") == ('"Elbereth"' in player.said)
        readings.add(player.believes("here", "warded"))
    assert readings == {0, 1}


def kill_the_lichen(extended):
    for seed in range(30):
        player = extended(monster("F", "lichen"), seed=seed)
        assert player.until(lambda: player.masked("fight"), "fight")  # noqa: B023
        if player.shown(1) == "%":
            return player
    raise AssertionError("no lichen left a corpse")


def test_a_fresh_corpse_is_eaten_from_the_floor(extended):
    player = kill_the_lichen(extended)
    player.do("recover_hp", "meal")
    assert "lichen corpse" in player.said
    assert player.believes("self", "ate")
    assert player.masked("recover_hp", "meal")


def test_a_corpse_is_no_meal_once_it_is_old_or_if_its_age_is_unknown(extended):
    player = kill_the_lichen(extended)
    killed = player.turn
    assert player.until(lambda: player.turn > killed + FRESH_FOR, "search", "at length")
    assert player.masked("recover_hp", "meal")
    assert extended('OBJECT:(\'%\',"corpse"),(3,2),montype:"lichen"').masked("recover_hp", "meal")


def test_a_wand_is_known_by_what_it_did_and_then_by_name(extended):
    player = extended(thing("/", "cold", 3, 2), "STAIR:(10,2),down", plan=LAVA)
    player.do("explore_room", "item")
    if not player.masked("pickup"):
        player.do("pickup")
    assert not player.believes("*wand", "freezing")
    assert player.believes("east", "crossing")
    player.do("zap", "*wand", "east")
    assert player.believes("*wand", "freezing")
    assert player.believes("level", "stairs_reachable")
    player.do("known")
    assert player.believes("wand of cold", "identified")


def test_the_expert_floats_over_lava_and_takes_the_ring_off_to_go_down(tmp_path):
    path = tmp_path / "ring.des"
    path.write_text(level(thing("=", "levitation", 3, 2), "STAIR:(10,2),down", plan=LAVA))
    settings = (f"env.tasks=['{path}']", "env.objective=depth", "env.target_depth=2", "env.max_steps=100")
    episode = environment("minihack_hard", *settings).make_episode()
    list(expert_plays(episode, 1))
    assert episode.game.ending().success


def test_a_far_stronger_monster_is_told_from_a_weak_one(extended):
    player = extended(monster("H", "minotaur", 3, 2), monster(":", "newt", 1, 2))
    assert [player.believes(way, "target_deadly") for way in ("east", "west")] == [1, 0]
    assert player.believes("east", "strongest")
    assert player.believes("self", "exposed")


def test_a_hunted_hero_knows_which_steps_the_pursuer_could_answer(extended):
    player = extended(monster("H", "minotaur", 4, 2), "STAIR:(1,1),down")
    ways = ("east", "north-east", "north", "west", "north-west")
    assert player.believes("self", "hunted")
    assert not player.believes("self", "pursuer_shoots")
    assert [player.believes(way, "in_reach") for way in ways] == [1, 1, 0, 0, 0]
    assert [player.believes(way, "away") for way in ways] == [0, 0, 0, 1, 1]
    assert [player.believes(way, "onward") for way in ways] == [0, 0, 0, 0, 1]
    assert not extended(monster(":", "newt", 4, 2)).believes("east", "in_reach")


def test_a_dragon_could_breathe_along_the_line_that_its_next_step_opens(extended):
    hall = [ROOM[0], *[ROOM[1]] * 5, ROOM[0]]
    player = extended(monster("D", "red dragon", 7, 4), plan=hall)
    assert player.believes("self", "pursuer_shoots")
    assert [player.believes(way, "in_line") for way in ("south", "west", "north")] == [1, 0, 0]


def test_conduct_tells_which_vows_are_kept(extended):
    player = extended(thing("%", "meatball"))
    player.do("conduct")
    assert player.believes("self", "vegetarian")
    player.do("pickup")
    player.do("eat", "meatball")
    player.do("conduct")
    assert (player.believes("self", "vegetarian"), player.believes("self", "atheist")) == (0, 1)


def test_a_whole_game_is_scored_by_the_game_and_names_the_cause_of_death():
    episode = environment("nethack_score").make_episode()
    mines = set()
    for _ in expert_plays(episode, SEED_BLOCK + 10):
        hero = episode.game.hero
        if episode.belief.value(hero.level, "charted"):
            mines.add((episode.belief.value(hero.level, "mines"), hero.status(nethack.NLE_BL_DNUM) == MINES))
    ending = episode.game.ending()
    assert mines <= {(0, False), (1, True)}
    assert ending.score == ending.metrics["game_score"] > 300
    assert hero.terminal.cause_of_death()
    assert sum(value for name, value in ending.metrics.items() if name.startswith("death_rate_")) == 1


def test_each_death_in_one_terminal_has_its_own_cause(extended):
    player = extended(monster("H", "minotaur"), monster("D", "red dragon", 1, 2))
    causes = set()
    for seed, way in enumerate(["east", "west"] * 2):
        player.env.reset(ROW, np.array([seed]))
        assert player.until(lambda: player.episode.game.over, "fight", way)
        causes.add(player.episode.game.hero.terminal.cause_of_death())
    assert causes == {"killed by a minotaur", "killed by a red dragon"}


def test_a_run_for_score_reports_the_median(workdir):
    assert run("experiment=nethack_score", "env.max_steps=200") == 0
    assert read("outputs/nethack_score/metrics.json")["expert"]["median_game_score"] > 0
