"""The `tournament` command."""

from pipeline.commands.arguments import config_for_stored, with_params
from pipeline.composition import compose_config, expand_home
from pipeline.config import Config
from pipeline.data.headers import read_manifest
from pipeline.data.named_code import announce_code
from pipeline.settings import require
from pipeline.tournament.names import stored_path
from pipeline.workflow.job import Job

DEFAULTS = ["out_dir=outputs/${experiment}-tournament"]


def tournament(arguments: list[str]) -> None:
    """Arguments of the form key=value are overrides, and the others name players."""
    players = [expand_home(text) for text in arguments if "=" not in text or stored_path(text)]
    overrides = [text for text in arguments if expand_home(text) not in players]
    job = Job(_config(players, overrides))

    from pipeline.workflow.tournament import hold_tournament

    hold_tournament(job, dict(zip(players, players, strict=True)))


def _config(players: list[str], overrides: list[str]) -> Config:
    """The game is that of the first saved policy or checkpoint. Without one, the overrides must name it."""
    path = next(filter(None, map(stored_path, players)), None)
    if path is None:
        overrides = with_params(overrides)
        require(
            any(override.startswith("experiment=") for override in overrides),
            "no player is an existing policy, so name the game, as in experiment=pettingzoo env.id=tictactoe_v3",
        )
        return compose_config([*DEFAULTS, *overrides])
    if path.is_dir():
        header, manifest = read_manifest(path, "policy")
        experiment = manifest.get("training", {}).get("experiment")
    else:
        from pipeline.data.checkpoints import read_checkpoint

        header, _ = read_checkpoint(path)
        experiment = "pettingzoo"  # a checkpoint names none. Its own `env` replaces this one's
    announce_code({"env": header.env}, path)
    return config_for_stored(header, {"experiment": experiment}, overrides, DEFAULTS)
