"""Validation on small budgets."""

import json

from pipeline.checks.replay import reproduce
from pipeline.checks.settings import ValidationSettings
from pipeline.checks.validation import validate
from pipeline.envs.external import wrap

TINY = {"steps": 320, "branch_steps": 0, "repeat_steps": 80, "shorten_steps": 60, "instances": 4, "probe_steps": 300}


def verdicts_of(source, env=None, **settings):
    """By name. `source` is a class, which replays can find again, or anything else that `wrap` takes."""
    source = f"{source.__module__}:{source.__name__}" if isinstance(source, type) else source
    findings = validate(wrap(source, **env or {}), ValidationSettings(**TINY | settings), 0)
    return {verdict.name: verdict for verdict in findings.verdicts}


def alarms(found):
    """The failures and warnings, but for coverage, of which a small budget always warns."""
    return [name for name, verdict in found.items() if verdict.status in ("failed", "warning") and name != "coverage"]


def replayed(verdict):
    return reproduce(json.loads(json.dumps(verdict.replay)))
