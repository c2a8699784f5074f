"""The members of a joint environment, and how they fit together."""

from collections.abc import Mapping

from pipeline.envs.contract import Environment
from pipeline.envs.loading import load_environment
from pipeline.errors import InputError
from pipeline.games.joint.mix import Mix
from pipeline.games.joint.settings import JointSettings, MemberSettings
from pipeline.games.joint.spaces import Placement, join_specs


class Roster:
    """The loaded members by name, their joint spec and their mix. `placements` and `lags` are in the same order."""

    def __init__(self, settings: JointSettings) -> None:
        self.settings = {name: member for name, member in settings.members.items() if member is not None}
        self.members = {name: _load(name, member) for name, member in self.settings.items()}
        specs = {name: member.spec for name, member in self.members.items()}
        self.spec = join_specs(specs)
        self.placements = [Placement(name, specs, self.spec) for name in specs]
        self.lags = [member.lag for member in self.settings.values()]
        self.mix = _mix(self.settings)
        self.score_metric = settings.score


def _mix(members: Mapping[str, MemberSettings]) -> Mix:
    return Mix(
        episodes=[member.episodes for member in members.values()],
        demonstrations=[member.demonstrations for member in members.values()],
        rows=[member.rows for member in members.values()],
    )


def _load(name: str, member: MemberSettings) -> Environment:
    try:
        return load_environment(member.env, f"env.members.{name}.env")
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
