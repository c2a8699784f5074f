"""The `env` section of a joint run."""

import re
from dataclasses import dataclass
from typing import Any

from pipeline.settings import Settings, ranged, require

MOST_WEIGHT = 1_000


@dataclass(frozen=True, kw_only=True)
class MemberSettings(Settings):
    """One member of a joint run.

    `env` is the member's own `env` section. The three weights are relative to the other members'.

    episodes        its share of the evaluation and validation episodes
    demonstrations  its share of the episodes that are cloned, and of those that the checks play
    rows            its share of the environments that PPO steps
    lag             in PPO, the batch steps that one of its steps may take, in a thread of its own
    """

    env: dict[str, Any]
    episodes: int = ranged(1, 1, MOST_WEIGHT)
    demonstrations: int = ranged(1, 1, MOST_WEIGHT)
    rows: int = ranged(1, 1, MOST_WEIGHT)
    lag: int = ranged(1, 1, 1_024)


@dataclass(frozen=True, kw_only=True)
class JointSettings(Settings):
    """The members by name, of which null ones are left out. `score` names a metric that stands in for their scores."""

    members: dict[str, MemberSettings | None]
    score: str | None = None

    def check(self) -> None:
        require(any(self.members.values()), "members must hold at least one environment")
        for name in self.members:
            require(re.fullmatch("[a-z][a-z0-9]*", name), f"a member's name is lower-case letters and digits: {name!r}")
