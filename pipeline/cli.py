"""The `maskwright` command. Each command is imported only when it runs, so `--help` is instant."""

import argparse
import sys
from importlib import import_module
from importlib.metadata import version

COMMANDS = {
    "run": ("run", "[overrides] [-m | sweep=NAME]", "Check, clone, train and evaluate, or resume that. -m sweeps."),
    "check": ("check", "[overrides] | replay=FILE", "Run the checks alone, or show a saved failure again."),
    "baseline": ("check", "[overrides]", "Record or accept the mask baseline."),
    "evaluate": ("saved_policies", "policy=PATH [overrides]", "Evaluate a saved policy, with no training."),
    "plan": ("saved_policies", "policy=PATH | solver=true [overrides]", "Search for the best solution, and write it."),
    "play": (
        "saved_policies",
        "policy=PATH [seat=N] [seed=N] [record=FILE] [overrides]",
        "Play against a policy in the terminal.",
    ),
    "tournament": ("tournament", "PLAYER PLAYER... [overrides]", "Play a round robin, and rate the players."),
    "export": (
        "export",
        "policy=PATH onnx=FILE | trajectories=PATH minari=ID",
        "Export a policy to ONNX, or trajectories to Minari.",
    ),
    "migrate": (
        "migrate",
        "source=PATH target=PATH [overrides]",
        "Copy trajectories, a policy or a checkpoint into today's action layout.",
    ),
    "init": ("init", "DIR", "Make a DVC project with an example environment."),
    "ui": ("ui", "[port=5000]", "Open MLflow's UI on this project's store."),
    "sync": ("ui", "", "Send MLflow what it missed while away, and mark the runs that were killed."),
}
SWEEPING = ("-m", "--multirun")
OVERRIDES = """\
overrides are key=value, for any key in conf/. For example:
  experiment=city|city_flat|city_rules|jobshop|routing|mahjong|minihack|minihack_hard|nethack|nethack_score|
             scienceworld|scienceworld_all|joint|joint_all|gym|pettingzoo
  effort=smoke|quick|full  seed=1  out_dir=DIR  ppo.lr=3e-4  multi_action.enabled=false
  env.slots=FILE (city)  env.id=ID or env.factory=module:callable (gym, pettingzoo)
  -m seed=0,1,2 hydra/launcher=joblib  sweep=picks|mode|reward|layout|cloning|search (run)

exit status: 0 done, 1 a check or the environment failed, 2 bad config or input"""


def build_parser() -> argparse.ArgumentParser:
    style = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        prog="maskwright",
        description="Reinforcement learning where most actions are illegal most of the time.",
        epilog=OVERRIDES,
        formatter_class=style,
    )
    parser.add_argument("--version", action="version", version=version("maskwright"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (_, usage, summary) in COMMANDS.items():
        epilog = OVERRIDES if "overrides" in usage else None
        usage = f"maskwright {name} {usage}"
        commands.add_parser(name, help=summary, description=summary, usage=usage, epilog=epilog, formatter_class=style)
    return parser


def main(argv: list[str] | None = None) -> int:
    known, arguments = build_parser().parse_known_args(argv)

    # The libraries take seconds to load. Hydra's own flags, such as --cfg, print for other programs to read.
    if known.command != "init" and not any(each.startswith("-") and each not in SWEEPING for each in arguments):
        print(f"Maskwright {version('maskwright')}: starting {known.command}.", flush=True)

    from pipeline.console import guarded
    from pipeline.project import prepare_process

    prepare_process()
    module = import_module(f"pipeline.commands.{COMMANDS[known.command][0]}")
    return guarded(lambda: getattr(module, known.command)(arguments))


if __name__ == "__main__":
    sys.exit(main())
