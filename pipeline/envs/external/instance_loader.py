"""Plays named instances in a user's Gymnasium environment: each seed stands for one file."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import gymnasium

from pipeline.envs.contract import SEED_BLOCK
from pipeline.envs.external import old_api


def instance_of(seed: int, count: int) -> int:
    """Which of `count` instances a seed stands for. Validation's and evaluation's seeds take them in order."""
    return seed % SEED_BLOCK % count


def with_argument(kwargs: dict[str, Any], argument: str, path: Path) -> dict[str, Any]:
    """The factory's `kwargs`, with the path under a name that may be dotted, as in `env_config.instance_path`."""
    name, _, inner = argument.partition(".")
    return kwargs | {name: with_argument(kwargs.get(name, {}), inner, path) if inner else str(path)}


class InstanceLoader(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Loads the seed's instance at each reset. Its spaces are those of the instance `first`.

    With `by_factory`, `build(path)` makes an environment for each file.
    Otherwise its first serves all, which gets the file as `reset(options={"instance": path})`.
    """

    def __init__(self, build: Callable[[Path], Any], paths: Sequence[Path], first: Path, by_factory: bool) -> None:
        self._build = build if by_factory else None
        self._paths = paths
        self._loaded = first
        super().__init__(old_api.translated(build(first)) if by_factory else build(first))
        if not by_factory:
            self.env.reset(seed=0, options={"instance": str(first)})

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        path = self._paths[instance_of(seed or 0, len(self._paths))]
        if self._build is None:
            return self.env.reset(seed=seed, options={"instance": str(path)})
        if path != self._loaded:
            self.env.close()
            self.env = old_api.translated(self._build(path))
            self._loaded = path
        return self.env.reset(seed=seed)
