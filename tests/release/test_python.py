"""The Python names of the release's manual, used as it shows them."""

import inspect
from importlib import import_module

import gymnasium
import numpy as np
import pytest

import pipeline
from tests.release.uses import CITY_SETTINGS, SMALL_CHECKS, maskwright

CHECK_KEYS = {
    **{"steps": 100, "episode_steps": 50, "branch_steps": 30, "repeat_steps": 30, "shorten_steps": 30},
    **{"validator_calls": 100, "round_trips": 10, "invariant_states": 10, "instances": 2},
    **{"heuristic_mask": False, "rejection_rate": 0.0, "deterministic": True},
}
CONTRACT = {
    "pipeline.envs.contract:BatchEnv": "reset(rows,seeds) observe() step(picks) results(rows) close()",
    "pipeline.envs.contract:Environment": (
        "make(size,strict) make_unseeded(size) migration(old) under(old) sources() bound(seed) record(seed,picks) "
        "play(advise,seed,seat,record_path) export_plan(seed,picks,folder) digest(figures)"
    ),
    "pipeline.belief.game:Game": (
        "begin(seed) perform(act) ground() text() ending() distance(first,second) advise(gate) screen() close()"
    ),
    "pipeline.belief.environment:BeliefEnvironment": "make_game(belief)",
}
"""The optional methods of a `BatchEnv` are for subclasses to define. `test_commands.py` sees that each is called."""


@pytest.mark.parametrize("base", CONTRACT)
def test_a_base_class_keeps_its_methods_and_their_arguments(base):
    module, _, name = base.partition(":")
    kind = getattr(import_module(module), name)
    for signature in CONTRACT[base].split():
        method, *arguments = signature.replace("(", " ").replace(",", " ").rstrip(")").split()
        assert list(inspect.signature(getattr(kind, method)).parameters)[1 : 1 + len(arguments)] == arguments


def test_assert_valid_takes_an_instance_a_factory_or_an_id_and_calls_every_hook(games):
    pipeline.assert_valid(games.Ladder, seed=1, **CHECK_KEYS)
    hooks = "accepts_action save_snapshot load_snapshot broken_invariants action_to_name action_from_name"
    assert set(hooks.split()) <= games.CALLED
    for source in (games.Rising(), games.Dials, "Taxi"):
        pipeline.assert_valid(source, **CHECK_KEYS)
    with pytest.raises(AssertionError, match="rotten") as failure:
        pipeline.assert_valid(games.RottenLadder, **CHECK_KEYS)
    assert failure.type.__name__ == "CheckFailed"


@pytest.mark.parametrize("key", ["invalid_action", "illegal_action", "illegal_move"])
def test_an_environment_reports_an_invalid_action_in_its_info(games, key):
    class Complaining(games.Ladder):
        def step(self, action):
            return *super().step(action)[:4], {key: True}

    with pytest.raises(AssertionError, match="sound"):
        pipeline.assert_valid(Complaining, **CHECK_KEYS)


def test_wrap_takes_each_kind_of_source_and_the_env_keys(games):
    from pipeline.envs.contract import Environment
    from pipeline.envs.external import wrap

    for source in ("Taxi", "tictactoe_v3", "frozen_games:Ladder", games.Ladder(), lambda: games.Ladder(height=8)):
        assert isinstance(wrap(source), Environment)
    keys = {"layout_version": 2, "exclusive": True, "normalise": False, "max_episode_steps": 1, "timeout": 5}
    environment = wrap(games.Ladder, kwargs={"height": 9}, frame_stack=4, expert=games.climber, workers=0, **keys)
    with environment.make(2) as env:
        env.reset(np.arange(2), np.arange(2))
        assert env.observe().observation.features.shape == (2, 4 * 3)
        assert env.step(np.array([[[0, 1]], [[0, 1]]])).truncated.all()
        assert env.results(np.arange(2)).scores.tolist() == [[-0.125], [-0.125]]


def test_a_policy_takes_a_seat_and_needs_its_mask(games):
    policy = pipeline.load_policy("policies/plain")
    observation, _ = games.Ladder().reset(seed=0)
    assert policy.act(observation, (0, 0, 0, 1), greedy=False, seat=0) == 3
    with pytest.raises(ValueError, match="mask"):
        policy.act(observation, None)


