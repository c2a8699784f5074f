"""Assembles the observations and action masks of a batch."""

import numpy as np

from pipeline.actions.constraints import ActionMask
from pipeline.actions.observations import Field, Observation, ObservationSpec, TimeStep
from pipeline.games.city.masks import TYPE_FEATURES, MaskArrays, write_masks
from pipeline.games.city.outlook import CALENDAR_SIZE, OUTLOOK_SIZE, calendar, write_outlooks
from pipeline.games.city.settings import CitySettings
from pipeline.games.city.state import NONE, Rules, State


def observation_spec(settings: CitySettings) -> ObservationSpec:
    """The city's observation space. The critic sees the actor's features, with every agent's outlook if central."""
    agents = len(settings.agents)
    points = [f"{kind}:{feature}" for kind in settings.types for feature in TYPE_FEATURES]
    points += ["transfer_nearness"] * settings.rent_transfer.enabled
    return ObservationSpec(
        fields=(
            Field("seat", (agents,)),
            Field("calendar", (CALENDAR_SIZE,)),
            Field("outlook", (OUTLOOK_SIZE,)),
        ),
        point_features=tuple(points),
        critic_features=agents + CALENDAR_SIZE + OUTLOOK_SIZE * (agents if settings.central_critic else 1),
    )


class Observer:
    """Turns the state of a batch into time steps, in arrays that it reuses."""

    def __init__(self, settings: CitySettings, rules: Rules, state: State, conflict_width: int) -> None:
        size, agents, slots, types = state.terms.shape
        self._rules = rules
        self._state = state
        self._central = settings.central_critic
        self._has_requirements = bool((rules.kinds["requires"] != NONE).any())
        self._seats = np.eye(agents, dtype=np.float32)
        self._calendar = calendar(rules.months)
        self._outlooks = np.empty((size, agents, OUTLOOK_SIZE), np.float32)
        self._arrays = MaskArrays(
            legal=np.empty((size, slots, types), bool),
            cost=np.empty((size, slots, types)),
            budget=np.empty(size),
            conflicts=np.empty((size, slots, conflict_width), np.int32),
            requires=np.empty((size, types), np.int64),
            priority=np.empty((size, slots), np.float32),
            points=np.empty((size, slots, len(observation_spec(settings).point_features)), np.float32),
        )

    def observe(self, sites: np.ndarray) -> TimeStep:
        """The time step of every row. A finished row is all zeros."""
        clock = self._state.clock
        rows = np.flatnonzero(clock["playing"])
        seat = clock["seat"] * clock["playing"]
        action_mask = self._action_mask(sites, rows)
        self._outlooks.fill(0)
        write_outlooks(self._rules, self._state, rows, self._central, self._outlooks)
        when = np.hstack([self._seats[seat], self._calendar[clock["month"]]]) * clock["playing"][:, None]
        own = self._outlooks[np.arange(len(seat)), seat]
        seen_by_critic = self._outlooks.reshape(len(seat), -1) if self._central else own
        observation = Observation(
            features=np.hstack([when, own]),
            points=self._arrays.points,
            critic=np.hstack([when, seen_by_critic]),
        )
        return TimeStep(observation, action_mask, seat)

    def _action_mask(self, sites: np.ndarray, rows: np.ndarray) -> ActionMask:
        out = self._arrays
        for array in (out.legal, out.cost, out.budget, out.priority, out.points):
            array.fill(0)
        out.conflicts.fill(NONE)
        out.requires.fill(NONE)
        write_masks(self._rules, sites, self._state, rows, out)
        return ActionMask(
            legal=out.legal,
            cost=out.cost,
            budget=out.budget,
            conflicts=out.conflicts if self._rules.spacing > 0 else None,
            requires=out.requires if self._has_requirements else None,
            priority=out.priority,
        )
