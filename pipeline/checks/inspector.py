"""Questions that an environment can answer about one state, apart from its mask."""

from dataclasses import dataclass

import numpy as np

from pipeline.actions.diff import listing
from pipeline.checks.cases import Symptom, describe_picks
from pipeline.checks.guarded_play import guard, pairs
from pipeline.envs.contract import BatchEnv
from pipeline.envs.protocols import Invariants, NamedActions, Validator, required

Causes = dict[Symptom, str]


@dataclass
class Inspector:
    """Asks an environment's hooks about the state of one row.

    Each method returns what it found wrong, or raises `Unsupported`. `mask` is bool [P, T].

    `valid` counts the actions that the validator accepted, and `hidden` those of them that were masked out.
    """

    valid: int = 0
    hidden: int = 0

    def validator(self, env: BatchEnv, row: int, mask: np.ndarray) -> Causes:
        """Compare the mask with the environment's own validator, on every (point, type) pair."""
        with guard("hidden", "the environment's validator"):
            answers = [
                bool(required(env, Validator).accepts(row, point, atype)) for point, atype in np.ndindex(mask.shape)
            ]
        accepted = np.reshape(answers, mask.shape)
        hidden = pairs(accepted & ~mask)
        refused = pairs(mask & ~accepted)
        self.valid += sum(answers)
        self.hidden += len(hidden)
        causes: Causes = {}
        if hidden:
            causes["hidden"] = f"The mask hides {describe_picks(env.spec, hidden)}, which the validator accepts"
        if refused:
            causes["refused"] = f"The mask offers {describe_picks(env.spec, refused)}, which the validator refuses"
        return causes

    def round_trip(self, env: BatchEnv, row: int, mask: np.ndarray) -> Causes:
        """Convert each legal index to a named action and back."""
        names = env.spec.actions.layout.names
        for atype in np.flatnonzero(mask.any(0)).tolist():
            with guard("round_trip", f"The round trip of {names[atype]}"):
                back = required(env, NamedActions).round_trip(row, atype)
            if back != atype:
                name = names[back] if back in range(len(names)) else "no action"
                return {"round_trip": f"{names[atype]} (index {atype}) comes back as {name} (index {back})"}
        return {}

    def invariants(self, env: BatchEnv, row: int) -> Causes:
        """Ask which of the environment's invariants are broken."""
        with guard("invariant", "Checking the invariants"):
            broken = required(env, Invariants).violations(row)
        return {"invariant": f"The environment breaks its invariants: {listing(broken)}"} if broken else {}
