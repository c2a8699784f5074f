"""Reading the codec in a policy's manifest: the translation of a user's raw observations and actions."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.data.versions import FORMATS
from pipeline.envs.contract import EnvSpec
from pipeline.envs.external.codec import Codec
from pipeline.envs.external.features import Leaf
from pipeline.envs.external.flat_actions import FlatActions
from pipeline.envs.external.pick_actions import PickActions, mask_keys
from pipeline.errors import InputError, MaskwrightError
from pipeline.parsing import parse
from pipeline.settings import require

_ADAPTERS = "pipeline.envs.external"


def read_codec(data: Any, path: Path) -> Codec | None:
    """The manifest's `codec`, upgraded to today's version. None for an environment that needs none."""
    if data is None:
        return None
    require(isinstance(data, dict), f"{path}: codec must be a mapping or null, got {data!r:.80}")
    stored = FORMATS["codec"]
    return parse(Codec, stored.content(data | {"format": stored.name}, f"{path}: the codec"), f"{path}: codec")


def require_agreement(codec: Codec | None, spec: EnvSpec, env: dict[str, Any], path: Path) -> None:
    """For a manifest with no checksum: refuse a codec that the spec and the settings beside it contradict."""
    if codec is None:
        parts = {"absence": not str(env.get("class")).startswith(_ADAPTERS)}
    else:
        try:
            parts = _agreements(codec, spec, env)
        except (MaskwrightError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"{path} was altered: its codec cannot work ({error}). Use a good copy") from None
    wrong = [part for part, agrees in parts.items() if not agrees]
    require(
        not wrong,
        f"{path} was altered: the rest of it contradicts the codec's {' and '.join(wrong)}. Use a good copy",
    )


def _agreements(codec: Codec, spec: EnvSpec, env: dict[str, Any]) -> dict[str, bool]:
    actions = codec.actions
    frames = env.get("frame_stack", 1)
    return {
        "frame_stack": codec.frame_stack == frames,
        "features": codec.observation_spec == spec.observations and all(map(_fits_field, codec.features.leaves)),
        "seats": codec.seats == spec.seats,
        "actions": _picks_agree(actions, spec, env)
        if isinstance(actions, PickActions)
        else _flat_agree(actions, spec, env),
    }


def _fits_field(leaf: Leaf) -> bool:
    """Whether the raw array is read from the place, and in the order, that its field's name and shape say."""
    field = leaf.field
    if field.kind != "grid":
        ordered = not leaf.channels_last and math.prod(leaf.shape) == field.size
    elif leaf.channels_last:
        ordered = leaf.shape == (*field.shape[1:], field.shape[0])
    else:
        board_first = len(leaf.shape) == 3 and leaf.shape[0] == leaf.shape[1]
        ordered = field.shape in (leaf.shape, (1, *leaf.shape)) and not board_first
    named = field.name == (".".join(map(str, leaf.path)) or "observation")
    kind = np.dtype(leaf.dtype).kind
    typed = kind in "biu" or (kind == "f" and not leaf.small)
    return ordered and named and typed and len(leaf.starts) == len(field.categories)


def _picks_agree(actions: PickActions, spec: EnvSpec, env: dict[str, Any]) -> bool:
    stored = spec.actions
    layout = stored.layout
    reordered = actions.types != layout.names and sorted(actions.types) == sorted(layout.names)
    return (
        actions.spec(layout.names, layout.version, layout.exclusive) == stored
        and (not reordered or bool(env.get("action_names")))
        and actions.keys == mask_keys(dict.fromkeys(actions.keys), bool(actions.features))
        and (actions.points is None) == bool(actions.features)
    )


def _flat_agree(actions: FlatActions, spec: EnvSpec, env: dict[str, Any]) -> bool:
    stored = spec.actions
    segments = stored.layout.segments
    # The names of each dimension's values.
    dimensions = [segment.labels for segment in segments] if stored.per_segment else [stored.layout.names]
    if actions.sizes != tuple(map(len, dimensions)) or bool(actions.shape) != stored.per_segment:
        return False
    if len(actions.starts) != len(dimensions) or math.prod(actions.shape) != len(dimensions):
        return False
    if np.dtype(actions.dtype).kind not in "iu":
        return False
    return bool(env.get("action_names")) or not any(map(_is_shifted, actions.starts, dimensions))


def _is_shifted(start: int, names: tuple[str, ...]) -> bool:
    """Actions without names are called by their values, so such names show where the values started.

    A start of 0 beside the names 1, 2, 3 is let pass: an environment may well number its actions so.
    """
    if not names[0].removeprefix("-").isdecimal():
        return False
    first = int(names[0])
    return start not in (0, first) and names == tuple(str(first + step) for step in range(len(names)))
