"""The six queries that the layer answers from the belief, without the game."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from pipeline.belief.feasibility import best_fit
from pipeline.belief.gate import Option
from pipeline.belief.kinds import OPERATOR
from pipeline.belief.tables import NOBODY

if TYPE_CHECKING:
    from pipeline.belief.episode import Episode

FAR = 20.0
"""A distance is stored as a share of this, and at most 1."""


def probe_pre(episode: "Episode", option: Option) -> None:
    """Whether the operator's weakest precondition is believed."""
    episode.belief.tell(option.first, "ready", _supports(episode, option.first).min() >= episode.belief.settings.known)


def probe_all_pre(episode: "Episode", option: Option) -> None:
    """That, and the share of its preconditions that are not."""
    probe_pre(episode, option)
    episode.belief.tell(option.first, "gaps", (_supports(episode, option.first) < episode.belief.settings.known).mean())


def relation_between(episode: "Episode", option: Option) -> None:
    distance = episode.game.distance(option.first, option.second)
    subject = option.first if option.second == NOBODY else option.second
    episode.belief.tell(subject, "distance", 1.0 if distance < 0 else min(distance / FAR, 1.0))
    episode.belief.tell(subject, "adjacent", 0 <= distance <= 1)


def failure_reason(episode: "Episode", _: Option) -> None:
    """Blames the failed action's weakest precondition, if that was in doubt, and makes it uncertain."""
    belief = episode.belief
    suspect = episode.suspect
    belief.tell(0, "failure_foreseen", suspect is not None)
    if suspect is not None and belief.atoms[suspect]["time"] < belief.now:
        belief.atoms[suspect]["confidence"] = 0


def resolve_conflict(episode: "Episode", _: Option) -> None:
    episode.resolved.update(episode.belief.resolve())
    episode.belief.tell(0, "resolved", True)


def fusion_summary(episode: "Episode", _: Option) -> None:
    """The mean confidence of all that was ever stated."""
    belief = episode.belief
    stated = (belief.atoms["source"] > 0) & belief.alive[:, None]
    belief.tell(0, "coherence", belief.atoms["confidence"][stated].mean())


def _supports(episode: "Episode", entity: int) -> np.ndarray:
    """Of the preconditions of the operator's edge that fits best. An operator with no arguments to fit has none met."""
    graph = episode.graph
    belief = episode.belief
    edges = graph.edges[graph.edges["operator"] == entity - graph.kinds.spans[OPERATOR][0]]
    fits = [best_fit(belief.atoms, belief.alive, graph.conditions, edge) for edge in edges]
    best = int(np.argmax([fit for fit, _, _ in fits]))
    start, end = edges[best]["needs"].item()
    return episode.gate.supports((start, end), *fits[best][1:]) if fits[best][0] >= 0 and end > start else np.zeros(1)


COMPUTED: dict[str, Callable[["Episode", Option], None]] = {
    query.__name__: query
    for query in (probe_pre, probe_all_pre, relation_between, failure_reason, resolve_conflict, fusion_summary)
}
