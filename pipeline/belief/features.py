"""The policy's input. It is made from the belief and the gate alone."""

import numpy as np
from numba import njit

from pipeline.actions.observations import Field, ObservationSpec, TimeStep
from pipeline.belief.atoms import UNEMBEDDED
from pipeline.belief.confidence import NO_WAY
from pipeline.belief.episode import Episode
from pipeline.belief.hypergraph import Hypergraph
from pipeline.belief.lexicon import BELIEF_WIDTH, Lexicon
from pipeline.belief.tables import NOBODY
from pipeline.settings import require

SUMMARY = ("nodes", "edges", "unsatisfied", "path_length", "goal_similarity", "confidence", "query_weight")
GOAL_SIMILARITY = SUMMARY.index("goal_similarity")
COUNT_SCALE = 0.02
EMBEDDING_SCALE = 4.0
"""A vector of unit length has small entries beside flags."""


class Featuriser:
    """Turns an episode's belief and gate into observations and action masks.

    A point is its two arguments, each as its kind, its name, and its atoms weighted by confidence.
    """

    def __init__(self, graph: Hypergraph, lexicon: Lexicon, name_width: int, game: str) -> None:
        require(name_width <= BELIEF_WIDTH, f"env.text.name_width must be at most {BELIEF_WIDTH}, got {name_width}")
        self.graph = graph
        self.lexicon = lexicon
        self.name_width = name_width
        kinds = graph.kinds
        plural = [kind for kind in kinds.spans if kind not in kinds.single]
        self._kind = np.array([[*plural, kind].index(kind) for kind in map(kinds.kind_of, range(kinds.shape[0]))])
        self._single = np.array(list(kinds.single.values()))
        self._phrases = {
            kind: [kinds.phrase(kind, at) for at in range(len(found))] for kind, found in kinds.relations.items()
        }
        self._atoms = max(len(kinds.relations[kind]) for kind in plural)
        own = [*(f"{game}.is_{kind}" for kind in plural), *(f"{game}.atom_{at}" for at in range(self._atoms))]
        named = ["goal_similarity", *(f"name_{at}" for at in range(name_width))]
        self._kinds = len(plural)
        self.spec = ObservationSpec(
            fields=(
                Field("goal", (lexicon.encoder.width,), scale=EMBEDDING_SCALE),
                Field("belief", (BELIEF_WIDTH,), scale=EMBEDDING_SCALE),
                Field("summary", (len(SUMMARY),)),
                Field(f"{game}.facts", (int(kinds.widths[self._single].sum()),)),
                Field(f"{game}.open", (graph.types,)),
                Field(f"{game}.last_action", (graph.types,)),
            ),
            point_features=tuple(f"{slot}.{name}" for slot in ("first", "second") for name in (*own, *named)),
        )
        self._starts = tuple(columns.start for columns in self.spec.columns.values())

    def write(self, timestep: TimeStep, row: int, episode: Episode, last: int, weight: float, *, playing: bool) -> None:
        """Fill one blank row of a time step. `last` is the type of the previous pick, or NOBODY."""
        belief = episode.belief
        gate = episode.gate
        kinds = self.graph.kinds
        lexicon = self.lexicon
        self._embed_new(episode)
        features = timestep.observation.features[row]
        text = episode.task.text
        features[: self._starts[1]] = lexicon.whole(text)
        goal = lexicon.rows[text] if text in lexicon.rows else lexicon.look_up([text])[0]
        _write_features(
            features,
            self._starts,
            belief.atoms,
            belief.alive,
            kinds.widths,
            kinds.refers,
            self._single,
            lexicon.vectors,
            goal,
            gate.standing,
            gate.table,
            last,
            weight,
        )
        if playing:
            _write_points(
                timestep.observation.points[row],
                timestep.action_mask.legal[row],
                gate.table,
                belief.atoms,
                kinds.widths,
                kinds.refers,
                self._kind,
                belief.name_rows,
                lexicon.vectors,
                goal,
                (self._kinds, self._atoms, self.name_width),
            )

    def relabel(self, features: np.ndarray, text: str) -> None:
        """Put another goal into `features` [n, D]. What the gate found stays as it was when the steps were played."""
        parts = self.spec.split(features)
        goal = self.lexicon.look_up([text])[0]
        parts["goal"][:] = self.lexicon.whole(text)
        parts["summary"][:, GOAL_SIMILARITY] = parts["belief"] @ self.lexicon.vectors[goal]

    def _embed_new(self, episode: Episode) -> None:
        belief = episode.belief
        kinds = self.graph.kinds
        missing = _unembedded(belief.atoms, belief.alive, belief.name_rows, kinds.widths, kinds.refers)
        if not len(missing):
            return
        texts = []
        vectors = belief.atoms["vector"]
        names = belief.names
        for entity, column, other in (places := missing.tolist()):
            phrase = "" if column == NOBODY else self._phrases[kinds.kind_of(entity)][column]
            texts.append(f"{names[entity]} {phrase} {'' if other == NOBODY else names[other]}".strip())
        for (entity, column, _), row in zip(places, self.lexicon.look_up(texts), strict=True):
            if column == NOBODY:
                belief.name_rows[entity] = row
            else:
                vectors[entity, column] = row


