"""A user's environments, written against the first release's manual. The stored files name this module: never edit it.

Chance is arithmetic on the seed, so no library's generator can change an episode.
"""

from dataclasses import dataclass
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

from pipeline.actions.migration import Depends
from pipeline.envs.external import PickSpace

CALLED = set()
"""The optional hooks that Maskwright has called."""


def spread(seed, count, modulus):
    return np.array([(seed * 7919 + (index + 1) ** 3 * 104729) % 9973 % modulus for index in range(count)])


class Ladder(gymnasium.Env):
    """Climb to the top in few steps. It has every hook of a `Discrete` environment."""

    metadata = {"render_modes": ["ansi"]}  # noqa: RUF012
    render_mode = "ansi"

    def __init__(self, height=6, names=("down", "up", "jump", "rest")):
        self.height = height
        self.action_names = list(names)
        self.action_space = spaces.Discrete(len(names))
        parts = {"rung": spaces.Discrete(height + 1), "wind": spaces.Box(-50.0, 5000.0, (2,))}
        self.observation_space = spaces.Dict(parts)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = {"seed": seed or 0, "rung": int(spread(seed or 0, 1, 3)[0]), "age": 0}
        return self._observe(), {}

    def _observe(self):
        wind = spread(self.state["seed"] + self.state["age"], 2, 40).astype(np.float32)
        return {"rung": self.state["rung"], "wind": wind}

    def _goal(self, action):
        return self.state["rung"] + {"down": -1, "up": 1, "jump": 2}.get(self.action_names[action], 0)

    def step(self, action):
        goal = self._goal(action)
        invalid = not 0 <= goal <= self.height
        self.state["age"] += 1
        self.state["rung"] = self.state["rung"] if invalid else goal
        won = self.state["rung"] == self.height
        return self._observe(), won - 0.125, won or self.state["age"] == 8, False, {"invalid_action": invalid}

    def action_masks(self):
        return [0 <= self._goal(action) <= self.height for action in range(len(self.action_names))]

    def accepts_action(self, action):
        CALLED.add("accepts_action")
        return self._goal(action) in range(self.height + 1)

    def save_snapshot(self):
        CALLED.add("save_snapshot")
        return dict(self.state)

    def load_snapshot(self, snapshot):
        CALLED.add("load_snapshot")
        self.state = dict(snapshot)

    def broken_invariants(self):
        CALLED.add("broken_invariants")
        return [] if 0 <= self.state["rung"] <= self.height else ["off the ladder"]

    def action_to_name(self, action):
        CALLED.add("action_to_name")
        return self.action_names[action]

    def action_from_name(self, name):
        CALLED.add("action_from_name")
        return self.action_names.index(name)

    def render(self):
        CALLED.add("render")
        return f"on rung {self.state['rung']}"


class RottenLadder(Ladder):
    """The mask allows a jump from rung 3, which raises."""

    def step(self, action):
        if self.state["rung"] == 3 and self.action_names[action] == "jump":
            raise ValueError("the rung is rotten")
        return super().step(action)


def climber(observation, mask):
    return 2 if mask[2] else 1


RENAMED = {"rest": "wait"}
CHANGES = {"down": None, "rest": Depends(("wait", "sleep"), lambda turn: turn.observation.features[:, 0] > 3)}


class Dials(gymnasium.Env):
    """Set two dials to the values that the first observation showed. The mask is in the info."""

    action_space = spaces.MultiDiscrete([3, 4], start=[-1, 2])
    observation_space = spaces.Tuple([spaces.MultiBinary(7), spaces.Box(0, 255, (9, 9, 2), np.uint8)])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.episode = seed or 0
        self.age = 0
        self.wanted = spread(self.episode, 2, 12) % (3, 4)
        return self._observe()

    def _observe(self):
        cue = np.zeros(7, np.int8)
        cue[self.wanted + np.array([0, 3])] = self.age == 0
        picture = spread(self.episode + self.age, 162, 256).astype(np.uint8).reshape(9, 9, 2)
        mask = (np.arange(3) != (self.episode + self.age) % 3, np.arange(4) != self.age % 4)
        return (cue, picture), {"action_mask": mask}

    def step(self, action):
        reward = float((action - self.action_space.start == self.wanted).sum())
        self.age += 1
        observation, info = self._observe()
        return observation, reward, self.age == 4, False, info


