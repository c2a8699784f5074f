"""`maskwright tournament` and `maskwright play`."""

import io
import json

import pytest
from mlflow import MlflowClient

import maskwright
from pipeline.cli import main
from pipeline.envs.external import wrap
from pipeline.errors import InputError
from tests.games import toys
from tests.games.conftest import FAST
from tests.games.test_opponents import PERFECT
from tests.games.test_tree_search import untrained


def test_the_command_rates_policies_checkpoints_and_functions(nim_run, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    checkpoint, last = f"{nim_run}/checkpoint.ckpt", f"{nim_run}/last_policy"
    players = [checkpoint, last, PERFECT, "random", f"{last}@30"]
    assert main(["tournament", *players, "evaluation.episodes=12", f"out_dir={tmp_path}/out"]) == 0
    results = json.loads((tmp_path / "out/tournament.json").read_text())
    assert results["opening_moves"] == 1
    assert len(results["matches"]) == 10
    assert results["matches"][0]["outcome"]["mean"] == 0.5  # the last checkpoint is the last policy
    assert set(results["ratings"]) == set(players)
    assert PERFECT in (tmp_path / "out/tournament.html").read_text()
    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    (run,) = client.search_runs([client.get_experiment_by_name("maskwright").experiment_id])
    ratings = [value for key, value in sorted(run.data.metrics.items()) if key.endswith(".rating")]
    assert ratings == pytest.approx([row["rating"] for row in results["ratings"].values()])


def test_python_takes_objects_ranks_them_and_keeps_their_labels_as_text(nim_run, tmp_path):
    policy = maskwright.load_policy(nim_run / "policy")
    players = {"<b>sloppy": "random", "perfect": lambda seen, mask: toys.perfect_nim(seen, mask), "ours": policy}
    config = FAST | {"evaluation.openings": False}
    for _ in range(2):  # its own files may be replaced
        results = maskwright.tournament(players, toys.Nim, 40, config=config, out_dir=tmp_path, verbose=False)
    assert results["ratings"]["perfect"]["ci_low"] > results["ratings"]["<b>sloppy"]["ci_high"]
    assert "<b>sloppy" not in (tmp_path / "tournament.html").read_text()
    (tmp_path / "tournament.json").write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        maskwright.tournament(players, toys.Nim, 4, out_dir=tmp_path, verbose=False)


def test_with_four_seats_each_pair_plays_both_ways():
    players = ["scripted", "random", toys.first_legal]
    results = maskwright.tournament(players, "mahjong", 8, config=FAST, verbose=False)
    assert len(results["matches"]) == 6
    assert not results["opening_moves"]
    assert next(iter(results["ratings"])) == "scripted"


@pytest.mark.parametrize(
    ("players", "env", "message"),
    [(["random", "random"], toys.Nim, "2 to 64 different players, got 1"), (["random", "expert"], "Taxi", "rivals")],
)
def test_a_tournament_that_cannot_be_held_is_refused(players, env, message):
    with pytest.raises(InputError, match=message):
        maskwright.tournament(players, env, verbose=False)


def play(monkeypatch, capsys, typed, *arguments):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    assert main(["play", *arguments]) == 0
    return capsys.readouterr().out


def test_a_person_gets_advice_is_corrected_and_wins(nim_run, monkeypatch, capsys):
    shown = play(
        monkeypatch, capsys, "?\n7\n0\n" + "2\n1\n0\n" * 3, f"policy={nim_run}/policy", "search.simulations=300"
    )
    assert "9 stones" in shown
    assert "Search would play 0." in shown
    assert "'7' is not a move" in shown
    assert "second plays" in shown
    assert "The end. Scores: first" in shown


def test_play_says_how_to_ask_for_search(nim_run, capsys):
    assert main(["play", f"policy={nim_run}/policy@8"]) == 2
    assert "search.simulations=8" in capsys.readouterr().err


def test_a_board_without_a_text_rendering_is_drawn(tmp_path, monkeypatch, capsys):
    untrained(wrap("tictactoe_v3")).save(tmp_path / "policy")
    shown = play(monkeypatch, capsys, "4\nquit\n", f"policy={tmp_path}/policy")
    assert "0 1 2\n3 4 5\n6 7 8\n" in shown
    assert " X " in shown
    assert "You left the game." in shown


def test_a_game_that_may_hide_things_shows_only_the_persons_observation(tmp_path, monkeypatch, capsys):
    untrained(wrap("tests.games.toys:Nim")).save(tmp_path / "policy")
    shown = play(monkeypatch, capsys, "", f"policy={tmp_path}/policy", "seat=1")
    assert "first has moved." in shown
    assert "observation: [" in shown
    assert "stones" not in shown