@njit(cache=True)
def _weight(value: float, confidence: float, refers: bool) -> float:
    """An atom that names an entity is 1 unless it names nobody."""
    return confidence * ((value != NOBODY) if refers else min(max(value, -1.0), 1.0))


@njit(cache=True)
def _unembedded(
    atoms: np.ndarray, alive: np.ndarray, name_rows: np.ndarray, widths: np.ndarray, refers: np.ndarray
) -> np.ndarray:
    """[n, 3]: entity, column (NOBODY for its name) and the entity that the atom names, which may change at any step."""
    missing = []
    for entity in range(len(alive)):
        if not alive[entity]:
            continue
        if name_rows[entity] == UNEMBEDDED:
            missing.append((entity, NOBODY, NOBODY))
        for column in range(widths[entity]):
            atom = atoms[entity, column]
            names = refers[entity, column]
            if (names or atom.vector == UNEMBEDDED) and _weight(atom.value, atom.confidence, names):
                missing.append((entity, column, int(atom.value) if names else NOBODY))
    return np.array(missing) if missing else np.zeros((0, 3), np.int64)


@njit(cache=True, fastmath=True)
def _write_features(
    features: np.ndarray,
    starts: tuple,
    atoms: np.ndarray,
    alive: np.ndarray,
    widths: np.ndarray,
    refers: np.ndarray,
    single: np.ndarray,
    vectors: np.ndarray,
    goal: int,
    standing: np.ndarray,
    options: np.ndarray,
    last: int,
    query_weight: float,
) -> None:
    _, belief, summary, facts, opened, last_action = starts
    embedding = np.zeros(BELIEF_WIDTH, np.float32)
    total = 0.0
    for entity in range(len(alive)):
        for column in range(widths[entity] if alive[entity] else 0):
            atom = atoms[entity, column]
            weight = np.float32(_weight(atom.value, atom.confidence, refers[entity, column]))
            if weight:
                total += np.float64(abs(weight))
                vector = vectors[atom.vector]
                for at in range(BELIEF_WIDTH):
                    embedding[at] += weight * vector[at]
    embedding *= np.float32(1 / max(total, 1.0))
    for at in range(BELIEF_WIDTH):
        features[belief + at] = embedding[at]
    counts = (standing["nodes"] * COUNT_SCALE, standing["edges"] * COUNT_SCALE, standing["unsatisfied"] * COUNT_SCALE)
    similarity = np.float64((embedding * vectors[goal]).sum())
    rest = (standing["path_length"] / NO_WAY, similarity, np.float64(standing["confidence"]), query_weight)
    for at, value in enumerate(counts + rest):
        features[summary + at] = value
    for entity in single:
        for column in range(widths[entity]):
            features[facts] = _weight(
                atoms[entity, column].value, atoms[entity, column].confidence, refers[entity, column]
            )
            facts += 1
    for option in options:
        features[opened + option.operator] = 1
    if last != NOBODY:
        features[last_action + last] = 1


@njit(cache=True, fastmath=True)
def _write_points(
    points: np.ndarray,
    legal: np.ndarray,
    options: np.ndarray,
    atoms: np.ndarray,
    widths: np.ndarray,
    refers: np.ndarray,
    kind: np.ndarray,
    name_rows: np.ndarray,
    vectors: np.ndarray,
    goal: int,
    sizes: tuple[int, int, int],
) -> None:
    kinds, most_atoms, name_width = sizes
    written = 0
    for option in options:
        legal[option.point, option.operator] = True
        if option.point < written:
            continue
        written += 1
        for slot, entity in enumerate((option.first, option.second)):
            if entity == NOBODY or kind[entity] == kinds:
                continue
            own = points[option.point, slot * (points.shape[1] // 2) :]
            own[kind[entity]] = 1
            for column in range(widths[entity]):
                atom = atoms[entity, column]
                own[kinds + column] = _weight(atom.value, atom.confidence, refers[entity, column])
            name = vectors[name_rows[entity]]
            similarity = np.float32(0)
            for at in range(BELIEF_WIDTH):
                similarity += name[at] * vectors[goal, at]
            own[kinds + most_atoms] = similarity
            for at in range(name_width):
                own[kinds + most_atoms + 1 + at] = name[at] * EMBEDDING_SCALE
