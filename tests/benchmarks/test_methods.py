"""That the benchmarks compare like with like. No test here reads a real clock's value."""

import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
import rlcard
import torch
from stable_baselines3.common.vec_env import DummyVecEnv

from benchmarks import mahjong_env
from benchmarks.timing import Finished, Stopwatch
from benchmarks.versus import peer, rules
from benchmarks.versus.city import SLOTS, Shortlist, ShortlistCity, ShortlistVector
from benchmarks.versus.connect_four import BothSeats, column_rows, points_against_rule
from benchmarks.versus.peer_envs import Batched, OnePick
from benchmarks.versus.races import _model, race
from benchmarks.versus.tasks import TASKS, CityFromScratch, JobShop, Taxi, Tour
from benchmarks.versus.tuning import openings
from benchmarks.versus.views import JobTable, MaskedTaxi, connect_four
from examples.tour import nearest_neighbour
from pipeline.actions.constraints import PickRules, first_mask
from pipeline.actions.picks import pack, unpack
from pipeline.evaluation.seeds import training_seeds
from pipeline.games.city import City, CitySettings
from pipeline.games.jobshop import most_work_remaining
from pipeline.games.mahjong import Mahjong, MahjongSettings
from tests.folders import ROOT

ROW = np.array([0])
BARE = """
import sys
from importlib.metadata import packages_distributions, requires
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

wanted, kept = ["torch", "lightning", "numpy", "numba"], {"maskwright"}
while wanted:
    if (name := canonicalize_name(wanted.pop())) not in kept:
        kept.add(name)
        needs = map(Requirement, requires(name) or ())
        wanted += [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
for module, owners in packages_distributions().items():
    if module not in ("benchmarks", *sys.modules) and kept.isdisjoint(map(canonicalize_name, owners)):
        sys.modules[module] = None
assert sys.modules["hydra"] is sys.modules["scipy"] is sys.modules["gymnasium"] is None

from benchmarks.latency import STAGES, measure
print(*measure(sys.argv[1], (200,), STAGES[:3]))
"""


def test_the_stopwatch_leaves_out_set_up_and_scoring():
    now = [0.0]

    def look(steps, seconds):
        now[0] += 100
        return steps == 30

    watch = Stopwatch(look, lambda: now[0])
    now[0] += 7
    watch.start()
    for steps, seconds in ((10, 3), (20, 1)):
        now[0] += seconds
        watch.lap(steps)
    now[0] += 1
    with pytest.raises(Finished):
        watch.lap(30)
    assert (watch.set_up, watch.laps[-1], watch.steady_rate) == (7, (30, 5), 10)


def test_one_pick_a_step_earns_what_whole_decisions_do():
    city = City(CitySettings(months=8))
    whole, split, rewards, over = city.start(3), OnePick(city), np.zeros(2), False
    split.reset(options={"episode": 3})
    while not over:
        picks = whole.expert("net_value", ROW, PickRules.of(city.spec.actions))
        actions = [point * city.spec.actions.layout.size + atype for point, atype in unpack(picks[0])]
        rewards[0] += whole.step(picks).rewards.sum()
        for action in [*actions, split.action_space.n - 1][: city.spec.actions.max_picks]:
            assert split.action_masks()[action]
            _, reward, over, _, _ = split.step(action)
            rewards[1] += reward
    assert whole.results(ROW).scores.sum() == split.batch.results(ROW).scores.sum() != 0
    assert rewards[0] == pytest.approx(rewards[1])


def test_the_shortlist_shows_the_best_slots_and_pays_each_build_at_once():
    city = City(CitySettings(months=20))
    rows, rng = np.arange(3), np.random.default_rng(0)
    shortlist = Shortlist(city, len(rows))
    shortlist.batch.reset(rows, rows)
    plain = OnePick(city)
    plain.reset(options={"episode": 1})
    totals, over = np.zeros(len(rows)), False
    while shortlist.batch.state.clock["playing"].any():
        observations, masks = shortlist.look()
        actions = (rng.random(masks.shape) * masks).argmax(1)
        rewards, done = shortlist.play(actions)
        totals += rewards
        if over:
            continue
        timestep, (month, seat) = plain.batch.observe(), plain.batch.state.clock[["month", "seat"]][0].item()
        slots = range(city.scenario.map_source.slot_count)
        best = sorted(slots, key=lambda slot: -timestep.action_mask.priority[0, slot])[:SLOTS]
        points = timestep.observation.points[0, best].ravel()
        np.testing.assert_array_equal(observations[1, -1 - len(points) : -1], points)
        np.testing.assert_array_equal(
            masks[1, :-1], first_mask(timestep.action_mask, city.spec.actions)[0, best].ravel()
        )
        rank, kind = divmod(actions[1], 3)
        if rank == SLOTS:
            action, net_value = plain.action_space.n - 1, 0
        else:
            terms = plain.batch.state.terms[0, seat, best[rank], kind]
            action, net_value = best[rank] * 3 + kind, terms["income"] * (20 - month) - terms["cost"]
        over = plain.step(action)[2]
        assert (rewards[1], done[1]) == (pytest.approx(net_value / 500), over)
    assert over
    np.testing.assert_allclose(totals * 500, shortlist.batch.results(rows).scores.sum(1))