def test_legacy_ids():
    from pipeline import AtomicAction, CandidateIndex, Sequence

    offered = CandidateIndex(points=(4, 9), types_per_point=((0, 1), (0,)))
    assert Sequence("IND", [2, AtomicAction(4, 1)]).resolve(offered) == [(9, 0), (4, 1)]
    assert offered.to_legacy((4, 1)) == 1


def test_a_migration_may_drop_an_action_or_depend_on_the_state():
    changed = ["env.kwargs.names=[up,jump,wait,sleep]", "mask_regression.migration=frozen_games:CHANGES"]
    assert maskwright("migrate", "source=trajectories", "target=changed", *changed) == 0


def test_the_citys_views():
    from pipeline import AtomicAction, Sequence
    from pipeline.envs.city import CityAECEnv, CityEnv

    env = CityEnv(strict=True, **CITY_SETTINGS)
    observation, _ = env.reset(seed=0)
    assert env.action_space.sample(observation["action_mask"]).shape == (5, 2)
    slot, kind = np.argwhere(env.offer().legal[0])[0].tolist()
    rewards = []
    for action in (
        np.array([(slot, kind), *[(-1, -1)] * 4]),
        [(slot, kind)],
        [0],
        Sequence("IND", [AtomicAction(slot, kind)]),
    ):
        env.reset(seed=0)
        rewards.append(env.step(action)[1])
    assert len(set(rewards)) == 1
    assert len(env.game.batch.assets(0))
    assert len(env.game.batch.income_history(0))

    lenient = CityEnv(**CITY_SETTINGS)
    lenient.reset(seed=0)
    with pytest.warns(UserWarning, match=r"\w"):
        assert lenient.step([(slot, kind), (slot, kind)])[4]["illegal_action"]
    game = CityAECEnv(**CITY_SETTINGS)
    game.reset(seed=0)
    game.step([])
    assert game.agent_selection == "EDU"


def test_the_citys_bound_and_the_views_of_any_environment(games):
    from pipeline.envs.city import City, CitySettings
    from pipeline.envs.views import AECView, GymView

    bound = City(CitySettings(months=3)).bound(0)
    assert bound.value >= bound.objective - 1e-6
    view = GymView(games.Sums(games.SumSettings()))
    assert isinstance(view, gymnasium.Env)
    assert view.reset(seed=0)[0]["action_mask"].tolist() == [0, 1, 1]
    assert view.step(2)[1] == 3
    assert AECView(games.Sums(games.SumSettings())).possible_agents == ["player"]


def test_mahjongs_views():
    from pipeline.envs.mahjong import WuhanMahjongAECEnv, WuhanMahjongEnv, WuhanMahjongSeatEnv

    env = WuhanMahjongEnv(render_mode="html", training_phase=3, rules={"payment_cap": 200})
    env.set_progress(0.5)
    observation, info = env.reset(seed=42)
    assert (observation["observation"].shape, observation["action_mask"].shape) == ((1621,), (145,))
    with pytest.raises(ValueError, match=r"\w") as refusal:
        env.step(int(np.argmin(observation["action_mask"])))
    assert refusal.type.__name__ == "IllegalActionError"
    terminated = env.step(env.legal_actions()[0])[2]
    while not terminated:
        _, _, terminated, _, info = env.step(env.expert_action())
    assert info["current_player"] in range(4)
    assert sum(info["payments"]) == 0
    assert "<" in env.render()

    def first_legal(observation):
        return int(np.argmax(observation["action_mask"]))

    seat = WuhanMahjongSeatEnv(seat=1, opponents=["scripted", "random", first_legal])
    assert len(seat.step(first_legal(seat.reset(seed=0)[0]))) == 5
    assert WuhanMahjongAECEnv().possible_agents == [f"player_{index}" for index in range(4)]


def test_mahjongs_observations_split_by_name():
    from pipeline.envs.mahjong import Mahjong, MahjongSettings

    fields = Mahjong(MahjongSettings()).spec.observations.split(np.zeros((1, 1621)))
    named = "hand unseen special stage spares dealer wild_kongs distance win_payment revealed other_hands wall"
    assert set(named.split()) <= set(fields)
    assert fields["table"].shape == (1, 42, 30)


def test_a_game_under_a_belief_passes_the_checks(work):
    arguments = ["experiment=gym", "effort=smoke", SMALL_CHECKS, "~env", "env.class=frozen_gate:Gatehouse"]
    assert maskwright("check", *arguments, "checks.deterministic=false", "out_dir=gate") == 0
