"""The `checks` and `mask_regression` sections of the config."""

from dataclasses import dataclass

from pipeline.settings import Settings, ranged, require

MAX_STEPS = 100_000_000
MAX_INSTANCES = 4_096


@dataclass(frozen=True, kw_only=True)
class ValidationSettings(Settings):
    """The budgets and waivers of validation.

    Budgets count environment steps, never time, so that a verdict does not depend on the machine.

    steps             legal play
    episode_steps     an episode is abandoned at this length; with None, one long episode gets `steps` of its own
    branch_steps      trying every legal action of sampled states, the replays that reach them included
    probe_steps       trying masked-out actions, the replays included; None is half of `steps`
    repeat_steps      playing episodes again; snapshots get a further share of this
    shorten_steps     shortening the action list of each failure
    validator_calls   actions put to the environment's own validator
    round_trips       indices turned into named actions and back
    invariant_states  states whose invariants are checked, the ends of episodes first
    instances         episodes played side by side; with 1, no two instances are ever open at once

    heuristic_mask    waiver: up to `rejection_rate` of legal actions may be reported invalid
    deterministic     waiver, when false: a seed need not decide an episode
    """

    steps: int = ranged(24_000, 1, MAX_STEPS)
    episode_steps: int | None = ranged(None, 1, MAX_STEPS)
    branch_steps: int = ranged(3_000, 0, MAX_STEPS)
    probe_steps: int | None = ranged(None, 0, MAX_STEPS)
    repeat_steps: int = ranged(5_000, 0, MAX_STEPS)
    shorten_steps: int = ranged(2_000, 0, MAX_STEPS)
    validator_calls: int = ranged(60_000, 0, 100 * MAX_STEPS)
    round_trips: int = ranged(4_000, 0, MAX_STEPS)
    invariant_states: int = ranged(4_000, 0, MAX_STEPS)
    instances: int = ranged(16, 1, MAX_INSTANCES)
    heuristic_mask: bool = False
    rejection_rate: float = ranged(0.0, 0.0, 1.0)
    deterministic: bool = True

    @property
    def probe_budget(self) -> int:
        """`probe_steps`, with its default filled in."""
        return self.steps // 2 if self.probe_steps is None else self.probe_steps

    def check(self) -> None:
        require(
            self.heuristic_mask or not self.rejection_rate,
            "rejection_rate tolerates rejections only with heuristic_mask=true",
        )


@dataclass(frozen=True, kw_only=True)
class RegressionSettings(Settings):
    """What mask regression compares with.

    baseline        the baseline's path; None takes the one that ships with the environment
    migration       `module:name` of a dict from old action names to new ones, for a change of version
    lockstep_steps  steps for which two versions are played side by side
    """

    baseline: str | None = None
    migration: str | None = None
    lockstep_steps: int = ranged(3_000, 1, MAX_STEPS)