class Staffing(gymnasium.Env):
    """Hire people for shifts within a budget. Its offer has every array."""

    action_space = PickSpace(["day", "night"], features=["skill", "wage"], min_picks=0, max_picks=3)
    observation_space = spaces.Box(0.0, 20.0, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.people = 6 + (seed or 0) % 3
        self.skills, self.wages = 1.0 + spread(seed or 0, 2 * self.people, 97).reshape(2, -1) / 32
        self.free = np.ones(self.people, bool)
        self.money = 12.0
        self.age = 0
        self.unpaid = 0.0
        return self._observe(), {}

    def _observe(self):
        return np.array([self.money, self.age], np.float32)

    def action_masks(self):
        partners = np.arange(self.people) // 2
        return {
            "legal": self.free,
            "features": np.stack([self.skills, self.wages], 1),
            "cost": self.wages,
            "budget": self.money,
            "conflicts": partners[:, None] == partners,
            "requires": [-1, 0],
            "priority": self.skills,
        }

    def apply_pick(self, point, type):
        CALLED.add("apply_pick")
        self._hire(point, type)

    def _hire(self, person, shift):
        self.free[person] = False
        self.money -= self.wages[person]
        self.unpaid += self.skills[person] * (1 + shift)

    def step(self, action):
        for person, shift in action:
            self._hire(person, shift)
        reward = float(self.unpaid)
        self.unpaid = 0.0
        self.age += 1
        return self._observe(), reward, self.age == 3, False, {}


class Rising(gymnasium.Env):
    """Pick fixed points in an order that never falls, which only a callback can say."""

    action_space = PickSpace(["take"], points=4, min_picks=1, max_picks=3, repeat_points=True)
    observation_space = spaces.MultiDiscrete([2, 3])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return spread(seed or 0, 2, 2), {}

    def action_masks(self):
        return {"legal": np.ones(4, bool), "refine": lambda picks: np.arange(4) >= (picks[-1][0] if picks else 0)}

    def step(self, action):
        points = [point for point, _ in action]
        if points != sorted(points):
            raise ValueError("the order falls")
        return np.array([0, 0]), float(sum(points)), True, False, {}


def encoder(spec, hidden):
    """A `policy.encoder`: from a dict of named fields to [batch, hidden]."""
    import torch

    class Encoder(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(sum(field.size for field in spec.fields), hidden)

        def forward(self, fields):
            return self.layer(torch.cat([field.flatten(1) for field in fields.values()], 1) / 8).tanh()

    return Encoder()


# A batched environment of one's own, with the records that the contract's methods take and return.
from pipeline.actions.constraints import Offer  # noqa: E402
from pipeline.actions.layout import ActionLayout, ActionSpec, Segment  # noqa: E402
from pipeline.actions.observations import Field, Observation, ObservationSpec, Turn  # noqa: E402
from pipeline.envs.contract import BatchEnv, Bound, Environment, EnvSpec, Outcome, Results  # noqa: E402

SUM_ACTIONS = ActionLayout((Segment("add", ("1", "2", "3")),), version=2, exclusive=True)
FIRST_SUM_ACTIONS = ActionLayout((Segment("add", ("3", "2", "1")),), version=1)


@dataclass(frozen=True)
class SumSettings:
    turns: int = 4


class Sums(Environment):
    """Add 1, 2 or 3 at each turn, but never the same twice running."""

    settings_type = SumSettings
    experts = ("largest",)
    notes = ()
    earlier_layouts = (FIRST_SUM_ACTIONS,)

    def __init__(self, settings, layout=SUM_ACTIONS):
        super().__init__(settings)
        self.spec = EnvSpec("sums", ActionSpec(layout), ObservationSpec((Field("state", (3,), scale=0.25),)))

    def make(self, size, *, strict=False):
        return SumBatch(self.spec, size, self.settings.turns)

    def migration(self, old):
        CALLED.add("migration")
        return super().migration(old)

    def under(self, old):
        CALLED.add("under")
        return Sums(self.settings, old)

    def sources(self):
        CALLED.add("sources")
        return []

    def bound(self, seed):
        CALLED.add("bound")
        amounts = [(3, 2)[(turn + (seed % 3 == 2)) % 2] for turn in range(self.settings.turns)]
        return Bound(3.0 * self.settings.turns, float(sum(amounts)), np.array([[[0, each - 1]] for each in amounts]))

    def export_plan(self, seed, picks, folder):
        Path(folder).mkdir(parents=True, exist_ok=True)
        Path(folder, "amounts.txt").write_text(" ".join(str(each + 1) for each in picks[:, 0, 1]))
        return f"{len(picks)} amounts"

    def record(self, seed, picks):
        CALLED.add("record")
        return {"seed": int(seed), "amounts": (picks[:, 0, 1] + 1).tolist()}

    def play(self, advise, *, seed, seat, record_path):
        with self.make(1) as env:
            env.reset(np.array([0]), np.array([seed]))
            record_path.write_text(" ".join(map(str, advise(env.observe()))))

    def digest(self, figures):
        return {"threes_per_episode": float(figures["threes"].mean())}


class SumBatch(BatchEnv):
    LAST, TOTAL, LEFT, THREES = range(4)

    def __init__(self, spec, size, turns):
        self.spec = spec
        self.size = size
        self.turns = turns
        self.amounts = np.array([int(name[-1]) for name in spec.actions.layout.names])
        self.state = np.zeros((size, 4), np.int64)

    def reset(self, rows, seeds):
        self.state[rows] = (0, 0, self.turns, 0)
        self.state[rows, self.LAST] = 1 + seeds % 3

    def _legal(self):
        return (self.amounts != self.state[:, [self.LAST]]) & (self.state[:, [self.LEFT]] > 0)

    def observe(self):
        observation = Observation(self.state[:, :3].astype(np.float32))
        return Turn(observation, Offer(self._legal()[:, None]), np.zeros(self.size, np.int64))

    def step(self, picks):
        playing = self.state[:, self.LEFT] > 0
        added = self.amounts[picks[:, 0, 1]] * playing
        self.state[playing, self.LAST] = added[playing]
        self.state[:, self.TOTAL] += added
        self.state[:, self.THREES] += added == 3
        self.state[:, self.LEFT] -= playing
        return Outcome(
            rewards=added[:, None].astype(np.float64),
            terminated=playing & (self.state[:, self.LEFT] == 0),
            truncated=np.zeros(self.size, bool),
            duration=playing.astype(np.float32),
            rejected=np.zeros(self.size, bool),
        )

    def results(self, rows):
        state = self.state[rows].astype(np.float64)
        return Results(scores=state[:, [self.TOTAL]], figures={"threes": state[:, [self.THREES]]})

    def expert(self, name, rows, rules):
        CALLED.add("expert")
        picks = np.zeros((len(rows), 1, 2), np.int64)
        picks[:, 0, 1] = (self._legal()[rows] * self.amounts).argmax(1)
        return picks

    def snapshot(self, row):
        CALLED.add("snapshot")
        return {"state": self.state[row].copy()}

    def restore(self, row, snapshot):
        CALLED.add("restore")
        self.state[row] = snapshot["state"]

    def accepts(self, row, point, atype):
        CALLED.add("accepts")
        return bool(self.amounts[atype] != self.state[row, self.LAST])

    def round_trip(self, row, atype):
        CALLED.add("round_trip")
        return self.amounts.tolist().index(self.amounts[atype])

    def violations(self, row):
        CALLED.add("violations")
        return [] if self.state[row, self.TOTAL] <= 3 * self.turns else ["the total is too large"]

    def draw(self, row):
        CALLED.add("draw")
        return f"<p>a total of {self.state[row, self.TOTAL]}</p>"

    def set_progress(self, progress):
        CALLED.add("set_progress")

    def allow_lag(self, rollout_steps):
        CALLED.add("allow_lag")

    def busy(self):
        CALLED.add("busy")

    def training_figures(self):
        CALLED.add("training_figures")
        return {}

    def training_state(self):
        CALLED.add("training_state")
        return {"kept": True}

    def load_training_state(self, state):
        CALLED.add("load_training_state")

    def hindsight(self):
        CALLED.add("hindsight")

    def close(self):
        CALLED.add("close")
