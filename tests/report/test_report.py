import numpy as np
import pytest
from matplotlib.axes import Axes

from pipeline.actions.layout import ActionLayout, Segment
from pipeline.evaluation.matches import MIX_STEPS
from pipeline.report.charts import mix_chart
from pipeline.report.wording import findings_in_words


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
