"""The base of every environment that is played through a belief."""

from abc import abstractmethod
from collections.abc import Collection
from pathlib import Path

import numpy as np

from pipeline.actions.layout import ActionLayout, ActionSpec, Segment
from pipeline.belief.atoms import Belief
from pipeline.belief.batch import BeliefBatch
from pipeline.belief.episode import Episode
from pipeline.belief.features import Featuriser
from pipeline.belief.game import Game
from pipeline.belief.hypergraph import Hypergraph
from pipeline.belief.language.grounding import Grounder
from pipeline.belief.lexicon import Lexicon
from pipeline.belief.queries import BELIEF_QUERIES
from pipeline.belief.settings import GameSettings
from pipeline.belief.tables import CLASSES, MACRO
from pipeline.belief.text import load_encoder
from pipeline.envs.contract import Environment, EnvSpec
from pipeline.settings import require, unknown

_COUNTED = {"success", "task", "game_steps", "refusals", *CLASSES, *(f"{name}_offered" for name in CLASSES)}


class BeliefEnvironment(Environment):
    """An environment that is played through a belief. A subclass supplies a hypergraph and `make_game`.

    `shipped` is the game's own hypergraph. A user's copy may change all but what the game relies on.
    """

    settings: GameSettings
    experts = ("scripted",)
    by_task: tuple[tuple[str, str], ...] = (("success", "success"),)
    """(title, metric) of what is also reported for each of several tasks, as `title_task`."""
    extended: tuple[Path, ...] = ()
    """The hypergraphs that the shipped one extends, the lowest first."""

    def __init__(self, settings: GameSettings, name: str, shipped: Path, tasks: Collection[str]) -> None:
        super().__init__(settings)
        self.tasks = list(tasks)
        if settings.belief.hypergraph:
            self.graph = Hypergraph(Path(settings.belief.hypergraph), settings.belief, [*self.extended, shipped])
            _require_fit(self.graph, Hypergraph(shipped, type(settings.belief)(), self.extended))
        else:
            self.graph = Hypergraph(shipped, settings.belief, self.extended)
        self.grounder = None if settings.grounding.source == "parser" else Grounder(self.graph, settings.grounding)
        lexicon = Lexicon(load_encoder(settings.text))
        self.featuriser = self.make_featuriser(lexicon, name)
        segments = tuple(
            Segment(title, names) for title, names in zip(CLASSES, self.graph.sections, strict=False) if names
        )
        self.spec = EnvSpec(name, ActionSpec(ActionLayout(segments)), self.featuriser.spec)

    @abstractmethod
    def make_game(self, belief: Belief) -> Game:
        """A new game that writes what it perceives into `belief`."""

    def make_featuriser(self, lexicon: Lexicon, name: str) -> Featuriser:
        """What turns an episode into the policy's input. A game may supply its own."""
        return Featuriser(self.graph, lexicon, self.settings.text.name_width, name)

    def make_episode(self) -> Episode:
        """A new game together with its belief and its gate, for one row of a batch."""
        return Episode(self.graph, self.make_game, self.settings.rewards, self.grounder)

    def make(self, size: int, *, strict: bool = False) -> BeliefBatch:
        return BeliefBatch(self.spec, size, self.settings, self.tasks, self.featuriser, self.make_episode)

    def sources(self) -> list[Path]:
        return [self.graph.path] if self.settings.belief.hypergraph else []

    def aggregate_metrics(self, metrics: dict[str, np.ndarray]) -> dict[str, float]:
        """Means per episode. Shares and counts of open options are per decision, over all episodes together."""
        totals = {name: float(values.sum()) for name, values in metrics.items()}
        decisions = max(sum(totals[name] for name in CLASSES), 1)
        episodes = len(metrics["success"])
        summary = {"success_rate": totals["success"] / episodes}
        summary |= {name: totals[name] / episodes for name in metrics if name not in _COUNTED}
        summary |= {f"{name}_share": totals[name] / decisions for name in CLASSES[1:]}
        summary |= {"rejection_rate": totals["refusals"] / max(totals["execute"], 1)}
        summary |= {"decisions": decisions / episodes, "game_steps": totals["game_steps"] / episodes}
        summary |= {f"{name}_offered": totals[f"{name}_offered"] / decisions for name in CLASSES}
        return summary | self._metrics_by_task(metrics)

    def _metrics_by_task(self, metrics: dict[str, np.ndarray]) -> dict[str, float]:
        played = {name: metrics["task"] == number for number, name in enumerate(self.tasks)} if self.tasks[1:] else {}
        return {
            f"{title}_{name}": float(metrics[metric][rows].mean())
            for title, metric in self.by_task
            for name, rows in played.items()
            if rows.any()
        }


def _require_fit(graph: Hypergraph, shipped: Hypergraph) -> None:
    """The game writes the shipped relations, names the shipped goals, and can perform only the shipped edges."""
    where = str(graph.path)
    edges = {edge.name: edge for edge in shipped.named}
    for kind, relations in shipped.kinds.relations.items():
        lost = [f"{kind}.{name}" for name in relations if name not in graph.kinds.relations.get(kind, ())]
        require(
            kind in graph.kinds.spans and not lost, f"{where} lacks what the game grounds: {', '.join(lost) or kind}"
        )
        most = graph.kinds.written[kind].most
        least = shipped.kinds.written[kind].most
        require(
            kind == "operator" or (most is None if least is None else (most or 0) >= least),
            f"{where}: the game needs `most: {least or 'null'}` for the kind {kind}",
        )
    read = graph.relations_in("needs") | graph.relations_in("scene")
    for kind, column in sorted(read - graph.relations_in("effects")):
        name = list(graph.kinds.relations[kind])[column]
        require(
            name in shipped.kinds.relations.get(kind, ()),
            f"{where}: {kind}.{name} would never be known: the game does not ground it, and no effect sets it",
        )
    lost = [name for name in shipped.goals if name not in graph.goals]
    require(not lost, f"{where} lacks the game's goals: {', '.join(lost)}")
    for edge in graph.named:
        if edge.role == MACRO:
            continue
        if edge.name not in edges:
            unknown(where, "edge that the game can perform", edge.name, [*edges, *BELIEF_QUERIES])
        kinds = list(edges[edge.name].written.arguments.values())
        require(
            list(edge.written.arguments.values()) == kinds,
            f"{where}: {edge.name} must take arguments of the kinds {kinds}",
        )
