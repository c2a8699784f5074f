"""The built-in environments are learned. A policy is scored on seeds that its training never saw."""

import numpy as np

from pipeline.evaluation.arena import Arena
from pipeline.evaluation.seeds import evaluation_seeds, training_seeds
from pipeline.evaluation.settings import EvaluationSettings
from pipeline.games.city import City, CitySettings
from pipeline.games.city.settings import Generator
from pipeline.games.mahjong import Mahjong, MahjongSettings
from pipeline.learn.cloning import CloningModule, fit_clone
from pipeline.learn.demo_dataset import build_dataset
from pipeline.learn.demonstrations import record_episodes
from pipeline.learn.settings import CloningSettings, TrainerSettings
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import Network
from pipeline.policy.settings import Decoding, MultiActionSettings, PolicySettings
from tests.learn.toys import make_ppo, train


def share_of_the_gap(arena, decoder, expert):
    """0 for the score of random play, and 1 for the expert's."""
    players = (arena.random(), arena.policy(decoder), arena.expert(expert))
    random, policy, scripted = (arena.play(player, audit=False).scores.mean() for player in players)
    return (policy - random) / (scripted - random)


def test_ppo_learns_a_small_city_from_scratch():
    city = City(CitySettings(months=20, generator=Generator(slots_per_hub=16, reach=12)))
    arena = Arena(city.make(32), evaluation_seeds(32), EvaluationSettings(), None)
    policy = PolicySettings(hidden=32, layers=1, critic_hidden=32, critic_layers=1)
    ppo = make_ppo(city.make(32), policy=policy, updates=16, minibatch_size=256, update_epochs=2, lr=8e-3, gamma=0.5)
    sampling = Arena(arena.env, arena.seeds, EvaluationSettings(greedy=False), None)
    assert share_of_the_gap(sampling, ppo.decoder, "best_of_two") < 0.6  # new weights, played greedily, may be lucky
    train(ppo)
    assert share_of_the_gap(sampling, ppo.decoder, "best_of_two") > 0.85


def test_cloning_learns_mahjong():
    game = Mahjong(MahjongSettings())
    arena = Arena(game.make(64), evaluation_seeds(48), EvaluationSettings(), "scripted")
    network = Network.seeded(game.spec.observations, game.spec.actions, PolicySettings(hidden=32, critic_hidden=8), 0)
    decoder = Decoder(network, Decoding.of(MultiActionSettings(), game.spec.actions))
    assert share_of_the_gap(arena, decoder, "scripted") < 0.3
    shards = record_episodes(arena.env, arena.expert("scripted"), training_seeds(np.random.default_rng(0), 128))
    dataset = build_dataset(decoder, shards, len(game.spec.seats))
    module = CloningModule(decoder, CloningSettings(epochs=3, lr=1e-2), lambda *_: None)
    fit_clone(module, dataset, TrainerSettings(accelerator="cpu"), seed=0)
    assert share_of_the_gap(arena, decoder, "scripted") > 0.7
