"""Validate an environment and its masks by legal play."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pipeline.actions.diff import SHOWN, listing
from pipeline.checks.branching import Brancher
from pipeline.checks.cases import CHECK_OF, Case, Symptom
from pipeline.checks.examination import examine, shorten
from pipeline.checks.exploration import Explorer, Stopped
from pipeline.checks.failures import verdict_of
from pipeline.checks.play import Broken, Game
from pipeline.checks.repetition import find_bad_snapshot, find_divergence, needs_global_seeding
from pipeline.checks.settings import ValidationSettings
from pipeline.checks.verdicts import Findings, Verdict
from pipeline.envs.contract import Environment, Unsupported

PLAY_SHARE = 0.8
UNSEEDED_SHARE = 0.1
SNAPSHOT_SHARE = 0.4


def validate(
    environment: Environment,
    settings: ValidationSettings,
    seed: int,
    advance: Callable[[float], None] | None = None,
) -> Findings:
    """One verdict for each check. `advance` is told the share of the work that is done."""
    report = advance or (lambda done: None)
    play_rng, branch_rng = np.random.default_rng(seed).spawn(2)
    size = min(settings.instances, settings.steps)
    with environment.make(size, strict=True) as env, Game(environment) as game:
        brancher = Brancher(game, settings.branch_steps, branch_rng, settings.heuristic_mask)
        explorer = Explorer(env, settings, play_rng, brancher if settings.deterministic else None)
        stop = None
        try:
            explorer.run(lambda done: report(PLAY_SHARE * done))
        except Stopped as stopped:
            stop = _blame(environment, stopped.candidates)
    findings = _Judge(environment, settings, explorer, brancher, stop).findings()
    report(1.0)
    return findings


def _blame(environment: Environment, candidates: list[Case]) -> Case:
    """The episode that fails when it is played alone."""
    with Game(environment) as game:
        return next(filter(None, (examine(game, case) for case in candidates)), candidates[0])


class _Judge:
    """Turns what play found into verdicts. `stop` is the fault that ended play early."""

    def __init__(
        self,
        environment: Environment,
        settings: ValidationSettings,
        explorer: Explorer,
        brancher: Brancher,
        stop: Case | None,
    ) -> None:
        self.environment, self.settings = environment, settings
        self.explorer, self.brancher, self.stop = explorer, brancher, stop
        self.cases = brancher.cases | explorer.cases | ({stop.symptom: stop} if stop else {})
        self.names = environment.spec.actions.layout.names

    def findings(self) -> Findings:
        deterministic = self._deterministic()
        verdicts = [
            self._failure("violation") or self._passed("contract", "kept to the spec, with finite values"),
            self._never_empty(),
            self._sound(),
            self._complete(),
            deterministic,
            self._unambiguous(),
            self._optional("round_trip", "round_trip", "Every legal index came back"),
            self._snapshot(repeatable=self.settings.deterministic and deterministic.status != "failed"),
            self._coverage(),
            self._optional("invariants", "invariant", "The environment's invariants held"),
        ]
        verdicts = [self._unless_stopped(verdict) for verdict in verdicts]
        if self.environment.notes:
            verdicts.append(Verdict("notes", "warning", " ".join(self.environment.notes)))
        counts = zip(self.explorer.legal.tolist(), self.explorer.played.tolist(), strict=True)
        return Findings(tuple(verdicts), self._figures(), dict(zip(self.names, counts, strict=True)))

    def _figures(self) -> dict[str, float]:
        explorer, inspector = self.explorer, self.explorer.inspector
        figures: dict[str, float] = {
            "steps": explorer.steps,
            "episodes": explorer.episodes,
            "branched_states": self.brancher.states,
            "branched_actions": self.brancher.actions,
            "rejection_rate": explorer.rejections / max(explorer.steps, 1),
            "share_played": int(np.count_nonzero(explorer.played)) / len(self.names),
        }
        if inspector.valid:
            figures["mask_recall"] = 1 - inspector.hidden / inspector.valid
        return {name: float(value) for name, value in figures.items()}

    def _unless_stopped(self, verdict: Verdict) -> Verdict:
        """A check that saw only the start of play has not passed."""
        if self.stop is None or not (verdict.status == "passed" or verdict.name == "coverage"):
            return verdict
        reason = f"Play stopped after {self.explorer.steps:,} steps, when {CHECK_OF[self.stop.symptom]} failed."
        return Verdict(verdict.name, "skipped", reason)

    def _failure(self, *symptoms: Symptom) -> Verdict | None:
        case = next((self.cases[symptom] for symptom in symptoms if symptom in self.cases), None)
        return None if case is None else verdict_of(self.environment, self._shortened(case))

    def _shortened(self, case: Case) -> Case:
        if case.hangs:
            return case
        with Game(self.environment) as game:
            confirmed = examine(game, case)
            if confirmed is None:
                return replace(case, cause=f"{case.cause.rstrip('.')}. It did not recur in a new instance")
            shorter = shorten(game, confirmed, self.settings.shorten_steps)
            if shorter is confirmed:
                return confirmed
            game.renew()  # a reused instance may have helped the fault along
            return examine(game, shorter) or confirmed

    def _passed(self, check: str, what: str) -> Verdict:
        played = f"{self.explorer.steps:,} steps in {self.explorer.episodes:,} episodes"
        return Verdict(check, "passed", f"{played} {what}.")

    def _optional(self, check: str, symptom: Symptom, what: str) -> Verdict:
        if failure := self._failure(symptom):
            return failure
        if states := self.explorer.examined[check]:
            return Verdict(check, "passed", f"{what} in {states:,} states.")
        return _skipped(check, self.explorer.missing.get(check, "no state was examined"))

    def _never_empty(self) -> Verdict:
        if self.environment.spec.actions.min_picks == 0:
            return _skipped("never_empty", "a step with no pick is always legal")
        return self._failure("empty") or self._passed("never_empty", "always had a legal action")

    def _sound(self) -> Verdict:
        settings, brancher = self.settings, self.brancher
        if not settings.heuristic_mask:
            branched = f", nor had {brancher.actions:,} tried in {brancher.states:,} sampled states"
            return self._failure("raises", "rejected", "refused") or self._passed(
                "sound", "had no legal action raise or be rejected" + (branched if brancher.actions else "")
            )
        if failure := self._failure("raises"):
            return failure
        rate = self._figures()["rejection_rate"]
        waived = f"{rate:.2%} of legal actions were rejected; checks.rejection_rate is {settings.rejection_rate:.2%}."
        if rate > settings.rejection_rate and (failure := self._failure("rejected")):
            return replace(failure, detail=f"{waived} {failure.detail}")
        return Verdict("sound", "warning", f"Waived by checks.heuristic_mask: {waived}")

    def _complete(self) -> Verdict:
        recall = self._figures().get("mask_recall")
        if self.settings.heuristic_mask and recall is not None:
            offered = f"the mask offers {recall:.2%} of the actions that the validator accepts"
            return Verdict("complete", "warning", f"Waived by checks.heuristic_mask: {offered}.")
        return self._optional("complete", "hidden", "The validator refused every masked-out action")

    def _deterministic(self) -> Verdict:
        if not self.settings.deterministic:
            return Verdict("deterministic", "warning", "Waived by checks.deterministic=false.")
        episodes = [episode for episode in self.explorer.recorded if episode.digests]
        if not episodes:
            return _skipped("deterministic", "no step was recorded to be played again")
        if case := find_divergence(self.environment, episodes):
            return verdict_of(self.environment, case)
        try:
            budget = int(self.settings.repeat_steps * UNSEEDED_SHARE)
            if needs_global_seeding(self.environment, episodes, budget):
                return Verdict(
                    "deterministic",
                    "warning",
                    "Episodes repeat only because each reset also seeds the global generators and the spaces. "
                    "Elsewhere they will not: draw from the generator that reset(seed=...) seeds.",
                )
        except Unsupported:
            pass
        steps = sum(len(episode.digests) for episode in episodes)
        repeated = f"{steps:,} steps in {len(episodes):,} episodes repeated exactly in new and reused instances."
        return Verdict("deterministic", "passed", repeated)

    def _unambiguous(self) -> Verdict:
        twins = self.brancher.twins
        if found := twins.confirmed():
            case = min(next(iter(found.values())), key=lambda case: len(case.trace.actions))
            verdict = verdict_of(self.environment, self._shortened(case))
            pairs = listing([f"{self.names[one]} = {self.names[other]}" for one, other in found])
            states = sum(map(len, found.values()))
            summary = f"These never differed where both were tried ({states:,} times): {pairs}."
            return replace(verdict, detail=f"{summary} {verdict.detail}")
        if self.brancher.lost or not self.settings.deterministic:
            return _skipped("unambiguous", "a state cannot be reached a second time")
        if not twins.comparisons:
            return _skipped("unambiguous", "no sampled state offered two actions to compare")
        compared = f"No two actions always led to the same state, in {self.brancher.states:,} sampled states."
        return Verdict("unambiguous", "passed", compared)

    def _snapshot(self, repeatable: bool) -> Verdict:
        if not repeatable:
            return _skipped("snapshot", "the environment does not repeat itself")
        try:
            budget = math.ceil(self.settings.repeat_steps * SNAPSHOT_SHARE)
            case, count = find_bad_snapshot(self.environment, self.explorer.recorded, budget)
        except (Unsupported, Broken) as reason:
            return _skipped("snapshot", str(reason))
        if case:
            return verdict_of(self.environment, case)
        if not count:
            return _skipped("snapshot", "no step was recorded to be played again")
        return Verdict("snapshot", "passed", f"{count:,} snapshots replayed exactly, in two instances each.")

    def _coverage(self) -> Verdict:
        legal, played = self.explorer.legal > 0, self.explorer.played > 0
        missed = {"Never legal": np.flatnonzero(~legal), "Legal but never played": np.flatnonzero(legal & ~played)}
        gaps = [
            f"{title} ({len(indices):,}): {listing([self.names[index] for index in indices])}."
            for title, indices in missed.items()
            if len(indices)
        ]
        if max(map(len, missed.values())) > SHOWN:
            gaps.append("For all of them, see the report, or `coverage` in checks/validate.json.")
        if gaps:
            return Verdict("coverage", "warning", " ".join(gaps))
        return Verdict("coverage", "passed", f"All {len(self.names):,} actions were legal and played.")


def _skipped(check: str, reason: str) -> Verdict:
    return Verdict(check, "skipped", f"{reason[:1].upper()}{reason[1:]}.")
