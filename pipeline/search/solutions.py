"""A solution: an episode that was replayed to prove it, in the user's own terms."""

import html
import json
import math
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.actions.picks import unpack
from pipeline.envs.contract import Environment, Unsupported
from pipeline.envs.external.instance_loader import instance_of
from pipeline.envs.protocols import Drawing, Transcripts, required
from pipeline.errors import EnvironmentFault
from pipeline.evaluation.matches import Match, play_match
from pipeline.evaluation.players import PlanPlayer
from pipeline.files import write_json, write_text
from pipeline.formats import Format
from pipeline.search.episodes import Episode
from pipeline.settings import require

FORMAT = Format("solution", 1)
_PAGE = """<!doctype html><meta charset="utf-8"><meta name="generator" content="maskwright-solution">
<title>{title}</title><h1 style="font:600 1.2rem sans-serif">{title}</h1>
{drawing}
"""


@dataclass(frozen=True)
class Solution:
    """The best episode that was found. `reset(seed=seed)` and then a `step` for each of `actions` play it again.

    instance  the file that it solves, where instances are named
    score     the episode's return
    metrics   the environment's own, such as the numbers in its last `info`
    info      that `info`, as far as JSON can hold it
    drawing   the last state as HTML, if the environment can render it
    """

    seed: int
    instance: str | None
    score: float
    metrics: dict[str, float]
    actions: list[Any] = field(repr=False)
    info: dict[str, Any] = field(repr=False)
    drawing: str | None = field(default=None, repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as JSON, and any drawing as a page beside that. It replaces only an earlier solution."""
        path = Path(path).expanduser()
        page = path.with_suffix(".html")
        for each in (path, page):
            ours = each.is_file() and FORMAT.name.encode() in each.read_bytes()[:200]
            require(ours or not os.path.lexists(each), f"{each} exists, and Maskwright did not write it")
        content = {key: value for key, value in asdict(self).items() if key != "drawing"}
        write_json(path, FORMAT.stamped(_as_json(content)))
        page.unlink(missing_ok=True)
        if self.drawing:
            write_text(
                page, _PAGE.format(title=html.escape(self.instance or f"Seed {self.seed}"), drawing=self.drawing)
            )


def replay(environment: Environment, episodes: list[Episode], rows: int) -> Match:
    """Play the episodes' picks in new instances of the environment. Each must be legal, and reach its fitness."""
    with environment.make(environment.most_rows(min(rows, len(episodes)))) as env:
        return _proved(PlanPlayer(env, [episode.picks for episode in episodes]), episodes)


def solution_of(environment: Environment, episode: Episode) -> Solution:
    """Replay one episode, and read what it came to."""
    actions: list[Any] = [[tuple(pick) for pick in unpack(picks)] for picks in episode.picks]
    info = None
    drawing = None
    with environment.make(1) as env:
        match = _proved(PlanPlayer(env, [episode.picks]), [episode])
        with suppress(Unsupported):
            actions, info = required(env, Transcripts).transcript(0)
        with suppress(Unsupported):
            drawing = required(env, Drawing).draw(0)
    instances = environment.instances
    return Solution(
        seed=episode.seed,
        instance=str(instances[instance_of(episode.seed, len(instances))].path) if instances else None,
        score=float(match.scores[0]),
        metrics=environment.aggregate_metrics(match.metrics),
        actions=actions,
        info=_as_json(info) if isinstance(info, Mapping) else {},
        drawing=drawing,
    )


def _proved(player: PlanPlayer, episodes: list[Episode]) -> Match:
    spec = player.env.spec
    match = play_match(player.env, player, np.array([episode.seed for episode in episodes]))
    for episode, fitness in zip(episodes, spec.fitness(match.scores, match.metrics), strict=True):
        if match.illegal_actions or not math.isclose(fitness, episode.fitness, rel_tol=1e-6):
            raise EnvironmentFault(
                f"{spec.name}: the actions that reached {episode.fitness:.6g} on seed {episode.seed} do not do so "
                "again. A seed and the actions must decide an episode: see the check `deterministic`"
            )
    return match


def _as_json(value: Any) -> Any:
    """Arrays become lists, and what JSON cannot hold becomes null."""

    def plain(item: Any) -> Any:
        return item.tolist() if isinstance(item, np.ndarray | np.generic) else None

    return json.loads(json.dumps(value, default=plain, skipkeys=True), parse_constant=lambda _: None)