def test_both_trainers_are_shown_and_paid_the_same_in_the_city():
    city = City(CitySettings(months=8))
    batch, vector = ShortlistCity(city, standardise=False).make(1), ShortlistVector(city, 1)
    shown, done = vector.reset(), [False]
    batch.reset(ROW, training_seeds(np.random.default_rng(0), 1))
    while not done[0]:
        timestep = batch.observe()
        np.testing.assert_array_equal(timestep.observation.features, shown)
        np.testing.assert_array_equal(timestep.action_mask.legal[:, 0], vector.env_method("action_masks"))
        action = timestep.action_mask.legal.argmax()
        result = batch.step(pack([[(0, action)]]))
        shown, rewards, done, _ = vector.step(np.array([action]))
        assert (rewards[0], done[0]) == (pytest.approx(result.rewards[0, 0]), result.done[0])


def first_legal(observations, masks):
    return masks.argmax(1)


def test_the_score_in_the_city_is_that_of_the_policys_builds():
    task, total = CityFromScratch(), 0
    task._of_expert = 1.0
    for seed in task._seeds.tolist():
        batch = City().start(seed)
        while batch.state.clock["playing"][0]:
            for _ in range(5):
                action_mask = batch.observe().action_mask
                slot = action_mask.priority[0].argmax()
                if action_mask.priority[0, slot] > 0:
                    batch.place(0, slot, first_mask(action_mask, batch.spec.actions)[0, slot].argmax())
            batch.step(pack([[]]))
        total += batch.results(ROW).scores.sum()
    assert task.score(first_legal, "flat") == pytest.approx(total)


@pytest.mark.parametrize(
    ("task", "rule"),
    [(Tour, nearest_neighbour), (JobShop, lambda table, mask: most_work_remaining({"jobs": table}, mask))],
)
def test_the_textbook_rule_scores_zero_in_both_views_and_a_worse_one_less(task, rule):
    task = task()
    task.episodes = 3
    assert task.score(lambda *batch: np.array(list(map(rule, *batch))), "table") == pytest.approx(0)
    assert task.score(lambda _, masks: masks.sum(1) - 1, "flat") < -0.05


def test_connect_fours_scoring_shows_pettingzoos_boards_and_counts_its_wins():
    """The policy follows each game in PettingZoo's own, reading the rule's move off the board."""
    game, rng = connect_four(), np.random.default_rng(0)
    for _ in range(20):
        game.reset()

        def policy(boards, masks):
            for _, column in np.argwhere(boards[0, ..., 1] != game.observe("player_0")["observation"][..., 1]):
                game.step(column)
            assert not any(game.terminations.values())
            np.testing.assert_array_equal(boards[0], game.observe("player_0")["observation"])
            action = (rng.random(7) * masks[0]).argmax()
            game.step(action)
            return np.array([action])

        assert (points_against_rule(policy, games=1) == 1) == (game.rewards["player_0"] == 1)
    assert points_against_rule(first_legal) < 0.1


def test_the_peers_vectors_of_mahjong_show_the_same():
    game = Mahjong(MahjongSettings())
    single, batched = OnePick(game), Batched(game, 1)
    batched.reset()
    single.batch.restore(0, batched.batch.snapshot(0))
    for _ in range(10):
        action = batched.env_method("action_masks").argmax(1)
        np.testing.assert_array_equal(single.step(action[0])[0], batched.step(action)[0][0])
        np.testing.assert_array_equal(single.action_masks(), batched.env_method("action_masks")[0])


@pytest.mark.parametrize("vector", Taxi.vectors)
@pytest.mark.parametrize(
    ("task", "view", "build"),
    [(Taxi, "flat", MaskedTaxi), (JobShop, "table", JobTable), (TASKS["connect_four"], "flat", BothSeats)],
)
def test_the_peers_vectors_show_and_pay_what_dummy_vec_env_does(task, view, build, vector):
    rng, episodes = np.random.default_rng(0), 0
    with closing(task().peer_vector(view, vector, 3)) as ours, closing(DummyVecEnv([build] * 3)) as plain:
        ours.seed(5)
        plain.seed(5)
        np.testing.assert_array_equal(ours.reset(), plain.reset())
        for _ in range(205):  # Taxi is truncated at 200
            masks = np.stack(plain.env_method("action_masks"))
            np.testing.assert_array_equal(ours.env_method("action_masks"), masks)
            actions = (rng.random(masks.shape) * masks).argmax(1)
            (*shown, infos), (*expected, plain_infos) = ours.step(actions), plain.step(actions)
            np.testing.assert_equal(shown, expected)
            for info, full in zip(infos, plain_infos, strict=True):
                keys = ("TimeLimit.truncated", "terminal_observation") if full["TimeLimit.truncated"] else ()
                assert info == {key: full[key] for key in keys}
            episodes += shown[2].sum()
    assert episodes >= 3


