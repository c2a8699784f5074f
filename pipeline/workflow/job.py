"""A config together with what follows from it. Making one refuses every setting that cannot work."""

import os
import uuid
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.config import Config
from pipeline.data.headers import MANIFEST, Header
from pipeline.envs.contract import Environment, Split
from pipeline.envs.loading import load_environment
from pipeline.envs.protocols import allow_lag
from pipeline.parsing import plain
from pipeline.policy.settings import Decoding, PolicySettings
from pipeline.settings import require
from pipeline.tournament.names import parse_names
from pipeline.workflow.dependencies import Players, digest, find_sources
from pipeline.workflow.memory import require_memory
from pipeline.workflow.outputs import Outputs

if TYPE_CHECKING:
    from pipeline.learn.training import Extensions
    from pipeline.search.solutions import Solution
    from pipeline.workflow.launcher import Launcher

MOST_ROLLOUT_STEPS = 65_536


@dataclass(frozen=True)
class Call:
    """How a job came from Python.

    name         the library's function
    keeps_files  whether `out_dir` is the user's, and not a scratch folder
    by_name      whether another process could do the same work from the config alone
    extensions   the user's callbacks, loggers and losses
    """

    name: str
    keeps_files: bool
    by_name: bool
    extensions: "Extensions | None" = None


