"""Puts a model's statements into a belief."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from pipeline.belief.atoms import Belief
from pipeline.belief.game import Act, Game, Result
from pipeline.belief.hypergraph import Hypergraph
from pipeline.belief.language.extraction import Extractor
from pipeline.belief.language.passages import Passage, Reader, Reading, passage_of
from pipeline.belief.language.questions import Questioner
from pipeline.belief.settings import GroundingSettings
from pipeline.belief.tables import Source
from pipeline.errors import EnvironmentFault
from pipeline.settings import require

PATIENCE = 5
"""Texts in a row that may get a useless reply. One is a model's slip, which should not end a long run."""
MODEL_METRICS = ("model_atoms", "model_discarded")


class Grounder:
    """Has a language model read what a game shows, and writes its statements into the belief.

    One serves all episodes of an environment. The parser still finds the entities, and atoms that no text states.
    """

    def __init__(self, graph: Hypergraph, settings: GroundingSettings) -> None:
        self.settings = settings
        kinds = graph.kinds
        self._faults = 0
        self.stated = np.zeros(kinds.shape, bool)
        for kind, relations in kinds.relations.items():
            self.stated[slice(*kinds.spans[kind]), : len(relations)] = [found.stated for found in relations.values()]
        require(self.stated.any(), f"{graph.path} marks no relation `stated`, so a model has nothing to ground")
        require(
            settings.source != "model" or settings.confidence >= graph.settings.known,
            "env.grounding.confidence is below env.belief.known, so nothing that the model states would be known",
        )
        self.reader: Reader = Extractor(settings) if settings.endpoint else Questioner(settings)

    def perform(self, game: Game, act: Act) -> Result:
        """Call `game.perform`, with the parser held in check: a game may parse as it acts, as NetHack does."""
        with self._parsing(game.belief):
            return game.perform(act)

    def ground(self, game: Game, tally: Counter[str]) -> None:
        """Call `game.ground`, then add the model's atoms and count them in `tally`."""
        belief = game.belief
        with self._parsing(belief):
            game.ground()
        passage = passage_of(game.text(), belief)
        reading = self.read(passage)
        for (entity, relation), value in atoms_of(reading, passage, belief).items():
            belief.tell(entity, relation, value, Source.MODEL, self.settings.confidence)
        tally.update(model_atoms=len(reading.statements), model_discarded=reading.discarded)

    def read(self, passage: Passage) -> Reading:
        """The model's statements about a passage. Raises after `PATIENCE` useless replies in a row."""
        if not passage.topics:
            return Reading([], 0)
        reading = self.reader.read(passage)
        self._faults = self._faults + 1 if reading.fault else 0
        if self._faults >= PATIENCE:
            raise EnvironmentFault(
                f"{self.reader.name} gave nonsense for {PATIENCE} texts in a row. The last reply: {reading.fault}. "
                "Name a model that follows instructions in env.grounding.model"
            )
        if reading.fault:
            logging.getLogger(__name__).warning("Ignored a reply of %s: %s.", self.reader.name, reading.fault)
        return reading

    @contextmanager
    def _parsing(self, belief: Belief) -> Iterator[None]:
        """Where the model stands in for the parser, takes back what the parser sees of stated relations."""
        if self.settings.source != "model":
            yield
            return
        before = belief.atoms.copy()
        alive = belief.alive.copy()
        names = list(belief.names)
        yield
        seen = self.stated & (belief.atoms["source"] == Source.SEEN)
        same = alive & [old == new for old, new in zip(names, belief.names, strict=True)]
        earlier = seen & same[:, None] & (before["source"] != Source.SEEN)
        belief.atoms[earlier] = before[earlier]
        belief.forget_where(seen & ~earlier)


def atoms_of(reading: Reading, passage: Passage, belief: Belief) -> dict[tuple[int, str], float]:
    """A reading's values by entity and relation. A namesake of a kind that lacks the relation gets none."""
    kinds = belief.kinds
    atoms = {}
    for statement in reading.statements:
        topic = passage.topics[statement.subject, statement.relation]
        value = passage.value_of(statement)
        for entity in passage.entities[statement.subject]:
            relation = kinds.relations[kinds.kind_of(entity)].get(statement.relation)
            if value is not None and relation and relation.stated and relation.type == topic.type:
                atoms[entity, statement.relation] = value
    return atoms
