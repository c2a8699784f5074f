"""A batch of a user's environments in this process, with the optional protocols that the user's hooks serve."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.actions.constraints import PickRules
from pipeline.actions.picks import NO_PICK, TYPE
from pipeline.envs.contract import Unsupported
from pipeline.envs.external import rendering
from pipeline.envs.external.batch_masks import PickMasks
from pipeline.envs.external.generators import preserve_global_rngs, seed_globals
from pipeline.envs.external.history import Episode
from pipeline.envs.external.instance_loader import InstanceLoader
from pipeline.envs.external.stepping_batch import Row, SteppingBatch
from pipeline.references import locate_player

EXPERT = "user"
STEP_STRIDE = 1_000_003
WRAPPER_STATE: dict[str, tuple[str, ...]] = {
    "TimeLimit": ("_elapsed_steps",),
    "OrderEnforcing": (),
    "PassiveEnvChecker": (),
    "ActionMasker": (),
    "OldApi": (),
    "InstanceLoader": (),
    "AssertOutOfBoundsWrapper": (),
    "OrderEnforcingWrapper": (),
    "TerminateIllegalWrapper": ("_terminated", "_prev_obs", "_prev_info"),
}
"""What each common wrapper adds to the state of the environment inside it."""


@dataclass(frozen=True)
class Snapshot:
    """The whole state of one row: the environment's, its wrappers', the random generators' and the batch's own.

    `own` is what the user's hook returned. It is not copied, so a snapshot that is no copy shows.
    """

    own: Any
    wrappers: list[dict[str, Any]]
    view: dict[str, Any]
    generators: Any
    frames: Any
    arrays: list[np.ndarray]
    seed: int
    steps: int
    live: bool
    episode: Episode | None


class LocalBatch(SteppingBatch):
    """A `SteppingBatch` that also has the protocols of `envs/protocols.py`.

    Each raises `Unsupported` where the user's environment lacks the hook for it.
    """

    user_expert: Callable[[Any, Any], Any] | None = None
    """The user's expert."""

    def expert(self, name: str, rows: np.ndarray, rules: PickRules) -> np.ndarray:
        """`name` may also be any function's `module:callable`, which then plays as an expert would."""
        function = locate_player(name) if ":" in name else self.user_expert if name == EXPERT else None
        if function is None:
            raise Unsupported(f"the environment has no expert {name!r}: set env.expert=module:callable")
        picks = np.full((len(rows), self.spec.actions.max_picks, 2), NO_PICK, np.int64)
        with preserve_global_rngs(self._scratch), self._guard:
            for position in np.flatnonzero(self._live[rows]):
                row = self._rows[rows[position]]
                self._guard.at("the expert" if name == EXPERT else f"the player {name}", row.seed, row.steps)
                # Its random draws are apart from the environment's, so its episodes replay without it.
                seed_globals(row.seed + STEP_STRIDE * (row.steps * len(self.spec.seats) + row.driver.seat + 1))
                action = function(row.driver.observation, self._masks.raw(row.index))
                picks[position] = self._codec.picks(action)
        return picks if self.spec.actions.per_segment else picks[:, : rules.max_picks]

    def refine(self, rows: np.ndarray, picks: np.ndarray) -> np.ndarray:
        if not (isinstance(self._masks, PickMasks) and self.spec.actions.refined):
            raise Unsupported("the environment has no mask callback")
        allowed = self._masks.nothing(len(rows))
        with preserve_global_rngs(self._scratch), self._guard:
            for position in np.flatnonzero(self._live[rows]):
                row = self._rows[rows[position]]
                self._guard.at("the mask's refine()", row.seed, row.steps)
                narrowed = self._masks.narrow(row.index, picks[position])
                allowed[position, : len(narrowed)] = narrowed
        return allowed

    def accepts(self, row: int, point: int, atype: int) -> bool:
        legal = self._masks.legal(row)
        action = self._codec.action(self._codec.actions.around(legal, point, atype)[0])
        with self._hook(row, "accepts_action") as accepts:
            return point < len(legal) and bool(accepts(action))

    def round_trip(self, row: int, atype: int) -> int:
        legal = self._masks.legal(row)
        picks, position = self._codec.actions.around(legal, int(legal[:, atype].argmax()), atype)
        with self._hook(row, "action_to_name") as to_name:
            name = to_name(self._codec.action(picks))
        with self._hook(row, "action_from_name") as from_name:
            return int(self._codec.picks(from_name(name))[position, TYPE])

    def violations(self, row: int) -> list[str]:
        with self._hook(row, "broken_invariants") as broken:
            found = broken() or ()
            return [found] if isinstance(found, str) else [str(entry) for entry in found]

    def place(self, row: int, point: int, atype: int) -> None:
        if not isinstance(self._masks, PickMasks):
            raise Unsupported("only an environment with a PickSpace can apply one pick at a time")
        own = self._rows[row]
        with self._hook(row, "apply_pick") as apply, self._own_generators(own):
            self._history.load(row, None)
            apply(int(point), int(atype))
            self._read_mask(own)

    def draw(self, row: int) -> str:
        return self._render(row, rendering.draw)

    def text(self, row: int) -> str:
        return self._render(row, rendering.text)

    def _render(self, row: int, render: Callable[[Any], str]) -> str:
        own = self._rows[row]
        with preserve_global_rngs(self._scratch), self._guard:
            self._guard.at("render()", own.seed, own.steps)
            return render(own.driver.layers[-1])

    def transcript(self, row: int) -> tuple[list[Any], Any]:
        episode = self._history.episode(row)
        if episode is None:
            raise Unsupported("the episode is too long to keep")
        return self._codec.actions.actions(episode[1]), self._rows[row].driver.info

    def snapshot(self, row: int) -> Snapshot:
        own = self._rows[row]
        with self._hook(row, "save_snapshot") as save:
            outer = [{name: getattr(layer, name) for name in names} for layer, names in _wrappers(own)]
            return Snapshot(
                save(),
                deepcopy(outer),
                own.driver.save(),
                own.generators.save() if own.generators else None,
                deepcopy(own.frames),
                [np.copy(array[row]) for array in self._arrays()],
                own.seed,
                own.steps,
                bool(self._live[row]),
                self._history.episode(row),
            )

    def restore(self, row: int, snapshot: Snapshot) -> None:
        own = self._rows[row]
        # Wrappers refuse to step an environment that was never reset, and a loader must load the seed's instance.
        if own.seed < 0 or (own.seed != snapshot.seed and isinstance(own.driver.env, InstanceLoader)):
            self.reset(np.array([row]), np.array([max(snapshot.seed, 0)]))
        own.seed = snapshot.seed
        own.steps = snapshot.steps
        own.frames = deepcopy(snapshot.frames)
        self._live[row] = snapshot.live
        self._history.load(row, snapshot.episode)
        with self._hook(row, "load_snapshot") as load:
            load(snapshot.own)
            for (layer, _), state in zip(_wrappers(own), deepcopy(snapshot.wrappers), strict=True):
                vars(layer).update(state)
            own.driver.load(snapshot.view)
            for array, saved in zip(self._arrays(), snapshot.arrays, strict=True):
                array[row] = saved
            if self._live[row]:
                self._read_mask(own)
            else:
                self._masks.finish(row, own.driver, truncated=False)
            if own.generators and snapshot.generators:
                own.generators.load(snapshot.generators)

    def _arrays(self) -> list[np.ndarray]:
        arrays = (self._features, self._critic, self._seat, self._scores)
        return [array for array in arrays if array is not None]

    @contextmanager
    def _hook(self, index: int, name: str) -> Iterator[Callable[..., Any]]:
        """Yield one of the user's hooks. Its draws from the global generators leave the episode's unchanged."""
        row = self._rows[index]
        with preserve_global_rngs(self._scratch), self._guard:
            self._guard.at(f"{name}()", row.seed, row.steps)
            hook = row.driver.find(name)
            if hook is None:
                raise Unsupported(f"the environment has no {name}() method")
            yield hook

    @staticmethod
    @contextmanager
    def _own_generators(row: Row) -> Iterator[None]:
        if row.generators:
            row.generators.enter()
        yield
        if row.generators:
            row.generators.leave()


def _wrappers(row: Row) -> Iterator[tuple[Any, tuple[str, ...]]]:
    """The wrappers that the user's snapshot does not cover, each with the attributes that hold its state."""
    owner = row.driver.owner("save_snapshot")
    if row.driver.owner("load_snapshot") is None:
        raise Unsupported("the environment has no load_snapshot() method")
    for layer in row.driver.layers[: row.driver.layers.index(owner)]:
        name = type(layer).__name__
        if name not in WRAPPER_STATE:
            raise Unsupported(f"save_snapshot() does not cover the state of the wrapper {name}")
        yield layer, WRAPPER_STATE[name]
