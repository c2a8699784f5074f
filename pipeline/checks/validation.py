"""Validate an environment and its masks by legal play."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pipeline.actions.diff import SHOWN, listing
from pipeline.checks.cases import CHECK_OF, Case, Symptom
from pipeline.checks.determinism import find_bad_snapshot, needs_global_seeding
from pipeline.checks.evidence import Evidence
from pipeline.checks.failures import verdict_of
from pipeline.checks.guarded_play import CallFailed, Game
from pipeline.checks.hidden_moves import HiddenMoveSearch
from pipeline.checks.reruns import rerun, shorten
from pipeline.checks.settings import ValidationSettings
from pipeline.checks.two_masks import find_two_masks
from pipeline.checks.verdicts import Findings, Verdict, skipped
from pipeline.envs.contract import Environment, Unsupported
from pipeline.errors import MaskwrightError

PLAY_SHARE = 0.7
JUDGED_SHARE = 0.85
"""Of the work: when play is over, and when only masked-out actions are left to try."""
UNSEEDED_SHARE = 0.1
SNAPSHOT_SHARE = 0.4
TWO_MASKS_SHARE = 0.25
CHECKS = (
    "contract",
    "never_empty",
    "sound",
    "complete",
    "deterministic",
    "unambiguous",
    "round_trip",
    "snapshot",
    "coverage",
    "invariants",
)
"""Those that every environment gets a verdict of."""


def validate(
    environment: Environment,
    settings: ValidationSettings,
    seed: int,
    advance: Callable[[float], None] | None = None,
) -> Findings:
    """Run every validation check on an environment, and give a verdict for each.

    `advance` is told the share of the work that is done.
    """
    report = advance or (lambda done: None)
    evidence = Evidence(environment, settings, seed)
    evidence.gather(lambda done: report(PLAY_SHARE * done))
    findings = _Judge(evidence, lambda done: report(JUDGED_SHARE + (1 - JUDGED_SHARE) * done)).findings()
    report(1.0)
    return findings


class _Judge:
    """Turns what play found into verdicts."""

    def __init__(self, evidence: Evidence, advance: Callable[[float], None]) -> None:
        self.advance = advance
        self.evidence = evidence
        self.environment = evidence.environment
        self.settings = evidence.settings
        self.explorer = evidence.explorer
        self.brancher = evidence.brancher
        self.stop = evidence.stop
        self.cases = evidence.cases
        self.names = self.environment.spec.actions.layout.names

    def findings(self) -> Findings:
        """Every verdict, with the metrics and the coverage of the play."""
        if sharing := self.evidence.sharing:
            reason = "instances disturb each other, so play side by side shows nothing else"
            verdicts = [verdict_of(self.environment, sharing), *(skipped(check, reason) for check in CHECKS)]
        else:
            verdicts = [self._unless_stopped(verdict) for verdict in self._verdicts()]
        if self.environment.notes:
            verdicts.append(Verdict("notes", "warning", " ".join(self.environment.notes)))
        counts = zip(self.explorer.legal.tolist(), self.explorer.played.tolist(), strict=True)
        return Findings(tuple(verdicts), self._metrics(), dict(zip(self.names, counts, strict=True)))

    def _verdicts(self) -> list[Verdict]:
        deterministic = self._deterministic()
        repeatable = self.settings.deterministic and deterministic.status != "failed"
        snapshot = self._snapshot(repeatable)
        verdicts = [
            self._failure("violation") or self._passed("contract", "kept to the spec, with finite values"),
            self._never_empty(),
            self._sound(),
            self._complete(),
            deterministic,
            self._unambiguous(),
            self._optional("round_trip", "round_trip", "Every legal index came back"),
            snapshot,
            self._coverage(),
            self._optional("invariants", "invariant", "The environment's invariants held"),
            self._episodes(),
            self._isolated(),
            # These come last, since an illegal action may leave the environment's code in any state.
            self._one_mask(),
            self._hidden_moves(repeatable, snapshots=snapshot.status == "passed"),
        ]
        return [verdict for verdict in verdicts if verdict is not None]

    def _metrics(self) -> dict[str, float]:
        explorer = self.explorer
        inspector = self.explorer.inspector
        metrics: dict[str, float] = {
            "steps": explorer.steps,
            "episodes": explorer.episodes,
            "branched_states": self.brancher.states,
            "branched_actions": self.brancher.actions,
            "rejection_rate": explorer.rejections / max(explorer.steps, 1),
            "share_played": int(np.count_nonzero(explorer.played)) / len(self.names),
        }
        if inspector.valid:
            metrics["mask_recall"] = 1 - inspector.hidden / inspector.valid
        return {name: float(value) for name, value in metrics.items()}

    def _unless_stopped(self, verdict: Verdict) -> Verdict:
        """A check that saw only the start of play has not passed."""
        if self.stop is None or not (verdict.status == "passed" or verdict.name == "coverage"):
            return verdict
        return self._stopped(verdict.name, self.stop)

    def _stopped(self, check: str, stop: Case) -> Verdict:
        return skipped(check, f"play stopped after {self.explorer.steps:,} steps, when {CHECK_OF[stop.symptom]} failed")

    def _failure(self, *symptoms: Symptom) -> Verdict | None:
        case = next((self.cases[symptom] for symptom in symptoms if symptom in self.cases), None)
        return None if case is None else verdict_of(self.environment, self._shortened(case))

    def _shortened(self, case: Case) -> Case:
        if case.hangs:
            return case
        with Game(self.environment) as game:
            confirmed = rerun(game, case)
            if confirmed is None:
                return replace(case, cause=f"{case.cause.rstrip('.')}. It did not recur in a new instance")
            shorter = shorten(game, confirmed, self.settings.shorten_steps)
            if shorter is confirmed:
                return confirmed
            game.renew()  # a reused instance may have helped the fault along
            return rerun(game, shorter) or confirmed

    def _passed(self, check: str, what: str) -> Verdict:
        played = f"{self.explorer.steps:,} steps in {self.explorer.episodes:,} episodes"
        return Verdict(check, "passed", f"{played} {what}.")

    def _optional(self, check: str, symptom: Symptom, what: str) -> Verdict:
        if failure := self._failure(symptom):
            return failure
        if states := self.explorer.examined[check]:
            return Verdict(check, "passed", f"{what} in {states:,} states.")
        return skipped(check, self.explorer.missing.get(check, "no state was examined"))

    def _never_empty(self) -> Verdict:
        if self.environment.spec.actions.min_picks == 0:
            return skipped("never_empty", "a step with no pick is always legal")
        return self._failure("empty") or self._passed("never_empty", "always had a legal action")

    def _sound(self) -> Verdict:
        settings = self.settings
        brancher = self.brancher
        if not settings.heuristic_mask:
            branched = f", nor had {brancher.actions:,} tried in {brancher.states:,} sampled states"
            return self._failure("raises", "rejected", "refused") or self._passed(
                "sound", "had no legal action raise or be rejected" + (branched if brancher.actions else "")
            )
        if failure := self._failure("raises"):
            return failure
        rate = self._metrics()["rejection_rate"]
        waived = f"{rate:.2%} of legal actions were rejected; checks.rejection_rate is {settings.rejection_rate:.2%}."
        if rate > settings.rejection_rate and (failure := self._failure("rejected")):
            return replace(failure, detail=f"{waived} {failure.detail}")
        return Verdict("sound", "warning", f"Waived by checks.heuristic_mask: {waived}")

    def _complete(self) -> Verdict:
        recall = self._metrics().get("mask_recall")
        if self.settings.heuristic_mask and recall is not None:
            offered = f"the mask offers {recall:.2%} of the actions that the validator accepts"
            return Verdict("complete", "warning", f"Waived by checks.heuristic_mask: {offered}.")
        return self._optional("complete", "hidden", "The validator refused every masked-out action")

    def _deterministic(self) -> Verdict:
        if not self.settings.deterministic:
            return Verdict("deterministic", "warning", "Waived by checks.deterministic=false.")
        episodes = self.evidence.repeated
        if not episodes:
            return skipped("deterministic", "no step was recorded to be played again")
        if self.evidence.diverged:
            return verdict_of(self.environment, self.evidence.diverged)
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
        where = "in new and reused instances" + ("" if self.evidence.alone else ", side by side and alone")
        repeated = f"{steps:,} steps in {len(episodes):,} episodes repeated exactly {where}."
        return Verdict("deterministic", "passed", repeated)

    def _unambiguous(self) -> Verdict:
        duplicates = self.brancher.duplicates
        if found := duplicates.confirmed():
            case = min(next(iter(found.values())), key=lambda case: len(case.trace.actions))
            verdict = verdict_of(self.environment, self._shortened(case))
            pairs = listing([f"{self.names[one]} = {self.names[other]}" for one, other in found])
            states = sum(map(len, found.values()))
            summary = f"These never differed where both were tried ({states:,} times): {pairs}."
            return replace(verdict, detail=f"{summary} {verdict.detail}")
        if self.brancher.lost or not self.settings.deterministic:
            return skipped("unambiguous", "a state cannot be reached a second time")
        if not duplicates.comparisons:
            return skipped("unambiguous", "no sampled state offered two actions to compare")
        compared = f"No two actions always led to the same state, in {self.brancher.states:,} sampled states."
        return Verdict("unambiguous", "passed", compared)

    def _snapshot(self, repeatable: bool) -> Verdict:
        if not repeatable:
            return skipped("snapshot", "the environment does not repeat itself")
        try:
            budget = math.ceil(self.settings.repeat_steps * SNAPSHOT_SHARE)
            case, count = find_bad_snapshot(self.environment, self.explorer.recorded, budget, alone=self.evidence.alone)
        except (Unsupported, CallFailed) as reason:
            return skipped("snapshot", str(reason))
        if case:
            return verdict_of(self.environment, case)
        if not count:
            return skipped("snapshot", "no step was recorded to be played again")
        if self.evidence.alone:
            where = "in the instance that took them. Restoring into another is skipped, since that takes two"
        else:
            where = "in two instances each"
        return Verdict("snapshot", "passed", f"{count:,} snapshots replayed exactly, {where}.")

    def _coverage(self) -> Verdict:
        legal = self.explorer.legal > 0
        played = self.explorer.played > 0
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

    def _episodes(self) -> Verdict | None:
        explorer = self.explorer
        if self.stop or (explorer.endings and (self.settings.episode_steps or not explorer.cut)):
            return None
        unfinished = "An episode could not be finished" if explorer.endings else "No episode could be finished"
        if self.settings.episode_steps:
            remedy = "set checks.episode_steps=null"
        else:
            remedy = "raise checks.steps, and env.max_episode_steps if that cut it"
        unchecked = f"nothing after step {explorer.cut:,} was checked"
        return Verdict("episodes", "warning", f"{unfinished}, so {unchecked}. To play further, {remedy}.")

    def _isolated(self) -> Verdict | None:
        """Where instances play side by side and are found to share nothing, `deterministic` says so."""
        if not self.evidence.alone:
            return None
        return skipped("isolated", "it takes two instances at once to see whether they share state, and one is allowed")

    @property
    def _lacks_validator(self) -> bool:
        """Only a Gymnasium or PettingZoo environment is given masked-out actions: a compiled one may not survive."""
        return self.environment.codec is not None and "complete" in self.explorer.missing

    def _one_mask(self) -> Verdict | None:
        if not self._lacks_validator or self.stop or self.settings.heuristic_mask:
            return None
        budget = math.ceil(self.settings.probe_budget * TWO_MASKS_SHARE)
        case = find_two_masks(self.environment, self.evidence.mask_log, budget)
        return None if case is None else verdict_of(self.environment, case)

    def _hidden_moves(self, repeatable: bool, *, snapshots: bool) -> Verdict | None:
        settings = self.settings
        if not self._lacks_validator:
            return None
        if self.stop:
            return self._stopped("hidden_moves", self.stop)
        if settings.heuristic_mask:
            return skipped("hidden_moves", "a heuristic mask is expected to hide some legal moves")
        if not settings.probe_budget:
            return skipped("hidden_moves", "it has no budget: checks.probe_steps is 0")
        if not repeatable:
            return skipped("hidden_moves", "a state cannot be reached a second time")
        search = HiddenMoveSearch(self.environment, self.evidence.sample.states, self.evidence.probe_rng)
        try:
            search.run(settings.probe_budget, self.advance, snapshots=snapshots)
            return search.verdict(self.explorer.steps - self.explorer.legal, settings.shorten_steps)
        except MaskwrightError as error:  # in closing an instance or building the next
            return skipped("hidden_moves", f"after a masked-out action, {error}")
