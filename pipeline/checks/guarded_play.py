"""Play an environment with every call guarded, as a batch or one episode at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import numpy as np

from pipeline.actions.constraints import Picking, PickRules, first_illegal, random_picks
from pipeline.actions.observations import TimeStep
from pipeline.actions.picks import pack, unpack
from pipeline.checks.cases import Case, Decision, Pick, Symptom, Trace
from pipeline.checks.conformance import verify_step_result, verify_timestep
from pipeline.checks.digests import TimeStepDigest, digest_timestep
from pipeline.envs.contract import BatchEnv, Environment, EnvironmentHang, StepResult, Unsupported
from pipeline.envs.protocols import MaskCallback, Snapshots, required
from pipeline.errors import ContractViolation, EmptyMaskError, EnvironmentFault, MaskwrightError

ONLY_ROW = np.zeros(1, np.int64)
"""The `rows` of a batch of one."""


class CallFailed(Exception):
    """A call into the environment failed, which leaves its batch in no known state."""

    def __init__(self, symptom: Symptom, cause: str, waiver: str | None = None) -> None:
        super().__init__(cause)
        self.symptom = symptom
        self.waiver = waiver

    @property
    def hangs(self) -> bool:
        """Whether the call timed out."""
        return isinstance(self.__cause__, EnvironmentHang)

    @property
    def seed(self) -> int | None:
        """The seed of the episode that failed, where the environment's error names it."""
        error = self.__cause__
        return error.episode[0] if isinstance(error, EnvironmentFault) and error.episode else None

    def case(self, trace: Trace) -> Case:
        """This failure as a fault at the end of `trace`."""
        return Case(self.symptom, trace, str(self), waiver=self.waiver, hangs=self.hangs)


@contextmanager
def guard(symptom: Symptom, call: str) -> Iterator[None]:
    """Whatever the environment raises in this block becomes `CallFailed`."""
    try:
        yield
    except ContractViolation as error:
        raise CallFailed("violation", str(error), error.waiver) from error
    except Exception as error:
        if isinstance(error, Unsupported) and symptom not in ("violation", "raises"):
            raise
        kind = "" if isinstance(error, MaskwrightError) else f"{type(error).__name__}: "
        raise CallFailed(symptom, f"{call} failed: {kind}{error}") from error


class GuardedBatch:
    """The required calls of a batch, with their results verified."""

    def __init__(self, env: BatchEnv) -> None:
        self.env = env

    def reset(self, rows: np.ndarray, seeds: np.ndarray) -> None:
        with guard("violation", "reset"):
            self.env.reset(rows, seeds)

    def observe(self) -> TimeStep:
        with guard("violation", "observing"):
            timestep = self.env.observe()
            verify_timestep(self.env.spec, timestep, self.env.size)
        return timestep

    def refine(self, rows: np.ndarray, picks: np.ndarray) -> Any:
        """Everything, where the environment has no mask callback."""
        if not self.env.spec.actions.refined:
            return np.True_
        with guard("violation", "the mask callback"):
            return required(self.env, MaskCallback).refine(rows, picks)

    def step(self, picks: np.ndarray) -> StepResult:
        with guard("raises", "the step"):
            step_result = self.env.step(picks)
            verify_step_result(self.env.spec, step_result, self.env.size)
        return step_result


