"""The library's calls. Each does what the command of the same purpose does."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.console import printing
from pipeline.data.headers import Header, read_manifest
from pipeline.envs.contract import Environment
from pipeline.errors import CheckFailed, EnvironmentFault
from pipeline.files import read_json
from pipeline.interrupts import Terminated
from pipeline.library.arguments import Expert, Setup, merge_settings, player_name, set_up
from pipeline.library.caller import caller_left_alone
from pipeline.library.results import CheckResult, TrainResult
from pipeline.parsing import flatten
from pipeline.settings import require
from pipeline.workflow.job import Call, Job
from pipeline.workflow.session import run_stages
from pipeline.workflow.stages import CHECKS, STAGES

if TYPE_CHECKING:
    from lightning.pytorch import Callback
    from lightning.pytorch.loggers import Logger
    from torch import nn

    from pipeline.actions.observations import ObservationSpec
    from pipeline.deploy.policy import Policy
    from pipeline.learn.auxiliary import AuxiliaryLoss
    from pipeline.search.solutions import Solution

    PlayerLike = Policy | Expert | str | os.PathLike[str]

PathLike = str | os.PathLike[str]

_NAMING_THE_ENVIRONMENT = ("class", "id", "factory", "kwargs", "expert", "workers", "instances")
"""The `env` settings of a saved policy that give way when it is evaluated in an environment passed from Python."""


def train(
    env: Any,
    steps: int | None = None,
    *,
    seed: int | None = None,
    expert: Expert | None = None,
    config: Mapping[str, Any] | None = None,
    callbacks: "Callback | Sequence[Callback] | None" = (),
    logger: "Logger | Sequence[Logger] | None" = None,
    auxiliary_losses: "Sequence[AuxiliaryLoss]" = (),
    encoder: "Callable[[ObservationSpec, int], nn.Module] | None" = None,
    out_dir: PathLike | None = None,
    verbose: bool = True,
) -> TrainResult:
    """Check an environment, clone its expert if there is one, train with PPO, and evaluate on unseen seeds.

    It has the defaults of `maskwright run`, and gives the same numbers. Ctrl-C returns the best policy so far.

    Args:
        env: A Gymnasium or PettingZoo environment: its class, a function that builds it, an instance, or its id.
            Or the name of a built-in experiment, such as "city".
        steps: PPO's budget in environment steps. The default is 300,000 for your own environment.
        seed: Seeds the weights, the training episodes and the sampling. The default is 0.
        expert: A function from (observation, mask) to an action. PPO starts from its clone.
        config: Any settings, by dotted key, as in `{"ppo.lr": 1e-3}`.
        callbacks: Lightning callbacks for PPO. One batch is one update, and `trainer.should_stop` ends training.
        logger: Lightning loggers. They get each update's metrics, with environment steps as the step.
        auxiliary_losses: Terms to add to PPO's loss.
        encoder: Builds the module that reads observations, from (their spec, the width of its output).
        out_dir: Where to keep the policy, the report and the other outputs. Without it, none is kept.
        verbose: Whether to print the verdicts, the progress and the closing table.

    Raises:
        InputError: A setting or an argument cannot be used.
        CheckFailed: A check failed, so nothing was trained.
        EnvironmentFault: The environment raised or broke its contract. Its `policy` is the best so far, if any.
    """
    given = {"ppo.total_steps": steps, "seed": seed, "env.expert": expert, "policy.encoder": encoder}
    with (
        caller_left_alone(),
        printing(verbose),
        _folder(merge_settings(config, given | {"out_dir": out_dir})) as (settings, kept),
    ):
        from pipeline.deploy.policy import open_saved
        from pipeline.learn.training import Extensions

        extensions = Extensions.of(callbacks, logger, auxiliary_losses)
        setup = set_up(env, settings)
        by_name = setup.by_name and not extensions.auxiliary_losses
        job = Job(setup.config, setup.environment, Call("train", kept, by_name, extensions))
        job.require_trainable()
        try:
            run_stages(job, STAGES)
        except CheckFailed as failure:
            raise CheckFailed(f"{failure}\n{_check_result(job)}") from None
        except EnvironmentFault as fault:
            fault.policy = open_saved(job.outputs.policy) if job.trained else None
            raise
        except KeyboardInterrupt as interrupt:
            if isinstance(interrupt, Terminated) or not job.trained:
                raise
            job.interrupted = True
        metrics = read_json(job.outputs.metrics) if job.outputs.metrics.exists() else {}
        policy = open_saved(job.outputs.policy)
        return TrainResult(policy, metrics, _history(job), _check_result(job), job.interrupted, job.solution)


def check(
    env: Any,
    *,
    seed: int | None = None,
    config: Mapping[str, Any] | None = None,
    out_dir: PathLike | None = None,
    verbose: bool = True,
) -> CheckResult:
    """Look for faults in an environment and its action masks, as `maskwright check` does.

    A failed check is reported in the result, and raises nothing. The arguments are those of `train`.
    """
    with (
        caller_left_alone(),
        printing(verbose),
        _folder(merge_settings(config, {"seed": seed, "out_dir": out_dir})) as (settings, kept),
    ):
        job = _job(set_up(env, settings), "check", kept)
        with suppress(CheckFailed):
            run_stages(job, CHECKS)
        return _check_result(job)


def evaluate(
    policy: "Policy | PathLike",
    env: Any,
    episodes: int | None = None,
    *,
    expert: Expert | None = None,
    config: Mapping[str, Any] | None = None,
    out_dir: PathLike | None = None,
    verbose: bool = True,
) -> dict[str, Any]:
    """Score a policy on the evaluation seeds, beside random play and the expert, as `maskwright evaluate` does.

    `policy` is a `Policy` or a saved one's folder. `episodes` is 500 by default. The other arguments are those of
    `train`. Returns the content of `metrics.json`, in which the policy is "ppo", or "bc" if it is a clone.
    """
    given = {"evaluation.episodes": episodes, "env.expert": expert, "out_dir": out_dir}
    with (
        caller_left_alone(),
        printing(verbose),
        _folder(merge_settings(config, given)) as (settings, kept),
        _saved(policy) as folder,
    ):
        from pipeline.workflow.saved_policy import evaluate_saved, open_for

        job = _job(set_up(env, settings, beneath=_settings_of(folder, env)), "evaluate", kept)
        evaluate_saved(job, open_for(job, folder), folder if isinstance(policy, str | os.PathLike) else None)
        return read_json(job.outputs.metrics)


def plan(
    policy: "Policy | PathLike",
    env: Any,
    *,
    seed: int = 0,
    instance: PathLike | None = None,
    samples: int | None = None,
    beam: int | None = None,
    config: Mapping[str, Any] | None = None,
    verbose: bool = True,
) -> "Solution":
    """Find the best solution of one instance, and replay it to prove it, as `maskwright plan` does.

    Args:
        policy: A `Policy`, or a saved one's folder.
        env: As for `train`. With items, it may be of another size than the policy trained on.
        seed: The seed of the episode.
        instance: A file to load, as `env.instances.test` does.
        samples: How many sampled plays to try besides the greedy one.
        beam: The width of a beam search.
    """
    given = {"env.instances.test": instance, "search.samples": samples, "search.beam": beam, "seed": seed}
    with caller_left_alone(), printing(verbose), _saved(policy) as folder:
        from pipeline.search.solutions import solution_of
        from pipeline.workflow.saved_policy import open_for
        from pipeline.workflow.solving import best_episodes

        job = _job(set_up(env, merge_settings(config, given), beneath=_settings_of(folder, env)), "plan", False)
        saved = open_for(job, folder)
        environment = job.environment.split("test")
        require(
            len(environment.instances) <= 1, "plan solves one instance a call: name it with instance=, and not a list"
        )
        (episode,) = best_episodes(job, saved, np.array([seed]))
        return solution_of(environment, episode)


def tournament(
    players: "Sequence[PlayerLike] | Mapping[str, PlayerLike]",
    env: Any,
    episodes: int | None = None,
    *,
    config: Mapping[str, Any] | None = None,
    out_dir: PathLike | None = None,
    verbose: bool = True,
) -> dict[str, Any]:
    """Play a round robin and rate the players, as `maskwright tournament` does. Returns `tournament.json`'s content.

    Args:
        players: A list, or a dict by label. Each is a `Policy`, a function from (observation, mask) to an action,
            or a name: a saved policy's folder, a checkpoint, "random", "lookahead", or "FOLDER@128" to search.
        env: As for `train`.
        episodes: The seeds that each pair plays from every seat. The default is 500.
    """
    require(isinstance(players, Mapping | list | tuple), f"players must be a list or a dict, got {players!r:.80}")
    given = {"evaluation.episodes": episodes, "out_dir": out_dir}
    with caller_left_alone(), printing(verbose), _folder(merge_settings(config, given)) as (settings, kept):
        from pipeline.workflow.tournament import hold_tournament

        names = [player_name(player) for player in (players.values() if isinstance(players, Mapping) else players)]
        labels = map(str, players) if isinstance(players, Mapping) else names
        return hold_tournament(_job(set_up(env, settings), "tournament", kept), dict(zip(labels, names, strict=True)))


def _job(setup: Setup, name: str, keeps_files: bool) -> Job:
    return Job(setup.config, setup.environment, Call(name, keeps_files, setup.by_name))


@contextmanager
def _folder(settings: dict[str, Any]) -> Iterator[tuple[dict[str, Any], bool]]:
    """The settings with an `out_dir`, and whether that is the user's. Stages pass their results on in files."""
    if "out_dir" in settings:
        yield settings, True
    else:
        with tempfile.TemporaryDirectory(prefix="maskwright-") as scratch:
            yield settings | {"out_dir": scratch}, False


