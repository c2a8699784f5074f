"""The city as a flat network learns it fastest: a sorted shortlist of slots, one build a step, each paid at once."""

import numpy as np

from benchmarks.versus.peer_envs import BatchVector, feature_scales
from pipeline.actions.constraints import ActionMask, first_mask
from pipeline.actions.layout import ActionLayout, ActionSpec, Segment
from pipeline.actions.observations import Field, Observation, ObservationSpec, TimeStep
from pipeline.actions.picks import TYPE
from pipeline.envs.contract import BatchEnv, Environment, EnvSpec, EpisodeStats, StepResult
from pipeline.games.city import City
from pipeline.games.city.masks import PER_TYPE

SLOTS = 8


class Shortlist:
    """A batch of cities that shows the `SLOTS` best slots by the environment's own `priority`, best first.

    Action `rank * types + type` builds, and the last action ends the decision. So does its last allowed build.
    An observation is the city's features, those of each slot shown, and the share of the builds already made.
    """

    def __init__(self, city: City, size: int) -> None:
        self.batch = city.make(size)
        self._settings = city.settings
        self._scales = feature_scales(city)
        self._types = len(city.settings.types)
        self._rows = np.arange(size)
        self.action_count = SLOTS * self._types + 1
        self.feature_count = len(self._scales) + SLOTS * len(city.spec.observations.point_features) + 1

    def look(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's observation and action mask."""
        timestep = self.batch.observe()
        action_mask = timestep.action_mask
        size = len(self._rows)
        self._slots = np.argsort(-action_mask.priority, axis=1, kind="stable")[:, :SLOTS]
        shown = (self._rows[:, None], self._slots)
        builds = first_mask(
            ActionMask(action_mask.legal[shown], action_mask.cost[shown], action_mask.budget), self.batch.spec.actions
        )
        parts = [
            timestep.observation.features * self._scales,
            timestep.observation.points[shown].reshape(size, -1),
            self.batch.state.clock["picks"][:, None] / self._settings.max_picks,
        ]
        return np.hstack(parts, dtype=np.float32), np.hstack([builds.reshape(size, -1), np.ones((size, 1), bool)])

    def play(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns each row's reward, and whether its episode has just ended. Finished rows sit out."""
        clock = self.batch.state.clock
        stops = actions == self.action_count - 1
        ranks, types = np.divmod(np.where(stops, 0, actions), self._types)
        picks = np.stack([self._slots[self._rows, ranks], types], 1)[:, None]
        paid = clock["pick_rewards"].copy()
        self.batch.build(np.flatnonzero(clock["playing"] & ~stops), picks)
        earned = clock["pick_rewards"].copy()

        ends = clock["playing"] & (stops | (clock["picks"] == self._settings.max_picks))
        step_result = self.batch.end_decisions(np.flatnonzero(ends))
        # The simulator's reward for a decision includes its builds, of which all but this one are paid already.
        so_far = np.where(ends, step_result.rewards.sum(1), earned / self._settings.reward_scale)
        return so_far - paid / self._settings.reward_scale, step_result.done


class ShortlistVector(BatchVector):
    """The shortlist as MaskablePPO takes it."""

    def __init__(self, city: City, size: int) -> None:
        self._shortlist = Shortlist(city, size)
        super().__init__(self._shortlist.batch, self._shortlist.feature_count, self._shortlist.action_count)

    def _play(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._shortlist.play(actions)

    def _look(self) -> tuple[np.ndarray, np.ndarray]:
        return self._shortlist.look()


class ShortlistCity(Environment):
    """The shortlist as our trainer takes it. `as_table` declares the same numbers as a row for each build."""

    def __init__(self, city: City, standardise: bool, as_table: bool = False) -> None:
        self.city = city
        shortlist = Shortlist(city, 1)
        layout = ActionLayout(tuple(Segment(str(action)) for action in range(shortlist.action_count)))
        fields = [Field("shortlist", (shortlist.feature_count,), normalise=standardise)]
        if as_table:
            builds = Field("builds", (1, shortlist.action_count - 1, PER_TYPE), "grid", normalise=standardise)
            fields = [Field("city", (city.spec.observations.size,), normalise=standardise), builds, Field("made", (1,))]
        self.spec = EnvSpec("shortlist", ActionSpec(layout), ObservationSpec(tuple(fields)))

    def make(self, size: int, *, strict: bool = False) -> BatchEnv:
        return ShortlistBatch(self.spec, Shortlist(self.city, size))


class ShortlistBatch(BatchEnv):
    """The shortlist behind the batch contract."""

    def __init__(self, spec: EnvSpec, shortlist: Shortlist) -> None:
        self.spec = spec
        self.size = shortlist.batch.size
        self._shortlist = shortlist

    def reset(self, rows: np.ndarray, seeds: np.ndarray) -> None:
        self._shortlist.batch.reset(rows, seeds)

    def observe(self) -> TimeStep:
        features, masks = self._shortlist.look()
        return TimeStep(Observation(features), ActionMask(masks[:, None]), np.zeros(self.size, np.int64))

    def step(self, picks: np.ndarray) -> StepResult:
        rewards, done = self._shortlist.play(picks[:, 0, TYPE])
        never = np.zeros_like(done)
        return StepResult(rewards[:, None], done, never, np.ones(self.size, np.float32), never)

    def results(self, rows: np.ndarray) -> EpisodeStats:
        return EpisodeStats(self._shortlist.batch.results(rows).scores.sum(1, keepdims=True), {})