class Game:
    """One instance that plays one episode at a time. `steps` counts its work, resets included."""

    def __init__(self, environment: Environment, make: Callable[[int], BatchEnv] | None = None) -> None:
        self.spec = environment.spec
        self.rules = PickRules.of(self.spec.actions)
        self.trace = Trace(0)
        self.done = True
        self.steps = 0
        self._make = make or partial(environment.make, strict=True)
        self._batch = GuardedBatch(self._make(1))
        self._timestep: TimeStep | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.env.close()

    @property
    def env(self) -> BatchEnv:
        """The batch of one."""
        return self._batch.env

    @property
    def timestep(self) -> TimeStep:
        """The current observation and mask."""
        if self._timestep is None:
            self._timestep = self._batch.observe()
        return self._timestep

    def renew(self) -> None:
        """Take a new instance, as is needed after `CallFailed`."""
        self.env.close()
        self._batch = GuardedBatch(self._make(1))

    def start(self, seed: int) -> None:
        """Reset to the episode of this seed."""
        self._arrive(Trace(seed))
        self._batch.reset(ONLY_ROW, np.array([seed]))

    def play(self, decision: Decision) -> StepResult:
        """Take one step, whether or not the mask allows the decision."""
        self._arrive(self.trace.then(decision))
        step_result = self._batch.step(pack([decision]))
        self.done = bool(step_result.done[0])
        return step_result

    def follow(self, trace: Trace) -> bool:
        """Play a trace that is known to be legal. False if the episode ends on the way."""
        self.start(trace.seed)
        return not any(self.play(decision).done[0] for decision in trace.actions)

    def snapshot(self) -> Any:
        """A snapshot of the current state. Raises `Unsupported` where the environment has none."""
        with guard("restored", "taking a snapshot"):
            return required(self.env, Snapshots).snapshot(0)

    def restore(self, snapshot: Any, trace: Trace) -> None:
        """Go back to a snapshot. `trace` is the play that led to it."""
        self.trace = trace
        self.done = False
        self._timestep = None
        with guard("restored", "restoring a snapshot"):
            required(self.env, Snapshots).restore(0, snapshot)

    def digest(self) -> TimeStepDigest:
        """The checksums of the current time step."""
        return digest_timestep(self.timestep, 0)

    def refine(self, picks: np.ndarray) -> Any:
        """What the environment's mask callback allows after `picks`, [1, k, 2]."""
        return self._batch.refine(ONLY_ROW, picks)

    def allows(self, decision: Decision) -> bool:
        """Whether the decision is legal now."""
        return (
            not self.done and first_illegal(self.timestep.action_mask, self.rules, pack([decision]), self.refine)[0] < 0
        )

    def choose(self, rng: np.random.Generator, weights: np.ndarray | None = None) -> Decision | None:
        """A random legal decision, or None where there is none."""
        if self.done:
            return None
        try:
            return tuple(unpack(random_picks(self.timestep.action_mask, self.rules, rng, self.refine, weights)[0]))
        except EmptyMaskError:
            return None

    def masks(self, picks: Decision) -> list[np.ndarray]:
        """The mask, bool [P, T], before each pick, and after the last if another may follow."""
        draft = PartialDecision(self)
        masks = []
        for pick in picks:
            masks.append(draft.mask())
            draft.add(pick)
        return masks if len(picks) == self.rules.max_picks else [*masks, draft.mask()]

    def _arrive(self, trace: Trace) -> None:
        self.trace = trace
        self.done = False
        self._timestep = None
        self.steps += 1


class PartialDecision:
    """A decision of a game, while its picks are being made."""

    def __init__(self, game: Game, picks: Decision = ()) -> None:
        self.picks: Decision = ()
        self._game = game
        self._picking = Picking(game.timestep.action_mask, game.rules)
        for pick in picks:
            self.add(pick)

    def mask(self) -> np.ndarray:
        """bool [P, T]: what may be picked next."""
        mask = self._picking.mask()
        if self._game.spec.actions.refined:
            mask = mask & self._game.refine(np.array(self.picks, np.int64).reshape(1, -1, 2))
        return mask[0].copy()

    def add(self, pick: Pick) -> None:
        """Make one more pick."""
        self.picks += (pick,)
        self._picking.apply(*np.array(pick)[:, None])


def pairs(mask: np.ndarray) -> list[Pick]:
    """The (point, type) of each true entry of [P, T]."""
    points, types = np.nonzero(mask)
    return list(zip(points.tolist(), types.tolist(), strict=True))
