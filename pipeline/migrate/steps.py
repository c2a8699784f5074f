"""Time steps and trajectories under a new layout. Observations do not depend on the layout, and stay as they are."""

from dataclasses import replace

import numpy as np

from pipeline.actions.migration import NO_SUCCESSOR, Migration
from pipeline.actions.observations import TimeStep
from pipeline.data.trajectories import Steps


def convert_timestep(migration: Migration, table: np.ndarray, timestep: TimeStep) -> TimeStep:
    """The time step with its action mask in the new layout. `table` is `migration.table(timestep)`."""
    action_mask = timestep.action_mask
    legal = migration.convert_mask(table, action_mask.legal)
    cost = None
    requires = None
    rows, points, types = np.nonzero(action_mask.legal & (table != NO_SUCCESSOR)[:, None])
    if action_mask.cost is not None:
        cost = np.zeros(legal.shape)
        cost[rows, points, table[rows, types]] = action_mask.cost[rows, points, types]
    if action_mask.requires is not None:
        requires = np.full((len(legal), migration.new.size), -1)
        needed = action_mask.requires[rows, types]
        requires[rows, table[rows, types]] = np.where(needed >= 0, table[rows, needed], -1)
    return replace(timestep, action_mask=replace(action_mask, legal=legal, cost=cost, requires=requires))


def convert_steps(migration: Migration, steps: Steps) -> Steps:
    """Recorded steps with their masks and picks in the new layout."""
    table = migration.table(steps.timestep)
    refined = steps.refined
    if refined is not None:
        refined = np.stack([migration.convert_mask(table, mask) for mask in refined.swapaxes(0, 1)], 1)
    picks = migration.convert_picks(table, steps.picks)
    return replace(steps, timestep=convert_timestep(migration, table, steps.timestep), picks=picks, refined=refined)
