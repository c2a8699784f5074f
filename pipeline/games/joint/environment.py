"""Composes environments, whatever they are, into one."""

from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np

from pipeline.envs.contract import Environment
from pipeline.envs.loading import describe_environment
from pipeline.games.joint.batch import MEMBER_METRIC, SCORE_METRIC, JointBatch
from pipeline.games.joint.roster import Roster
from pipeline.games.joint.settings import JointSettings, MemberSettings


class Joint(Environment):
    """Several environments as one, with the union of their actions and observations, for one policy to learn.

    Its expert plays each member by that member's first expert.
    """

    settings_type = JointSettings
    settings: JointSettings

    def __init__(self, settings: JointSettings) -> None:
        self.roster = Roster(settings)
        self.members = self.roster.members
        self.mix = self.roster.mix
        self.spec = self.roster.spec
        # With the members' defaults filled in, so that a stored policy records all that it was trained under.
        described: dict[str, MemberSettings | None] = {
            name: replace(self.roster.settings[name], env=describe_environment(member))
            for name, member in self.members.items()
        }
        super().__init__(replace(settings, members=described))
        self.experts = ("scripted",) if all(member.experts for member in self.members.values()) else ()
        self.notes = tuple(f"{name}: {note}" for name, member in self.members.items() for note in member.notes)

    def make(self, size: int, *, strict: bool = False) -> JointBatch:
        return JointBatch(self.roster, size, strict=strict)

    def sources(self) -> list[Path]:
        return list(dict.fromkeys(path for member in self.members.values() for path in member.sources()))

    def aggregate_metrics(self, metrics: dict[str, np.ndarray]) -> dict[str, float]:
        """Each member's own metrics as `name_metric`, after the mean of each rate and share that all members report."""
        summaries = {}
        for number, (name, member) in enumerate(self.members.items()):
            played = metrics[MEMBER_METRIC][:, 0] == number
            if played.any():
                summaries[name] = _aggregate_member(name, member, metrics, played)
        common = [
            key
            for key in next(iter(summaries.values()))
            if key.endswith(("_rate", "_share")) and all(key in summary for summary in summaries.values())
        ]
        overall: dict[str, float] = {}
        for key in common:  # the members' own values follow each mean, and so head the report's long table
            values = {f"{name}_{key}": summary[key] for name, summary in summaries.items()}
            overall |= {key: fmean(values.values())} | values
        for name, summary in summaries.items():
            overall |= {f"{name}_{key}": value for key, value in summary.items()}
        return overall


def _aggregate_member(
    name: str, member: Environment, metrics: dict[str, np.ndarray], played: np.ndarray
) -> dict[str, float]:
    """A member's own metrics, its mean score and its number of episodes. `played` is bool by episode."""
    prefix = f"{name}."
    own = {key.removeprefix(prefix): values[played] for key, values in metrics.items() if key.startswith(prefix)}
    score = float(own.pop(SCORE_METRIC).mean())
    return member.aggregate_metrics(own) | {"mean": score, "episodes": int(played.sum())}
