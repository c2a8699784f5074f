"""Hold an environment's layout and masks to its baseline, and each change of version to a migration."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pipeline.actions.diff import diff_layouts, listing
from pipeline.actions.layout import ActionLayout
from pipeline.actions.migration import Migration
from pipeline.aliases import current_name
from pipeline.checks.baseline import Baseline, play_baseline, read_baseline, write_baseline
from pipeline.checks.cases import describe_decision, describe_trace
from pipeline.checks.failures import Replay
from pipeline.checks.settings import RegressionSettings
from pipeline.checks.verdicts import Findings, Verdict
from pipeline.checks.version_comparison import Mismatch, compare_recording, compare_versions
from pipeline.envs.contract import Environment, Unsupported
from pipeline.envs.loading import CLASS_KEY, describe_environment, load_environment
from pipeline.errors import EnvironmentFault, InputError
from pipeline.references import locate
from pipeline.settings import require

CHECKS = ("layout", "masks", "migration", "lockstep")
DEFAULT_BASELINE = "mask-baseline.json"
ACCEPT = "If the change is intended, accept it with `maskwright baseline`."


def record_baseline(environment: Environment, path: Path) -> None:
    """Write a baseline, provided that it replays under the settings that it records."""
    if path.exists() or path.is_symlink():
        _require_baseline_file(path)
    baseline = play_baseline(environment)
    again = load_environment(baseline.env)
    if mismatch := compare_recording(again, baseline, Migration(baseline.layout, baseline.layout)):
        raise EnvironmentFault(
            f"{baseline.name} does not repeat itself, so it can have no baseline. {mismatch.cause}. "
            f"{describe_trace(again.spec, mismatch.trace)}"
        )
    write_baseline(path, baseline)


def find_baseline(environment: Environment, settings: RegressionSettings) -> Path | None:
    """The path that the settings name, or else that of the baseline that ships with the environment."""
    return environment.mask_baseline if settings.baseline is None else Path(settings.baseline)


def find_migration(environment: Environment, old: ActionLayout, declared: str | None) -> Migration:
    """The changes that `declared` names as `module:name`, or else the environment's own."""
    if declared is None:
        return environment.migration(old)
    changes = locate(declared, "mask_regression.migration")
    require(
        isinstance(changes, Mapping),
        f"mask_regression.migration: {declared} must be a dict from old action names to new ones",
    )
    return Migration(old, environment.spec.actions.layout, changes)


def check_regression(environment: Environment, settings: RegressionSettings) -> Findings:
    """Compare the environment with its baseline. Gives one verdict for each of `CHECKS`."""
    path = find_baseline(environment, settings)
    if path is None:
        reason = "There is no baseline. Record one with `maskwright baseline`, and name it in mask_regression.baseline."
        return Findings(tuple(Verdict(check, "skipped", reason) for check in CHECKS))
    require(
        path.is_file(),
        f"mask_regression.baseline: there is no file {path}. Correct the path, or record a baseline there: "
        f"`maskwright baseline {shlex.quote(f'mask_regression.baseline={path}')}`, with the same environment settings",
    )
    baseline = read_baseline(path)
    _require_same_environment(environment, baseline, path, settings)
    steps = sum(len(episode.steps) for episode in baseline.episodes)
    verdicts = _Regression(environment, baseline, settings).verdicts()
    return Findings(verdicts, {"baseline_steps": float(steps), "baseline_version": float(baseline.layout.version)})


def _require_baseline_file(path: Path) -> None:
    try:
        read_baseline(path)
    except InputError as error:
        raise InputError(f"{path} is not a readable baseline, so it is kept. Move it away first") from error


def _require_same_environment(
    environment: Environment, baseline: Baseline, path: Path, settings: RegressionSettings
) -> None:
    """Declaring a migration to a later version says that a renamed environment succeeds the old one."""
    spec = environment.spec
    same_class = describe_environment(environment)[CLASS_KEY] == current_name(str(baseline.env.get(CLASS_KEY)))
    successor = settings.migration is not None and spec.actions.layout.version > baseline.layout.version
    require(
        (same_class and spec.name == baseline.name) or successor,
        f"{path} is the baseline of {baseline.name}, not of {spec.name}. Name another file in "
        "mask_regression.baseline, or record this environment with `maskwright baseline`",
    )


