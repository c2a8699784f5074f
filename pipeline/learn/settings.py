"""The `collect`, `bc`, `ppo` and `trainer` sections."""

import math
from dataclasses import dataclass, field
from typing import Literal

from pipeline.evaluation.seeds import MAX_EPISODES
from pipeline.settings import Settings, ranged, require


@dataclass(frozen=True, kw_only=True)
class CollectSettings(Settings):
    """The `collect` section: where demonstrations come from, if not from the environment's own expert."""

    episodes: int = ranged(500, 2, 10**7)
    policy: str | None = None
    minari: str | None = None
    trajectories: str | None = None

    def check(self) -> None:
        given = [name for name in ("policy", "minari", "trajectories") if getattr(self, name)]
        require(len(given) <= 1, f"demonstrations have one source, but {' and '.join(given)} are both set")


@dataclass(frozen=True, kw_only=True)
class CloningSettings(Settings):
    """The `bc` section: behaviour cloning. docs/configuration.md explains each key."""

    enabled: bool = True
    epochs: int = ranged(8, 1)
    batch_size: int = ranged(128, 1)
    lr: float = ranged(3e-3, 0, 1, above=True)
    held_out: float = ranged(0.1, 0, 0.9)
    patience: int = ranged(6, 1)
    dagger_rounds: int = ranged(0, 0, 100)


@dataclass(frozen=True, kw_only=True)
class Opponents(Settings):
    """Who fills the other seats of a competitive game in training.

    latest, past, expert, random  relative shares of the episodes. `past` is the pool's
    players                       named players that stay in the pool
    pool_size                     how many of the learner's snapshots are in it besides
    snapshot_every                the updates between two snapshots
    random_opening                a game begins with random moves, for up to this share of the last game's length
    """

    latest: float = ranged(0.4, 0)
    past: float = ranged(0.4, 0)
    expert: float = ranged(0.0, 0)
    random: float = ranged(0.2, 0)
    players: str | tuple[str, ...] = ()
    pool_size: int = ranged(8, 1, 1_000)
    snapshot_every: int = ranged(5, 1)
    random_opening: float = ranged(0.0, 0, 0.9)

    def check(self) -> None:
        require(self.latest + self.past + self.expert + self.random > 0, "at least one share must be above 0")
        require(self.past or not self.players, "players join the pool, whose share is 0: raise ppo.opponents.past")


@dataclass(frozen=True, kw_only=True)
class HindsightSettings(Settings):
    """Imitation of relabelled episodes, where an environment gives them: one minibatch for `every` steps."""

    enabled: bool = True
    every: int = ranged(100, 1)
    batch_size: int = ranged(32, 1)
    capacity: int = ranged(2_048, 1, 10**6)
    coef: float = ranged(0.05, 0)
    ent_coef: float = ranged(0.1, 0)


@dataclass(frozen=True, kw_only=True)
class PPOSettings(Settings):
    """The `ppo` section. Steps are environment steps. docs/configuration.md explains each key."""

    total_steps: int = ranged(300_000, 1)
    num_envs: int = ranged(256, 1, 65_536)
    num_steps: int = ranged(30, 1, 65_536)
    update_epochs: int = ranged(1, 1, 1_000)
    minibatch_size: int = ranged(256, 1)
    sequence_length: int = ranged(32, 1)
    lr: float = ranged(1e-3, 0, 1, above=True)
    critic_lr: float | None = ranged(None, 0, 1, above=True)
    adam_beta1: float = ranged(0.9, 0, 0.999)
    clone_lr_scale: float = ranged(0.3, 0, 10, above=True)
    clone_lr_ramp: int = ranged(4, 0)
    clone_temperature: float = ranged(2.0, 0, 1_000, above=True)
    anneal_lr: bool = True
    gamma: float = ranged(1.0, 0, 1)
    gae_lambda: float = ranged(0.8, 0, 1)
    clip_coef: float = ranged(0.2, 0, 10, above=True)
    ent_coef: float = ranged(0.01, 0)
    vf_coef: float = ranged(0.5, 0)
    max_grad_norm: float = ranged(0.5, 0, above=True)
    target_kl: float | None = ranged(0.08, 0, above=True)
    normalise_returns: bool = True
    critic_warmup: float = ranged(0.05, 0, 0.9)
    anchor_coef: float = ranged(0.05, 0)
    anchor_until: float = ranged(0.3, 0, 1, above=True)
    rehearsal_coef: float = ranged(0.0, 0)
    group_size: int = ranged(1, 1, 65_536)
    group_rule: Literal["mean", "best", "branch"] = "mean"
    validations: int = ranged(8, 1)
    validation_episodes: int = ranged(256, 1, MAX_EPISODES)
    opponents: Opponents = field(default_factory=Opponents)
    hindsight: HindsightSettings = field(default_factory=HindsightSettings)
    init: str | None = None
    resume: str | None = None

    def check(self) -> None:
        require(
            self.grouped or self.group_rule != "best", "group_rule=best needs a group_size and num_envs of 2 or more"
        )

    @property
    def grouped(self) -> bool:
        """Whether advantages come from several plays of each seed, and not from the critic alone."""
        return self.group_size > 1 and self.num_envs > 1

    @property
    def steps_per_update(self) -> int:
        """The environment steps in one rollout."""
        return self.num_envs * self.num_steps

    @property
    def updates(self) -> int:
        """The number of updates in a run. They never exceed the budget, unless it is smaller than one rollout."""
        return max(1, self.total_steps // self.steps_per_update)

    @property
    def warmup_updates(self) -> int:
        """How many updates fit the critic alone, in a run that starts from pretrained weights."""
        return min(math.ceil(self.critic_warmup * self.updates), self.updates - 1)

    def next_validation(self, update: int) -> int:
        """The number of updates after which the first validation past `update` is due. They are evenly spaced."""
        done = update * self.validations // self.updates
        return -(-(done + 1) * self.updates // self.validations)


@dataclass(frozen=True, kw_only=True)
class TrainerSettings(Settings):
    """The `trainer` section: the hardware that a run uses."""

    accelerator: Literal["auto", "cpu", "gpu"] = "auto"
    precision: Literal["auto", "32-true", "bf16-mixed", "16-mixed"] = "auto"
    compile: bool = False
    threads: int | None = ranged(None, 1, 4_096)
    devices: int = ranged(1, 1, 256)
    nodes: int = ranged(1, 1, 1_024)

    @property
    def ranks(self) -> int:
        """The number of training processes, on all machines together."""
        return self.devices * self.nodes
