import subprocess
import sys
import warnings

import numpy as np
import pytest

from benchmarks.nethack_soak import soak
from pipeline.actions.constraints import PickRules
from pipeline.errors import InputError
from pipeline.evaluation.matches import play_match
from pipeline.evaluation.players import ExpertPlayer
from pipeline.evaluation.seeds import validation_seeds
from pipeline.games.nethack import NetHack, NetHackKeyboard
from pipeline.games.nethack.items import read_item
from pipeline.games.nethack.keyboard import KEYBOARD
from pipeline.games.nethack.settings import NetHackSettings
from pipeline.games.nethack.tasks import SUITE
from pipeline.games.nethack.terminal import Terminal
from tests.nethack.levels import ROW, level, thing
from tests.workflow.runs import read, run


def expert_metrics(episodes, **settings):
    environment = NetHack(NetHackSettings(**settings))
    with environment.make(3) as env:
        player = ExpertPlayer(env, "scripted", PickRules.of(env.spec.actions))
        match = play_match(env, player, validation_seeds(episodes))
    assert match.illegal_actions == 0
    return environment.aggregate_metrics(match.metrics)


def test_the_layout_has_26_execute_actions_18_queries_and_12_macros():
    assert [segment.size for segment in NetHack(NetHackSettings()).spec.actions.layout.segments] == [26, 18, 12]


def test_the_suite_goes_by_its_own_name_and_shares_its_policies_with_the_full_game():
    suite = NetHackSettings(tasks=tuple(SUITE))
    mixed = NetHackSettings(tasks=("LockedDoor", "NetHack"))
    small = NetHack(suite).spec
    full = NetHack(mixed).spec
    assert (small.name, full.name, NetHackKeyboard(suite).spec.name) == ("minihack", "nethack", "minihack_keyboard")
    assert (small.actions, small.observations) == (full.actions, full.observations)


def test_random_play_leaves_no_prompt_open_and_is_seldom_refused():
    found = soak(8_000)
    assert found.faults == []
    assert found.refused.total() < 0.05 * found.tried.total()


def test_the_expert_solves_the_suite_and_needs_its_queries():
    metrics = expert_metrics(54, tasks=tuple(SUITE))
    assert metrics["success_rate"] > 0.9
    assert 0 < metrics["query_share"] < 0.2


def test_the_expert_reaches_level_5():
    metrics = expert_metrics(6, max_steps=3_000)
    assert metrics["success_rate"] > 0.6
    assert metrics["depth"] > 4


@pytest.mark.parametrize("task", SUITE)
def test_minihack_itself_calls_our_keys_a_win(task, monkeypatch):
    """Its own environment, given the same keys, judges the episode and keeps the step limit."""
    import gymnasium
    from nle import nethack

    keys = []
    press = Terminal.press
    with NetHack(NetHackSettings(tasks=(task,))).make(1) as env:
        env.reset(ROW, np.array([7]))
        monkeypatch.setattr(Terminal, "press", lambda terminal, key: (keys.append(ord(key)), press(terminal, key)))
        while not env.step(env.expert("scripted", ROW, None)).done[0]:
            pass
        assert env.results(ROW).scores.item() == 1

    keyboard = (*range(256), nethack.Command.APPLY)
    with warnings.catch_warnings(action="ignore"):
        options = {"actions": keyboard, "allow_all_modes": True, "allow_all_yn_questions": True, "fix_moon_phase": True}
        theirs = gymnasium.make(f"MiniHack-{task}-v0", **options).unwrapped
    theirs.key_in_inventory = lambda name: None  # KeyRoom would otherwise type the unlocking keys a second time
    theirs.seed(7, 7, False)
    theirs.reset()
    for key in keys:
        *_, done, _, info = theirs.step(key)
        if done:
            break
    theirs.close()
    assert info["end_status"] == theirs.StepStatus.TASK_SUCCESSFUL


