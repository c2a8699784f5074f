"""A joint policy beside single-game ones, on the same evaluation seeds.

    python -m benchmarks.joint_success outputs/joint/policy minihack=outputs/minihack/policy:450 ...

Each policy plays greedily in the environment that it was trained in. Differences are paired by seed.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from pipeline.commands.saved_policies import open_job
from pipeline.data.policies import SavedPolicy
from pipeline.evaluation.arena import Arena
from pipeline.evaluation.intervals import interval
from pipeline.evaluation.matches import Match
from pipeline.evaluation.seeds import MAX_EPISODES, evaluation_seeds
from pipeline.games.joint import Joint
from pipeline.workflow.job import Job


def play(job: Job, policy: SavedPolicy, seeds: np.ndarray) -> Match:
    with job.environment.make(min(len(seeds), job.config.ppo.num_envs)) as env:
        arena = Arena(env, seeds, job.config.evaluation, None)
        return arena.play(arena.policy(policy.decoder()), audit=False)


def seeds_of(joint: Joint, name: str, count: int) -> np.ndarray:
    """The joint seeds that are this member's first evaluation seeds."""
    seeds = evaluation_seeds(MAX_EPISODES)
    return seeds[joint.mix.of_seeds(seeds)[0] == list(joint.members).index(name)][:count]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("joint", type=Path, help="the joint policy's folder")
    parser.add_argument("singles", nargs="+", metavar="MEMBER=POLICY:EPISODES")
    given = parser.parse_args()
    torch.set_num_threads(1)
    job, policy = open_job(given.joint, [], "evaluate")
    assert isinstance(job.environment, Joint)
    for single in given.singles:
        name, _, rest = single.partition("=")
        folder, _, episodes = rest.rpartition(":")
        own_job, own = open_job(Path(folder), [], "evaluate")
        if own_job.environment.settings != job.environment.members[name].settings:
            parser.error(f"{folder} was trained under other settings than the member {name}")
        together = play(job, policy, seeds_of(job.environment, name, int(episodes))).metrics[f"{name}.success"][:, 0]
        alone = play(own_job, own, evaluation_seeds(int(episodes))).metrics["success"][:, 0]
        for label, values in (("single", alone), ("joint", together), ("difference", together - alone)):
            mean, low, high = interval(values).values()
            print(f"{name:<14}{label:<12}{mean:>7.3f}  ({low:.3f} to {high:.3f}, {len(values)} episodes)", flush=True)


if __name__ == "__main__":
    main()
