"""Named opponents in evaluation and training, openings, and the ladder."""

import json
import shutil

import numpy as np
import pytest
import torch

import maskwright
from pipeline.composition import compose_config, with_checkpoint_settings
from pipeline.data.checkpoints import read_checkpoint
from pipeline.envs.external import wrap
from pipeline.errors import EnvironmentFault, InputError
from pipeline.evaluation.matches import play_match
from pipeline.evaluation.openings import opening_length
from pipeline.evaluation.players import policy_player, random_player, scripted_player
from pipeline.learn.league import League, Role
from pipeline.learn.settings import Opponents
from pipeline.tournament.ladder import Ladder
from pipeline.tournament.roster import Roster
from pipeline.workflow.job import Job
from pipeline.workflow.opponents import make_ladder
from tests.games import toys
from tests.games.conftest import FAST, TINY
from tests.games.test_tree_search import untrained

PERFECT = "tests.games.toys:perfect_nim"


def evaluate(folder, opponent, **config):
    config = FAST | config | {"evaluation.opponent": opponent}
    return maskwright.evaluate(folder / "policy", toys.Nim, 12, config=config, verbose=False)


def test_both_sides_of_a_seed_get_the_same_opening_and_seeds_differ():
    with wrap("connect_four_v3", expert=toys.first_legal).make(6) as env:
        played = {}

        def note(episodes, picks):
            for episode, pick in zip(episodes.tolist(), picks[:, 0, 1].tolist(), strict=True):
                played.setdefault(episode, []).append(pick)

        expert = scripted_player("user", env, 0)
        match = play_match(env, expert, np.arange(10), expert, opening=opening_length(env), note_picks=note)
    assert all(played[2 * seed] == played[2 * seed + 1] for seed in range(10))
    assert len({tuple(moves[:4]) for moves in played.values()}) == 10
    assert {moves[4] for moves in played.values()} == {0}
    assert match.scores.tolist() == [0] * 10


@pytest.mark.parametrize(("game", "moves"), [("tictactoe_v3", 2), (toys.Nim, 1), (toys.Guess, 0)])
def test_an_opening_leaves_most_of_a_short_game_to_the_players(game, moves):
    with wrap(game).make(2) as env:
        assert opening_length(env) == moves


def test_several_opponents_are_reported_apart_and_pooled(nim_run):
    metrics = evaluate(nim_run, ["random", toys.perfect_nim, nim_run / "last_policy"], **{"evaluation.openings": False})
    parts = metrics["ppo"]["opponents"]
    assert list(parts) == ["random", PERFECT, str(nim_run / "last_policy")]
    assert metrics["ppo"]["mean"] == pytest.approx(np.mean([part["mean"] for part in parts.values()]))
    assert metrics["ppo"]["episodes"] == 3 * 24
    assert parts[PERFECT]["distinct_episodes"] == 2
    assert parts[PERFECT]["ci_low"] is None
    assert metrics["random"]["opponents"][PERFECT]["win_rate"] < 0.2


def test_a_deterministic_opponent_gets_openings(nim_run):
    assert evaluate(nim_run, PERFECT)["ppo"]["distinct_episodes"] == 2 * 3  # one random move


@pytest.mark.parametrize(
    ("opponent", "error", "message"),
    [
        ("nobody", InputError, "nobody does not exist. A player is"),
        ("expert", InputError, "there is no expert"),
        ("random@8", InputError, "cannot search"),
        (f"{PERFECT}@8", InputError, "it is a function"),
        ("lookahead@0", InputError, "Give 1 to"),
        ("tests.games.toys:LINES", InputError, "must name a function"),
        ([], InputError, "must name a player"),
        (lambda observation, mask: 1 / 0, EnvironmentFault, "the player .* ZeroDivisionError"),
        (toys.always_three, EnvironmentFault, "always_three chose action 2, but the mask allows"),
    ],
)
def test_an_opponent_that_cannot_play_is_named(nim_run, opponent, error, message):
    with pytest.raises(error, match=message):
        evaluate(nim_run, opponent)


def test_a_policy_of_another_game_is_refused_before_training(nim_run):
    with pytest.raises(InputError, match="policy"):
        maskwright.train("tictactoe_v3", config=FAST | {"ppo.opponents.players": nim_run / "policy"}, verbose=False)


def test_a_run_is_rated_keeps_its_best_checkpoint_and_searches(nim_run):
    curve = json.loads((nim_run / "curves/validation.json").read_text())
    metrics = json.loads((nim_run / "metrics.json").read_text())
    assert all(row["rating_low"] < row["rating"] < row["rating_high"] for row in curve)
    ladder = read_checkpoint(nim_run / "checkpoint.ckpt")[1]["ladder"]
    assert ladder["anchors"] == 3  # random, the pool's player and lookahead
    assert metrics["ppo"]["best_step"] == ladder["steps"][ladder["best"]]
    assert "Elo rating over training" in (nim_run / "report.html").read_text()
    assert metrics["search"]["episodes"] == 8
    assert metrics["search"]["win_rate"] >= 0.5


