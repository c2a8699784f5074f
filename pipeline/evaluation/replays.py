"""One episode, frame by frame, for the report and for plans."""

from dataclasses import dataclass

import numpy as np

from pipeline.actions.observations import TimeStep
from pipeline.actions.picks import unpack
from pipeline.envs.contract import BatchEnv, Unsupported
from pipeline.envs.protocols import Descriptions, Drawing, required
from pipeline.evaluation.players import Player, PolicyPlayer, ask, no_picks

MAX_FRAMES = 200
SHOWN_OPTIONS = 5
LEAST_SHOWN = 0.005
_ROW = np.array([0])


@dataclass(frozen=True)
class Frame:
    """The state before a decision, or the final one. `options` are the policy's likeliest actions."""

    drawing: str | None
    caption: str
    options: list[tuple[str, float]]


@dataclass(frozen=True)
class Replay:
    """One episode for the report: its first frames and its last, and all of its picks, [steps, K, 2]."""

    seed: int
    frames: list[Frame]
    picks: np.ndarray


def play_episode(env: BatchEnv, player: Player, opponent: Player | None, seed: int, frames: int = MAX_FRAMES) -> Replay:
    """Play one episode in row 0, and draw up to `frames` states. With an opponent, `player` takes the first seat."""
    env.reset(_ROW, np.array([seed]))
    for anyone in filter(None, (player, opponent)):
        anyone.reset_state(_ROW)
    drawn = list[Frame]()
    played = []
    done = False
    while not done:
        timestep = env.observe()
        picks = no_picks(env.size, env)
        mover = player if opponent is None or timestep.seat[0] == 0 else opponent
        shown = len(drawn) < frames
        options = _options(mover, timestep) if shown else []
        ask(mover, timestep, _ROW, picks)
        if shown:
            drawn.append(Frame(_draw(env), _caption(env, timestep, picks[0]), options))
        played.append(picks[0])
        done = bool(env.step(picks).done[0])
    scores = env.results(_ROW).scores[0]
    standing = ", ".join(f"{seat} {score:,.6g}" for seat, score in zip(env.spec.seats, scores, strict=True))
    drawn.append(Frame(_draw(env), f"The end, after {len(played)} steps: {standing}", []))
    return Replay(seed, drawn, np.stack(played))


def _draw(env: BatchEnv) -> str | None:
    try:
        return required(env, Drawing).draw(0)
    except Unsupported:
        return None


def _caption(env: BatchEnv, timestep: TimeStep, picks: np.ndarray) -> str:
    names = env.spec.actions.layout.names
    located = timestep.action_mask.legal.shape[1] > 1
    try:
        moves = [required(env, Descriptions).describe(0, point, atype) for point, atype in unpack(picks)]
    except Unsupported:
        moves = [names[atype] + (f" at {point}" if located else "") for point, atype in unpack(picks)]
    return f"{env.spec.seats[timestep.seat[0]]} picks {', '.join(moves) or 'nothing'}"


def _options(player: Player, timestep: TimeStep) -> list[tuple[str, float]]:
    actions = player.env.spec.actions
    if not isinstance(player, PolicyPlayer) or player.actor.decoder.network.has_points or actions.per_segment:
        return []
    probs = player.actor.probabilities(timestep.take(_ROW), _ROW)[0]
    likely = np.flatnonzero(probs >= LEAST_SHOWN)
    likeliest = likely[np.argsort(-probs[likely], kind="stable")[:SHOWN_OPTIONS]]
    return [(actions.layout.names[atype], float(probs[atype])) for atype in likeliest]
