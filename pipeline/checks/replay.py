"""Show a stored failure again."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

from pipeline.checks.cases import CHECK_OF, Case, Symptom, Trace
from pipeline.checks.determinism import show_bad_snapshot, show_divergence
from pipeline.checks.failures import REPLAY_FORMAT, Replay, verdict_of
from pipeline.checks.guarded_play import CallFailed, Game
from pipeline.checks.illegal_actions import silence
from pipeline.checks.regression import CHECKS, check_regression
from pipeline.checks.reruns import STOPS, find_stop, rerun
from pipeline.checks.shared_state import find_shared_state
from pipeline.checks.two_masks import show_two_masks
from pipeline.checks.verdicts import Verdict
from pipeline.envs.contract import SEED_LIMIT, Environment, Unsupported
from pipeline.envs.loading import load_environment
from pipeline.errors import EnvironmentFault, InputError
from pipeline.parsing import parse
from pipeline.settings import require

CHOICES: dict[Symptom, int] = {"empty": 1, "twins": 2, "accepted": 1}
"""How many decisions `Case.choices` holds for a symptom, where it holds any."""


def reproduce(replay: Mapping[str, Any]) -> Verdict:
    """Play a verdict's `replay` on today's code. It passes if the fault no longer shows."""
    stored = parse(Replay, REPLAY_FORMAT.content(replay, "the replay"), "replay")
    environment = load_environment(stored.env)
    if stored.regression is not None:
        require(stored.check in CHECKS, f"replay.check must be one of {', '.join(CHECKS)}")
        return check_regression(environment, stored.regression).verdicts[CHECKS.index(stored.check)]
    case = _case(stored, environment)
    check = CHECK_OF[case.symptom]
    try:
        shown = _show(environment, case)
    except Unsupported as reason:
        return Verdict(check, "skipped", f"The replay cannot be played: {reason}.")
    except CallFailed as failure:
        raise EnvironmentFault(f"{environment.spec.name}: {failure}") from failure
    if shown is None:
        return Verdict(check, "passed", "The fault does not show, or the recorded actions are no longer legal.")
    return verdict_of(environment, shown)


def _case(stored: Replay, environment: Environment) -> Case:
    if stored.symptom is None or stored.seed is None:
        raise InputError("the replay lacks its symptom or its seed")
    trace = Trace(stored.seed, stored.actions)
    require(all(0 <= t.seed < SEED_LIMIT for t in (trace, *stored.earlier)), "the replay's seed is out of range")
    require(len(stored.choices) == CHOICES.get(stored.symptom, 0), "replay.choices does not fit its symptom")
    size = environment.spec.actions.layout.size
    decisions = (*trace.actions, *stored.choices, *(picks for other in stored.earlier for picks in other.actions))
    require(
        all(point >= 0 and 0 <= atype < size for picks in decisions for point, atype in picks),
        f"the replay holds actions outside the {size:,} of {environment.spec.name}",
    )
    require(stored.symptom != "two_masks" or len(stored.earlier) == 1, "replay.earlier must hold one episode")
    require(stored.symptom != "shared" or stored.company is not None, "the replay lacks its company")
    return Case(
        stored.symptom,
        trace,
        choices=stored.choices,
        earlier=stored.earlier,
        cut=stored.cut,
        company=stored.company,
        alone=stored.alone or environment.single_instance,
    )


def _show(environment: Environment, case: Case) -> Case | None:
    if case.symptom == "diverges":
        return show_divergence(environment, case)
    if case.symptom == "restored":
        return show_bad_snapshot(environment, case)
    if case.symptom == "two_masks":
        return show_two_masks(environment, case)
    if case.symptom == "shared" and case.company is not None:
        if environment.single_instance:
            raise Unsupported("it needs two instances at once")
        return find_shared_state(environment, case.company)
    with silence() if case.symptom == "accepted" else nullcontext(), Game(environment) as game:
        shown = rerun(game, case)
        if shown is None and case.symptom in STOPS:
            return find_stop(game, case.trace)
        return shown
