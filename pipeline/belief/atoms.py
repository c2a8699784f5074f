"""The belief: atoms that fade, conflict and fuse."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from pipeline.belief.hypergraph import Hypergraph
from pipeline.belief.kinds import OPERATOR
from pipeline.belief.tables import ATOM, NOBODY, Source
from pipeline.errors import EnvironmentFault

UNEMBEDDED = -1
DISPUTED = 0.5
"""Multiplies the confidence of an atom in conflict, unless it was seen."""


class Atom(NamedTuple):
    """One believed fact, with how sure the belief is of it, and when and how it was learned."""

    entity: int
    relation: str
    value: float
    confidence: float
    time: int
    source: Source


class Belief:
    """What an agent believes in one episode: a table of atoms, [entities, columns].

    Time counts game steps, so a query ages nothing. A relation of type `entity` has an entity's number as its value.
    Entity 0 is `self`. `name_rows`, and each atom's `vector`, remember their rows in the lexicon.
    """

    def __init__(self, graph: Hypergraph) -> None:
        self.kinds = graph.kinds
        self.settings = graph.settings
        self.atoms = np.zeros(self.kinds.shape, ATOM)
        self.alive = np.zeros(self.kinds.shape[0], bool)
        self.names = [""] * len(self.alive)
        self.name_rows = np.zeros(len(self.alive), np.int64)
        self._values = self.atoms["value"]
        self._confidences = self.atoms["confidence"]
        self._columns = [self.kinds.columns[self.kinds.kind_of(entity)] for entity in range(len(self.alive))]
        self._lasting = np.arange(len(self.alive)) >= self.kinds.spans[OPERATOR][0]  # they come back as they were
        self._operators = [name.replace("_", " ") for name in graph.operators]
        self.clear()

    def clear(self) -> None:
        """Forget everything, for a new episode. The single entities stay."""
        self.now = 0
        self.atoms[:] = _BLANK
        self.alive[:] = False
        self.name_rows[:] = UNEMBEDDED
        for name, entity in self.kinds.single.items():
            self.alive[entity] = True
            self.names[entity] = name
        self.names[slice(*self.kinds.spans[OPERATOR])] = self._operators

    def add(self, kind: str, name: str, slot: int | None = None) -> int:
        """A new entity of which nothing is known, in the given slot of its kind or the first free one."""
        start, end = self.kinds.span(kind)
        entity = start + (int(self.alive[start:end].argmin()) if slot is None else slot)
        if entity >= end or (slot is None and self.alive[entity]):
            raise EnvironmentFault(f"the hypergraph has room for {end - start} of the kind {kind}: raise its `most`")
        self.atoms[entity] = _BLANK
        self.name_rows[entity] = UNEMBEDDED
        self.alive[entity] = True
        self.names[entity] = name
        return entity

    def rename(self, entity: int, name: str) -> None:
        """Give an entity another name. Its atoms stay, and are embedded again."""
        if name != self.names[entity]:
            self.names[entity] = name
            self.atoms["vector"][entity] = self.name_rows[entity] = UNEMBEDDED

    def remove(self, entity: int) -> None:
        """Note that an entity no longer exists, which frees its slot."""
        self.alive[entity] = False

    def entities(self, kind: str) -> list[int]:
        """The numbers of the existing entities of a kind."""
        start, end = self.kinds.span(kind)
        return (start + np.flatnonzero(self.alive[start:end])).tolist()

    def column(self, entity: int, relation: str) -> int:
        """Where a relation lies in an entity's row of `atoms`."""
        found = self._columns[entity].get(relation)
        return self.kinds.column(self.kinds.kind_of(entity), relation) if found is None else found

    def tell(
        self, entity: int, relation: str, value: float, source: Source = Source.SEEN, confidence: float | None = None
    ) -> None:
        """State one atom. Unless given, confidence is 1 for what is seen and `effect_confidence` for the rest."""
        if confidence is None:
            confidence = 1.0 if source == Source.SEEN else self.settings.effect_confidence
        column = self.column(entity, relation)
        margin = self.settings.conflict_margin
        tell(self.atoms, entity, column, float(value), confidence, int(source), self.now, margin)

    def see(self, entity: int, columns: np.ndarray, values: np.ndarray) -> None:
        """Many atoms at once: float32 `values` [n, len(columns)] for n entities from `entity` on. NaN is not seen."""
        see(self.atoms, entity, columns, values, self.now, self.settings.conflict_margin)

    def forget(self, entity: int, *relations: str) -> None:
        """Back to never seen: the named relations, or all."""
        for name in relations:
            self.atoms[entity, self.column(entity, name)] = _BLANK
        if not relations:
            self.atoms[entity] = _BLANK

    def forget_where(self, chosen: np.ndarray) -> None:
        """Back to never seen, where `chosen`, bool [entities, columns], is true."""
        self.atoms[chosen] = _BLANK

    def advance(self, steps: int) -> None:
        """Let game steps pass, which fades the confidence of every atom."""
        self.now += steps
        fade(self.atoms, self.alive | self._lasting, self.kinds.widths, self.kinds.decay, steps)

    def value(self, entity: int, relation: str, default: float = 0.0) -> float:
        """The value where it is known, and else `default`."""
        column = self.column(entity, relation)
        known = self._confidences.item(entity, column) >= self.settings.known
        return self._values.item(entity, column) if known else default

    def confidence(self, entity: int, relation: str) -> float:
        """How sure the belief is of an atom, from 0 to 1."""
        return self._confidences.item(entity, self.column(entity, relation))

    def conflicts(self) -> list[tuple[int, int]]:
        """(entity, column) of each atom in conflict."""
        disputed = np.argwhere((self.atoms["rival_confidence"] > 0) & self.alive[:, None])
        return [(entity, column) for entity, column in disputed.tolist()]

    def resolve(self) -> list[tuple[int, int]]:
        """Settle every conflict for the more confident side, and return them."""
        disputed = self.conflicts()
        for place in disputed:
            atom = self.atoms[place]
            if atom["source"] != Source.SEEN:
                atom["confidence"] = atom["confidence"] / DISPUTED
                atom["source"] = Source.FUSED
            atom["rival_confidence"] = 0
        return disputed

    def __iter__(self) -> Iterator[Atom]:
        """Every atom that was ever stated, of the entities that still exist."""
        for entity in np.flatnonzero(self.alive).tolist():
            for relation, column in self._columns[entity].items():
                atom = self.atoms[entity, column]
                if atom["source"] != Source.NEVER:
                    stated = (
                        float(atom["value"]),
                        float(atom["confidence"]),
                        int(atom["time"]),
                        Source(atom["source"]),
                    )
                    yield Atom(entity, relation, *stated)


