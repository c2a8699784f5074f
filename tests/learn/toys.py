"""Tiny batch environments with known answers."""

import numpy as np

from pipeline.actions.constraints import ActionMask
from pipeline.actions.layout import ActionSpec
from pipeline.actions.observations import Field, Observation, ObservationSpec, TimeStep
from pipeline.actions.picks import count_picks
from pipeline.envs.contract import BatchEnv, EnvSpec, EpisodeStats, StepResult
from pipeline.learn.optimizer import ClippedAdam
from pipeline.learn.ppo import PPO
from pipeline.learn.settings import PPOSettings
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import Network
from pipeline.policy.settings import Decoding, MultiActionSettings
from tests.policy.scenes import SMALL, layout


class Treadmill(BatchEnv):
    """Pays 1 a step for ever, and is cut short after 8."""

    spec = EnvSpec("treadmill", ActionSpec(layout(2)), ObservationSpec((Field("one", (1,)),)))
    reward = 1.0

    def __init__(self, size):
        self.size, self.age, self.score = size, np.zeros(size, int), np.zeros(size)

    def reset(self, rows, seeds):
        self.age[rows], self.score[rows] = 0, 0

    def observe(self):
        legal = np.ones((self.size, self.spec.observations.points, 2), bool)
        return TimeStep(
            Observation(np.ones((self.size, 1), np.float32)), ActionMask(legal), np.zeros(self.size, np.int64)
        )

    def pay(self, picks):
        return np.full(self.size, self.reward)

    def step(self, picks):
        rewards, never = self.pay(picks), np.zeros(self.size, bool)
        self.age += 1
        self.score += rewards
        return StepResult(rewards[:, None], never, self.age == 8, np.ones(self.size, np.float32), never)

    def results(self, rows):
        return EpisodeStats(self.score[rows, None])


class Buffet(Treadmill):
    """Pays 1 for each of up to five picks."""

    spec = EnvSpec("buffet", ActionSpec(layout(2), 0, 5), ObservationSpec((Field("one", (1,)),), points=6))

    def pay(self, picks):
        return count_picks(picks) * 1.0


def make_ppo(env, **options):
    return unstarted_ppo(env, **options).start()


def unstarted_ppo(env, *, seed=0, policy=SMALL, multi_action=None, pretrained=False, expert=None, **settings):
    network = Network.seeded(env.spec.observations, env.spec.actions, policy, seed)
    decoder = Decoder(network, Decoding.of(MultiActionSettings(**multi_action or {}), env.spec.actions))
    updates = settings.pop("updates", 1)
    settings = {"num_envs": env.size, "num_steps": 16, "minibatch_size": 64} | settings
    total = updates * env.size * settings["num_steps"]
    return PPO(env, decoder, PPOSettings(total_steps=total, **settings), seed, pretrained=pretrained, expert=expert)


def train(ppo, updates=None):
    """The plain loop that the Lightning module must equal."""
    optimizer = ClippedAdam(ppo.network, ppo.settings)
    return [ppo.learn(ppo.collect(), optimizer, optimizer.minimise) for _ in range(updates or ppo.settings.updates)]
