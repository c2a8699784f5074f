import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.axes import Axes

from pipeline.actions.constraints import ActionMask
from pipeline.actions.layout import ActionLayout, ActionSpec, Segment
from pipeline.evaluation.matches import MIX_STEPS, play_match
from pipeline.evaluation.players import Player
from pipeline.report.charts import mix_chart
from pipeline.report.origins import Origin
from pipeline.report.page import Content, render_report
from pipeline.report.wording import findings_in_words
from tests.learn.toys import Treadmill


def between(low, high):
    return {"mean": (low + high) / 2, "ci_low": low, "ci_high": high}


@pytest.mark.parametrize(("high", "trails"), [(-6, True), (-4, False), (9, False)])
def test_ppo_trails_random_play_only_where_the_intervals_are_apart(high, trails):
    metrics = {"random": between(-5, -3), "ppo": between(high - 2, high), "illegal_actions": 0}
    assert any("PPO trails random play" in sentence for sentence in findings_in_words(metrics)) == trails


def test_a_clone_evaluated_alone_gets_no_verdict_on_ppo():
    metrics = {"random": between(-5, -3), "bc": between(-9, -8), "illegal_actions": 0}
    assert findings_in_words(metrics) == ["Illegal actions: 0."]


@pytest.mark.parametrize(("rows", "shown"), [(30, 30), (MIX_STEPS, MIX_STEPS - 1)])
def test_the_action_mix_leaves_out_the_row_that_sums_all_late_steps(monkeypatch, rows, shown):
    drawn, stairs = [], Axes.stairs

    def noting(axes, heights, *arguments, **options):
        drawn.append(heights.tolist())
        return stairs(axes, heights, *arguments, **options)

    monkeypatch.setattr(Axes, "stairs", noting)
    mix = np.ones((rows, 2))
    mix[MIX_STEPS - 1 :] = 5_000
    mix_chart(ActionLayout((Segment("left"), Segment("right"))), {"ppo": mix})
    assert drawn == [[1] * shown, [2] * shown]


RUN = {"stage": "ppo", "figures": {"best_step": 40, "steps": 90}}


@pytest.mark.parametrize(
    ("training", "folder", "label", "words"),
    [
        (RUN | {"checkpoint": "best"}, "last_policy", "PPO", "the best on validation seeds, from step 40"),
        (RUN | {"checkpoint": "last"}, "copy", "PPO, last", "the last checkpoint, from step 90"),
        (RUN | {"checkpoint": "last", "migration": {}}, "copy", "PPO, last, migrated", "a migrated copy"),
        (RUN, "last_policy", "PPO, last", "the last checkpoint"),
        (RUN, "policy", "PPO", "the best on validation seeds"),
        (RUN, "elsewhere/policy", "PPO", "does not say from which checkpoint"),
        ({"stage": "bc"}, "clone", "Clone", "the clone"),
    ],
)
def test_a_policy_is_described_as_what_it_is(tmp_path, training, folder, label, words):
    for name in ("policy", "last_policy"):
        (tmp_path / name).mkdir()
    origin = Origin.of(training, tmp_path / folder)
    metrics = {training["stage"]: between(1, 2) | training.get("figures", {}), "illegal_actions": 0}
    closing = " ".join(findings_in_words(metrics, origin))
    assert origin.labels[training["stage"]] == label
    assert words in closing
    assert ("best" in closing) == ("best" in words)


@pytest.mark.parametrize("rejected", [0, 3])
def test_a_run_with_no_mask_says_so_in_place_of_a_count_of_illegal_actions(rejected):
    closing = " ".join(findings_in_words({"random": between(1, 2), "illegal_actions": rejected}, masked=False))
    assert "no action mask" in closing
    assert "Illegal actions" not in closing
    assert ("rejected: 3" in closing) == bool(rejected)


def test_the_report_of_the_checks_alone_says_that_there_is_no_mask():
    config = {"experiment": "gym", "effort": "smoke", "seed": 0}
    assert "no action mask" in render_report(Content(Treadmill.spec, config, {}, {}, {}, {}, None, masked=False))


class Wide(Treadmill):
    actions = 200_000

    def __init__(self):
        super().__init__(1)
        segments = (Segment("move", tuple(map(str, range(self.actions - 1)))), Segment("wait"))
        self.spec = replace(self.spec, actions=ActionSpec(ActionLayout(segments)))

    def observe(self):
        return replace(super().observe(), action_mask=ActionMask(np.ones((1, 1, self.actions), bool)))


class Waiting(Player):
    def act(self, timestep, rows):
        return np.array([[[0, Wide.actions - 1]]])


def test_the_action_mix_takes_no_memory_for_each_step_of_each_action():
    env = Wide()
    tracemalloc.start()
    match = play_match(env, Waiting(env), np.arange(2))
    chart = mix_chart(env.spec.actions.layout, {"ppo": match.mix / match.episodes})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert match.mix[:, [Wide.actions - 1]].toarray().ravel().tolist() == [2] * 8
    assert "wait" in chart
    assert peak < MIX_STEPS * Wide.actions * 8 / 10
