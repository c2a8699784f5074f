"""From a case to a verdict: the cause, the place, the waiver that would apply, and the replay."""

from dataclasses import dataclass

import numpy as np

from pipeline.actions.picks import unpack
from pipeline.checks.cases import (
    CHECK_OF,
    Case,
    Decision,
    SideBySide,
    Symptom,
    Trace,
    describe_decision,
    describe_trace,
)
from pipeline.checks.settings import RegressionSettings
from pipeline.checks.verdicts import Status, Verdict
from pipeline.envs.contract import Environment
from pipeline.envs.loading import describe_environment
from pipeline.errors import ContractViolation, EmptyMaskError, EnvironmentFault
from pipeline.formats import Format
from pipeline.parsing import plain

REPLAY_FORMAT = Format("replay", 1)

HEURISTIC = "If the mask is a heuristic, waive this with checks.heuristic_mask=true"
WAIVERS: dict[Symptom, str] = {
    "raises": "No waiver covers an exception; checks.heuristic_mask=true covers actions reported invalid.",
    "rejected": f"{HEURISTIC} and the share to tolerate as checks.rejection_rate.",
    "refused": f"{HEURISTIC}.",
    "hidden": f"{HEURISTIC}.",
    "diverges": "If that is intended, waive this with checks.deterministic=false.",
    "twins": "Mask one of each pair out; this fails only where the layout declares itself exclusive.",
    "accepted": "If that move is legal, unmask it. If the mask leaves it out on purpose, nothing needs to change.",
    "two_masks": "One mask is wrong, unless it rightly depends on something that the observation lacks.",
    "shared": (
        "Keep that state in the instance, or give each instance a process of its own with env.workers=each. "
        "If they share something outside the process, such as a file, set env.single_instance=true."
    ),
}
WARNINGS: tuple[Symptom, ...] = ("accepted", "two_masks")


@dataclass(frozen=True, kw_only=True)
class Replay:
    """The stored form of a failure. `names` spells out `actions` for the reader, and is not read back.

    A validation failure has a `symptom` and the other parts of its `Case`; a regression has its settings.
    """

    env: dict
    check: str
    seed: int | None = None
    actions: tuple[Decision, ...] = ()
    names: tuple[str, ...] = ()
    symptom: Symptom | None = None
    choices: tuple[Decision, ...] = ()
    earlier: tuple[Trace, ...] = ()
    cut: int = 0
    company: SideBySide | None = None
    alone: bool = False
    regression: RegressionSettings | None = None

    def stored(self) -> dict:
        """The JSON form, with its format version."""
        return REPLAY_FORMAT.stamped(plain(self))


def verdict_of(environment: Environment, case: Case) -> Verdict:
    """The failure or warning that reports a case, with its replay."""
    spec = environment.spec
    tolerated = case.symptom in WARNINGS or (case.symptom == "twins" and not spec.actions.layout.exclusive)
    status: Status = "warning" if tolerated else "failed"
    traces = (case.trace, *case.earlier) if case.symptom == "two_masks" else (case.trace,)
    places = " ".join(describe_trace(spec, trace) for trace in traces)
    remedy = f"To go on, set {case.waiver}." if case.waiver else WAIVERS.get(case.symptom, "No waiver applies.")
    detail = f"{case.cause.rstrip('.')}. {places} {remedy}"
    return Verdict(CHECK_OF[case.symptom], status, detail, _stored(environment, case))


def replay_of(environment: Environment, fault: EnvironmentFault) -> dict | None:
    """The replay of a fault met in training or evaluation, as JSON for `maskwright check replay=FILE`.

    None where the fault does not say which episode led to it.
    """
    if fault.episode is None:
        return None
    seed, picks = fault.episode
    trace = Trace(int(seed), tuple(tuple(unpack(np.asarray(decision))) for decision in picks))
    if isinstance(fault, EmptyMaskError):
        return _stored(environment, Case("empty", trace, choices=((),)))
    in_a_step = trace.actions and not isinstance(fault, ContractViolation)
    return _stored(environment, Case("raises" if in_a_step else "violation", trace))


def _stored(environment: Environment, case: Case) -> dict:
    return Replay(
        env=describe_environment(environment),
        check=CHECK_OF[case.symptom],
        seed=case.trace.seed,
        actions=case.trace.actions,
        names=tuple(describe_decision(environment.spec, decision) for decision in case.trace.actions),
        symptom=case.symptom,
        choices=case.choices,
        earlier=case.earlier,
        cut=case.cut,
        company=case.company,
        alone=case.alone,
    ).stored()
