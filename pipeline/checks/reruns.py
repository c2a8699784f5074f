"""Reruns one episode in search of one known fault, and shortens the episode while the fault stays."""

from dataclasses import replace

import numpy as np

from pipeline.actions.constraints import first_mask
from pipeline.checks.cases import Case, Decision, Symptom, Trace, describe_decision
from pipeline.checks.duplicate_actions import attempt, state_key
from pipeline.checks.guarded_play import CallFailed, Game, PartialDecision
from pipeline.checks.illegal_actions import accepted_cause
from pipeline.checks.inspector import Inspector

STOPS: tuple[Symptom, ...] = ("violation", "raises", "empty")
"""The faults after which an episode cannot go on."""


def rerun(game: Game, case: Case) -> Case | None:
    """Play a case again from its seed. Returns it with its cause, cut where the fault shows.

    None if the fault does not show, or an action is not legal.
    """
    try:
        cause = _play(game, case)
    except CallFailed as failure:
        game.renew()
        if failure.symptom != case.symptom:
            return None
        case = replace(case, waiver=failure.waiver, hangs=failure.hangs)
        cause = str(failure)
        if case.symptom == "raises":
            cause = f"{describe_decision(game.spec, game.trace.actions[-1])} is legal by the mask, but {cause}"
    if cause is None:
        return None
    return replace(case, cause=cause, trace=case.trace if case.symptom in ("twins", "accepted") else game.trace)


def find_stop(game: Game, trace: Trace) -> Case | None:
    """The first fault of `STOPS` that a trace runs into, if any.

    Training verifies less than the checks, so it may have named another symptom.
    """
    try:
        game.start(trace.seed)
        for decision in trace.actions:
            if not game.allows(decision):
                break
            game.play(decision)
        if game.done or game.choose(np.random.default_rng(0)) is not None:
            return None
    except CallFailed as failure:
        game.renew()
        return failure.case(game.trace)
    return Case("empty", game.trace, "A pick is required and nothing is legal", choices=((),))


def shorten(game: Game, case: Case, budget: int) -> Case:
    """The case with as few actions as still show the fault.

    It drops ever smaller runs of actions, as delta debugging does, for about `budget` steps.
    """
    limit = game.steps + budget
    run = len(case.trace.actions)
    while run:
        start = 0
        while start < len(case.trace.actions) and game.steps < limit:
            actions = case.trace.actions
            trace = Trace(case.trace.seed, actions[:start] + actions[start + run :])
            if shorter := rerun(game, replace(case, trace=trace)):
                case = shorter
            else:
                start += run
        run //= 2
    return case


def _play(game: Game, case: Case) -> str | None:
    game.start(case.trace.seed)
    terminated = False
    for decision in case.trace.actions:
        if not game.allows(decision):
            return None
        step_result = game.play(decision)
        terminated = step_result.terminated[0]
        if case.symptom == "rejected" and step_result.rejected[0]:
            return (
                f"{describe_decision(game.spec, decision)} is legal by the mask, but the environment reports it invalid"
            )
    if case.symptom == "invariant":
        return Inspector().invariants(game.env, 0).get("invariant")
    if terminated:
        return None
    mask = first_mask(game.timestep.action_mask, game.spec.actions, game.refine)[0]
    if game.done:
        return None
    match case.symptom:
        case "empty":
            return _dead_end(game, *case.choices)
        case "twins":
            return _duplicates(game, *case.choices)
        case "accepted":
            return accepted_cause(game, *case.choices)
        case "hidden" | "refused":
            return Inspector().validator(game.env, 0, mask).get(case.symptom)
        case "round_trip":
            return Inspector().round_trip(game.env, 0, mask).get(case.symptom)
    return None


def _dead_end(game: Game, picks: Decision) -> str | None:
    draft = PartialDecision(game)
    for pick in picks:
        if pick[0] >= len(mask := draft.mask()) or not mask[pick]:
            return None
        draft.add(pick)
    if draft.mask().any():
        return None
    if game.spec.actions.per_segment:
        segment = game.spec.actions.layout.segments[len(picks)]
        return f"Nothing is legal in {segment.name}, in a state that is not final"
    if picks:
        return f"Nothing is legal after {describe_decision(game.spec, picks)}, though another pick is required"
    return "No action is legal in a state that is not final"


def _duplicates(game: Game, one: Decision, other: Decision) -> str | None:
    if not (game.allows(one) and game.allows(other)):
        return None
    trace = game.trace
    results = []
    for decision in (one, other):
        trial = attempt(game, decision) if game.follow(trace) else None
        if trial is None or trial.done:
            return None
        results.append((trial.result, state_key(game)))
    if results[0] != results[1]:
        return None
    return f"{describe_decision(game.spec, one)} and {describe_decision(game.spec, other)} lead to the same state"
