"""Members for the tests: the vault, and a corridor with other actions, fields and point features."""

import threading
from dataclasses import dataclass

import numpy as np

from pipeline.actions.constraints import ActionMask
from pipeline.actions.layout import ActionLayout, ActionSpec, Segment
from pipeline.actions.observations import Field, Observation, ObservationSpec, TimeStep
from pipeline.envs.contract import BatchEnv, Environment, EnvSpec, EpisodeStats, StepResult
from pipeline.envs.loading import load_environment
from pipeline.errors import EnvironmentFault
from pipeline.settings import Settings

VAULT = {"class": "tests.belief.vault:Vault"}
CORRIDOR = {"class": "tests.joint.games:Corridor"}
WAIT, RUN = range(2)


@dataclass(frozen=True, kw_only=True)
class CorridorSettings(Settings):
    length: int = 3
    cut_short: bool = False
    breaks: bool = False


class CorridorBatch(BatchEnv):
    """Step n pays n and takes 2 units of time, whatever is picked. The score is the seed."""

    def __init__(self, corridor, size):
        self.spec = corridor.spec
        self.settings = corridor.settings
        self.size = size
        self.seeds, self.steps = np.zeros((2, size), np.int64)
        self.playing = np.zeros(size, bool)
        self.open = threading.Event()
        self.threads = []
        self.closed = False
        self.open.set()

    def reset(self, rows, seeds):
        self.threads.append(threading.current_thread())
        self.seeds[rows] = seeds
        self.steps[rows] = 0
        self.playing[rows] = True

    def observe(self):
        features = np.column_stack([self.steps, self.steps + 10, self.steps + 20]).astype(np.float32)
        points = np.tile(np.float32([[1, 2], [3, 4]]), (self.size, 1, 1))
        legal = self.playing[:, None, None] & np.eye(2, dtype=bool)
        return TimeStep(Observation(features, points), ActionMask(legal), np.zeros(self.size, np.int64))

    def step(self, picks):
        assert self.open.wait(20)
        if self.settings.breaks:
            raise EnvironmentFault("the corridor caved in")
        moved = self.playing.copy()
        assert ((picks[:, 0, 0] >= 0) == moved).all()
        assert (picks[:, 0, 0] == picks[:, 0, 1]).all()
        self.steps += moved
        done = moved & (self.steps == self.settings.length)
        cut = self.settings.cut_short
        self.playing &= ~done
        rewards = (self.steps * moved)[:, None].astype(float)
        return StepResult(rewards, done & (not cut), done & cut, moved * np.float32(2), np.zeros(self.size, bool))

    def results(self, rows):
        return EpisodeStats(self.seeds[rows, None].astype(float), {"success": self.seeds[rows, None] % 2.0})

    def expert(self, name, rows, rules):
        return np.full((len(rows), 1, 2), RUN)

    def close(self):
        self.closed = True


class Corridor(Environment):
    settings_type = CorridorSettings
    experts = ("runner",)
    spec = EnvSpec(
        "corridor",
        ActionSpec(ActionLayout((Segment("execute", ("wait", "run")),))),
        ObservationSpec((Field("steps", (1,)), Field("goal", (2,))), ("width", "first.goal_similarity")),
    )

    def make(self, size, *, strict=False):
        return CorridorBatch(self, size)

    def aggregate_metrics(self, metrics):
        return {"success_rate": float(metrics["success"].mean())}


def joint(score=None, **members):
    return load_environment({"class": "pipeline.games.joint:Joint", "members": members, "score": score})
