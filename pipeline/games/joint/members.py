"""A member's batch inside the joint one: in step with it, or behind it in a thread."""

from concurrent.futures import Future, ThreadPoolExecutor, wait

import numpy as np

from pipeline.actions.constraints import first_mask
from pipeline.actions.picks import NO_PICK
from pipeline.envs.contract import BatchEnv, StepResult


class Member:
    """One member's batch, which steps together with the joint one.

    A slot is a row of the member's own batch, which is as large as the joint one. The lowest free slot is used first,
    so a member that makes its games on demand makes no more than play at once.
    """

    def __init__(self, env: BatchEnv) -> None:
        self._env = env
        self._taken, self._playing = np.zeros((2, env.size), bool)

    @property
    def env(self) -> BatchEnv:
        return self._env

    def take_slots(self, count: int) -> np.ndarray:
        """Reserve the lowest `count` free slots."""
        slots = np.flatnonzero(~self._taken)[:count]
        self._taken[slots] = True
        return slots

    def free_slots(self, slots: np.ndarray) -> None:
        """Give back slots whose rows are about to be reset."""
        self._taken[slots] = False

    def reset(self, slots: np.ndarray, seeds: np.ndarray) -> None:
        """Start an episode in each of these slots."""
        self._env.reset(slots, seeds)
        self._playing[slots] = True

    def step(self, picks: np.ndarray) -> StepResult | None:
        """Play `picks`. They and the result are by slot. Returns None where nothing has happened."""
        if (picks == NO_PICK).all():
            return None
        if (abandoned := self._playing & (picks[:, 0, 0] == NO_PICK)).any():
            # Their rows went to another member in mid-episode, and a batch cannot leave a row out of a step.
            legal = first_mask(self._env.observe().action_mask, self._env.spec.actions)[abandoned]
            picks[abandoned, 0] = np.column_stack(np.divmod(legal.reshape(len(legal), -1).argmax(1), legal.shape[2]))
        step_result = self._env.step(picks)
        self._playing &= ~step_result.done
        return step_result

    def close(self) -> None:
        self._env.close()


class LaggingMember(Member):
    """A slow member, played in a thread. It takes picks once in `lag` batch steps, and gives their result on the last.

    An episode that follows one that ended is started in the next round, by the thread too. Rounds count steps and never
    time, so the thread's speed changes how long a run takes and nothing else.
    """

    def __init__(self, env: BatchEnv, lag: int) -> None:
        super().__init__(env)
        self._lag = lag
        self._phase = 0
        self._thread = ThreadPoolExecutor(1, "joint")
        self._round: Future[StepResult | None] | None = None
        self._due: dict[int, int] = {}
        self._ended, self._overtaken = np.zeros((2, env.size), bool)

    @property
    def env(self) -> BatchEnv:
        """The member's batch, once the thread has left it."""
        if self._round is not None:
            wait([self._round])
        return self._env

    def busy(self) -> np.ndarray:
        """bool by slot: those that take no pick at this step."""
        busy = np.full(self._env.size, self._phase > 0)
        busy[list(self._due)] = True
        return busy

    def reset(self, slots: np.ndarray, seeds: np.ndarray) -> None:
        if self._ended[slots].all():
            self._due.update(zip(slots.tolist(), seeds.tolist(), strict=True))
        else:
            self._due = {slot: seed for slot, seed in self._due.items() if slot not in slots}
            self.env.reset(slots, seeds)
            self._playing[slots] = self._overtaken[slots] = True
        self._ended[slots] = False

    def step(self, picks: np.ndarray) -> StepResult | None:
        if self._round is None:
            self._round = self._thread.submit(self._play, picks, self._due)
            self._due = {}
            self._overtaken[:] = False
        self._phase = (self._phase + 1) % self._lag
        if self._phase:
            return None
        played = self._round
        self._round = None
        if (step_result := played.result()) is not None:
            for _, values in step_result.arrays():
                values[self._overtaken] = 0
            self._ended |= step_result.done
        return step_result

    def _play(self, picks: np.ndarray, due: dict[int, int]) -> StepResult | None:
        step_result = super().step(picks)
        if due:
            super().reset(np.array(list(due)), np.array(list(due.values())))
        self._env.observe()  # a batch that caches its time step has then done this work too
        return step_result

    def close(self) -> None:
        self._thread.shutdown()
        super().close()
