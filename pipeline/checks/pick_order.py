"""A step of several picks must equal those picks made one at a time, and given as legacy ids."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from pipeline.actions.constraints import PickRules, random_picks
from pipeline.actions.picks import pack, unpack
from pipeline.checks.cases import Decision, Pick, Trace
from pipeline.checks.guarded_play import ONLY_ROW
from pipeline.envs.contract import SEED_LIMIT, BatchEnv, Environment, StepResult, Unsupported
from pipeline.envs.protocols import SinglePicks, Snapshots, refiner, required
from pipeline.envs.views import SingleGame
from pipeline.errors import IllegalActionError

STEPS = 90


@dataclass(frozen=True)
class Reference:
    """The last decision of `trace`, played as one step. `after` holds the time step, result and state that followed."""

    trace: Trace
    after: dict[str, np.ndarray]

    @property
    def decision(self) -> Decision:
        return self.trace.actions[-1]

    @property
    def first(self) -> bool:
        """Whether it is the first step of its episode."""
        return len(self.trace.actions) == 1

    def fault(self, form: str, effect: str) -> str:
        """The message for picks that, given in another `form`, have this `effect`."""
        picks = [[list(pick) for pick in decision] for decision in self.trace.actions]
        return f"picks {form} {effect}: seed {self.trace.seed}, picks {picks}"

    def compare(self, form: str, env: BatchEnv, step_result: StepResult) -> str | None:
        """The fault, if the same picks in another `form` have led elsewhere."""
        after = _after(env, step_result)
        differing = [name for name, values in self.after.items() if not _same(values, after[name])]
        return self.fault(form, f"give another {differing[0]}") if differing else None


def play_together(env: BatchEnv, seed: int) -> list[Reference]:
    """Random decisions in a batch of one, each played as a whole."""
    rng = np.random.default_rng(seed)
    rules = PickRules.of(env.spec.actions)
    steps: list[Reference] = []
    done = True
    for _ in range(STEPS):
        if done:
            trace = Trace(int(rng.integers(SEED_LIMIT)))
            env.reset(ONLY_ROW, np.array([trace.seed]))
        picks = random_picks(env.observe().action_mask, rules, rng, refiner(env, ONLY_ROW))
        trace = trace.then(tuple(unpack(picks[0])))
        step_result = env.step(picks)
        done = bool(step_result.done[0])
        steps.append(Reference(trace, _after(env, step_result)))
    return steps


def compare_one_by_one(env: BatchEnv, steps: list[Reference]) -> str | None:
    """The first fault, if applying each pick before time advances makes a difference."""
    for step in steps:
        if step.first:
            env.reset(ONLY_ROW, np.array([step.trace.seed]))
        for pick in step.decision:
            required(env, SinglePicks).place(0, *pick)
        if fault := step.compare("applied one by one", env, env.step(pack([()]))):
            return fault
    return None


def compare_legacy_ids(environment: Environment, steps: list[Reference]) -> str | None:
    """The first fault, if it makes a difference to give the picks to the Gymnasium and PettingZoo views as ids.

    The ids are counted here, from the observation's action mask, as a user of those views would count them.
    """
    if environment.codec is not None:
        raise Unsupported("the environment's step() takes (point, type) pairs and no ids")
    form = "given as legacy ids"
    game = SingleGame(environment)
    with closing(game.batch):
        for step in steps:
            if step.first:
                game.reset(step.trace.seed, np.random.default_rng(0))
            mask = game.observation()["action_mask"].reshape(-1, game.spec.actions.layout.size)
            try:
                step_result = game.step([_legacy_id(mask, pick) for pick in step.decision])
            except IllegalActionError as error:
                return step.fault(form, f"are refused ({error})")
            if fault := step.compare(form, game.batch, step_result):
                return fault
    return None


def _legacy_id(mask: np.ndarray, pick: Pick) -> int | Pick:
    """How many legal pairs come before this one. A pick that an earlier one unlocks has no id, and stays a pair."""
    point, atype = pick
    return int(mask[:point].sum() + mask[point, :atype].sum()) if mask[point, atype] else pick


def _after(env: BatchEnv, step_result: StepResult) -> dict[str, np.ndarray]:
    arrays = dict(env.observe().arrays()) | dict(step_result.arrays())
    try:
        state = required(env, Snapshots).snapshot(0)
    except Unsupported:
        state = None
    if isinstance(state, dict):
        arrays |= {f"state ({name})": value for name, value in state.items() if isinstance(value, np.ndarray)}
    return {name: values.copy() for name, values in arrays.items()}


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    """Sums taken in another order may differ in their last digits."""
    if first.dtype.kind == "f":
        return first.shape == second.shape and np.allclose(first, second, rtol=1e-6, atol=1e-9, equal_nan=True)
    return np.array_equal(first, second)
