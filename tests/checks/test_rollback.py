from dataclasses import replace

import pytest

from pipeline.actions.picks import CandidateIndex
from pipeline.checks.rollback import check_rollback
from pipeline.envs.external import wrap
from pipeline.envs.views import SingleGame
from pipeline.games.city import City
from pipeline.games.city.settings import CitySettings
from pipeline.learn import ppo, rollout
from pipeline.policy.settings import MultiActionSettings
from tests.checks.faulty import HugeReward
from tests.checks.flock import Flock

CHECKS = ("off_is_plain_ppo", "off_ignores_settings", "one_pick_is_off", "picks_one_by_one")


def statuses(environment=None, **options):
    verdicts = check_rollback(environment or City(CitySettings()), **options).verdicts
    assert tuple(verdict.name for verdict in verdicts) == CHECKS
    return {verdict.name: verdict.status for verdict in verdicts}


def failed(environment=None):
    return [name for name, status in statuses(environment).items() if status == "failed"]


@pytest.mark.parametrize("settings", [CitySettings(), CitySettings(spacing=4.0, same_month=True, reward="cash_flow")])
def test_all_four_pass_on_the_city(settings):
    assert set(statuses(City(settings)).values()) == {"passed"}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("examples.knapsack:Knapsack", ["passed"] * 4),
        ("tictactoe_v3", ["passed"] * 3 + ["skipped"]),
        ("CartPole-v1", ["passed"] * 3 + ["skipped"]),
        ("sb3_contrib.common.envs:InvalidActionEnvMultiDiscrete", ["skipped"] * 4),
    ],
)
def test_users_environments_pass_or_are_skipped(source, expected):
    assert list(statuses(wrap(source)).values()) == expected


@pytest.mark.parametrize("agents", [33, 200])
def test_any_number_of_agents_is_compared(agents):
    assert list(statuses(wrap(lambda: Flock(agents))).values()) == ["passed"] * 3 + ["skipped"]


def test_agents_whose_episodes_are_truncated_are_compared():
    assert list(statuses(wrap(lambda: Flock(3, truncates=True))).values()) == ["passed"] * 3 + ["skipped"]


def test_truncated_states_with_points_are_compared():
    assert failed(wrap("examples.knapsack:Knapsack", max_episode_steps=2)) == []


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_tiny_and_large_rewards_are_compared(scale):
    assert failed(wrap(lambda: HugeReward(scale))) == []


def test_the_waiver_skips_what_needs_two_equal_runs():
    assert list(statuses(deterministic=False).values()) == ["skipped", "skipped", "passed", "skipped"]


def test_a_wrong_advantage_is_caught(monkeypatch):
    right = rollout.estimate_advantages
    monkeypatch.setattr(rollout, "estimate_advantages", lambda line, gamma, _: right(line, gamma, 1.0))
    assert failed() == ["off_is_plain_ppo"]


def test_a_loss_that_never_clips_is_caught(monkeypatch):
    monkeypatch.setattr(ppo, "clipped_surrogate_loss", lambda ratio, advantages, _: -(ratio * advantages).mean())
    assert failed() == ["off_is_plain_ppo"]


@pytest.mark.parametrize("key", ["stop_bias", "candidate_topP", "entropy_weights", "min_actions_per_step"])
def test_a_setting_that_leaks_through_the_switch_is_caught(monkeypatch, key):
    right = MultiActionSettings.effective
    monkeypatch.setattr(
        MultiActionSettings, "effective", lambda self: replace(right(self), **{key: getattr(self, key)})
    )
    assert failed() == ["off_ignores_settings"]


def test_a_bias_that_only_the_multi_action_path_has_is_caught(monkeypatch):
    right = MultiActionSettings.effective
    monkeypatch.setattr(
        MultiActionSettings, "effective", lambda self: replace(right(self), stop_bias=0.1 * self.enabled)
    )
    assert failed() == ["one_pick_is_off"]


def test_income_paid_for_each_pick_is_caught():
    from examples.knapsack import Knapsack

    class PaidPerPick(Knapsack):
        def step(self, action):
            observation, reward, *rest = super().step(action)
            return observation, reward + 0.5 * len(action), *rest

    assert failed(wrap(PaidPerPick)) == ["picks_one_by_one"]


def test_legacy_ids_that_are_off_by_one_are_caught(monkeypatch):
    monkeypatch.setattr(CandidateIndex, "to_atomic", lambda self, number: self.pairs[number - 1])
    assert failed() == ["picks_one_by_one"]


def pick_order(environment):
    return check_rollback(environment).verdicts[-1]


def test_a_view_that_counts_ids_in_another_order_is_caught(monkeypatch):
    def backwards(game):
        offered = CandidateIndex.from_mask(game.mask)
        return CandidateIndex(offered.points[::-1], offered.types_per_point[::-1])

    monkeypatch.setattr(SingleGame, "candidates", property(backwards))
    verdict = pick_order(City(CitySettings()))
    assert verdict.status == "failed"
    assert "given as legacy ids" in verdict.detail


def test_legacy_ids_are_not_vouched_for_where_the_environment_takes_none():
    assert "Legacy ids are skipped" in pick_order(wrap("examples.knapsack:Knapsack")).detail
