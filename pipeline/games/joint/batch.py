"""The members' batches as one."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from html import escape
from typing import Any

import numpy as np

from pipeline.actions.constraints import PickRules
from pipeline.actions.observations import TimeStep
from pipeline.actions.picks import NO_PICK
from pipeline.envs.blanks import blank_step_result, blank_timestep
from pipeline.envs.contract import BatchEnv, EpisodeStats, StepResult
from pipeline.envs.protocols import (
    Descriptions,
    Drawing,
    Experts,
    Relabelling,
    TrainingMetrics,
    TrainingState,
    optional,
    required,
    set_progress,
)
from pipeline.errors import IllegalActionError
from pipeline.games.joint.members import LaggingMember, Member
from pipeline.games.joint.roster import Roster
from pipeline.settings import require

NO_MEMBER = -1
MEMBER_METRIC = "member"
SCORE_METRIC = "score"


class JointBatch(BatchEnv):
    """A batch whose rows are played by the members' own batches.

    The seed decides an episode's member. In training the row does, which sets the mix of steps.
    """

    def __init__(self, roster: Roster, size: int, *, strict: bool) -> None:
        self.roster = roster
        self.spec = roster.spec
        self.size = size
        self.names = list(roster.members)
        self.placements = roster.placements
        self._member = np.full(size, NO_MEMBER)
        self._slot = np.zeros(size, np.int64)
        self._playing = np.zeros(size, bool)
        self._training = False
        self._in_ppo = False
        self._decisions = Counter[str]()
        self._timestep: TimeStep | None = None
        with ExitStack() as made:
            envs = [made.enter_context(member.make(size, strict=strict)) for member in roster.members.values()]
            made.pop_all()
        self.members = [Member(env) for env in envs]
        self.heuristic_mask = any(env.heuristic_mask for env in envs)

    def reset(self, rows: np.ndarray, seeds: np.ndarray) -> None:
        mix = self.roster.mix
        for number, left in self._split(rows):
            self.members[number].free_slots(self._slot[rows[left]])
        if self._training:
            self._member[rows] = mix.of_rows(rows)
        else:
            self._member[rows], seeds = mix.of_seeds(seeds)
        self._playing[rows] = True
        self._timestep = None
        for number, own in self._split(rows):
            slots = self._slot[rows[own]] = self.members[number].take_slots(len(own))
            self.members[number].reset(slots, seeds[own])

    def observe(self) -> TimeStep:
        if self._timestep is None:
            shown = np.flatnonzero(~self.busy())
            parts = [
                (number, shown[own], self.members[number].env.observe().take(self._slot[shown[own]]))
                for number, own in self._split(shown)
            ]
            self._timestep = self._join(self.size, parts)
        return self._timestep

    def step(self, picks: np.ndarray) -> StepResult:
        acting = self._playing & ~self.busy()
        size = self.size
        self._require_legal(np.flatnonzero(acting), picks)
        step_result = blank_step_result(self.spec, size)
        self._timestep = None
        for number, member in enumerate(self.members):
            rows = np.flatnonzero((self._member == number) & self._playing)
            movers = rows[acting[rows]]
            own = np.full((size, 1, 2), NO_PICK)
            own[self._slot[movers]] = self.placements[number].own_picks(picks[movers])
            self._decisions[self.names[number]] += len(movers)
            if (played := member.step(own)) is not None:
                for name, values in played.arrays():
                    getattr(step_result, name)[rows] = values[self._slot[rows]]
        self._playing &= ~step_result.done
        return step_result

    def busy(self) -> np.ndarray:
        busy = np.zeros(self.size, bool)
        for number, member in enumerate(self.members):
            if isinstance(member, LaggingMember):
                rows = self._member == number
                busy[rows] = member.busy()[self._slot[rows]]
        return busy

    def results(self, rows: np.ndarray) -> EpisodeStats:
        """Each episode's score and metrics. A member's metrics are `name.metric`, and zero in the others' episodes."""
        scores = np.zeros((len(rows), 1))
        metrics = {MEMBER_METRIC: self._member[rows, None].astype(float)}
        wanted = self.roster.score_metric or SCORE_METRIC
        for number, own in self._split(rows):
            name = self.names[number]
            results = self.members[number].env.results(self._slot[rows[own]])
            found = {SCORE_METRIC: results.scores} | results.metrics
            require(wanted in found, f"env.score: {name} has no metric {wanted!r}, only {', '.join(found)}")
            scores[own] = found[wanted]
            for metric, values in found.items():
                metrics.setdefault(f"{name}.{metric}", np.zeros_like(scores))[own] = values
        return EpisodeStats(scores, metrics)

    def expert(self, name: str, rows: np.ndarray, rules: PickRules) -> np.ndarray:
        picks = np.full((len(rows), 1, 2), NO_PICK)
        for number, own in self._split(rows):
            env = self.members[number].env
            expert = self.roster.members[self.names[number]].experts[0]
            advised = required(env, Experts).expert(expert, self._slot[rows[own]], PickRules.of(env.spec.actions))
            picks[own] = self.placements[number].joint_picks(advised)
        return picks

    def describe(self, row: int, point: int, atype: int) -> str:
        number = self._member[row]
        own_type = int(self.placements[number].own_types[atype])
        return required(self.members[number].env, Descriptions).describe(int(self._slot[row]), point, own_type)

    def draw(self, row: int) -> str:
        number = self._member[row]
        frame = required(self.members[number].env, Drawing).draw(int(self._slot[row]))
        return f"<p><b>{escape(self.names[number])}</b></p>{frame}"

    def allow_lag(self, rollout_steps: int) -> None:
        self._in_ppo = True
        for number, (name, lag) in enumerate(zip(self.names, self.roster.lags, strict=True)):
            require(
                lag <= rollout_steps,
                f"env.members.{name}.lag ({lag}) exceeds ppo.num_steps ({rollout_steps}), so none of its steps "
                "would end within a rollout: lower the one or raise the other",
            )
            if lag > 1:
                self.members[number] = LaggingMember(self.members[number].env, lag)

    def set_progress(self, progress: float) -> None:
        enough = self.size >= len(self.names) or not self._in_ppo  # the checks train on a few rows of their own
        require(enough, f"ppo.num_envs must be at least {len(self.names)} on each rank: one for each member")
        self._training = True
        for member in self.members:
            set_progress(member.env, progress)
        self._timestep = None

    def training_metrics(self) -> dict[str, float]:
        decisions = self._decisions
        self._decisions = Counter()
        metrics = {f"{name}_decisions": float(decisions[name]) for name in self.names}
        for name, env in self._envs().items():
            if (member := optional(env, TrainingMetrics)) is not None:
                metrics |= {f"{name}_{key}": value for key, value in member.training_metrics().items()}
        return metrics

    def training_state(self) -> Any:
        members = {name: optional(env, TrainingState) for name, env in self._envs().items()}
        return {name: None if member is None else member.training_state() for name, member in members.items()}

    def load_training_state(self, state: Any) -> None:
        for name, env in self._envs().items():
            if state.get(name) is not None:
                required(env, TrainingState).load_training_state(state[name])
        self._timestep = None

    def hindsight(self) -> tuple[TimeStep, np.ndarray] | None:
        parts = []
        picks = []
        count = 0
        for number, env in enumerate(self._envs().values()):
            member = optional(env, Relabelling)
            if member is not None and (relabelled := member.hindsight()) is not None:
                timestep, own = relabelled
                parts.append((number, count + np.arange(len(own)), timestep))
                picks.append(self.placements[number].joint_picks(own))
                count += len(own)
        return (self._join(count, parts), np.concatenate(picks)) if parts else None

    def close(self) -> None:
        with ExitStack() as closing:
            for member in self.members:
                closing.callback(member.close)

    def _envs(self) -> dict[str, BatchEnv]:
        return {name: member.env for name, member in zip(self.names, self.members, strict=True)}

    def _split(self, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Each member that plays in some of `rows`, and their positions in `rows`."""
        for number in range(len(self.members)):
            if len(own := np.flatnonzero(self._member[rows] == number)):
                yield number, own

    def _join(self, size: int, parts: list[tuple[int, np.ndarray, TimeStep]]) -> TimeStep:
        points = max((own.action_mask.legal.shape[1] for _, _, own in parts), default=1)
        timestep = blank_timestep(self.spec, size, points)
        truncated = np.zeros(size, bool)
        for number, rows, own in parts:
            self.placements[number].write(timestep, rows, own)
            if own.action_mask.withheld is not None:
                truncated[rows] = own.action_mask.withheld.any((1, 2))
        return replace(timestep, action_mask=timestep.action_mask.cut_short(truncated)) if truncated.any() else timestep

    def _require_legal(self, rows: np.ndarray, picks: np.ndarray) -> None:
        """Before any member moves, so that an illegal pick changes nothing."""
        legal = self.observe().action_mask.legal
        for row, (point, atype) in zip(rows.tolist(), picks[rows, 0].tolist(), strict=True):
            if not (0 <= point < legal.shape[1] and 0 <= atype < legal.shape[2] and legal[row, point, atype]):
                name = self.names[self._member[row]]
                raise IllegalActionError(f"joint: type {atype} at point {point} is masked in row {row} ({name})")