def test_resuming_says_which_players_code_it_will_run(nim_run, capsys):
    with_checkpoint_settings([f"ppo.resume={nim_run}/checkpoint.ckpt"])
    assert f"ppo.opponents.players={PERFECT}" in capsys.readouterr().err


@pytest.mark.parametrize(("steps", "anchors", "seeds"), [(100, 1, 1), (1_000, 2, 3), (100_000, 2, 8)])
def test_lookahead_costs_a_validation_no_more_than_the_training_before_it(steps, anchors, seeds):
    nim = ["experiment=pettingzoo", "env.factory=tests.games.toys:Nim", "env.information=perfect"]
    job = Job(compose_config([*nim, "ppo.validations=1", f"ppo.total_steps={steps}"]))
    with job.environment.make(1) as env, Roster(job.environment, 1) as roster:
        ladder = make_ladder(job, roster, env, untrained(job.environment).decoder())
    assert (len(ladder.anchors), ladder.search_seeds) == (anchors, seeds)  # a seed takes about 5 moves of 64


def test_the_ladder_keeps_the_strongest_checkpoint_and_survives_a_restart():
    environment = wrap(toys.Guess)
    decoder = untrained(environment).decoder()
    bias = decoder.network.type_head.logits.bias.data
    with environment.make(16) as env:
        ladder = Ladder(env, decoder, {"random": random_player}, 128, chooses=True)
        # Folding always loses the game, and a guess wins one in three.
        for step, action in enumerate((3, 0, 3, 3, 3, 3)):
            bias[:] = 9.0 * (torch.arange(4) == action)
            ladder.add(step)
        assert ladder.best == 1
        assert not ladder.latest_is_best
        assert set(ladder.state_dict()["kept"]) == {1, 3, 4, 5}
        again = Ladder(env, decoder, {"random": random_player}, 128, chooses=True)
        again.load_state_dict(ladder.state_dict())
        for each in (ladder, again):
            each.add(6)
    assert again.ratings() == ladder.ratings()


def test_the_pool_learns_who_is_hard_and_keeps_each_episode_with_its_opponent():
    environment = wrap(toys.Nim)
    decoder = untrained(environment).decoder()
    rows = np.arange(4)
    with environment.make(4) as env:
        named = [random_player(env, 0), policy_player(decoder, True, env, 0)]
        settings = Opponents(latest=0, past=1, random=0, pool_size=1, snapshot_every=1)
        league = League(env, decoder, settings, None, named, np.random.default_rng(0), torch.Generator())
        draws = []
        for update in range(400):
            league.rotate(update)
            league.seat(rows)
            draws.append(member := league.pool.current)
            league.record(rows, np.where(league.roles == Role.LEARNER, 1, -1) * (-1 if member == 1 else 1))
        league.rotate(400)
    assert league.pool.drawn.tolist() == [draws[-1]] * 4
    counts = np.bincount(draws[100:])
    assert counts[1] > 2 * counts[2] > 2 * counts[0] > 0


def test_a_policy_folder_called_expert_is_still_cloned(nim_run, workdir):
    shutil.copytree(nim_run / "policy", "expert")
    job = Job(compose_config(["experiment=pettingzoo", "env.factory=tests.games.toys:Nim", "collect.policy=expert"]))
    assert job.players["collect.policy"][0].is_plain_policy


def test_only_rivals_must_give_up_random_openings_to_train_in_groups():
    grouped = ["experiment=pettingzoo", "env.factory=tests.games.toys:Nim", "ppo.group_size=4"]
    Job(compose_config([*grouped, "env.seats=team"])).require_trainable()
    with pytest.raises(InputError, match="random_opening=0"):
        Job(compose_config(grouped)).require_trainable()


def test_search_can_be_the_expert_that_is_cloned(tmp_path):
    config = {"env.information": "perfect", "env.kwargs.stones": 7, "collect.policy": "lookahead@100"}
    config |= {"collect.episodes": 16, "bc.epochs": 150, "bc.patience": 150, "bc.lr": 0.02}
    maskwright.train(toys.Nim, 512, config=FAST | TINY | config, out_dir=tmp_path, verbose=False)
    clone = maskwright.load_policy(tmp_path / "clone")
    assert clone.act({"observation": np.array([7], np.int8)}, np.ones(3)) == 2
