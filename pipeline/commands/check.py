"""`maskwright check` and `maskwright baseline`."""

from pathlib import Path

from pipeline.commands.arguments import require_none_left, take, with_params
from pipeline.composition import compose_config
from pipeline.console import say
from pipeline.data.named_code import announce_code
from pipeline.errors import CheckFailed
from pipeline.files import read_json
from pipeline.workflow.check_stages import show
from pipeline.workflow.job import Job
from pipeline.workflow.session import run_stages
from pipeline.workflow.stages import CHECKS


def check(arguments: list[str]) -> None:
    if replay := take(arguments, "replay"):
        require_none_left(arguments)
        return _show_again(Path(replay))
    job = Job(compose_config(["out_dir=outputs/${experiment}-check", *with_params(arguments)]))
    run_stages(job, CHECKS)
    say(f"No check failed. Report: {job.outputs.report}")


def baseline(arguments: list[str]) -> None:
    from pipeline.checks.regression import DEFAULT_BASELINE, record_baseline

    job = Job(compose_config(with_params(arguments)))
    path = Path(job.config.mask_regression.baseline or DEFAULT_BASELINE)
    record_baseline(job.environment, path)
    say(f"Recorded {path}. Keep it under version control, and check against it with mask_regression.baseline={path}")


def _show_again(path: Path) -> None:
    from pipeline.checks.replay import reproduce

    replay = read_json(path)
    announce_code(replay, path)
    verdict = reproduce(replay)
    show(verdict)
    if verdict.status == "failed":
        raise CheckFailed(f"{verdict.name} failed again")