_BLANK: Any = np.zeros((), ATOM)
_BLANK["vector"] = UNEMBEDDED
_BLANK["time"] = NOBODY


@njit(cache=True)
def tell(
    atoms: np.ndarray, entity: int, column: int, value: float, confidence: float, source: int, now: int, margin: float
) -> None:
    """The kernel of `Belief.tell`."""
    _merge(atoms[entity, column], np.float32(value), confidence, source, now, margin)


@njit(cache=True)
def _merge(atom: Any, value: Any, confidence: float, source: int, now: int, margin: float) -> None:
    """A later sighting or effect is an ordinary change. A model's word must outweigh what is believed."""
    disputed = atom.rival_confidence > 0 and atom.source != Source.SEEN
    held = atom.confidence / DISPUTED if disputed else atom.confidence
    second_opinion = atom.time == now and atom.source != source and atom.source != Source.NEVER
    if value == atom.value and atom.source != Source.NEVER:
        if second_opinion:
            certain = source == Source.SEEN or atom.source == Source.SEEN
            confidence = 1 - (1 - held) * (1 - confidence)
            source = Source.SEEN.value if certain else Source.FUSED.value
        elif atom.time == now and atom.rival_confidence > 0:
            return  # saying it again settles nothing
        _set(atom, value, max(confidence, held), source, now)
    elif second_opinion or (
        source == Source.MODEL and atom.source != Source.NEVER and abs(confidence - held) <= margin
    ):
        if confidence >= held:
            _set(atom, value, confidence, source, now)
        atom.confidence = max(confidence, held) * (1.0 if atom.source == Source.SEEN else DISPUTED)
        atom.rival_confidence = min(confidence, held)
    elif source != Source.MODEL or confidence > held:
        _set(atom, value, confidence, source, now)


@njit(cache=True)
def _set(atom: Any, value: Any, confidence: float, source: int, now: int) -> None:
    atom.value = value
    atom.confidence = confidence
    atom.source = source
    atom.time = now
    atom.rival_confidence = 0.0


@njit(cache=True)
def see(atoms: np.ndarray, entity: int, columns: np.ndarray, values: np.ndarray, now: int, margin: float) -> None:
    """The kernel of `Belief.see`."""
    for row in range(len(values)):
        for at in range(len(columns)):
            if not np.isnan(values[row, at]):
                _merge(atoms[entity + row, columns[at]], values[row, at], 1.0, Source.SEEN.value, now, margin)


@njit(cache=True)
def fade(atoms: np.ndarray, mattering: np.ndarray, widths: np.ndarray, decay: np.ndarray, steps: int) -> None:
    """Decay the confidence of the atoms of the `mattering` entities over `steps` game steps."""
    rate = factor = np.float32(1)
    for entity in range(len(widths)):
        for column in range(widths[entity] if mattering[entity] else 0):
            atom = atoms[entity, column]
            if decay[entity, column] < 1 and atom.confidence > 0:
                if decay[entity, column] != rate:
                    rate = decay[entity, column]
                    factor = np.float32(rate**steps)
                atom.confidence *= factor
                if atom.confidence < 1e-6:  # and before it turns denormal, which is slow
                    atom.confidence = atom.rival_confidence = 0.0
