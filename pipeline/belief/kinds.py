"""Where each entity and relation lies in the table of atoms: a row an entity, and a column a relation of its kind."""

import numpy as np

from pipeline.belief.schema import Kind, Relation
from pipeline.settings import require, unknown

MOST_ATOMS = 500_000
SELF = "self"
OPERATOR = "operator"

_PASSING = Relation(decay=0.9, hidden=True)
_OWN = {
    SELF: {
        "failed": Relation(decay=0.8, text="failed just now"),
        "failure_foreseen": Relation(decay=0.9, hidden=True, text="had reason to doubt the failed action"),
        "conflicted": Relation(),
        "resolved": _PASSING,
        "coherence": Relation(type="number", decay=0.99, hidden=True),
    },
    OPERATOR: {"doubted": Relation(), "ready": _PASSING, "gaps": Relation(type="number", decay=0.9, hidden=True)},
}
"""What the layer itself keeps: the first columns of `self`, which is entity 0, and of each operator."""
FAILED, FAILURE_FORESEEN, CONFLICTED, RESOLVED, COHERENCE = range(len(_OWN[SELF]))
DOUBTED, READY, GAPS = range(len(_OWN[OPERATOR]))


class Kinds:
    """The shape of a belief: its kinds of entity, and the relations of each.

    `decay` [E, C] is per game step. `widths` [E] counts each entity's relations.
    """

    def __init__(self, written: dict[str, Kind | None], operators: list[str], decay: float) -> None:
        require(OPERATOR not in written, f"the kind {OPERATOR} is built in")
        self.written = {name: kind or Kind() for name, kind in {SELF: None, **written}.items()}
        require(self.written[SELF].most is None, f"there is only one {SELF}")
        self.written[OPERATOR] = Kind(most=len(operators))
        self.relations: dict[str, dict[str, Relation]] = {}
        self.spans: dict[str, tuple[int, int]] = {}
        self._kinds: list[str] = []
        for name, kind in self.written.items():
            own = _OWN.get(name, {})
            require(not own.keys() & kind.relations, f"{name}: {', '.join(own)} are built in")
            self.relations[name] = own | {key: relation or Relation() for key, relation in kind.relations.items()}
            self.spans[name] = (len(self._kinds), len(self._kinds) + (kind.most or 1))
            self._kinds += [name] * (kind.most or 1)
        self.columns = {kind: {name: at for at, name in enumerate(found)} for kind, found in self.relations.items()}
        self.single = {name: self.spans[name][0] for name, kind in self.written.items() if kind.most is None}
        self.widths = np.array([len(self.relations[kind]) for kind in self._kinds], np.int32)
        self.shape = (len(self._kinds), int(self.widths.max()))
        require(self.shape[0] * self.shape[1] <= MOST_ATOMS, f"the kinds make more than {MOST_ATOMS:,} atoms")
        self.decay = np.ones(self.shape, np.float32)
        self.refers = np.zeros(self.shape, bool)
        for name, found in self.relations.items():
            rows = slice(*self.spans[name])
            self.decay[rows, : len(found)] = [relation.decay or decay for relation in found.values()]
            self.refers[rows, : len(found)] = [relation.type == "entity" for relation in found.values()]

    def kind_of(self, entity: int) -> str:
        """The name of the kind that an entity's number belongs to."""
        return self._kinds[entity]

    def span(self, kind: str, where: str = "the game") -> tuple[int, int]:
        """The entities of a kind, as (start, end). `where` names the asker in the error for an unknown one."""
        if kind not in self.spans:
            unknown(where, "kind", kind, self.spans)
        return self.spans[kind]

    def column(self, kind: str, relation: str, where: str = "the game") -> int:
        """Where a relation lies in the rows of its kind."""
        self.span(kind, where)
        if relation not in self.columns[kind]:
            unknown(where, f"relation of {kind}", relation, self.columns[kind])
        return self.columns[kind][relation]

    def relation(self, kind: str, column: int) -> Relation:
        """The declaration of the relation in a column."""
        return list(self.relations[kind].values())[column]

    def phrase(self, kind: str, column: int) -> str:
        """How the relation in a column reads in a sentence."""
        name, relation = list(self.relations[kind].items())[column]
        return relation.text or name.replace("_", " ")
