"""A baseline: an environment's settings and layout, and its masks along some fixed play."""

import base64
import json
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.actions.constraints import ActionMask
from pipeline.actions.layout import ActionLayout
from pipeline.checks.cases import Decision, describe_trace
from pipeline.checks.guarded_play import CallFailed, Game
from pipeline.envs.contract import Environment
from pipeline.envs.loading import describe_environment
from pipeline.errors import EnvironmentFault, InputError
from pipeline.files import fingerprint, read_json, write_json
from pipeline.formats import Format
from pipeline.parsing import parse, plain
from pipeline.settings import require

FORMAT = Format("mask-baseline", 1)
EPISODE_STEPS = 150
PACKED_BYTES = 24_000
"""Recording stops at this compressed size, so that a baseline suits version control."""
MAX_UNPACKED_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Step:
    """One state and the decision made there.

    masks   before each pick, as hexadecimal bit sets: bit `point * types + type`
    limits  a digest of the constraints between picks, or empty where there are none
    """

    masks: tuple[str, ...]
    limits: str
    decision: Decision
    done: bool


@dataclass(frozen=True)
class RecordedEpisode:
    """One episode of a baseline. `returns` has each seat's total reward, which only a change of version compares."""

    seed: int
    steps: tuple[Step, ...]
    returns: tuple[float, ...]


@dataclass(frozen=True)
class Baseline:
    """The recording that mask regression compares with. `env` is the config section that builds the environment."""

    name: str
    env: dict[str, Any]
    layout: ActionLayout
    episodes: tuple[RecordedEpisode, ...]


def write_baseline(path: Path, baseline: Baseline) -> None:
    """Store a baseline as JSON, with its episodes compressed."""
    data = plain(baseline)
    data["episodes"] = base64.b64encode(_pack(data["episodes"])).decode()
    write_json(path, FORMAT.stamped(data))


def read_baseline(path: Path) -> Baseline:
    """Load what `write_baseline` stored. A damaged file raises `InputError`."""
    data = FORMAT.content(read_json(path), path)
    require("episodes" in data, f"{path} is damaged: it has no episodes. Record it again with `maskwright baseline`")
    try:
        text = zlib.decompressobj().decompress(base64.b64decode(data["episodes"]), MAX_UNPACKED_BYTES)
        return parse(Baseline, {**data, "episodes": json.loads(text)})
    except (ValueError, TypeError, zlib.error) as error:
        raise InputError(f"{path} is damaged: {error}. Restore it, or delete it and record another") from None


def play_baseline(environment: Environment) -> Baseline:
    """Record episodes from the seeds 0, 1, ... until there are enough steps or the file is large enough."""
    episodes: list[RecordedEpisode] = []
    spec = environment.spec
    packer = zlib.compressobj()
    size = 0
    with Game(environment) as game:
        try:
            for episode in _episodes(game):
                episodes.append(episode)
                size += len(packer.compress(_text(plain(episode))) + packer.flush(zlib.Z_SYNC_FLUSH))
                if game.steps >= environment.baseline_steps or size >= PACKED_BYTES:
                    break
        except CallFailed as failure:
            raise EnvironmentFault(
                f"{spec.name}: {failure}. {describe_trace(spec, game.trace)} Run `maskwright check` first"
            ) from failure
    return Baseline(spec.name, describe_environment(environment), spec.actions.layout, tuple(episodes))


def encode_mask(mask: np.ndarray) -> str:
    """A mask, bool [P, T], as a hexadecimal bit set."""
    return f"{int.from_bytes(np.packbits(mask, bitorder='little').tobytes(), 'little'):x}"


def decode_mask(text: str, types: int) -> np.ndarray:
    """The inverse of `encode_mask`: bool [P, types], up to the last point that has a legal type."""
    bits = int(text, 16)
    size = -(-bits.bit_length() // types) * types
    packed = np.frombuffer(bits.to_bytes(-(-size // 8), "little"), np.uint8)
    return np.unpackbits(packed, count=size, bitorder="little").reshape(-1, types).astype(bool)


def digest_limits(action_mask: ActionMask) -> str:
    """A short hash of the costs, budget, conflicts and requirements of a batch of one. Empty if it has none.

    Amounts count to six digits, since their last bits differ between platforms.
    """
    legal = action_mask.legal[0]
    limits: dict[str, list] = {}
    if action_mask.cost is not None:
        limits["amounts"] = [f"{amount + 0.0:.6g}" for amount in (action_mask.budget[0], *action_mask.cost[0][legal])]
    if action_mask.conflicts is not None:
        closed_by: dict[int, set[int]] = defaultdict(set)
        for point, closed in action_mask.conflict_pairs(0).tolist():
            closed_by[point].add(closed)
        limits["conflicts"] = [sorted(closed_by[point]) for point in np.flatnonzero(legal.any(1)).tolist()]
    if action_mask.requires is not None:
        limits["requires"] = action_mask.requires[0].tolist()
    return fingerprint(limits)[:8] if limits else ""


def _episodes(game: Game) -> Iterator[RecordedEpisode]:
    """Play favours the actions that it has played least, so that a few episodes meet many of them."""
    rng = np.random.default_rng(0)
    played = np.zeros(game.spec.actions.layout.size)
    for seed in count():
        game.start(seed)
        steps: list[Step] = []
        returns = np.zeros(len(game.spec.seats))
        while not game.done and len(steps) < EPISODE_STEPS:
            decision = game.choose(rng, 1 / np.sqrt(1 + played))
            if decision is None:
                raise CallFailed("empty", "no action is legal in a state that is not final")
            masks = tuple(map(encode_mask, game.masks(decision)))
            limits = digest_limits(game.timestep.action_mask)
            returns += game.play(decision).rewards[0]
            steps.append(Step(masks, limits, decision, game.done))
            played[[atype for _, atype in decision]] += 1
        yield RecordedEpisode(seed, tuple(steps), tuple(returns.tolist()))


def _text(data: Any) -> bytes:
    return json.dumps(data, separators=(",", ":")).encode()


def _pack(data: Any) -> bytes:
    return zlib.compress(_text(data), level=9)
