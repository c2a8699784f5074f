"""The entry points of the files in `stages/`."""

import json
import warnings
from pathlib import Path

import yaml

from pipeline.config import Config
from pipeline.console import guarded, say
from pipeline.files import write_text
from pipeline.parsing import parse
from pipeline.project import INPUTS, PARAMS, prepare_process
from pipeline.settings import require
from pipeline.workflow.job import Job
from pipeline.workflow.session import Session, run_stages, write_config
from pipeline.workflow.stages import STAGES

STAGE_FILE = Path("dvc.yaml")
NAMED_BY_A_SETTING = " # named by a setting; configure keeps this line\n"


def configure() -> int:
    """Resolve `conf/` and `params.yaml` into the one file from which every other stage takes its parameters."""

    def action() -> None:
        from pipeline.composition import as_overrides, compose_config, read_params, with_checkpoint_settings

        job = Job(compose_config(with_checkpoint_settings(list(as_overrides(read_params())))))
        job.require_trainable()
        with Session(job, "run", dvc=True).claimed():
            write_config(job)
        _watch([path for paths in job.sources.values() for path in paths], job.outputs.root)

    prepare_process()
    return guarded(action)


def run_stage(name: str, config_file: str) -> int:
    def action() -> None:
        require(Path(config_file).is_file(), f"{config_file} is missing: run `dvc repro` beside {PARAMS}")
        resolved = yaml.safe_load(Path(config_file).read_bytes())
        del resolved["sources"]
        run_stages(Job(parse(Config, resolved)), [stage for stage in STAGES if stage.name == name], dvc=True)

    prepare_process()
    return guarded(action)


def _watch(sources: list[Path], out_dir: Path) -> None:
    """List the files that settings name among the `deps` of `configure`, so that DVC notices an edit to them."""
    watched = [INPUTS.resolve(), out_dir.resolve()]
    outside = [path for path in sources if not any(map(path.resolve().is_relative_to, watched))]
    before = STAGE_FILE.read_text(encoding="utf-8")
    anchor = f"      - {PARAMS}\n"
    lines = []
    for path in outside:
        if anchor in before and not out_dir.resolve().is_relative_to(path.resolve()):
            name = json.dumps(path.as_posix().replace("${", "\\${"), ensure_ascii=False)
            lines.append(f"      - {name}{NAMED_BY_A_SETTING}")
        else:
            warnings.warn(f"DVC will not notice edits to {path}: keep it under {INPUTS}/", stacklevel=1)
    kept = "".join(line for line in before.splitlines(keepends=True) if not line.endswith(NAMED_BY_A_SETTING))
    after = kept.replace(anchor, anchor + "".join(lines), 1)
    if after != before:
        write_text(STAGE_FILE, after)
        say(f"{STAGE_FILE} now lists the files outside {INPUTS}/ that the settings name.")
