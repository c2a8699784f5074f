"""Today's version of each stored kind, with the upgrades that lead to it. docs/storage.md says how to add one."""

from typing import Any

from pipeline.data.upgrades import checkpoint_to_version_2, weights_to_version_2
from pipeline.envs.external import codec
from pipeline.formats import Format, Upgrade

ADDED_POLICY_SETTINGS: dict[str, Any] = {
    "policy.item_table": "none",
    "policy.item_context": True,
    "policy.attention": 0,
    "policy.board_blocks": 0,
    "policy.board_channels": 32,
}
"""Keys of `policy` and `multi_action` that the first release lacked, with the values that give its behaviour."""

ADDED_TRAINING_SETTINGS: dict[str, Any] = {
    "ppo.rehearsal_coef": 0.0,
    "ppo.group_size": 1,
    "ppo.group_rule": "mean",
    "ppo.opponents.players": [],
    "ppo.opponents.random_opening": 0.0,
}
"""The same for the keys of `ppo` and `trainer` that a checkpoint stores."""

_ADDED_TO_CHECKPOINTS = {
    f"config.{key}": value for key, value in (ADDED_POLICY_SETTINGS | ADDED_TRAINING_SETTINGS).items()
}

FORMATS = {
    "trajectories": Format("trajectories", 1),
    "policy": Format("policy", 2, (Upgrade(arrays=weights_to_version_2),), added=ADDED_POLICY_SETTINGS),
    "checkpoint": Format("checkpoint", 2, (Upgrade(arrays=checkpoint_to_version_2),), added=_ADDED_TO_CHECKPOINTS),
    "codec": Format("codec", codec.FORMAT_VERSION),
}
