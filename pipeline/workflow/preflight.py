"""The refusals that need torch: devices, encoders, and stored files that do not fit the environment."""

from pathlib import Path
from typing import Any

from pipeline.config import Config
from pipeline.data.checkpoints import read_checkpoint
from pipeline.data.headers import read_manifest, resizes
from pipeline.data.named_code import announce_code
from pipeline.envs.contract import Environment, EnvSpec
from pipeline.learn.devices import choose_device, choose_precision
from pipeline.parsing import flatten, parse
from pipeline.policy.network import Network
from pipeline.policy.settings import PolicySettings
from pipeline.settings import require
from pipeline.tournament.roster import Roster
from pipeline.workflow.dependencies import Players


def require_usable_hardware(config: Config, spec: EnvSpec) -> None:
    """The device and precision must exist, and the network must build."""
    choose_precision(config.trainer, choose_device(config.trainer))
    Network.seeded(spec.observations, spec.actions, config.policy, seed=0)


def require_usable_players(environment: Environment, players: Players, *, searched: bool) -> None:
    """Every named player must load and fit the game, and a game that is to be searched must allow it."""
    with Roster(environment, games=1) as roster:
        for key, names in players.items():
            for name in names:
                if key != "collect.policy" or not name.is_plain_policy:  # that one may be of another size
                    roster.factory(name)
        if searched:
            _ = roster.simulator


def require_usable_stores(config: Config, spec: EnvSpec, training_settings: dict[str, Any]) -> None:
    """Each policy, trajectory set and checkpoint that the config names must fit the environment."""
    collect = config.collect
    ppo = config.ppo
    teacher = collect.policy if collect.policy and Path(collect.policy).is_dir() else None
    for name, kind in ((teacher, "policy"), (collect.trajectories, "trajectories"), (ppo.init, "policy")):
        if name:
            header, manifest = read_manifest(Path(name), kind)
            items = kind == "policy" and parse(PolicySettings, manifest["policy"]).items(
                header.spec.observations, header.spec.actions
            )
            if not (items and resizes(items, spec)):
                header.require_fit(spec, Path(name))
            announce_code({"policy": manifest.get("policy")}, name)
    if ppo.resume:
        header, content = read_checkpoint(Path(ppo.resume))
        header.require_fit(spec, Path(ppo.resume))
        then = flatten(content["header"]["config"])
        now = flatten(training_settings)
        changed = [f"{key}={then[key]}" for key in then if then[key] != now.get(key)]
        require(not changed, f"{ppo.resume} can only resume under its own settings: {' '.join(changed)}")
