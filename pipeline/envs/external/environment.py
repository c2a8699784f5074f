"""Users' Gymnasium and PettingZoo environments. The first kind may play named instances."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np

from pipeline.envs.contract import BatchEnv, Instance, Split
from pipeline.envs.external import builders
from pipeline.envs.external.adapter import ExternalEnvironment, PassedObjects
from pipeline.envs.external.drivers import GymDriver, ZooDriver
from pipeline.envs.external.generators import preserve_global_rngs
from pipeline.envs.external.instance_files import instance_names, list_instances, overlaps, read_references
from pipeline.envs.external.instance_loader import InstanceLoader, instance_of, with_argument
from pipeline.envs.external.local_batch import LocalBatch
from pipeline.envs.external.mixed_batch import MixedBatch, Padding
from pipeline.envs.external.settings import GymSettings, PettingZooSettings
from pipeline.envs.external.spaces import walk
from pipeline.errors import InputError
from pipeline.settings import require


class GymEnvironment(ExternalEnvironment):
    """A user's Gymnasium environment: `experiment=gym`. With `env.instances` it plays the files of one `split`.

    Where those differ in size, its spec is the largest's, and `_sizes` holds an environment for each size.
    """

    settings_type = GymSettings
    driver_type = GymDriver

    def __init__(self, settings: GymSettings, given: PassedObjects | None = None, split: Split = "train") -> None:
        self._lists = list_instances(settings.instances)
        self._split = split
        self._paths = self._lists[split]
        self._first: Path | None = None
        self._sizes: list[GymEnvironment] = []
        self._size_of: list[int] = []
        self._splits: dict[Split, GymEnvironment] = {}
        reference = settings.instances.reference
        require(self._lists["test"] or not reference, "env.instances.reference needs instances: set env.instances.test")
        if self._paths:
            self._first = self._paths[0]
            values = read_references(Path(reference), self._paths) if reference and split == "test" else {}
            names = instance_names(self._paths)
            self.instances = tuple(map(Instance, names, self._paths, map(values.get, self._paths)))
        with _naming(self._first):
            super().__init__(settings, given)
        if self._paths and not settings.instances.argument:
            self._require_reading()
        if self._paths[1:]:
            self._sort_by_size()
        self.notes += tuple(overlaps(self._lists)) if split == "train" else ()

    def split(self, name: Split) -> "GymEnvironment":
        if name == self._split or not self._lists[name]:
            return self
        if name not in self._splits:
            self._splits[name] = GymEnvironment(self.settings, self._passed, name)
        return self._splits[name]

    def sources(self) -> list[Path]:
        return [*super().sources(), *dict.fromkeys(path for paths in self._lists.values() for path in paths)]

    def is_same_instance(self, seed: int, other: int) -> bool:
        return not self._sizes and super().is_same_instance(seed, other)

    def draws_after_reset(self, seed: int, picks: np.ndarray) -> bool:
        if not self._sizes:
            return super().draws_after_reset(seed, picks)
        own = self._sizes[self._size_at(seed)]
        return own.draws_after_reset(seed, Padding(own.spec, self.spec).narrowed(picks))

    def __getstate__(self) -> dict[str, object]:
        return super().__getstate__() | {"_splits": {}}

    def _builder(self) -> builders.Build:
        if self._first is None:
            return super()._builder()
        paths = self._paths
        first = self._first
        return lambda: self._loader(paths, first)

    def _loader(self, paths: tuple[Path, ...], first: Path) -> InstanceLoader:
        kwargs = self.settings.kwargs
        argument = self.settings.instances.argument
        if not argument:
            build = super()._builder()
            return InstanceLoader(lambda _: build(), paths, first, by_factory=False)
        require(not self._passed.build, "env.instances.argument needs a factory or an id, and not an instance")
        builder = self._builder_of_kwargs()
        return InstanceLoader(
            lambda path: builder(with_argument(kwargs, argument, path))(), paths, first, by_factory=True
        )

    def _require_reading(self) -> None:
        """A `reset` that takes a missing file without a word reads no file, and would play other instances."""
        with preserve_global_rngs(np.random.MT19937(0)), self.guard(), closing(super()._builder()()) as env:
            try:
                env.reset(seed=0, options={"instance": str(self._paths[0] / "missing")})
            except Exception:  # users' readers refuse in many ways
                return
        raise InputError(
            f'{self._name} ignores reset(options={{"instance": path}}). Read the file there, or name the argument of '
            "its factory that takes the path in env.instances.argument"
        )

    def _sort_by_size(self) -> None:
        """Load every instance once. That also refuses a broken file before any work."""
        shapes = [self._shapes_of(path) for path in self._paths]
        distinct = sorted(set(shapes))
        if not distinct[1:]:
            return
        require(
            self.settings.workers in (0, "auto") and not self.single_instance,
            "instances of different sizes are played side by side in one process: set env.workers=0",
        )
        self._size_of = [distinct.index(shape) for shape in shapes]
        self._sizes = [self._of_size(self._paths[shapes.index(shape)], shapes, shape) for shape in distinct]
        largest = self._sizes[-1]
        self.spec = largest.spec
        self.codec = largest.codec
        self._paddings = [Padding(own.spec, self.spec) for own in self._sizes]

    def _of_size(self, first: Path, shapes: list[tuple[int, ...]], shape: tuple[int, ...]) -> "GymEnvironment":
        """This environment for the instances of one shape. The seed of any other stands for `first`."""
        own = copy(self)
        own._first = first
        own._paths = tuple(path if found == shape else first for path, found in zip(self._paths, shapes, strict=True))
        ExternalEnvironment.__init__(own, replace(self.settings, workers=0), self._passed)
        return own

    def _shapes_of(self, path: Path) -> tuple[int, ...]:
        """The number of actions, and then every axis of the observation."""
        with (
            _naming(path),
            preserve_global_rngs(np.random.MT19937(0)),
            self.guard(),
            closing(self._loader((path,), path)) as env,
        ):
            axes = (axis for _, part in walk(env.observation_space) for axis in part.shape or ())
            return (int(getattr(env.action_space, "n", 0)), *axes)

    def _size_at(self, seed: int) -> int:
        return self._size_of[instance_of(seed, len(self._size_of))]

    def _open(self, size: int, strict: bool, seeded: bool) -> BatchEnv:
        if not self._sizes:
            return super()._open(size, strict, seeded)

        def open_batch(index: int) -> LocalBatch:
            batch = self._sizes[index]._open(size, strict, seeded)
            assert isinstance(batch, LocalBatch)
            return batch

        return MixedBatch(self.spec, size, self._paddings, self._size_at, open_batch)


class PettingZooEnvironment(ExternalEnvironment):
    """A user's PettingZoo environment, AEC or Parallel: `experiment=pettingzoo`."""

    settings_type = PettingZooSettings
    driver_type = ZooDriver


@contextmanager
def _naming(path: Path | None) -> Iterator[None]:
    """A failure to load an instance is bad input, and its message names the file."""
    try:
        yield
    except InputError as error:
        if path is None or path.name in str(error):
            raise
        raise InputError(f"{path}: {error}") from error.__cause__
