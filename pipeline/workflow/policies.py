"""Making, opening and saving a job's policies."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from pipeline.data.headers import resizes
from pipeline.data.policies import SavedPolicy, network_with
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import Network
from pipeline.search.episodes import Episode
from pipeline.workflow.job import Job


def fresh_decoder(job: Job) -> Decoder:
    limit_threads(job)
    network = Network.seeded(job.spec.observations, job.spec.actions, job.config.policy, job.config.seed)
    return Decoder(network, job.decoding)


def open_policy(job: Job, folder: Path) -> SavedPolicy:
    """Refused unless it fits the job's environment, whose limits on picks then apply."""
    limit_threads(job)
    policy = SavedPolicy.load(folder)
    items = policy.network.items
    if items and resizes(items, job.spec):
        network = network_with(policy.network.state_dict(), job.header, policy.network.settings, folder)
        training = {key: value for key, value in policy.training.items() if key != "best_episode"}
        return replace(policy, header=job.header, network=network, training=training)
    policy.header.require_fit(job.spec, folder)
    return replace(policy, header=job.header)


def save_policy(
    job: Job,
    network: Network,
    folder: Path,
    stage: str,
    metrics: dict[str, Any],
    checkpoint: str | None = None,
    best_episode: Episode | None = None,
) -> None:
    """`checkpoint` says which of PPO's it is: "best" or "last"."""
    codec = job.environment.codec
    header = replace(job.header, spec=replace(job.spec, actions=network.actions))
    training = {"experiment": job.config.experiment, "seed": job.config.seed, "stage": stage, "figures": metrics}
    if checkpoint:
        training["checkpoint"] = checkpoint
    if best_episode:
        training["best_episode"] = best_episode.to_json()
    SavedPolicy(header, network, job.config.multi_action, codec.to_json() if codec else None, training).save(folder)


def limit_threads(job: Job) -> None:
    """Apply `trainer.threads`."""
    if job.config.trainer.threads:
        torch.set_num_threads(job.config.trainer.threads)
