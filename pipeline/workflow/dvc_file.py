"""Writes the stage graph as `dvc.yaml`. After a change to the graph: `python -m pipeline.workflow.dvc_file`."""

from collections.abc import Iterable
from pathlib import Path

from pipeline.files import write_text
from pipeline.workflow.stages import EVALUATE, STAGES, Stage

_CONFIGURE = """\
# `configure` resolves conf/ and params.yaml into one file. Every other stage takes its parameters from
# the sections of that file that affect it, so an edit reruns only what it touches.
stages:
  configure:
    cmd: python -m stages.configure
    deps:
      - stages/configure.py
      - pipeline
      - conf
      - inputs
      - params.yaml
    outs:
      - ${out_dir}/config.yaml:
          persist: true # or DVC would delete a file of that name before this stage could refuse to
"""
_PLOTS = """\
plots:
  - Validation score:
      x: step
      y: {"${out_dir}/curves/validation.json": validation_score}
  - Approximate KL:
      x: step
      y: {"${out_dir}/curves/ppo.json": approx_kl}
  - Explained variance:
      x: step
      y: {"${out_dir}/curves/ppo.json": explained_variance}
  - Cloning loss:
      x: step
      y: {"${out_dir}/curves/bc.json": [train_loss, held_out_loss]}
"""
_CONFIG = "${out_dir}/config.yaml"


def dvc_file(*, watches_package: bool) -> str:
    """The text of `dvc.yaml`. In a checkout it `watches_package`, so that an edit to `pipeline/` reruns the stages."""
    text = "\n".join([_CONFIGURE, *map(_stage, STAGES), _PLOTS])
    return text if watches_package else text.replace("      - pipeline\n", "")


def _stage(stage: Stage) -> str:
    lines = [f"  {stage.name}:", f'    cmd: python -m stages.{stage.name} "{_CONFIG}"']
    lines += _listed("deps", [f"stages/{stage.name}.py", "pipeline", *_in_out_dir(stage.needs)])
    lines += _listed("params", [f"{_CONFIG}:"])
    lines += [f"          - {key}" for key in stage.reads]
    if stage is EVALUATE:
        lines += _listed("outs", _in_out_dir(["report.html", "checks.json"]))
        lines += _listed("metrics", _in_out_dir(["metrics.json"]))
    else:
        lines += _listed("outs", _in_out_dir(stage.writes))
    return "\n".join(lines) + "\n"


def _listed(key: str, items: Iterable[str]) -> list[str]:
    return [f"    {key}:", *(f"      - {item}" for item in items)]


def _in_out_dir(names: Iterable[str]) -> list[str]:
    return [f"${{out_dir}}/{name}" for name in names]


if __name__ == "__main__":
    write_text(Path("dvc.yaml"), dvc_file(watches_package=True))
