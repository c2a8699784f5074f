"""Turns and trajectories under a new layout. Observations do not depend on the layout, and stay as they are."""

from dataclasses import replace

import numpy as np

from pipeline.actions.migration import NO_SUCCESSOR, Migration
from pipeline.actions.observations import Turn
from pipeline.data.trajectories import Steps


def convert_turn(migration: Migration, table: np.ndarray, turn: Turn) -> Turn:
    """`table` is `migration.table(turn)`."""
    offer = turn.offer
    legal, cost, requires = migration.convert_mask(table, offer.legal), None, None
    rows, points, types = np.nonzero(offer.legal & (table != NO_SUCCESSOR)[:, None])
    if offer.cost is not None:
        cost = np.zeros(legal.shape)
        cost[rows, points, table[rows, types]] = offer.cost[rows, points, types]
    if offer.requires is not None:
        requires, needed = np.full((len(legal), migration.new.size), -1), offer.requires[rows, types]
        requires[rows, table[rows, types]] = np.where(needed >= 0, table[rows, needed], -1)
    return replace(turn, offer=replace(offer, legal=legal, cost=cost, requires=requires))


def convert_steps(migration: Migration, steps: Steps) -> Steps:
    table, refined = migration.table(steps.turn), steps.refined
    if refined is not None:
        refined = np.stack([migration.convert_mask(table, mask) for mask in refined.swapaxes(0, 1)], 1)
    picks = migration.convert_picks(table, steps.picks)
    return replace(steps, turn=convert_turn(migration, table, steps.turn), picks=picks, refined=refined)
