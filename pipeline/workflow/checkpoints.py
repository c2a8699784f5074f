"""Which checkpoint, if any, a stage carries on from."""

from pathlib import Path

from pipeline.console import say
from pipeline.data.checkpoints import read_checkpoint
from pipeline.errors import InputError
from pipeline.learn.runtime import Checkpoints
from pipeline.workflow.job import Job
from pipeline.workflow.stages import Logs, Stage


def checkpoints_of(job: Job, stage: Stage, path: Path, logs: Logs, named: str | None = None) -> Checkpoints:
    """The stage's own at `path`, if it was cut short under these very settings; or else the one that the user named."""
    header = job.header.to_json("checkpoint") | {"config": job.training_settings, "stage_key": stage.key(job)}
    content = None
    if logs.resuming and path.exists():
        try:
            content = read_checkpoint(path)[1]
        except InputError as error:
            raise InputError(f"{error}. Put a good copy there, or delete it to {stage.name} from the start") from None
    if content is None or content["header"].get("stage_key") != header["stage_key"]:
        if not named:
            return Checkpoints(path, header)
        resume, content = Path(named), read_checkpoint(Path(named))[1]
    else:
        resume = path
    say(f"{stage.name} carries on from {resume}.")
    if "ppo" in content and content["ppo"]["episodes"] is None:
        say("The episodes under way could not be saved in it, so training resumes from fresh ones.")
        logs.stage.tags({"resumed_from_fresh_episodes": "true"})
    return Checkpoints(path, header, resume)
