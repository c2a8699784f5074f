"""What each kind of manifest holds beside its header, and the checks of it.

Each `checked_` function returns its keys in today's form, so that no reader meets a missing key or a wrong type.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import StrictFloat, StrictInt

from pipeline.data.codecs import read_codec, require_agreement
from pipeline.envs.contract import EnvSpec
from pipeline.parsing import parse, plain
from pipeline.policy.settings import MultiActionSettings, PolicySettings
from pipeline.settings import require


@dataclass(frozen=True)
class Shard:
    """One file of a trajectory set, as its manifest lists it."""

    file: str
    sha256: str
    episodes: int
    steps: int


@dataclass(frozen=True)
class Contents:
    """What a trajectory set holds. `source` says who played. `seeds` has one entry an episode, None if unknown."""

    source: str
    seeds: tuple[int | None, ...]
    shards: tuple[Shard, ...]

    @property
    def steps(self) -> int:
        """The number of decisions in all shards."""
        return sum(shard.steps for shard in self.shards)


@dataclass(frozen=True)
class _Metrics:
    """The metrics of training that `evaluate` reports."""

    steps: StrictInt = 0
    best_step: StrictInt = 0
    validation_score: StrictFloat = 0.0
    approx_kl: StrictFloat = 0.0
    max_approx_kl: StrictFloat = 0.0
    explained_variance: StrictFloat = 0.0
    value_loss: StrictFloat = 0.0
    training_illegal_actions: StrictFloat = 0
    expert_steps: StrictInt = 0
    pruned_decisions: StrictInt = 0
    barred_decisions: StrictInt = 0
    held_out_agreement: StrictFloat | None = None


@dataclass(frozen=True)
class _Episode:
    seed: StrictInt
    fitness: StrictFloat
    picks: list[list[tuple[StrictInt, StrictInt]]]


@dataclass(frozen=True)
class _Training:
    """Where a policy's weights came from. Every key is optional, and others may stand beside these."""

    experiment: str = ""
    seed: StrictInt = 0
    stage: str = ""
    checkpoint: str = ""
    figures: _Metrics = _Metrics()
    best_episode: _Episode | None = None
    migration: dict[str, StrictFloat | str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Policy:
    policy: PolicySettings
    multi_action: MultiActionSettings
    weights_sha256: str
    training: _Training = _Training()


@dataclass(frozen=True)
class _TrainingSettings:
    """The values of `ppo` and `trainer` are checked when a run takes them into its config."""

    policy: PolicySettings
    multi_action: MultiActionSettings
    ppo: dict[str, Any]
    trainer: dict[str, StrictInt]


@dataclass(frozen=True)
class _Checkpoint:
    config: _TrainingSettings
    stage_key: str = ""


def checked_policy(data: dict[str, Any], spec: EnvSpec, path: Path, *, sealed: bool) -> dict[str, Any]:
    """A policy's settings, codec and origin. `sealed` says that a checksum vouches for the codec."""
    stored = parse(_Policy, data, str(path))
    codec = read_codec(data.get("codec"), path)
    if not sealed:
        require_agreement(codec, spec, data["env"], path)
    return {
        "policy": plain(stored.policy),
        "multi_action": plain(stored.multi_action),
        "codec": codec.to_json() if codec else None,
        "training": data.get("training", {}),
    }


def checked_trajectories(data: dict[str, Any], spec: EnvSpec, path: Path, *, sealed: bool) -> dict[str, Any]:
    """A trajectory set's contents. `sealed` says that a checksum vouches for them."""
    contents = parse(Contents, data.get("contents"), f"{path}: contents")
    episodes = sum(shard.episodes for shard in contents.shards)
    require(
        sealed or episodes == len(contents.seeds),
        f"{path} was altered: it lists {len(contents.seeds):,} seeds for {episodes:,} episodes. Use a good copy",
    )
    return {"contents": plain(contents)}


def checked_checkpoint(data: dict[str, Any], path: Path) -> dict[str, Any]:
    """The settings that a checkpoint was trained with."""
    stored = parse(_Checkpoint, data, f"{path}: header")
    return {"config": data["config"] | plain(stored.config)}
