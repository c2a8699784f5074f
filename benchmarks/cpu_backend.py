"""What each shortcut of the CPU backend gains, on a training run that it serves. It takes about two minutes.

One run's updates take turns: with every shortcut on, then with each in turn off. A figure is the median ratio of
processor time, off over on, so 1.05 means that the run takes 5% longer without the shortcut.
"""

import time
from contextlib import ExitStack
from dataclasses import replace
from statistics import median

import torch

from benchmarks.versus.recipes import MAHJONG, Recipe
from pipeline.envs.contract import Environment
from pipeline.envs.external import GymEnvironment
from pipeline.envs.external.settings import GymSettings
from pipeline.games.city import City
from pipeline.games.mahjong import Mahjong, MahjongSettings
from pipeline.learn.ppo import PPO
from pipeline.learn.settings import PPOSettings, TrainerSettings
from pipeline.learn.training import TrainingRun
from pipeline.policy.cpu import backend
from pipeline.policy.cpu.backend import Shortcut
from pipeline.policy.settings import PolicySettings

ROUNDS = 9
"""Besides a first round, which warms up."""
FLOAT32 = TrainerSettings(accelerator="cpu", precision="32-true")
BFLOAT16 = TrainerSettings(accelerator="cpu", precision="bf16-mixed")
CITY = Recipe(PolicySettings(), PPOSettings(num_envs=64), FLOAT32)
GYM = Recipe(
    PolicySettings(critic="shared", critic_hidden=64),
    PPOSettings(num_envs=64, num_steps=16, update_epochs=4, minibatch_size=512),
    FLOAT32,
)
SELF_PLAY = Recipe(MAHJONG.policy, replace(MAHJONG.ppo, num_steps=8), FLOAT32)


def slowdowns(
    environment: Environment, recipe: Recipe, *shortcuts: Shortcut, rounds: int = ROUNDS
) -> dict[Shortcut, float]:
    """For each shortcut, an update's time without it over its time with it."""
    turns = [(), *((shortcut,) for shortcut in shortcuts)]
    updates = (1 + rounds) * len(turns)
    settings = replace(recipe.ppo, total_steps=updates * recipe.ppo.steps_per_update, target_kl=None, validations=1)
    clock: list[float] = []
    with environment.make(settings.num_envs) as env, ExitStack() as turn:

        def next_turn(*_: object) -> None:
            turn.close()
            turn.enter_context(backend.disabled(*turns[len(clock) % len(turns)]))
            clock.append(time.process_time())

        TrainingRun(PPO(env, recipe.decoder(environment, 0), settings, 0), recipe.trainer, report=next_turn).fit()
    seconds = torch.tensor(clock, dtype=torch.float64).diff().view(-1, len(turns))[1:].tolist()
    return {shortcut: median(row[at] / row[0] for row in seconds) for at, shortcut in enumerate(shortcuts, 1)}


def measure() -> dict[str, float]:
    city = City()
    kernels = (Shortcut.SAMPLING, Shortcut.SCORING)
    padding = (Shortcut.PACKED_POINTS, Shortcut.DYNAMIC_SHAPES)
    sparse = (Shortcut.LEGAL_LOGITS, *kernels)
    runs = {
        "city": slowdowns(city, CITY, *padding, *kernels),
        "mahjong": slowdowns(Mahjong(MahjongSettings()), SELF_PLAY, Shortcut.BLANK_COLUMNS, *sparse),
        "actions": slowdowns(_large("Actions", 2_000), GYM, *sparse),
        "taxi": slowdowns(GymEnvironment(GymSettings(id="Taxi")), GYM, Shortcut.SMALL_UPDATE, Shortcut.SAMPLING),
    }
    if torch.cpu._is_avx512_bf16_supported():  # elsewhere no kernel is compiled for each shape
        wide = Recipe(PolicySettings(hidden=256), CITY.ppo, BFLOAT16)
        runs["city_bf16"] = slowdowns(city, wide, Shortcut.BFLOAT16_ROWS)
    return {f"cpu_{shortcut}_{name}": ratio for name, run in runs.items() for shortcut, ratio in run.items()}


def _large(name: str, size: int) -> Environment:
    return GymEnvironment(GymSettings(factory=f"benchmarks.large_envs:{name}", kwargs={"size": size}, workers=0))