class _Regression:
    """One comparison with a baseline.

    `recorded` is today's code under the baseline's settings. A new version can come from it or from `environment`.
    """

    def __init__(self, environment: Environment, baseline: Baseline, settings: RegressionSettings) -> None:
        self.environment = environment
        self.baseline = baseline
        self.settings = settings
        self.recorded = self._load_recorded()

    def _load_recorded(self) -> Environment:
        """Where the settings hold the version, the recorded ones may describe code that is gone."""
        old = self.baseline.layout
        raised = _layout(self.environment).version > old.version
        try:
            recorded = load_environment(self.baseline.env)
        except InputError as error:
            if raised:
                return self.environment
            raise InputError(f"the baseline's settings no longer load: {error}\n{ACCEPT}") from error
        if not raised or _layout(recorded).version > old.version:
            return recorded
        intact = _layout(recorded).names == old.names and not compare_recording(
            recorded, self.baseline, Migration(old, old)
        )
        return recorded if intact else self.environment

    def verdicts(self) -> tuple[Verdict, ...]:
        """The verdicts, in the order of `CHECKS`."""
        old = self.baseline.layout
        newer = [e for e in (self.recorded, self.environment) if _layout(e).version > old.version]
        if newer:
            changes = [(newer[0], find_migration(newer[0], old, self.settings.migration))]
        else:
            changes = [(self.recorded, self.recorded.migration(earlier)) for earlier in self.recorded.earlier_layouts]
        migration = changes[0][1] if newer else None
        return (self._layout(migration), self._masks(migration), *self._versions(changes))

    def _layout(self, migration: Migration | None) -> Verdict:
        old = self.baseline.layout
        recorded = _layout(self.recorded)
        current = _layout(self.environment)
        reordered = current.names != old.names and set(current.names) == set(old.names)
        for new, changed in ((recorded, recorded.names != old.names), (current, reordered)):
            if changed and new.version == old.version:
                cause = "The layout changed and its version did not, so stored policies would be misread."
                return self._failed("layout", f"{cause} Raise the version.\n{diff_layouts(old, new)}")
        if recorded.version < old.version:
            return self._failed("layout", f"The version went down. {ACCEPT}\n{diff_layouts(old, recorded)}")
        if migration is not None:
            diff = diff_layouts(old, migration.new, migration)
            return Verdict("layout", "warning", f"The version changed. {ACCEPT}\n{diff}")
        same = f"Version {old.version}, {old.size:,} actions, as recorded."
        if current.names != old.names:
            same += f" This run's settings give other actions ({current.size:,}), which the baseline does not cover."
        return Verdict("layout", "passed", same)

    def _masks(self, migration: Migration | None) -> Verdict:
        old = self.baseline.layout
        new = _layout(self.recorded)
        if migration is None or migration.new != new:
            migration = Migration(old, new)
        if migration.uncovered:
            return Verdict("masks", "skipped", "Some recorded actions have no counterpart in this layout.")
        if migration.dependent:
            reason = "The migration depends on the state, and a baseline holds no observations."
            return Verdict("masks", "skipped", reason)
        if mismatch := compare_recording(self.recorded, self.baseline, migration):
            return self._mismatch("masks", self.recorded, mismatch, ACCEPT)
        steps = sum(len(episode.steps) for episode in self.baseline.episodes)
        return Verdict("masks", "passed", f"{steps:,} recorded states allow the same actions, by name.")

    def _versions(self, changes: list[tuple[Environment, Migration]]) -> tuple[Verdict, Verdict]:
        if not changes:
            reason = "The version has not changed."
            return Verdict("migration", "skipped", reason), Verdict("lockstep", "skipped", reason)
        for _, migration in changes:
            if migration.uncovered:
                cause = (
                    f"No migration covers these actions of version {migration.old.version}: "
                    f"{listing(migration.uncovered)}. Map each to its successor in a dict, and name that in "
                    "mask_regression.migration=module:name."
                )
                return self._failed("migration", cause), Verdict("lockstep", "skipped", "It needs a migration.")
        covered = " ".join(
            f"All {m.old.size:,} actions of version {m.old.version} are covered in version {m.new.version}."
            for _, m in changes
        )
        played = [self._lockstep(*change) for change in changes]
        worst = min(played, key=lambda verdict: ("failed", "skipped", "passed").index(verdict.status))
        return Verdict("migration", "passed", covered), worst

    def _lockstep(self, new: Environment, migration: Migration) -> Verdict:
        try:
            old = new.under(migration.old)
        except Unsupported as reason:
            if _layout(self.recorded).names != migration.old.names or new is self.recorded:
                return Verdict("lockstep", "skipped", f"The old version cannot be played: {reason}.")
            old = self.recorded
        steps = self.settings.lockstep_steps
        if mismatch := compare_versions(old, new, migration, steps):
            return self._mismatch("lockstep", new, mismatch, "Correct the migration or the new version.")
        versions = f"Versions {migration.old.version} and {migration.new.version}"
        return Verdict("lockstep", "passed", f"{versions} agree on legal sets and outcomes for {steps:,} steps.")

    def _mismatch(self, check: str, played: Environment, mismatch: Mismatch, remedy: str) -> Verdict:
        trace = mismatch.trace
        detail = f"{mismatch.cause}. {describe_trace(played.spec, trace)} {remedy}"
        names = tuple(describe_decision(played.spec, decision) for decision in trace.actions)
        return self._failed(check, detail, seed=trace.seed, actions=trace.actions, names=names)

    def _failed(self, check: str, detail: str, **place: Any) -> Verdict:
        env = describe_environment(self.environment)
        return Verdict(
            check, "failed", detail, Replay(env=env, check=check, regression=self.settings, **place).stored()
        )


def _layout(environment: Environment) -> ActionLayout:
    return environment.spec.actions.layout
