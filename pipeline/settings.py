"""The base of every settings dataclass: frozen, with ranges that are checked on construction."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from typing import Any, ClassVar, NoReturn

from pipeline.errors import InputError


def ranged(default: Any, low: float = -math.inf, high: float = math.inf, *, above: bool = False) -> Any:
    """A numeric field in [low, high], or (low, high] with `above`. None always passes."""
    return field(default=default, metadata={"range": (low, high, above)})


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def unknown(where: str, what: str, name: str, names: Iterable[str]) -> NoReturn:
    spellings = {known.lower(): known for known in names}
    near = [spellings[found] for found in get_close_matches(name.lower(), spellings, n=1)]
    raise InputError(f"{where} names {name!r}, which is no {what}." + (f" Did you mean {near[0]}?" if near else ""))


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Subclasses put rules that span several fields in `check`."""

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "allow_inf_nan": False, "coerce_numbers_to_str": True}

    def __post_init__(self) -> None:
        for entry in fields(self):
            value = getattr(self, entry.name)
            if value is None or "range" not in entry.metadata:
                continue
            low, high, above = entry.metadata["range"]
            limits = [f"{'above' if above else 'at least'} {low:,}"] if low > -math.inf else []
            limits += [f"at most {high:,}"] if high < math.inf else []
            inside = (low < value if above else low <= value) and value <= high
            require(inside, f"{entry.name} must be {' and '.join(limits)}, got {value}")
        self.check()

    def check(self) -> None:
        """Raise `InputError` for a combination that cannot work."""