class Job:
    """The config and environment of one run, and its output folder. A command's job has no `call`."""

    trained = False
    """Whether the `train` stage has saved a policy."""
    interrupted = False
    """Whether Ctrl-C cut a call's training short."""
    solution: "Solution | None" = None
    """The best solution of an environment that is one fixed instance, once it is evaluated."""
    launcher: "Launcher | None" = None
    """Set while a run that trains on several ranks is under way."""

    def __init__(self, config: Config, environment: Environment | None = None, call: Call | None = None) -> None:
        self.call = call
        self.keeps_files = call is None or call.keeps_files
        self.outputs = Outputs(Path(config.out_dir))
        self.environment = environment or load_environment(config.env)
        self.config = _with_one_instance(config) if self.environment.single_instance else config
        self.spec = self.environment.spec
        self.header = Header.of(self.environment)

    @cached_property
    def decoding(self) -> Decoding:
        return Decoding.of(self.config.multi_action, self.spec.actions)

    @cached_property
    def resolved(self) -> dict[str, Any]:
        """The whole config, defaults included, with digests of the users' files that each section names."""
        digests = {
            section: {str(path): digest(path, self.config) for path in paths} for section, paths in self.sources.items()
        }
        if self.call and not self.call.by_name:  # no digest covers an object in memory, so no work is ever reused
            digests["env"]["<objects passed from Python>"] = uuid.uuid4().hex
        return plain(self.config) | {"env": self.header.env, "sources": digests}

    @cached_property
    def training_settings(self) -> dict[str, Any]:
        """What a checkpoint records, and must share with a run that resumes from it."""
        free = ("total_steps", "validations", "init", "resume")
        ppo = {key: value for key, value in self.resolved["ppo"].items() if key not in free}
        ranks = {key: self.resolved["trainer"][key] for key in ("devices", "nodes")}
        return {key: self.resolved[key] for key in ("policy", "multi_action")} | {"ppo": ppo, "trainer": ranks}

    @cached_property
    def players(self) -> Players:
        """The players that the config names, by key. Only rivals have opponents."""
        config = self.config
        rivals = self.spec.competitive
        teacher = config.collect.policy
        if teacher and Path(teacher, MANIFEST).is_file():  # a policy's folder may be called "expert"
            teacher = os.path.join(os.curdir, teacher)  # noqa: PTH118
        given = {
            "collect.policy": teacher or (),
            "ppo.opponents.players": config.ppo.opponents.players if rivals else (),
            "evaluation.opponent": config.evaluation.named_opponents if rivals else (),
        }
        return {key: parse_names(names, self.environment, key) for key, names in given.items()}

    @cached_property
    def sources(self) -> dict[str, list[Path]]:
        """The users' files and folders, by the section that names them."""
        return find_sources(self.config, self.environment, self.players)

    def require_trainable(self, jobs: int = 1) -> None:
        """Everything that would otherwise fail only after the checks, or after cloning. `jobs` share the machine."""
        config, experts = self.config, self.environment.experts
        if self.spec.competitive:
            require(
                experts or not config.ppo.opponents.expert, "ppo.opponents.expert is above 0, but there is no expert"
            )
        if config.trainer.ranks > 1 and self.call is not None:
            losses = self.call.extensions and self.call.extensions.auxiliary_losses
            require(not losses, "auxiliary losses need a single rank: set trainer.devices=1")
            require(
                self.call.by_name,
                "with trainer.devices above 1, each rank is a process that builds its own environment, expert and "
                "encoder: define them in a module that can be imported, and pass the class or function itself",
            )
        require(
            config.ppo.num_envs % config.trainer.ranks == 0,
            f"ppo.num_envs={config.ppo.num_envs} cannot be divided evenly among {config.trainer.ranks} ranks",
        )
        self._require_groups()
        require(
            not self.environment.single_instance or self.environment.split("validation") is self.environment,
            "with one instance at a time, validation plays in the training environment, so it takes no named instances",
        )
        self.require_searchable()
        self.require_splits(config.policy, "validation", "test")
        require(
            not config.bc.dagger_rounds or experts, "bc.dagger_rounds needs an expert that can be asked: set env.expert"
        )
        with self.environment.make(1) as env:
            allow_lag(env, config.ppo.num_steps)
            env.reset(np.array([0]), np.array([0]))
            timestep = env.observe().copy()
        _ = self.resolved  # a missing file shows here
        self.decoding.require_exact_sampler(unlocks=timestep.action_mask.requires is not None)
        require_memory(config, self.spec, timestep, jobs)

        from pipeline.search.fairness import has_lookahead
        from pipeline.workflow.preflight import require_usable_hardware, require_usable_players, require_usable_stores

        require_usable_hardware(config, self.spec)
        require_usable_stores(config, self.spec, self.training_settings)
        require(
            not (config.search.simulations and config.policy.recurrent),
            "tree search cannot use a recurrent policy: unset search.simulations or policy.recurrent",
        )
        require_usable_players(
            self.environment, self.players, searched=bool(config.search.simulations) or has_lookahead(self.environment)
        )

    def require_searchable(self) -> None:
        """Search plays every seat, and a beam needs as many instances as it is wide."""
        search = self.config.search
        require(
            not (search.enabled and self.spec.competitive),
            f"search.samples and search.beam choose every seat's actions, but the seats of {self.spec.name} are "
            "rivals. Set search.simulations",
        )
        most = self.environment.most_rows(max(search.beam, 1))
        require(
            search.beam <= most, f"search.beam={search.beam} needs as many instances at once, and {most} can be open"
        )

    def require_splits(self, policy: PolicySettings, *names: Split) -> None:
        """Load these splits' instances. A network that is built for this job's spec must be able to play them."""
        items = policy.items(self.spec.observations, self.spec.actions)
        for name in names:
            spec = self.environment.split(name).spec
            same = (spec.observations, spec.actions) == (self.spec.observations, self.spec.actions)
            require(
                same or (items and items.serves(spec.observations, spec.actions)),
                f"the {name} instances have other spaces than training has. One policy serves several sizes only where "
                "it reads items, and their number is all that differs: see policy.item_table. "
                "A policy.encoder of your own reads none",
            )

    def _require_groups(self) -> None:
        ppo = self.config.ppo
        rows = ppo.num_envs // self.config.trainer.ranks
        require(
            not (ppo.grouped and self.spec.competitive and ppo.opponents.random_opening),
            "the plays of a group must begin alike: set ppo.opponents.random_opening=0, or ppo.group_size=1",
        )
        side_by_side = ppo.grouped and ppo.group_rule != "branch"  # a row plays its own branches
        require(rows > 1 or not side_by_side, "a group needs two environments on each rank: raise ppo.num_envs")


def _with_one_instance(config: Config) -> Config:
    """One environment plays the whole rollout, so that an update learns from as many steps as it would have."""
    require(config.trainer.ranks == 1, "this environment allows one instance, so it cannot train on several ranks")
    steps = min(config.ppo.steps_per_update, MOST_ROLLOUT_STEPS)
    return replace(config, ppo=replace(config.ppo, num_envs=1, num_steps=steps))