def test_the_gate_in_the_real_game(play):
    player = play(level(thing("%", "pear")), belief={})
    assert player.masked("explore_room")
    assert player.masked("pickup")  # until it is known that there is room
    player.do("inventory")
    assert not player.masked("explore_room")
    assert player.masked("attributes")
    assert player.until(lambda: not player.masked("inventory"), "search", "at length", tries=60)
    assert 400 < player.belief.now < 500


def test_the_keyboard_baseline_plays_the_same_level(tmp_path):
    path = tmp_path / "stairs.des"
    path.write_text(level("STAIR:(3,2),down"))
    with NetHackKeyboard(NetHackSettings(tasks=(str(path),), target_depth=2)).make(1) as env:
        env.reset(ROW, np.array([1]))
        before = env.observe().observation.features.copy()
        step_results = [env.step(np.array([[[0, KEYBOARD.index(ord(key))]]])) for key in "l>"]
        assert [step_result.terminated[0] for step_result in step_results] == [False, True]
        assert env.results(ROW).metrics["success_rate"].item() == 1
        assert not np.array_equal(before, env.observe().observation.features)


@pytest.mark.parametrize(
    ("words", "name", "facts"),
    [
        ("3 uncursed potions of healing", "potion of healing", {"count": 3}),
        ("a cursed -1 pair of leather gloves (being worn)", "leather gloves", {"cursed": True, "worn": True}),
        ("11 +2 daggers (in quiver)", "dagger", {"quivered": True}),
        ("2 scrolls labeled ELBIB YLOH", "scroll labeled ELBIB YLOH", {"count": 2}),
        ("a key named The Master Key of Thievery", "key", {}),
        ("a wand of striking (0:0)", "wand of striking", {"empty": True}),
        ("2 partly eaten lichen corpses", "lichen corpse", {}),
        ("a pear (unpaid, 12 zorkmids)", "pear", {"price": 12}),
    ],
)
def test_items_are_read(words, name, facts):
    item = read_item(words)
    assert item.sort.name == name
    assert vars(item) | facts == vars(item)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tasks": ("Corridor-r3",)}, "Did you mean Corridor-R3"),
        ({"tasks": ("missing.des",)}, "does not exist"),
        ({"tasks": ()}, "one task or more"),
        ({"character": "monk"}, "must look like"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        NetHack(NetHackSettings(**settings))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (level("NONSENSE").encode(), "did not compile: line 13"),
        (level().replace("mylevel", "other").encode(), 'called "mylevel"'),
        (b"", "did not compile"),
        (level().encode("utf-16"), "not UTF-8"),
    ],
    ids=["syntax", "name", "empty", "utf-16"],
)
def test_a_faulty_level_is_refused_before_any_play(tmp_path, data, message):
    (tmp_path / "level.des").write_bytes(data)
    with pytest.raises(InputError, match=message):
        NetHack(NetHackSettings(tasks=(str(tmp_path / "level.des"),)))


def test_a_level_saved_on_windows_plays_the_same(play, tmp_path):
    path = tmp_path / "Saved.DES"
    path.write_bytes(level("STAIR:(3,2),down").replace("\n", "\r\n").encode("utf-8-sig"))
    assert play(str(path)).shown(1) == ">"


def test_without_the_extra_the_experiment_says_what_to_install(workdir):
    code = "import sys; sys.modules['nle'] = None; from pipeline.cli import main; sys.exit(main(sys.argv[1:]))"
    done = subprocess.run([sys.executable, "-c", code, "check", "experiment=minihack"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "[nethack]" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_run_reports_the_belief(workdir):
    assert run("experiment=minihack", "collect.episodes=18", "evaluation.episodes=9", charts=True) == 0
    metrics = read("outputs/minihack/metrics.json")
    assert metrics["illegal_actions"] == 0
    assert metrics["expert"]["success_rate"] > metrics["random"]["success_rate"]
    assert {"query_share", "execute_offered", "query_offered", "macro_offered", "depth"} <= set(metrics["ppo"])
    page = (workdir / "outputs/minihack/report.html").read_text()
    assert all(words in page for words in ("Query weight", "Query share", "masked, and why", "confidence", "Dlvl:1"))
