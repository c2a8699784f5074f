"""Games under a belief as a batch environment."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from pipeline.actions.constraints import PickRules
from pipeline.actions.observations import TimeStep
from pipeline.belief.drawing import draw
from pipeline.belief.episode import Episode, Played
from pipeline.belief.features import Featuriser
from pipeline.belief.gate import Option
from pipeline.belief.hindsight import Relabeller
from pipeline.belief.query_weight import QueryWeight
from pipeline.belief.settings import GameSettings
from pipeline.belief.tables import CLASSES, NOBODY, QUERY
from pipeline.envs.blanks import blank_step_result, blank_timestep
from pipeline.envs.contract import BatchEnv, EnvSpec, EpisodeStats, StepResult
from pipeline.errors import IllegalActionError


class BeliefBatch(BatchEnv):
    """A batch of games under a belief, one `Episode` in each row.

    A row's game is made when it is first reset. Only training adapts the query weight and relabels.
    """

    heuristic_mask = True

    def __init__(
        self,
        spec: EnvSpec,
        size: int,
        settings: GameSettings,
        tasks: list[str],
        featuriser: Featuriser,
        make_episode: Callable[[], Episode],
    ) -> None:
        self.spec = spec
        self.size = size
        self.settings = settings
        self.tasks = tasks
        self.featuriser = featuriser
        self.graph = featuriser.graph
        self._make_episode = make_episode
        self.episodes: dict[int, Episode] = {}
        self.weight = QueryWeight(self.settings.query_weight.start)
        self._playing = [False] * size
        self._truncated = np.zeros(size, bool)
        self._last = [NOBODY] * size
        self._timestep: TimeStep | None = None
        self._relabeller: Relabeller | None = None
        self._tally = Counter[str]()
        self._game_steps = 0
        self._goal_texts = [aim.text for aim in self.graph.goals.values()]

    def reset(self, rows: np.ndarray, seeds: np.ndarray) -> None:
        self._truncated[rows] = False
        for row, seed in zip(rows.tolist(), seeds.tolist(), strict=True):
            if row not in self.episodes:
                self.episodes[row] = self._make_episode()
            self.episodes[row].begin(seed)
            self._playing[row] = True
            self._last[row] = NOBODY
            self._timestep = None
            if self._relabeller:
                self._relabeller.forget(row)

    def observe(self) -> TimeStep:
        if self._timestep is None:
            shown = (self._truncated | self._playing).tolist()
            points = [int(episode.gate.standing["points"]) for row, episode in self.episodes.items() if shown[row]]
            timestep = blank_timestep(self.spec, self.size, max(points, default=1))
            for row, episode in self.episodes.items():
                self.featuriser.write(timestep, row, episode, self._last[row], self.weight.value, playing=shown[row])
            if self._truncated.any():
                timestep = replace(timestep, action_mask=timestep.action_mask.cut_short(self._truncated))
            self._timestep = timestep
        return self._timestep

    def step(self, picks: np.ndarray) -> StepResult:
        chosen = {row: self._option(row, *picks[row, 0].tolist()) for row in self.episodes if self._playing[row]}
        timestep = self.observe() if self._relabeller else None
        step_result = blank_step_result(self.spec, self.size)
        self._timestep = None
        for row, option in chosen.items():
            episode = self.episodes[row]
            played = episode.play(option)
            step_result.rewards[row] = played.reward - (self._charge(option) if played.role == QUERY else 0.0)
            step_result.duration[row] = played.steps
            step_result.rejected[row] = played.refused
            self._last[row] = option.operator
            if episode.game.over or episode.out_of_steps:
                step_result.terminated[row] = episode.game.over
                step_result.truncated[row] = self._truncated[row] = not episode.game.over
                self._playing[row] = False
            if timestep is not None:
                self._learn_from(row, timestep, option, played)
        return step_result

    def _option(self, row: int, point: int, atype: int) -> Option:
        option = self.episodes[row].gate.pick(point, atype)
        if option is None:
            raise IllegalActionError(f"{self.spec.name}: type {atype} at point {point} is masked in row {row}")
        return option

    def _charge(self, option: Option) -> float:
        flat = self.settings.rewards.flat_query_charge
        return self.weight.value * (1.0 if flat else self.graph.named[option.edge].cost)

    def _learn_from(self, row: int, timestep: TimeStep, option: Option, played: Played) -> None:
        assert self._relabeller is not None
        episode = self.episodes[row]
        self.weight.note(played.role == QUERY, self.settings.query_weight)
        self._game_steps += played.steps
        self._tally[CLASSES[played.role]] += 1
        others = [self._goal_texts[goal] for goal in played.goals if goal != episode.gate.aim.index]
        self._relabeller.note(row, timestep, option.point, option.operator, others[-1] if others else None)
        if not self._playing[row]:
            success = episode.game.ending().success
            self._tally.update(episodes=1, successes=int(success))
            if not success:
                self._relabeller.fail(row)

    def results(self, rows: np.ndarray) -> EpisodeStats:
        scores = []
        metrics = []
        for episode in (self.episodes[row] for row in rows.tolist()):
            ending = episode.game.ending()
            scores.append([ending.score])
            metrics.append(
                {"success": ending.success, "task": self.tasks.index(episode.task.name)}
                | {"game_steps": episode.belief.now, "refusals": episode.refusals}
                | dict(zip(CLASSES, episode.counts, strict=True))
                | {f"{name}_offered": count for name, count in zip(CLASSES, episode.offered.tolist(), strict=True)}
                | ending.metrics
                | dict(episode.model_metrics)
            )
        columns = {name: np.array([[row[name]] for row in metrics], float) for name in (metrics[0] if metrics else ())}
        return EpisodeStats(np.array(scores, float).reshape(-1, 1), columns)

    def expert(self, name: str, rows: np.ndarray, rules: PickRules) -> np.ndarray:
        advised = [self.episodes[row].game.advise(self.episodes[row].gate) for row in rows.tolist()]
        return np.array([[(option.point, option.operator)] for option in advised], np.int64)

    def describe(self, row: int, point: int, atype: int) -> str:
        return self.episodes[row].describe(self._option(row, point, atype))

    def draw(self, row: int) -> str:
        return draw(self.episodes[row])

    def set_progress(self, progress: float) -> None:
        if progress == 0:
            self.weight = QueryWeight(self.settings.query_weight.start)
            self._game_steps = 0
            self._timestep = None
        if progress == 0 or self._relabeller is None:
            self._relabeller = Relabeller(self.size, self.featuriser)

    def training_metrics(self) -> dict[str, float]:
        tally = self._tally
        self._tally = Counter()
        decisions = max(sum(tally[name] for name in CLASSES), 1)
        metrics = {"query_share": tally["query"] / decisions, "query_weight": self.weight.value}
        metrics |= {"macro_share": tally["macro"] / decisions, "game_steps": float(self._game_steps)}
        return metrics | ({"success_rate": tally["successes"] / tally["episodes"]} if tally["episodes"] else {})

    def training_state(self) -> Any:
        return {"query_weight": asdict(self.weight), "game_steps": self._game_steps}

    def load_training_state(self, state: Any) -> None:
        self.weight = QueryWeight(**state["query_weight"])
        self._game_steps = state["game_steps"]
        self._timestep = None

    def hindsight(self) -> tuple[TimeStep, np.ndarray] | None:
        return self._relabeller.take() if self._relabeller else None

    def close(self) -> None:
        while self.episodes:
            self.episodes.popitem()[1].game.close()
