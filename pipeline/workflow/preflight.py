"""The refusals that need torch: devices, encoders, and stored files that do not fit the environment."""

from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.data.checkpoints import read_checkpoint
from pipeline.data.headers import read_manifest
from pipeline.data.named_code import announce_code
from pipeline.learn.devices import choose_device, choose_precision
from pipeline.parsing import flatten
from pipeline.policy.network import Network
from pipeline.settings import require

if TYPE_CHECKING:
    from pipeline.workflow.job import Job


def require_usable_hardware(job: "Job") -> None:
    choose_precision(job.config.trainer, choose_device(job.config.trainer))
    Network.seeded(job.spec.observations, job.spec.actions, job.config.policy, seed=0)


def require_usable_stores(job: "Job") -> None:
    collect, ppo = job.config.collect, job.config.ppo
    for name, kind in ((collect.policy, "policy"), (collect.trajectories, "trajectories"), (ppo.init, "policy")):
        if name:
            header, manifest = read_manifest(Path(name), kind)
            header.require_fit(job.spec, Path(name))
            announce_code({"policy": manifest.get("policy")}, name)
    if ppo.resume:
        header, content = read_checkpoint(Path(ppo.resume))
        header.require_fit(job.spec, Path(ppo.resume))
        then, now = flatten(content["header"]["config"]), flatten(job.training_settings)
        changed = [f"{key}={then[key]}" for key in then if then[key] != now.get(key)]
        require(not changed, f"{ppo.resume} can only resume under its own settings: {' '.join(changed)}")