def test_the_peers_lean_policy_is_sb3s_masked_distribution():
    policy = peer.build(DummyVecEnv([MaskedTaxi]), [8], 0).policy
    torch.nn.init.normal_(policy.action_net.weight, std=10)
    states, masks = torch.full((20_000,), 7), np.tile([1, 0, 1, 1, 0, 1], (20_000, 1))
    expected = policy.get_distribution(states, masks)
    actions, _, sampled_log_probs = policy(states, action_masks=masks)
    _, log_probs, entropy = policy.evaluate_actions(states, actions, masks)
    torch.testing.assert_close([sampled_log_probs, log_probs], [expected.log_prob(actions)] * 2)
    torch.testing.assert_close(entropy, expected.entropy())
    shares = actions.bincount(minlength=6) / len(actions)
    torch.testing.assert_close(shares, expected.distribution.probs[0], atol=0.015, rtol=0)


def test_the_peer_credits_a_win_to_the_winners_moves_and_against_the_losers():
    knobs = openings("connect_four")[0] | {"num_envs": 1, "num_steps": 7, "gamma": 1.0, "gae_lambda": 1.0}
    model = _model(TASKS["connect_four"](), knobs, 0, "one_process")
    env, buffer, zero = model.get_env(), model.rollout_buffer, torch.zeros(1)
    env.reset()
    for column in np.array([0, 1, 0, 1, 0, 1, 0])[:, None]:
        boards, rewards, done, _ = env.step(column)
        buffer.add(boards, column, rewards, np.zeros(1), zero, zero)
    buffer.compute_returns_and_advantage(zero, done)
    assert buffer.returns.ravel().tolist() == [1, -1, 1, -1, 1, -1, 1]


def test_the_quick_end_of_rlcards_game_is_its_own():
    env = rlcard.make("mahjong", config={"seed": 0})
    wins = 0
    for _ in range(20):
        state, _ = env.reset()
        while not mahjong_env.is_over(env.game):
            assert not env.is_over()
            held = [*state["obs"][0].sum(1), 0, 0, 0, 1]  # by action: each tile, three claims, and a pass
            state, _ = env.step(min(state["legal_actions"], key=held.__getitem__))
        assert env.is_over()
        wins += env.game.winner != -1
    assert wins


def test_a_columns_row_shows_the_pieces_in_line_with_its_landing_cell():
    board = torch.zeros(1, 6, 7, 2)
    board[0, 5, 0, 0] = 1
    assert column_rows(board)[0].sum(2).tolist() == [[1, 1, 1, 1, 0, 0, 0]]


def test_taxis_score_is_the_mean_return_of_real_episodes():
    task, env, values = Taxi(), MaskedTaxi(), np.zeros(500)
    after, reward, over = task._moves.transpose(2, 0, 1)
    for _ in range(30):
        worth = reward + (1 - over) * values[after]
        values = worth.max(1)
    actions, returns = worth.argmax(1), []
    actions[::37] = 0  # so that some episodes run out of steps
    for state in np.flatnonzero(env.unwrapped.initial_state_distrib):
        env.reset(seed=0)
        env.unwrapped.s, total, ended = state, 0, False
        while not ended:
            state, earned, terminated, truncated, _ = env.step(actions[state])
            total, ended = total + earned, terminated or truncated
        returns.append(total)
    assert min(returns) == -200 < 0 < max(returns)
    assert task.score(lambda *_: actions, "flat") == pytest.approx(np.mean(returns))


@pytest.mark.parametrize("name", rules.RULES)
def test_a_one_line_rule_scores_more_than_its_opposite(name):
    task = TASKS[name]()
    task.episodes = 4
    rule = rules.RULES[name]
    assert rules.score(task, rule) > rules.score(task, lambda table: -rule(table))


@pytest.mark.parametrize("side", ["ours", "peer"])
@pytest.mark.parametrize("name", TASKS)
def test_a_race_ends_at_its_limit(name, side):
    knobs = openings(name)[-1] | {"num_envs": 8, "num_steps": 8}
    task, ticks = TASKS[name](), iter(range(100))
    task.episodes, task.target = 1, np.inf
    run = race(task, side, knobs, seed=0, limit=3, clock=lambda: next(ticks), look_gap=10)
    assert (run.reached, run.seconds, run.steps) == (False, 3, 3 * 64)


@pytest.mark.parametrize("accelerator", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_latency_is_measured_with_only_torch_lightning_numpy_and_numba(accelerator):
    done = subprocess.run([sys.executable, "-c", BARE, accelerator], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.split() == [f"latency_200_{stage}_ms" for stage in ("plain", "pruned", "mixed")], done.stderr
