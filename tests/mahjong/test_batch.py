"""The batch contract, and the settings."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from pipeline.envs.loading import load_environment
from pipeline.errors import IllegalActionError, InputError
from pipeline.games.mahjong import Mahjong, MahjongSettings
from pipeline.games.mahjong.batch import as_picks
from pipeline.parsing import plain
from tests.mahjong.driving import dealt, in_play, mixed_actions, play_out

ROOT = Path(__file__).parents[2]
CLASS = {"class": "pipeline.games.mahjong:Mahjong"}


def test_the_yaml_holds_every_default():
    assert yaml.safe_load((ROOT / "conf/env/mahjong.yaml").read_text()) == CLASS | plain(MahjongSettings())


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"layout": 146}, "145 or 211"),
        ({"training_phase": 0}, "training_phase"),
        ({"curriculum": True, "training_phase": 1}, "curriculum"),
        ({"rules": {"payment_cap": 600}}, "all_capped_payment"),
        ({"rules": {"wall_reserve": 82}}, "at most 80"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        load_environment(CLASS | settings)


def test_the_seed_alone_decides_the_deal():
    batch = dealt(40)
    assert set(batch.games["dealer"]) == {0, 1, 2, 3}
    assert len({wall.tobytes() for wall in batch.games["wall"]}) == 40
    list(play_out(batch, np.random.default_rng(0), 0))
    batch.reset(np.array([3]), np.array([7]))
    assert batch.games[3] == dealt(1, 7).games[0]


@pytest.mark.parametrize("decision", [[(0, 144)], [(0, 145)], [(0, -5)], [(-1, -1)], [(1, None)], [(0, None)] * 2])
def test_an_illegal_pick_raises_and_changes_no_row(decision):
    batch = dealt(3)
    actions = mixed_actions(batch, np.random.default_rng(0), 1)
    before = batch.games.copy()
    picks = np.concatenate([as_picks(actions), np.full((3, 1, 2), -1)], axis=1)
    picks[2, : len(decision)] = [(point, actions[2] if atype is None else atype) for point, atype in decision]
    with pytest.raises(IllegalActionError, match=r"row 2.*Legal now"):
        batch.step(picks)
    assert (batch.games == before).all()


def test_rewards_come_once_and_finished_rows_sit_out():
    batch = dealt(32, reward_scale=50)
    rng = np.random.default_rng(0)
    total = 0
    while (live := in_play(batch)).any():
        timestep = batch.observe()
        assert not timestep.action_mask.legal[~live].any()
        step_result = batch.step(as_picks(mixed_actions(batch, rng, 1)))
        assert not step_result.rewards[~step_result.terminated].any()
        assert (step_result.duration == live).all()
        total += step_result.rewards
    assert total * 50 == pytest.approx(batch.results(np.arange(32)).scores)


def test_the_metrics_add_up():
    batch = dealt(300)
    list(play_out(batch, np.random.default_rng(0), 0.8))
    results = batch.results(np.arange(300))
    summary = Mahjong(MahjongSettings()).aggregate_metrics(results.metrics)
    assert ((results.scores > 0) == results.metrics["win"]).all()
    assert 4 * summary["win_rate"] + summary["draw_rate"] == pytest.approx(1)
    assert summary["deal_in_rate"] == pytest.approx(summary["win_rate"] * (1 - summary["self_draw_share"]))
    assert 0 < summary["kong_bloom_share"] <= summary["big_win_share"] < 1


def test_frames_are_small_and_show_the_result():
    batch = dealt(1)
    frames = [batch.draw(0) for _ in play_out(batch, np.random.default_rng(0), 1)]
    assert len(set(frames)) == len(frames)
    assert max(map(len, frames)) < 16_000
    assert f"Seat {batch.games['winner'][0]} wins" in batch.draw(0)


def test_the_simulator_needs_no_framework():
    code = "import sys; from pipeline.games.mahjong import Mahjong; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True)
    assert not {"torch", "gymnasium", "pettingzoo", "rich"}.intersection(loaded.stdout.split())
