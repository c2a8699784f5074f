"""Tree search finds the known best moves, and never reads what its seat cannot see."""

import numpy as np
import pytest
from pettingzoo.classic import tictactoe_v3

import maskwright
from pipeline.data.headers import Header
from pipeline.data.policies import SavedPolicy
from pipeline.envs.external import wrap
from pipeline.errors import InputError
from pipeline.evaluation.matches import play_match
from pipeline.games.mahjong import Mahjong, WuhanMahjongAECEnv
from pipeline.games.mahjong.settings import MahjongSettings
from pipeline.policy.network import Network
from pipeline.policy.settings import MultiActionSettings, PolicySettings
from pipeline.search.fairness import open_simulator
from pipeline.search.tree import Node, Tree
from pipeline.tournament.names import PlayerName
from pipeline.tournament.roster import Roster
from tests.games import toys


def player(roster, name, env):
    return roster.factory(PlayerName.parse(name, roster.environment, "player"))(env, 0)


def untrained(environment, **settings):
    spec = environment.spec
    network = Network.seeded(spec.observations, spec.actions, PolicySettings(hidden=16, **settings), 0)
    codec = environment.codec and environment.codec.to_json()
    return SavedPolicy(Header.of(environment), network, MultiActionSettings(), codec)


def first_moves(environment, name, seeds):
    rows = np.arange(len(seeds))
    with Roster(environment, len(rows)) as roster, environment.make(len(rows)) as env:
        env.reset(rows, np.array(seeds))
        return player(roster, name, env).act(env.observe(), rows)[:, 0, 1].tolist()


def test_sequential_halving_spends_its_budget_on_the_better_half():
    tree = Tree(Node(None, np.arange(8), np.zeros(8), 0.0, 1), 24, np.zeros(8))
    for _ in range(24):
        ((_, move),) = tree.descend()
        tree.add_sample(move, move / 8)
    # Three rounds of 8 simulations: over 8 moves, 4, and 2.
    assert tree.root.visits.tolist() == [1, 1, 1, 1, 3, 3, 7, 7]
    assert tree.best_action() == 7


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_proven_win_overrules_a_confident_prior_in_any_unit(unit):
    tree = Tree(Node(None, np.array([4, 9]), np.array([20.0, 0.0]), 0.0, 1), 2, np.zeros(2))
    for _ in range(2):
        path = tree.descend()
        tree.back_up(path, unit * (1 if path[0][1] else -1), None)
    assert tree.best_action() == 9


@pytest.mark.parametrize(
    ("game", "copying"),
    [(toys.Nim, "attributes"), (toys.HookedNim, "hooks"), (toys.LockedNim, "replay"), (toys.EngineNim, "replay")],
)
def test_search_wins_nim_from_the_winning_side_however_the_game_is_copied(game, copying):
    environment = wrap(game, information="perfect")
    with Roster(environment, 4) as roster, environment.make(4) as env:
        assert roster.simulator.copying == copying
        perfect = player(roster, "tests.games.toys:perfect_nim", env)
        match = play_match(env, player(roster, "lookahead@300", env), np.arange(2), perfect)
    assert match.metrics["win_rate"].ravel().tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize("settings", [{"workers": 2}, {"frame_stack": 2}])
def test_workers_and_stacked_frames_change_no_choice(settings):
    environment = wrap("tests.games.toys:Nim", information="perfect", kwargs={"stones": 7}, **settings)
    assert first_moves(environment, "lookahead@100", [0, 1, 2]) == [2, 2, 2]


def test_search_with_an_untrained_network_blocks_a_line_and_leaves_the_game_alone():
    environment = wrap("tictactoe_v3")
    with Roster(environment, 8) as roster, environment.make(8) as env:
        searcher = roster.searching(untrained(environment, board_blocks=1), 64)(env, 0)
        env.reset(np.array([0]), np.array([0]))
        for cell in (0, 4, 1):  # the second player must block cell 2
            env.step(np.where(np.arange(8)[:, None, None] == 0, [[0, cell]], -1))
        before = env.observe().copy()
        assert searcher.act(before, np.array([0]))[0, 0, 1] == 2
        assert (env.observe().observation.features == before.observation.features).all()


@pytest.mark.parametrize("game", [toys.FairGuess, toys.Dice])
def test_search_folds_where_only_a_cheat_would_guess(game):
    assert first_moves(wrap(game), "lookahead@1000", range(3)) == [toys.Guess.fold] * 3


@pytest.mark.parametrize(
    ("game", "settings", "message"),
    [
        (toys.Guess, {}, "could cheat.*env.information=perfect"),
        (toys.Guess, {"information": "perfect"}, "looked alike went on differently"),
        (toys.CarelessGuess, {}, "changed the observation"),
        (toys.FairGuess, {"information": "perfect"}, "contradicts"),
        ("rps_v2", {"information": "perfect"}, "simultaneous"),
        ("tictactoe_v3", {"information": "unknown"}, "could cheat"),
        (toys.Nim, {"information": "perfect", "seats": "team"}, "between rivals"),
    ],
)
def test_a_game_that_search_could_cheat_in_is_refused(game, settings, message):
    with pytest.raises(InputError, match=message):
        open_simulator(wrap(game, **settings), 1)


def test_reshuffling_what_a_mahjong_seat_cannot_see_changes_no_choice():
    mahjong = Mahjong(MahjongSettings())
    policy = untrained(mahjong)
    policy.network.critic.head.out.weight.data *= 100  # its critic reads the hidden tiles, and now decides every move
    rows = np.arange(24)
    with Roster(mahjong, 24) as roster, mahjong.make(24) as env:
        env.reset(rows, rows)
        expert = player(roster, "scripted", env)
        for _ in range(12):
            env.step(expert.act(env.observe(), rows))
        rows = rows[env.masks().any(1)]
        search = roster.searching(policy, 12)
        choices = [search(env, 0).act(env.observe(), rows)]
        walls = env.games["wall"].copy()
        for shuffle in (100, 200):
            env.resample_hidden(rows, rows + shuffle)
            choices.append(search(env, 0).act(env.observe(), rows))
        assert (env.games["wall"] != walls)[rows].any(1).all()
        assert (choices[0] == choices[1]).all()
        assert (choices[0] == choices[2]).all()
        assert (choices[0] != search(env, 1).act(env.observe(), rows)).any()  # what it draws itself does matter


def test_a_searcher_moves_in_a_live_game_and_leaves_it_as_it_is():
    policy = maskwright.Policy(untrained(wrap("tictactoe_v3")))
    game = tictactoe_v3.env()
    game.reset()
    for cell in (0, 4, 1):
        game.step(cell)
    with maskwright.Searcher(policy, "tictactoe_v3", 64) as searcher:
        assert searcher.act(game) == 2
        assert game.agent_selection == "player_2"
        assert game.last()[0]["observation"].sum() == 3
        with pytest.raises(InputError, match="but env builds"):
            searcher.act(game.unwrapped)
        for cell in (8, 2):
            game.step(cell)
        with pytest.raises(InputError, match="over"):
            searcher.act(game)


def test_a_searcher_plays_mahjong_through_its_view():
    game = WuhanMahjongAECEnv()
    game.reset(seed=3)
    with maskwright.Searcher(maskwright.Policy(untrained(Mahjong(MahjongSettings()))), "mahjong", 8) as searcher:
        assert game.last()[0]["action_mask"][searcher.act(game)] == 1
