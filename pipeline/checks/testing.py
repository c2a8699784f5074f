"""Validation in one line of a user's own tests."""

from typing import Any

from pipeline.checks.settings import ValidationSettings
from pipeline.checks.validation import validate
from pipeline.checks.verdicts import Findings
from pipeline.envs.contract import Environment
from pipeline.envs.external import wrap
from pipeline.errors import CheckFailed
from pipeline.parsing import parse


def assert_valid(env: Any, *, seed: int = 0, **settings: Any) -> Findings:
    """Validate an environment, and raise `CheckFailed` with the causes if any check fails.

    `env` is a Gymnasium or PettingZoo environment, a function that makes one, a registered id or an
    `Environment`. `settings` are those of the config's `checks` section, such as `steps=5_000`.
    """
    __tracebackhide__ = True
    parsed = parse(ValidationSettings, settings)
    environment = env if isinstance(env, Environment) else wrap(env)
    findings = validate(environment, parsed, seed)
    causes = [f"  {v.name}: {v.detail}" for v in findings.verdicts if v.status == "failed"]
    if causes:
        raise CheckFailed("\n".join([f"{environment.spec.name} failed validation:", *causes]))
    return findings