@contextmanager
def _saved(policy: "Policy | PathLike") -> Iterator[Path]:
    """The folder of a policy. One in memory is copied, so that evaluation cannot change it."""
    if isinstance(policy, str | os.PathLike):
        yield Path(policy).expanduser()
        return
    require(hasattr(policy, "save"), f"policy must be a Policy or a saved one's folder, got a {type(policy).__name__}")
    with tempfile.TemporaryDirectory(prefix="maskwright-") as scratch:
        policy.save(Path(scratch) / "policy")
        yield Path(scratch) / "policy"


def _settings_of(folder: Path, env: Any) -> dict[str, Any]:
    """What a saved policy was trained under: its network, its pick rules, and how its environment was read."""
    header, manifest = read_manifest(folder, "policy")
    return flatten({key: manifest[key] for key in ("policy", "multi_action")}) | reading_settings(header, env)


def reading_settings(header: Header, env: Any) -> dict[str, Any]:
    """The `env` settings by which a saved policy's environment was read. One that is built already takes none."""
    reading = {key: value for key, value in header.env.items() if key not in _NAMING_THE_ENVIRONMENT}
    return {} if isinstance(env, Environment) else flatten({"env": reading})


def _check_result(job: Job) -> CheckResult:
    return CheckResult(**read_json(job.outputs.checks))


def _history(job: Job) -> list[dict[str, float]]:
    validations = {row["step"]: row for row in read_json(job.outputs.curve("validation"))}
    return [row | validations.get(row["step"], {}) for row in read_json(job.outputs.curve("ppo"))]
