"""What looks like a mask, by its name and size, in an environment that has none in the usual places."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pipeline.envs.external.drivers import Driver
from pipeline.envs.external.features import Key
from pipeline.envs.external.flat_actions import FlatActions
from pipeline.envs.external.flat_masks import FREE_BIT, MaskForm, is_nested, unboxed
from pipeline.envs.external.mask_sources import MaskSource, Place

LEGAL = re.compile(r"mask|legal|valid(?!at)|avail|allow|feasible|admissible|permit|possible.?(act|move)", re.I)
ILLEGAL = re.compile(r"illegal|invalid|unavail|disallow|infeasible|forbid|banned|blocked|masked.?(out|act)", re.I)
ACTIONS = re.compile(r"action|move", re.I)
ACTS = re.compile(r"_*(set|reset|update|apply|clear|load|save|write|dump|log|print|plot|show|render|draw)", re.I)
"""A method of such a name does something, so it is never called to see what it returns."""
MAX_DEPTH = 4


@dataclass(frozen=True)
class MaskCandidate:
    """Something that may be the mask: where it is, and how it would be read."""

    source: MaskSource
    form: MaskForm = "plain"

    @property
    def overrides(self) -> str:
        """The settings that would make it the mask."""
        form = "" if self.form == "plain" else f" env.mask_form={self.form}"
        return f"env.mask={self.source.setting}{form}"

    def __str__(self) -> str:
        negative = self.form == "plain" and ILLEGAL.search(str(self.source))
        doubt = " (and env.mask_form=inverted if 1 marks an illegal action)" if negative else ""
        return f"for {self.source}, set {self.overrides}{doubt}"


def find_mask_candidates(driver: Driver, actions: FlatActions) -> list[MaskCandidate]:
    """Whatever looks like a mask, the likeliest first.

    This calls the methods whose names suggest a mask, so pass a spare instance.
    """
    names = sorted({name for layer in driver.layers for name in dir(layer) if _suggests_mask(name)})
    sources = [
        *_keys("obs", driver.observation),
        *_keys("info", driver.info),
        *(MaskSource("env", (name,)) for name in names),
    ]
    found = []
    for source in sources:
        with suppress(Exception):  # it needs arguments, or holds no numbers: no mask, then
            source = source.bound(driver)
            if source.call and ACTS.match(str(source)):
                continue
            if form := _form(str(source.path[-1]), source.fetch(driver), actions):
                found.append(MaskCandidate(source, form))
    return sorted(found, key=lambda each: (each.form != "plain", str(each.source).startswith("_")))


def _suggests_mask(name: str) -> bool:
    return bool(LEGAL.search(name) or ILLEGAL.search(name))


def _keys(place: Place, value: Any, path: tuple[Key, ...] = ()) -> Iterator[MaskSource]:
    if path and _suggests_mask(str(path[-1])):
        yield MaskSource(place, path)
    if len(path) < MAX_DEPTH and isinstance(value, Mapping | tuple):
        for key, part in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _keys(place, part, (*path, key))


def _form(name: str, value: Any, actions: FlatActions) -> MaskForm | None:
    """How a value of this name would be read, if it could be a mask at all."""
    says_mask = "mask" in name.lower()
    negative = bool(ILLEGAL.search(name))
    values = _values(list(value) if isinstance(value, set | frozenset) else value)
    dimensions = actions.sizes
    sizes = {actions.size, len(dimensions) * max(dimensions), math.prod(dimensions[:64])}
    if actions.has_bits:
        sizes.add(actions.size_by_bits)
    rising = values.dtype.kind in "iu" and len(values) > 0 and (values[1:] > values[:-1]).all()
    flags = np.isin(values, (0, 1, FREE_BIT) if actions.has_bits else (0, 1)).all()
    if len(values) in sizes and (says_mask or (flags and not rising)):
        additive = (values <= 0).all() and values.any()  # 0, or a large negative number to add to the logit
        return "inverted" if additive or (negative and not says_mask) else "plain"
    if ACTIONS.search(name) and not negative and isinstance(value, list | tuple | set | frozenset | range | np.ndarray):
        listed = values.dtype.kind in "iu" and replace(actions, mask_form="indices").fits(value)
        if listed and (actions.shape or len(np.unique(values)) == len(values)):
            return "indices"
    return "plain" if len(values) in sizes and flags else None


def _values(value: Any) -> np.ndarray:
    """Every number in some nested containers."""
    value = unboxed(list(value.values()) if isinstance(value, Mapping) else value)
    if is_nested(value):
        return np.concatenate([_values(part) for part in value if part is not None])
    array = np.asarray(value).ravel()
    return array if array.dtype.kind in "biuf" else np.zeros(0)
