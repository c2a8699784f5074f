"""A batch whose rows are shared out among worker processes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from pipeline.actions.constraints import PickRules
from pipeline.actions.observations import TimeStep
from pipeline.envs.blanks import blank_step_result
from pipeline.envs.contract import BatchEnv, EnvSpec, EpisodeStats, StepResult
from pipeline.envs.external.history import Episode, History
from pipeline.envs.external.worker_process import Worker
from pipeline.envs.protocols import Copying
from pipeline.errors import EnvironmentFault, MaskwrightError
from pipeline.records import concat_padded

CHANGING = frozenset({"open", "reset", "step", "place", "restore", "load_states", "resample_hidden"})
"""A worker sends its new time step with its answer to these, which saves `observe` a round trip."""


class WorkerBatch(BatchEnv):
    """A batch that passes each call on to worker processes, and joins their answers.

    Each worker that `start` yields builds its own `LocalBatch`, for a run of adjacent rows.
    """

    def __init__(
        self, spec: EnvSpec, start: Callable[[], Iterable[Worker]], *, size: int, strict: bool, seeded: bool
    ) -> None:
        self.spec = spec
        self.size = size
        self.closed = False
        self._live = np.zeros(size, bool)
        self._history = History(size, spec.actions.max_picks)  # a worker that dies takes its own with it
        self._timesteps: dict[int, TimeStep] = {}
        self._timestep: TimeStep | None = None
        self._workers: list[Worker] = []
        try:
            self._workers.extend(start())
            self._starts = np.linspace(0, size, len(self._workers) + 1).round().astype(np.int64)
            shares = np.diff(self._starts).tolist()
            self._ask("open", {index: (share, strict, seeded) for index, share in enumerate(shares)})
        except MaskwrightError:
            with suppress(MaskwrightError):  # the workers that did open may hold a simulator
                self.close()
            raise
        except BaseException:
            self._stop()
            raise

    def _ask(self, method: str, requests: Mapping[int, tuple[Any, ...]]) -> list[Any]:
        """Every answer is read before any error is raised, so the pipes stay in step."""
        try:
            for index, arguments in requests.items():
                self._workers[index].send(method, *arguments)
            answers = {index: self._workers[index].receive() for index in requests}
        except BaseException:
            self._stop()
            raise
        errors = {index: answer for index, answer in answers.items() if isinstance(answer, Exception)}
        if method in CHANGING:
            self._timestep = None
            for index in answers.keys() - errors.keys():
                answers[index], self._timesteps[index] = answers[index]
        for index, error in errors.items():
            worker = self._workers[index]
            if isinstance(error, EnvironmentFault) and not worker.stop.alive and worker.row >= 0:
                error.episode = self._history.episode(self._starts[index] + worker.row)
            raise error
        return list(answers.values())

    def _ask_row(self, method: str, row: int, *arguments: Any) -> Any:
        index = int(np.searchsorted(self._starts, row, side="right")) - 1
        return self._ask(method, {index: (int(row - self._starts[index]), *arguments)})[0]

    def _split(self, rows: np.ndarray) -> tuple[dict[int, tuple[np.ndarray, np.ndarray]], np.ndarray]:
        """For each worker its own rows and their positions in `rows`; and the order that undoes the split."""
        owners = np.searchsorted(self._starts, rows, side="right") - 1
        places = {index: np.flatnonzero(owners == index) for index in np.unique(owners).tolist() or [0]}
        shares = {index: (rows[at] - self._starts[index], at) for index, at in places.items()}
        return shares, np.argsort(np.concatenate(list(places.values())))

    def reset(self, rows: np.ndarray, seeds: np.ndarray) -> None:
        self._history.begin(rows, seeds)
        self._live[rows] = True
        self._ask("reset", {index: (own, seeds[at]) for index, (own, at) in self._split(rows)[0].items()})

    def observe(self) -> TimeStep:
        if self._timestep is None:
            self._timestep = TimeStep.concat([self._timesteps[index] for index in range(len(self._workers))])
        return self._timestep

    def final_views(self, rows: np.ndarray, seat: int) -> tuple[np.ndarray, TimeStep]:
        shares, order = self._split(rows)
        parts = self._ask("final_views", {index: (own, seat) for index, (own, _) in shares.items()})
        present = np.concatenate([flags for flags, _ in parts])
        positions = np.concatenate([at for _, at in shares.values()])[present]
        return present[order], TimeStep.concat([timestep for _, timestep in parts]).take(np.argsort(positions))

    def step(self, picks: np.ndarray) -> StepResult:
        live = np.flatnonzero(self._live)
        self._history.add(live, picks[live])
        shares = np.split(picks, self._starts[1:-1])
        playing = np.flatnonzero(np.logical_or.reduceat(self._live, self._starts[:-1])).tolist()
        answers = dict(zip(playing, self._ask("step", {index: (shares[index],) for index in playing}), strict=True))
        parts = [answers.get(index) or blank_step_result(self.spec, len(share)) for index, share in enumerate(shares)]
        step_result = StepResult.concat(parts)
        self._live &= ~step_result.done
        return step_result

    def results(self, rows: np.ndarray) -> EpisodeStats:
        shares, order = self._split(rows)
        parts = self._ask("results", {index: (own,) for index, (own, _) in shares.items()})
        return EpisodeStats.joined(parts, order)

    def episode(self, row: int) -> Episode | None:
        return self._history.episode(row)

    def expert(self, name: str, rows: np.ndarray, rules: PickRules) -> np.ndarray:
        shares, order = self._split(rows)
        parts = self._ask("expert", {index: (name, own, rules) for index, (own, _) in shares.items()})
        return np.concatenate(parts)[order]

    def refine(self, rows: np.ndarray, picks: np.ndarray) -> np.ndarray:
        shares, order = self._split(rows)
        parts = self._ask("refine", {index: (own, picks[at]) for index, (own, at) in shares.items()})
        return concat_padded([self.observe().action_mask.legal[:0], *parts], False)[order]

    def place(self, row: int, point: int, atype: int) -> None:
        self._history.load(row, None)
        self._ask_row("place", row, point, atype)

    def snapshot(self, row: int) -> Any:
        return self._ask_row("snapshot", row)

    def restore(self, row: int, snapshot: Any) -> None:
        self._history.load(row, snapshot.episode)
        self._live[row] = snapshot.live
        self._ask_row("restore", row, snapshot)

    def copy_states(self, rows: np.ndarray, copying: Copying) -> list[Any]:
        shares, order = self._split(rows)
        parts = self._ask("copy_states", {index: (own, copying) for index, (own, _) in shares.items()})
        states = [state for part in parts for state in part]
        return [states[position] for position in order]

    def load_states(self, rows: np.ndarray, states: Sequence[Any]) -> None:
        self._history.begin(rows, np.full(len(rows), -1))
        self._live[rows] = [state is not None for state in states]
        shares, _ = self._split(rows)
        self._ask("load_states", {index: (own, [states[each] for each in at]) for index, (own, at) in shares.items()})

    def resample_hidden(self, rows: np.ndarray, seeds: np.ndarray) -> None:
        self._history.begin(rows, np.full(len(rows), -1))
        self._ask("resample_hidden", {index: (own, seeds[at]) for index, (own, at) in self._split(rows)[0].items()})

    def accepts(self, row: int, point: int, atype: int) -> bool:
        return self._ask_row("accepts", row, point, atype)

    def round_trip(self, row: int, atype: int) -> int:
        return self._ask_row("round_trip", row, atype)

    def violations(self, row: int) -> list[str]:
        return self._ask_row("violations", row)

    def transcript(self, row: int) -> tuple[list[Any], Any]:
        return self._ask_row("transcript", row)

    def draw(self, row: int) -> str:
        return self._ask_row("draw", row)

    def text(self, row: int) -> str:
        return self._ask_row("text", row)

    def close(self) -> None:
        try:
            self._ask("close", {index: () for index in self._timesteps if self._workers[index].stop.alive})
        finally:
            self._stop()

    def _stop(self) -> None:
        self.closed = True
        for worker in self._workers:
            worker.stop()
