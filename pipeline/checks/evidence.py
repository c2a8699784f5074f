"""The play behind validation, in its order: side by side, one long episode, and the same episodes again."""

from collections.abc import Callable
from contextlib import ExitStack

import numpy as np

from pipeline.checks.branching import Brancher
from pipeline.checks.cases import Case, SideBySide, Symptom
from pipeline.checks.determinism import find_divergence
from pipeline.checks.episodes import Episode, StateSample
from pipeline.checks.exploration import Explorer, PlayStopped, Watcher
from pipeline.checks.guarded_play import Game
from pipeline.checks.reruns import rerun
from pipeline.checks.settings import MAX_STEPS, ValidationSettings
from pipeline.checks.shared_state import find_shared_state
from pipeline.checks.two_masks import MaskLog
from pipeline.envs.contract import Environment

SIDE_BY_SIDE_SHARE = 0.9


class Evidence:
    """All that validation's legal play found, from which the verdicts are drawn. `gather` fills it in.

    alone     no two instances may be open at once
    stop      the fault that ended play early
    cases     the first of each symptom
    diverged  an episode that did not repeat
    sharing   a sign that instances share state, which voids all the rest
    """

    def __init__(self, environment: Environment, settings: ValidationSettings, seed: int) -> None:
        self.environment = environment
        self.settings = settings
        self.alone = environment.most_rows(settings.instances) == 1
        play_rng, branch_rng, sample_rng, self.probe_rng = np.random.default_rng(seed).spawn(4)
        self.sample = StateSample(environment.spec.actions, sample_rng)
        self.mask_log = MaskLog(environment.spec.actions.max_picks)
        watchers: list[Watcher] = []
        if environment.codec is not None or self.alone:
            watchers = [self.sample.watch, self.mask_log.watch]
        self.explorer = Explorer(environment.spec, settings, play_rng, watchers)
        self.brancher = Brancher(environment, settings.branch_steps, branch_rng, settings.heuristic_mask)
        self.stop: Case | None = None
        self.cases: dict[Symptom, Case] = {}
        self.diverged: Case | None = None
        self.sharing: Case | None = None
        self._seed = seed
        self._stop_recurs = True

    @property
    def repeated(self) -> list[Episode]:
        """The episodes that are played again."""
        return [episode for episode in self.explorer.recorded if episode.digests]

    def gather(self, advance: Callable[[float], None]) -> None:
        """Do all the play. `advance` is told the share of it that is done."""
        try:
            self._play_side_by_side(lambda done: advance(SIDE_BY_SIDE_SHARE * done))
            self._play_long(lambda done: advance(SIDE_BY_SIDE_SHARE + (1 - SIDE_BY_SIDE_SHARE) * done))
        except PlayStopped as stopped:
            self.stop = self._blame(stopped.candidates)
        if self.alone and self.settings.deterministic and not self.stop:
            with self.brancher.open():
                self.brancher.branch_sample(self.sample.states)
        self.cases = self.brancher.cases | self.explorer.cases | ({self.stop.symptom: self.stop} if self.stop else {})
        if self.settings.deterministic and self.repeated:
            self.diverged = find_divergence(self.environment, self.repeated)
        if steps := self._steps_to_find_shared_state():
            instances = self.environment.most_rows(self.settings.instances)
            company = SideBySide(seed=self._seed, instances=instances, steps=min(steps, MAX_STEPS))
            self.sharing = find_shared_state(self.environment, company)

    def _play_side_by_side(self, advance: Callable[[float], None]) -> None:
        settings = self.settings
        size = self.environment.most_rows(min(settings.instances, settings.steps))
        branching = settings.deterministic and not self.alone
        with ExitStack() as opened:
            env = opened.enter_context(self.environment.make(size, strict=True))
            if branching:
                opened.enter_context(self.brancher.open())
            self.explorer.run(env, advance, self.brancher if branching else None)

    def _play_long(self, advance: Callable[[float], None]) -> None:
        """Where episodes were too long for play side by side, one instance gets a budget to itself."""
        if self.settings.episode_steps is None and self.explorer.cut:
            time_limit = self.environment.step_limit or np.inf
            with self.environment.make(1, strict=True) as env:
                self.explorer.run_long(env, advance, time_limit)

    def _blame(self, candidates: list[Case]) -> Case:
        """The episode that fails when it is played alone."""
        with Game(self.environment) as game:
            confirmed = next(filter(None, (rerun(game, case) for case in candidates)), None)
        self._stop_recurs = confirmed is not None
        return confirmed or candidates[0]

    def _steps_to_find_shared_state(self) -> int:
        """Zero where all that was seen side by side was also seen alone."""
        if self.alone or (self.stop and self.stop.hangs):
            return 0
        if not (self._stop_recurs and self._faults_recur()):
            return max(self.settings.repeat_steps, 2 * (self.explorer.steps + self.settings.instances))
        if self.diverged or self.brancher.lost or not self.settings.deterministic:
            return self.settings.repeat_steps
        return 0

    def _faults_recur(self) -> bool:
        cases = [case for case in self.explorer.cases.values() if not case.hangs]
        if not cases:
            return True
        with Game(self.environment) as game:
            return all(rerun(game, case) for case in cases)
