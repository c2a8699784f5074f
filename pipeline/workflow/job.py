"""A config together with what follows from it. Making one refuses every setting that cannot work."""

import sys
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.config import Config
from pipeline.data.headers import MANIFEST, Header
from pipeline.envs.loading import load_environment
from pipeline.files import file_digest
from pipeline.parsing import locate, plain
from pipeline.policy.settings import Decoding
from pipeline.settings import require
from pipeline.workflow.memory import require_memory
from pipeline.workflow.outputs import Outputs

if TYPE_CHECKING:
    from pipeline.workflow.crew import Crew


class Job:
    crew: "Crew | None" = None
    """Set while a run that trains on several ranks is under way."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.outputs = Outputs(Path(config.out_dir))
        self.environment = load_environment(config.env)
        self.spec = self.environment.spec
        self.header = Header.of(self.environment)

    @cached_property
    def decoding(self) -> Decoding:
        return Decoding.of(self.config.multi_action, self.spec.actions)

    @cached_property
    def resolved(self) -> dict[str, Any]:
        """The whole config, defaults included, with digests of the users' files that each section names."""
        digests = {section: {str(path): _digest(path) for path in paths} for section, paths in self.sources().items()}
        return plain(self.config) | {"env": self.header.env, "sources": digests}

    @cached_property
    def training_settings(self) -> dict[str, Any]:
        """What a checkpoint records, and must share with a run that resumes from it."""
        free = ("total_steps", "validations", "init", "resume")
        ppo = {key: value for key, value in self.resolved["ppo"].items() if key not in free}
        ranks = {key: self.resolved["trainer"][key] for key in ("devices", "nodes")}
        return {key: self.resolved[key] for key in ("policy", "multi_action")} | {"ppo": ppo, "trainer": ranks}

    def sources(self) -> dict[str, list[Path]]:
        config, collect, regression = self.config, self.config.collect, self.config.mask_regression
        named = {
            "mask_regression": [_module_file(regression.migration, "mask_regression.migration")],
            "policy": [_module_file(config.policy.encoder, "policy.encoder")],
            "collect": [collect.policy, collect.trajectories],
            "ppo": [config.ppo.init, config.ppo.resume],
        }
        files = {section: [Path(name) for name in names if name] for section, names in named.items()}
        for section, paths in files.items():
            for path in paths:
                require(path.exists(), f"{section}: {path} does not exist")
        if regression.baseline and Path(regression.baseline).exists():
            files["mask_regression"].append(Path(regression.baseline))
        if collect.minari:
            from pipeline.envs.external.minari import dataset_folder

            files["collect"] += sorted(path for path in dataset_folder(collect.minari).iterdir() if path.is_file())
        return {
            section: list(map(_nearby, paths))
            for section, paths in (files | {"env": self.environment.sources()}).items()
        }

    def require_trainable(self, jobs: int = 1) -> None:
        """Everything that would otherwise fail only after the checks, or after cloning. `jobs` share the machine."""
        config, experts = self.config, self.environment.experts
        if self.spec.competitive:
            require(
                experts or not config.ppo.opponents.expert, "ppo.opponents.expert is above 0, but there is no expert"
            )
            require(
                experts or config.evaluation.opponent != "expert", "evaluation.opponent=expert, but there is no expert"
            )
        require(
            config.ppo.num_envs % config.trainer.ranks == 0,
            f"ppo.num_envs={config.ppo.num_envs} cannot be divided evenly among {config.trainer.ranks} ranks",
        )
        with self.environment.make(1) as env:
            env.allow_lag(config.ppo.num_steps)
            env.reset(np.array([0]), np.array([0]))
            turn = env.observe().copy()
        self.sources()
        self.decoding.require_exact_sampler(unlocks=turn.offer.requires is not None)
        require_memory(config, self.spec, turn, jobs)

        from pipeline.workflow.preflight import require_usable_hardware, require_usable_stores

        require_usable_hardware(self)
        require_usable_stores(self)


def _module_file(reference: str | None, key: str) -> str | None:
    if reference is None:
        return None
    locate(reference, key)
    return getattr(sys.modules[reference.partition(":")[0]], "__file__", None)


def _nearby(path: Path) -> Path:
    """Relative to the working directory where possible, so that a moved project has the same config."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _digest(path: Path) -> str:
    """A stored policy or trajectory set is known by its manifest, which holds the checksums of the rest."""
    manifest = path / MANIFEST
    require(path.is_file() or manifest.is_file(), f"{path} is a folder with no {MANIFEST} in it")
    return file_digest(manifest if path.is_dir() else path)
