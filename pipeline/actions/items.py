"""Finds the items in an observation: a table with a row for each action, and the fields that go with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from pipeline.actions.layout import ActionSpec
from pipeline.actions.observations import Field, ObservationSpec, scores_points
from pipeline.settings import require, unknown

Role = Literal["rows", "pointer", "edges", "global"]
"""What a field says about n items.

rows     [n] or [n, k]: a row for each item
pointer  categories with n values, each the number of an item
edges    [n, n]: a number for each pair of items
global   nothing about any one item
"""
FEWEST_ITEMS = 5
MOST_EXTRAS = 3
ITEMS_PER_EXTRA = 4
"""A table is taken for items unasked only within these limits. A smaller one is as likely to be a board."""


@dataclass(frozen=True)
class Items:
    """Row i of the field `table` describes action i, for `count` items. `extras` further actions follow them."""

    observations: ObservationSpec
    table: str
    count: int
    extras: int
    roles: tuple[Role, ...]

    @classmethod
    def find(cls, observations: ObservationSpec, actions: ActionSpec, table: str) -> Self | None:
        """`table` is a field's name, "auto" or "none". A named field that cannot serve raises `InputError`."""
        discrete = not (scores_points(observations, actions) or actions.per_segment)
        types = actions.layout.size
        by_name = {field.name: field for field in observations.fields}
        if table == "auto" and discrete:
            table = next((name for name, field in by_name.items() if _looks_like_items(field, types)), "none")
        if table in ("auto", "none"):
            return None
        require(discrete, f"policy.item_table={table} needs a Discrete action space")
        if table not in by_name:
            unknown("policy.item_table", f"observation field ({', '.join(by_name)})", table, by_name)
        count = _row_count(by_name[table])
        require(
            0 < count <= types,
            f"policy.item_table={table} must be a Box [n] or [n, features] with n at most the {types:,} actions",
        )
        roles = tuple("rows" if field.name == table else _role(field, count) for field in observations.fields)
        return cls(observations, table, count, types - count, roles)

    def fields(self, *roles: Role) -> tuple[Field, ...]:
        """The fields in any of these roles, in the observation's order."""
        return tuple(field for field, role in zip(self.observations.fields, self.roles, strict=True) if role in roles)

    @property
    def columns(self) -> int:
        """The features of one item: its rows side by side, and a flag for each pointer."""
        rows = sum(field.size // self.count for field in self.fields("rows"))
        return rows + sum(field.size for field in self.fields("pointer"))

    def resized(self, count: int) -> Self:
        """The same problem with another number of items."""
        pairs = zip(self.observations.fields, self.roles, strict=True)
        fields = tuple(_resized(field, role, count) for field, role in pairs)
        return replace(self, observations=replace(self.observations, fields=fields), count=count)

    def serves(self, observations: ObservationSpec, actions: ActionSpec) -> bool:
        """Whether an environment differs from this one in nothing but its number of items."""
        if scores_points(observations, actions) or actions.per_segment or actions.layout.size <= self.extras:
            return False
        expected = self.resized(actions.layout.size - self.extras)
        found = replace(expected, observations=observations)
        same_count = len(observations.fields) == len(self.roles)
        return same_count and expected._outline() == found._outline()

    def _outline(self) -> list[object]:
        """Bounds are left out, since they often follow the size, and an item's features are standardised anyway."""
        shapes = [(field.name, field.shape) for field in self.observations.fields]
        encoded = [(field.categories, field.normalise) for field in self.fields("global")]
        return [shapes, encoded, self.observations.critic_features]

    def __str__(self) -> str:
        further = f", and {self.extras} further action(s) follow" if self.extras else ""
        return f"the {self.count:,} rows of {self.table!r} as items: row i describes action i{further}"


def count_items(fields: Sequence[Field], others: Sequence[Field]) -> int:
    """The number of items in `fields`, as shown by the first whose rows are more or fewer in `others`. Else 0."""
    pairs = zip(map(_row_count, fields), map(_row_count, others), strict=False)
    return next((own for own, other in pairs if own != other), 0)


def _row_count(field: Field) -> int:
    """The length of a vector, or the height of a grid with one channel. Otherwise 0."""
    if field.kind == "grid":
        return field.shape[1] if field.shape[0] == 1 else 0
    return field.shape[0] if field.kind != "table" else 0


def _looks_like_items(field: Field, types: int) -> bool:
    if field.kind != "grid":
        return False
    count = _row_count(field)
    board = field.shape[2] in (count, types)  # square, or with an action for each column
    return count >= FEWEST_ITEMS and 0 <= types - count <= min(MOST_EXTRAS, count // ITEMS_PER_EXTRA) and not board


def _role(field: Field, count: int) -> Role:
    if _row_count(field) == count:
        return "edges" if field.shape == (1, count, count) else "rows"
    return "pointer" if set(field.categories) == {count} else "global"


def _resized(field: Field, role: Role, count: int) -> Field:
    if role == "global":
        return field
    if role == "pointer":
        return replace(field, categories=(count,) * field.size)
    if field.kind == "grid":
        return replace(field, shape=(1, count, count if role == "edges" else field.shape[2]))
    categories = (max(field.categories),) * count if field.categories else ()
    return replace(field, shape=(count, *field.shape[1:]), categories=categories)
