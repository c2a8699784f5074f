"""From a command line to what must be known before Hydra starts a sweep."""

import math
import multiprocessing
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override, ValueType
from omegaconf import DictConfig, OmegaConf

from pipeline.composition import CONFIG_ERRORS, as_overrides, expand_home, explain, for_hydra, literal, to_config
from pipeline.errors import InputError
from pipeline.files import fingerprint
from pipeline.parsing import parse
from pipeline.project import code_digest, conf_dir
from pipeline.settings import require
from pipeline.tracking.settings import TrackingSettings

MOST_JOBS = 10_000
_LAUNCHING = ("hydra/launcher", "hydra.launcher")


def read_sweep(name: str) -> list[str]:
    """The overrides in a file of `conf/sweep/`."""
    files = {path.stem: path for path in sorted((conf_dir() / "sweep").glob("*.yaml"))}
    require(name in files, f"sweep={name} does not exist. Choose from: {', '.join(files)}")
    entries = yaml.safe_load(files[name].read_bytes())
    require(
        isinstance(entries, list) and all(isinstance(entry, str) and "=" in entry for entry in entries),
        f"{files[name]} must be a list of overrides, each key=value",
    )
    return entries


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+")


@dataclass(frozen=True)
class Plan:
    """`overrides` are for Hydra, and `swept` are the keys among them that vary.

    `identity` is equal for two starts of one sweep, whatever launches them. `search`: Optuna chooses the `jobs`.
    `at_once` jobs share this machine's cores; it is None on Slurm, where each has its own.
    """

    name: str
    folder: Path
    tracking: TrackingSettings
    identity: str
    overrides: tuple[str, ...]
    swept: tuple[str, ...]
    jobs: int
    search: bool
    serial: bool
    at_once: int | None

    @classmethod
    def of(cls, arguments: Iterable[str], name: str | None, out_dir: str | None) -> Self:
        with initialize_config_dir(str(conf_dir()), version_base="1.3"):
            parser = OverridesParser.create(GlobalHydra.instance().config_loader())
            given = _one_for_each_key(parser, for_hydra(arguments))
            sweeps = _sweeps(parser, given.values())
            fixed = [given[key] for key in given if key not in sweeps]
            base = compose("config", fixed, return_hydra_config=True)
            sweeper, launcher = base.hydra.sweeper, base.hydra.launcher
            sweeps |= _sweeps(parser, (f"{key}={value}" for key, value in (sweeper.params or {}).items()))
            search = "optuna" in sweeper._target_
            jobs = sweeper.n_trials if search else math.prod(map(_count, sweeps.values()))
            require(0 < jobs <= MOST_JOBS, f"a sweep must have from 1 to {MOST_JOBS:,} jobs")
            _refuse_common_fault(fixed, list(sweeps.values()))
        require("tracking.experiment" not in sweeps, "a sweep's runs belong to one tracking.experiment")
        require("tracking.enabled" not in sweeps, "tracking.enabled cannot vary within a sweep")

        command = fingerprint([given[key] for key in given if not key.startswith(_LAUNCHING)])
        name = name or "+".join(key for key in sweeps if key != "seed") or "seeds"
        folder = _as_folder(out_dir or given.get("hydra.sweep.dir", "").partition("=")[2], base)
        if not out_dir and "hydra.sweep.dir" not in given:
            folder /= f"{name[:80].replace('/', '.')}-{command[:8]}"
        settings = OmegaConf.to_yaml(OmegaConf.masked_copy(base, [str(key) for key in base if key != "hydra"]))
        extra = [f"hydra.sweep.dir={literal(str(folder))}", *(_search_defaults(sweeper, given) if search else ())]
        serial = "Basic" in launcher._target_ or launcher.get("n_jobs") == 1
        _require_launchable(launcher, folder, serial)
        return cls(
            name=str(base.tracking.run_name or name),
            folder=folder,
            tracking=parse(TrackingSettings, OmegaConf.to_container(base.tracking, resolve=True), "tracking"),
            identity=fingerprint([command, settings, code_digest()]),
            overrides=(*given.values(), *extra),
            swept=tuple(sweeps),
            jobs=jobs,
            search=search,
            serial=serial,
            at_once=_at_once(launcher, min(sweeper.n_jobs, jobs) if search else jobs),
        )

    @property
    def side_by_side(self) -> bool:
        """Whether the jobs are processes of their own on this machine, and so share its cores and GPUs."""
        return not self.serial and self.at_once is not None

    @property
    def threads(self) -> int | None:
        """For each job. None leaves it the machine's, or the allocation's."""
        if self.serial or self.at_once is None:
            return None
        from joblib import cpu_count

        given = os.environ.get("OMP_NUM_THREADS", "")
        return max(1, (int(given) if given.isdecimal() else cpu_count()) // self.at_once)


def _as_folder(typed: str, base: DictConfig) -> Path:
    """As it was typed, never read as a number, but with `~` and interpolations expanded. Empty means the default."""
    if typed:
        quoted = len(typed) > 1 and typed[0] == typed[-1] and typed[0] in "'\""
        base.hydra.sweep.dir = typed[1:-1] if quoted else typed
    return Path(expand_home(base.hydra.sweep.dir))


def _require_launchable(launcher: DictConfig, folder: Path, serial: bool) -> None:
    require(
        serial or "fork" in multiprocessing.get_all_start_methods(),
        "parallel launchers need Linux or macOS: leave out hydra/launcher, and the jobs run one after another",
    )
    require(
        "submitit" not in launcher._target_ or not re.search("%[jtAa]", str(folder.absolute())),
        f"submitit would read %j, %t, %A or %a in {folder.absolute()} as a job's number: choose another out_dir",
    )


def _one_for_each_key(parser: OverridesParser, overrides: list[str]) -> dict[str, str]:
    """The last for each key. Sweepers keep only one, so mappings, which a single run would merge, are spelt out."""
    spelt = []
    for text, override in zip(overrides, parser.parse_overrides(overrides), strict=True):
        mapping = override.value_type == ValueType.ELEMENT and isinstance(override.value(), dict)
        spelt += for_hydra(as_overrides({override.key_or_group: override.value()})) if mapping else [text]
    return {key_of(text): text for text in spelt}


def _sweeps(parser: OverridesParser, overrides: Iterable[str]) -> dict[str, Override]:
    parsed = parser.parse_overrides(list(overrides))
    return {key_of(override.get_key_element()): override for override in parsed if override.is_sweep_override()}


def _count(override: Override) -> int:
    key = override.key_or_group
    require(override.is_discrete_sweep(), f"{key} is an interval, which only hydra/sweeper=optuna can search")
    return sum(1 for _ in islice(override.sweep_string_iterator(), MOST_JOBS + 1))


def _refuse_common_fault(fixed: list[str], sweeps: list[Override]) -> None:
    """One that the first and the last job both have, such as a misspelt key, is not worth a place in a queue."""
    faults = []
    for end in (0, -1):
        try:
            to_config(compose("config", [*fixed, *(f"{one.get_key_element()}={_ends(one)[end]}" for one in sweeps)]))
        except (InputError, *CONFIG_ERRORS) as error:
            faults.append(str(error if isinstance(error, InputError) else explain(error)))
        else:
            return
    require(faults[0] != faults[1], faults[0])


def _ends(override: Override) -> list[str]:
    sweep = override.value()
    if isinstance(sweep, IntervalSweep):
        return [str(sweep.start), str(sweep.end)]
    return list(islice(override.sweep_string_iterator(), MOST_JOBS))


def _search_defaults(sweeper: DictConfig, given: dict[str, str]) -> list[str]:
    """The plugin would minimise. With a seed, a search that is started again proposes the same jobs."""
    require(
        sweeper.storage is None,
        "hydra.sweeper.storage is not supported: the plugin's Optuna 2 cannot open a database under SQLAlchemy 2. "
        "Leave it out. The same command carries a search on without it",
    )
    direction = [] if "hydra.sweeper.direction" in given else ["hydra.sweeper.direction=maximize"]
    return direction + (["hydra.sweeper.sampler.seed=0"] if sweeper.sampler.get("seed", 0) is None else [])


def _at_once(launcher: DictConfig, jobs: int) -> int | None:
    if "Joblib" in launcher._target_:
        from joblib import effective_n_jobs

        require(launcher.n_jobs != 0, "hydra.launcher.n_jobs must not be 0")
        return min(effective_n_jobs(launcher.n_jobs), jobs)
    return jobs if "LocalLauncher" in launcher._target_ else None
