"""Search, and the solutions that it hands over."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import torch

import maskwright
from pipeline.cli import main
from pipeline.deploy.policy import Policy
from pipeline.envs.external import wrap
from pipeline.evaluation.players import PolicyPlayer
from pipeline.games.city import City, CitySettings
from pipeline.games.city.settings import Generator
from pipeline.search.episodes import Episode
from pipeline.search.sampling import best_of
from pipeline.search.search import search
from pipeline.search.settings import SearchSettings
from pipeline.search.solutions import replay
from tests.deploy.test_taking_away import untrained
from tests.problems.toys import QUICK, Gusty, Queue, play, smith
from tests.workflow.runs import read

SEEDS = np.arange(3)


class Copyable(Queue):
    def save_snapshot(self):
        return vars(self) | {"table": self.table.copy()}

    def load_snapshot(self, snapshot):
        vars(self).update(snapshot | {"table": snapshot["table"].copy()})


def fitness(environment, saved=None, **settings):
    episodes = search(environment, (saved or untrained(environment)).decoder(), SEEDS, SearchSettings(**settings))
    assert replay(environment, episodes, rows=2).scores.tolist() == pytest.approx([each.fitness for each in episodes])
    return np.array([each.fitness for each in episodes])


@pytest.mark.parametrize("kind", [Queue, Copyable])
@pytest.mark.parametrize("settings", [{"beam": 48}, {"samples": 600}])
def test_a_search_that_can_try_every_order_finds_the_optimum(kind, settings):
    best = [-play(Queue(4), smith, seed) for seed in SEEDS.tolist()]
    environment = wrap(lambda: kind(4, idles=True))
    assert fitness(environment).tolist() != best
    assert fitness(environment, **settings | {"beam": 5 * settings.get("beam", 0)}).tolist() == best


def test_a_beam_keeps_the_likeliest_beginnings_whether_rows_are_copied_or_replayed():
    saved = untrained(wrap(Queue))
    saved.network.soften(0.01)
    policy = Policy(saved)

    def slow_beam(seed):
        beam = [(0.0, ())]
        for _ in range(6):
            grown = []
            for log_prob, actions in beam:
                env = Queue()
                table = [env.reset(seed=seed), *map(env.step, actions)][-1][0]
                probs = policy.probabilities(table, env.action_masks())
                grown += [(log_prob + np.log(probs[job]), (*actions, job)) for job in np.flatnonzero(probs)]
            beam = sorted(grown, reverse=True)[:3]
        costs = [play(Queue(), lambda *_, left=iter(actions): next(left), seed) for _, actions in beam]  # noqa: B008
        return -min(*costs, play(Queue(), policy.act, seed))

    expected = [slow_beam(seed) for seed in SEEDS.tolist()]
    assert fitness(wrap(Queue), saved, beam=3).tolist() == fitness(wrap(Copyable), saved, beam=3).tolist() == expected


@pytest.mark.parametrize("settings", [{"beam": 6}, {"samples": 16}, {"samples": 16, "rounds": 3}])
def test_search_improves_a_citys_plans(settings):
    city = City(CitySettings(months=6, generator=Generator(slots_per_hub=8, reach=10)))
    gains = fitness(city, **settings) - fitness(city)
    assert gains.min() >= 0
    assert gains.max() > 0


def test_each_round_keeps_more_of_the_best_episode():
    environment = wrap(lambda: Queue(12))
    played = []

    class Watched(PolicyPlayer):
        def act(self, timestep, rows):
            played.append(timestep.action_mask.legal[0, 0].copy())
            return super().act(timestep, rows)

    unbeatable = Episode(0, np.array([[[0, job]] for job in range(12)]), 0.0)
    player = Watched(environment.make(2), untrained(environment).decoder(), torch.Generator().manual_seed(0))
    assert best_of(player, unbeatable, plays=6, rounds=3) is unbeatable
    assert len(played) == 12 + 8 + 4
    assert [played[at].tolist() for at in (0, 12, 20)] == [[job >= kept for job in range(12)] for kept in (0, 4, 8)]


def test_a_solution_that_does_not_replay_is_refused():
    picks = np.array([[[0, job]] for job in range(6)])
    for episode in (Episode(0, picks, 1.0), Episode(0, picks[:3], 1.0)):
        with pytest.raises(maskwright.EnvironmentFault, match="do not do so again|outlasted"):  # noqa: RUF043
            replay(wrap(Queue), [episode], rows=1)


@pytest.mark.parametrize(("kind", "player"), [(Queue, "search"), (Gusty, "search_bound")])
def test_search_that_foresees_random_draws_is_reported_as_a_bound(workdir, capsys, kind, player):
    config = QUICK | {"search": {"samples": 16, "episodes": 4}}
    metrics = maskwright.evaluate(Policy(untrained(wrap(kind))), kind, config=config, out_dir="out")
    assert {"search", "search_bound"} & set(metrics) == {player}
    assert metrics[player]["episodes"] == 4
    assert ("upper bound" in capsys.readouterr().out) == (player == "search_bound")
    if player == "search":
        assert metrics["search"]["vs_ppo"]["ci_low"] >= 0


def test_a_fixed_instance_keeps_the_best_episode_of_training_and_plan_gives_it_again(workdir):
    config = QUICK | {
        "env": {"kwargs": {"fixed": True, "jobs": 5}, "objective": "cost", "minimise": True},
        "ppo.lr": 1e-9,
    }
    config["ppo"] = {key: value for key, value in QUICK["ppo"].items() if key != "lr"}
    result = maskwright.train(Queue, 3_000, config=config, out_dir="out", verbose=False)
    env = Queue(5, fixed=True)
    best = min(play(env, lambda *_, left=iter(order): next(left)) for order in itertools.permutations(range(5)))  # noqa: B008
    assert result.metrics["ppo"]["cost"] > result.solution.metrics["cost"] == best
    actions = iter(read("out/solution.json")["actions"])
    assert play(env, lambda *_: next(actions)) == best

    assert main(["plan", "policy=out/policy", "out_dir=plan"]) == 0
    assert read("plan/solution.json") == read("out/solution.json")
    other = maskwright.plan(result.policy, lambda: Queue(5), seed=3, verbose=False)
    assert other.score == -play(Queue(5), result.policy.act, 3)

    Path("plan/solution.json").write_text("mine")
    assert main(["plan", "policy=out/policy", "out_dir=plan"]) == 2
    assert Path("plan/solution.json").read_text() == "mine"
