"""The commands that use a saved policy: `evaluate`, `plan` and `play`."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pipeline.commands.arguments import config_for_stored, take, take_integer, take_required, with_params
from pipeline.composition import compose_config
from pipeline.console import say
from pipeline.data.headers import read_manifest
from pipeline.data.named_code import announce_code
from pipeline.envs.contract import SEED_LIMIT, Unsupported
from pipeline.errors import InputError
from pipeline.settings import require
from pipeline.tournament.names import stored_path
from pipeline.workflow.job import Job

if TYPE_CHECKING:
    from pipeline.data.policies import SavedPolicy


def evaluate(arguments: list[str]) -> None:
    folder = Path(take_required(arguments, "policy"))
    job, policy = open_job(folder, arguments, "evaluate")

    from pipeline.workflow.saved_policy import evaluate_saved

    evaluate_saved(job, policy, folder)


def plan(arguments: list[str]) -> None:
    """Write the best solution that a policy or the solver finds: for one seed, or for each named test instance."""
    folder = take(arguments, "policy")
    solver = (take(arguments, "solver") or "").lower() == "true"
    require(bool(folder) != solver, "give one of policy=PATH and solver=true")
    if not folder:
        job = Job(compose_config(["out_dir=outputs/${experiment}-plan", *with_params(arguments)]))
        with _supported("plan"):
            picks = job.environment.bound(job.config.seed).plan
            return say(job.environment.export_plan(job.config.seed, picks, job.outputs.root))
    job, policy = open_job(Path(folder), arguments, "plan")

    from pipeline.workflow.solving import FORESIGHT, best_episodes, hand_over

    environment = job.environment.split("test")
    names = [instance.name for instance in environment.instances]
    episodes = best_episodes(job, policy, np.arange(len(names)) if names else np.array([job.config.seed]))
    for name, episode in zip(names or ["solution"], episodes, strict=True):
        hand_over(environment, episode, job.outputs.root, name)
    if environment.draws_after_reset(episodes[0].seed, episodes[0].picks):
        say(FORESIGHT, "yellow")


def play(arguments: list[str]) -> None:
    """Seat a person against a policy, in the game's own terminal if it is built in."""
    record = take(arguments, "record")
    seat = take_integer(arguments, "seat", 0, 1_000)
    seed = take_integer(arguments, "seed", secrets.randbelow(SEED_LIMIT), SEED_LIMIT)
    job, policy = open_job(Path(take_required(arguments, "policy")), arguments, "play")
    require(seat < len(job.spec.seats), f"seat must be below {len(job.spec.seats)}, got {seat}")

    from pipeline.workflow.playing import play_against

    with _supported("play"):
        play_against(job, policy, seed=seed, seat=seat, record_path=Path(record) if record else None)


def open_job(folder: Path, arguments: list[str], command: str) -> tuple[Job, "SavedPolicy"]:
    """The policy in the environment that it was trained in, with both as the arguments change them."""
    require(
        stored_path(str(folder)) in (None, folder),
        f"policy= takes the folder alone. For tree search, add search.simulations={str(folder).rpartition('@')[2]}",
    )
    header, manifest = read_manifest(folder, "policy")
    stored = {key: manifest.get(key) for key in ("policy", "multi_action")}
    stored["experiment"] = manifest.get("training", {}).get("experiment")
    announce_code(manifest, folder)
    job = Job(config_for_stored(header, stored, arguments, [f"out_dir=outputs/${{experiment}}-{command}"]))

    from pipeline.workflow.saved_policy import open_for  # torch takes seconds, and the refusals above need none

    return job, open_for(job, folder)


@contextmanager
def _supported(action: str) -> Iterator[None]:
    try:
        yield
    except Unsupported as reason:
        raise InputError(f"cannot {action}: {reason}") from None
