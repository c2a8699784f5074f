"""Composes environments, whatever they are, into one."""

from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np

from pipeline.envs.contract import Environment
from pipeline.envs.loading import describe_environment, load_environment
from pipeline.errors import InputError
from pipeline.games.joint.batch import MEMBER_FIGURE, SCORE_FIGURE, JointBatch
from pipeline.games.joint.mix import Mix
from pipeline.games.joint.settings import JointSettings, MemberSettings
from pipeline.games.joint.union import Placement, join_specs


class Joint(Environment):
    """Its expert plays each member by that member's first expert."""

    settings_type = JointSettings
    settings: JointSettings

    def __init__(self, settings: JointSettings) -> None:
        chosen = {name: member for name, member in settings.members.items() if member is not None}
        self.members = {name: _load(name, member) for name, member in chosen.items()}
        # With the members' defaults filled in, so that a stored policy records all that it was trained under.
        whole: dict[str, MemberSettings | None] = {
            name: replace(chosen[name], env=describe_environment(member)) for name, member in self.members.items()
        }
        super().__init__(replace(settings, members=whole))
        specs = {name: member.spec for name, member in self.members.items()}
        self.spec = join_specs(specs)
        self.placements = [Placement(name, specs, self.spec) for name in specs]
        self.mix = Mix(*zip(*((one.episodes, one.demonstrations, one.rows) for one in chosen.values()), strict=True))
        self.lags = [member.lag for member in chosen.values()]
        self.experts = ("scripted",) if all(member.experts for member in self.members.values()) else ()
        self.notes = tuple(f"{name}: {note}" for name, member in self.members.items() for note in member.notes)

    def make(self, size: int, *, strict: bool = False) -> JointBatch:
        return JointBatch(self, size, strict=strict)

    def sources(self) -> list[Path]:
        return list(dict.fromkeys(path for member in self.members.values() for path in member.sources()))

    def aggregate_metrics(self, metrics: dict[str, np.ndarray]) -> dict[str, float]:
        """Each member's own digest as `name_figure`, after the members' mean of each rate and share that all report."""
        digests = {}
        for number, (name, member) in enumerate(self.members.items()):
            if (played := metrics[MEMBER_FIGURE][:, 0] == number).any():
                prefix = f"{name}."
                own = {
                    key.removeprefix(prefix): rows[played] for key, rows in metrics.items() if key.startswith(prefix)
                }
                score = float(own.pop(SCORE_FIGURE).mean())
                digests[name] = member.aggregate_metrics(own) | {"mean": score, "episodes": int(played.sum())}
        common = [
            key
            for key in next(iter(digests.values()))
            if key.endswith(("_rate", "_share")) and all(key in digest for digest in digests.values())
        ]
        overall: dict[str, float] = {}
        for key in common:  # the members' own values follow each mean, and so head the report's long table
            values = {f"{name}_{key}": digest[key] for name, digest in digests.items()}
            overall |= {key: fmean(values.values())} | values
        return overall | {f"{name}_{key}": value for name, digest in digests.items() for key, value in digest.items()}


def _load(name: str, member: MemberSettings) -> Environment:
    try:
        return load_environment(member.env)
    except InputError as error:
        raise InputError(
            f"env.members.{name}.{error}" if str(error).startswith("env.") else f"{name}: {error}"
        ) from None
