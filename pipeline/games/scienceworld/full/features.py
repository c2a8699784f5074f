"""The policy's input. It is made from the belief, the task's text and the agent's own decisions."""

import zlib
from functools import lru_cache

import numpy as np

from pipeline.actions.observations import Field, ObservationSpec, TimeStep
from pipeline.belief.episode import Episode
from pipeline.belief.features import EMBEDDING_SCALE, Featuriser
from pipeline.belief.hypergraph import Hypergraph
from pipeline.belief.lexicon import Lexicon
from pipeline.belief.tables import NOBODY
from pipeline.games.scienceworld.full.episode import RememberedEpisode
from pipeline.games.scienceworld.full.house import House
from pipeline.games.scienceworld.full.names import unlabelled, words_of
from pipeline.games.scienceworld.full.task_text import MOST_PHRASES

WORD_BINS = 512
"""The goal's words are also hashed into so many flags. A sentence's embedding barely tells `most` from `least`."""
RECENT = 3
MOST_COUNTED = 4
REMEMBERED = {"thing": ("was_focused", "placed", "received", "touched"), "room": ("visited",)}
"""The relations that tell of earlier decisions. Without memory the policy does not see them."""
_PREFIX = "scienceworld_all"


class FullFeaturiser(Featuriser):
    """Turns an episode into observations and action masks.

    An entity is described by its atoms, the goal's phrases that name it, and its name's embedding.
    A point describes its last argument. Any first one is the thing at hand or the circuit's loose end.
    The fields describe those, the focus, the room, and what the agent has done.
    """

    def __init__(self, graph: Hypergraph, lexicon: Lexicon, name_width: int, *, memory: bool) -> None:
        super().__init__(graph, lexicon, name_width, _PREFIX)
        self.memory = memory
        relations = graph.kinds.relations
        self._rooms = len(relations["room"])
        self._things = len(relations["thing"])
        self._shown = {
            kind: np.array([memory or name not in REMEMBERED[kind] for name in relations[kind]]) for kind in REMEMBERED
        }
        entity = [f"{kind}.{name}" for kind in ("room", "thing") for name in relations[kind]]
        entity += [f"phrase_{at}" for at in range(MOST_PHRASES)] + [f"name_{at}" for at in range(name_width)]
        self._width = len(entity)
        self.spec = ObservationSpec(
            fields=(
                Field("goal", (lexicon.encoder.width,), scale=EMBEDDING_SCALE),
                Field(f"{_PREFIX}.words", (WORD_BINS,)),
                Field(f"{_PREFIX}.facts", (len(relations["self"]),)),
                Field(f"{_PREFIX}.landmarks", (3, self._width)),
                Field(f"{_PREFIX}.around", (2, self._things)),
                Field(f"{_PREFIX}.open", (graph.types,)),
                Field(f"{_PREFIX}.recent", (RECENT, graph.types)),
                Field(f"{_PREFIX}.counts", (graph.types, MOST_COUNTED)),
            ),
            point_features=tuple(f"{_PREFIX}.{name}" for name in (*entity, "alone", "pair")),
        )

    def write(self, timestep: TimeStep, row: int, episode: Episode, last: int, weight: float, *, playing: bool) -> None:
        assert isinstance(episode, RememberedEpisode)
        house = episode.game.house
        options = episode.gate.table
        atoms = episode.belief.atoms
        believed = atoms["value"].clip(-1, 1) * atoms["confidence"]
        fields = self.spec.split(timestep.observation.features[row : row + 1])
        goal, words, facts, landmarks, around, opened, recent, counts = (field[0] for field in fields.values())
        text = unlabelled(episode.task.text)
        goal[:] = self.lexicon.whole(text)
        words[_word_bins(text)] = 1
        facts[:] = believed[0, : len(facts)]
        self._describe(landmarks[0], house.rooms[house.room], house, believed)
        for described, thing in zip(landmarks[1:], (house.focus, house.at_hand), strict=True):
            if thing and house.things.get(thing.entity) is thing:
                self._describe(described, thing.entity, house, believed)
        for pooled, held in zip(around, (False, True), strict=True):
            entities = [thing.entity for thing in house.near if (thing.room is None) == held]
            pooled[:] = believed[entities, : self._things].max(0, initial=0) * self._shown["thing"]
        opened[options["operator"]] = 1
        history = episode.history if self.memory else episode.history[-1:]
        for flags, operator in zip(recent, reversed(history), strict=False):
            flags[operator] = 1
        counts[:] = np.bincount(history, minlength=len(counts))[:, None] > np.arange(MOST_COUNTED)
        if not playing:
            return
        timestep.action_mask.legal[row, options["point"], options["operator"]] = True
        for point, first, second in set(options[["point", "first", "second"]].tolist()):
            features = timestep.observation.points[row, point]
            features[-2:] = first == NOBODY, second != NOBODY
            if first != NOBODY:
                self._describe(features, first if second == NOBODY else second, house, believed)

    def _describe(self, features: np.ndarray, entity: int, house: House, believed: np.ndarray) -> None:
        """A vessel's name is blended with its contents', since one cup of paint is called like the next."""
        names = [house.belief.names[entity]]
        phrases_at = self._rooms + self._things
        if thing := house.things.get(entity):
            features[self._rooms : phrases_at] = believed[entity, : self._things] * self._shown["thing"]
            phrases = house.mentions(thing)
            names += [inner.name for inner in thing.sighting.contents if "vessel" in thing.traits]
        else:
            features[: self._rooms] = believed[entity, : self._rooms] * self._shown["room"]
            phrases = house.task.mentions(names[0])
        for phrase in phrases:
            features[phrases_at + min(phrase, MOST_PHRASES - 1)] = 1
        rows = self.lexicon.look_up([unlabelled(name) for name in names])
        vector = self.lexicon.vectors[rows, : self.name_width].sum(0)
        features[phrases_at + MOST_PHRASES : self._width] = vector * (EMBEDDING_SCALE / len(rows) ** 0.5)


@lru_cache(maxsize=1_024)
def _word_bins(text: str) -> list[int]:
    return [zlib.crc32(word.encode()) % WORD_BINS for word in words_of(text)]
