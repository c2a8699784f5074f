"""The three check stages."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline.checks.verdicts import Findings, Verdict
from pipeline.console import progress_bar, say
from pipeline.data.named_code import announce_code
from pipeline.errors import CheckFailed, EnvironmentFault
from pipeline.files import read_json, write_json
from pipeline.parsing import parse, plain
from pipeline.tracking import RunLog
from pipeline.workflow.job import Job
from pipeline.workflow.stages import CHECKS, Logs

STYLES = {"passed": "green", "warning": "yellow", "failed": "bold red", "skipped": "dim"}


def validate(job: Job, logs: Logs) -> None:
    from pipeline.checks import validation

    with progress_bar("validate") as advance:
        findings = validation.validate(job.environment, job.config.checks, job.config.seed, advance)
    _publish(job, logs, "validate", findings)


def mask_regression(job: Job, logs: Logs) -> None:
    from pipeline.checks.regression import check_regression

    if baseline := job.config.mask_regression.baseline:
        announce_code(read_json(Path(baseline)), baseline)
    with progress_bar("mask_regression"):
        findings = check_regression(job.environment, job.config.mask_regression)
    _publish(job, logs, "mask_regression", findings)


def rollback(job: Job, logs: Logs) -> None:
    validated = current_findings(job).get("validate")
    if validated and not validated.passed:
        verdict = Verdict("rollback", "skipped", "Training cannot be compared in an environment that fails validation.")
        return _publish(job, logs, "rollback", Findings((verdict,)))
    from pipeline.checks.rollback import check_rollback

    with progress_bar("rollback"):
        checks = job.config.checks
        findings = check_rollback(job.environment, deterministic=checks.deterministic, instances=checks.instances)
    _publish(job, logs, "rollback", findings)


def current_findings(job: Job) -> dict[str, Findings]:
    """What the check stages found under today's settings. Files left by other settings do not count."""
    found = {}
    for stage in CHECKS:
        path = job.outputs.findings(stage.name)
        if path.is_file() and (stored := read_json(path))["settings"] == _settings_key(job, stage.name):
            found[stage.name] = parse(Findings, stored["findings"], str(path))
    return found


def write_summary(job: Job, log: RunLog) -> None:
    """Write `checks.json`, and tag the pipeline's run with the worst verdict."""
    found = current_findings(job)
    checks = [
        {"name": verdict.name, "stage": stage, "status": verdict.status, "detail": verdict.detail}
        for stage, findings in found.items()
        for verdict in findings.verdicts
    ]
    write_json(job.outputs.checks, {"passed": all(findings.passed for findings in found.values()), "checks": checks})
    statuses = {check["status"] for check in checks}
    log.tags({"checks": next((worst for worst in ("failed", "warning") if worst in statuses), "passed")})


def show(verdict: Verdict) -> None:
    say(f"  {verdict.status:<8} {verdict.name}: {verdict.detail}", STYLES[verdict.status])


def add_replay(job: Job, log: RunLog, stage: str, fault: EnvironmentFault) -> None:
    """Save the episode in which the environment failed outside the checks, and say so in the fault's message."""
    from pipeline.checks.failures import replay_of

    if replay := replay_of(job.environment, fault):
        fault.add_note(_write_replay(job, job.outputs.replays / f"{stage}.json", replay, log))


def _publish(job: Job, logs: Logs, stage: str, findings: Findings) -> None:
    findings = replace(findings, verdicts=tuple(_save_replay(job, logs, verdict) for verdict in findings.verdicts))
    write_json(job.outputs.findings(stage), {"settings": _settings_key(job, stage), "findings": plain(findings)})
    write_summary(job, logs.pipeline)
    statuses: list[str] = [verdict.status for verdict in findings.verdicts]
    logs.stage.metrics(findings.metrics | {status: statuses.count(status) for status in STYLES})
    logs.stage.tags({f"check.{verdict.name}": verdict.status for verdict in findings.verdicts})
    logs.stage.artifact(job.outputs.findings(stage))
    for verdict in findings.verdicts:
        show(verdict)
    if not findings.passed:
        failed = ", ".join(verdict.name for verdict in findings.verdicts if verdict.status == "failed")
        raise CheckFailed(f"{stage} failed ({failed})")


def _save_replay(job: Job, logs: Logs, verdict: Verdict) -> Verdict:
    path = job.outputs.replays / f"{verdict.name}.json"
    if verdict.replay is None:
        path.unlink(missing_ok=True)
        return verdict
    hint = _write_replay(job, path, verdict.replay, logs.stage)
    return replace(verdict, detail=f"{verdict.detail.rstrip('.')}. {hint}", replay=None)


def _write_replay(job: Job, path: Path, replay: dict[str, Any], log: RunLog) -> str:
    """Returns a sentence with the command that plays it."""
    write_json(path, replay)
    log.artifact(path)
    if not job.keeps_files:
        return "Give out_dir to keep the replay as a file."
    if job.call and not job.call.by_name:
        return f"The seed and the actions are in {path}"
    return f"To see it again: maskwright check replay={shlex.quote(str(path))}"


def _settings_key(job: Job, name: str) -> str:
    return next(stage for stage in CHECKS if stage.name == name).settings_key(job)
