"""The six queries that are answered from the belief, without acting in the game."""

from collections.abc import Callable

import numpy as np

from pipeline.belief.feasibility import best_fit, entity_of
from pipeline.belief.gate import Gate, Option
from pipeline.belief.kinds import OPERATOR
from pipeline.belief.tables import NOBODY

FAR = 20.0
"""A distance is stored as a share of this, and at most 1."""


class BeliefQueries:
    """Answers those queries for one episode, by writing atoms into the gate's belief. `distance` is the game's."""

    suspect: tuple[int, int] | None
    """(entity, column) of the atom that the last refused action was least sure of, if it was not sure of all."""

    resolved: set[tuple[int, int]]
    """(entity, column) of each atom whose conflict has been resolved."""

    def __init__(self, gate: Gate, distance: Callable[[int, int], float]) -> None:
        self.gate = gate
        self.graph = gate.graph
        self.belief = gate.belief
        self._distance = distance
        self.suspect = None
        self.resolved = set()

    def note_refusal(self, option: Option) -> None:
        """Remember the weakest precondition of an action that the game has just refused, for `failure_reason`."""
        start, end = self.graph.edges[option.edge]["needs"].item()
        supports = self.gate.supports((start, end), option.first, option.second)
        self.suspect = None
        if len(supports) and supports.min() < 1:
            weakest = self.graph.conditions[start + supports.argmin()]
            self.suspect = (entity_of(weakest["subject"], option.first, option.second), int(weakest["column"]))

    def probe_pre(self, option: Option) -> None:
        """Tell whether an operator's weakest precondition is believed."""
        ready = self._supports(option.first).min() >= self.belief.settings.known
        self.belief.tell(option.first, "ready", ready)

    def probe_all_pre(self, option: Option) -> None:
        """As `probe_pre`, and also tell the share of the operator's preconditions that are not believed."""
        self.probe_pre(option)
        unmet = self._supports(option.first) < self.belief.settings.known
        self.belief.tell(option.first, "gaps", unmet.mean())

    def relation_between(self, option: Option) -> None:
        """Tell how far apart two entities are, or how far one is from the player."""
        distance = self._distance(option.first, option.second)
        subject = option.first if option.second == NOBODY else option.second
        self.belief.tell(subject, "distance", 1.0 if distance < 0 else min(distance / FAR, 1.0))
        self.belief.tell(subject, "adjacent", 0 <= distance <= 1)

    def failure_reason(self, _: Option) -> None:
        """Blame the refused action's weakest precondition, if that was in doubt, and make it uncertain."""
        belief = self.belief
        belief.tell(0, "failure_foreseen", self.suspect is not None)
        if self.suspect is not None and belief.atoms[self.suspect]["time"] < belief.now:
            belief.atoms[self.suspect]["confidence"] = 0

    def resolve_conflict(self, _: Option) -> None:
        """Settle every conflict for its more confident side."""
        self.resolved.update(self.belief.resolve())
        self.belief.tell(0, "resolved", True)

    def fusion_summary(self, _: Option) -> None:
        """Tell the mean confidence of all that was ever stated."""
        belief = self.belief
        stated = (belief.atoms["source"] > 0) & belief.alive[:, None]
        belief.tell(0, "coherence", belief.atoms["confidence"][stated].mean())

    def _supports(self, entity: int) -> np.ndarray:
        """The confidence in each precondition of the operator's best-fitting edge. Zero if no arguments fit."""
        graph = self.graph
        edges = graph.edges[graph.edges["operator"] == entity - graph.kinds.spans[OPERATOR][0]]
        fits = [best_fit(self.belief.atoms, self.belief.alive, graph.conditions, edge) for edge in edges]
        best = int(np.argmax([fit for fit, _, _ in fits]))
        fit, first, second = fits[best]
        start, end = edges[best]["needs"].item()
        return self.gate.supports((start, end), first, second) if fit >= 0 and end > start else np.zeros(1)


BELIEF_QUERIES: dict[str, Callable[[BeliefQueries, Option], None]] = {
    "probe_pre": BeliefQueries.probe_pre,
    "probe_all_pre": BeliefQueries.probe_all_pre,
    "relation_between": BeliefQueries.relation_between,
    "failure_reason": BeliefQueries.failure_reason,
    "resolve_conflict": BeliefQueries.resolve_conflict,
    "fusion_summary": BeliefQueries.fusion_summary,
}
"""By the operator's name in a hypergraph."""
