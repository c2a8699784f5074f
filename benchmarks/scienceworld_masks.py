"""Our mask along the gold paths, as a Markdown table: `python -m benchmarks.scienceworld_masks --help`.

Every command of a gold path is played as it stands, whether or not the mask offers it, until the task ends. It is
admitted if that operator with those arguments is on offer just then. Only the numbers that answer the parser's question
are left out. At a few states of each path, the execute actions on offer are held against the simulator's valid list.
"""

import argparse
import re
from collections import Counter
from dataclasses import dataclass, field
from statistics import median

from pipeline.belief.episode import Episode
from pipeline.belief.game import Act
from pipeline.belief.tables import EXECUTE, NOBODY
from pipeline.composition import compose_config
from pipeline.envs.loading import load_environment
from pipeline.games.scienceworld import ScienceWorld
from pipeline.games.scienceworld.commands import AMBIGUOUS
from pipeline.games.scienceworld.game import ScienceWorldGame
from pipeline.games.scienceworld.gold import arguments_of, entity_of, step_of
from pipeline.games.scienceworld.settings import TASKS
from pipeline.games.scienceworld.simulator import Meaning
from pipeline.games.scienceworld.vocabulary import ROOMS

Action = tuple[str, tuple[int | None, ...]]
STATES = 3
"""Of each path, evenly spread, at which the valid list is read."""
_ROOM = re.compile("|".join(ROOMS))


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    offered: list[int] = field(default_factory=list)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.counts + other.counts, self.offered + other.offered)

    def share(self, part: str, whole: str) -> float:
        return self.counts[part] / self.counts[whole]

    def row(self, title: str) -> str:
        admitted = f"{self.counts['gold']:,} | {self.share('admitted', 'gold'):.1%} | {median(self.offered):g}"
        against = f"{self.share('right', 'ours'):.2f} | {self.share('found', 'listed'):.2f}"
        return f"| {title} | {admitted} | {self.share('listed', 'states'):,.0f} | {against} |"


def _offers(episode: Episode, role: int | None = None) -> set[Action]:
    return {
        (edge.operator, tuple(entity for entity in (option.first, option.second) if entity != NOBODY))
        for option in episode.gate.options
        if role in (None, (edge := episode.graph.named[option.edge]).role)
    }


def _listed(command: str, meanings: list[Meaning | None], game: ScienceWorldGame) -> Action | None:
    """An entry of the valid list in our terms. None stands for what we have no name for."""
    if (step := step_of(command)) is None:
        return None
    rooms = game.scene.rooms
    if step.operator in ("go", "teleport") or (step.operator in ("open", "close") and "door" in step.words.split()):
        named = _ROOM.search(step.words)
        doors = (entity for entity in rooms.values() if game.belief.value(entity, "door"))
        return step.operator, (rooms[named[0]] if named else next(doors),)
    return step.operator, tuple(entity_of(meant, game.scene) if meant else None for meant in meanings)


def _compare(episode: Episode, game: ScienceWorldGame) -> dict[str, int]:
    ours, listed = _offers(episode, EXECUTE), [_listed(*entry, game) for entry in game.world.valid_actions()]
    right, found = len(ours.intersection(listed)), sum(action in ours for action in listed)
    return {"states": 1, "ours": len(ours), "listed": len(listed), "right": right, "found": found}


def _play(episode: Episode, game: ScienceWorldGame, command: str, action: Action | None) -> None:
    """Through the layer if it is on offer, else through the game, and as bare words if we cannot name it."""
    first, second, *_ = *(entity for entity in (action[1] if action else ()) if entity is not None), NOBODY, NOBODY
    offered = [o for o in episode.gate.open(action[0]) if (o.first, o.second) == (first, second)] if action else []
    if action and action[0] == "look_at":  # our query takes no time, and gold paths look in order to pass some
        game.perform(Act("wait", "", NOBODY, NOBODY, 1))
        game.ground()
        episode.gate.update()
    if offered:
        episode.play(offered[0])
        return
    if action:
        result = game.perform(Act(action[0], "", first, second, 1))
        episode.belief.advance(result.steps)
        if action[0] in ("move", "put_down", "pick_up") and not result.refused:
            game.perform(Act("inventory", "", NOBODY, NOBODY, 1))  # in place of the edge's effects
    elif game.world.step(command).text.startswith(AMBIGUOUS):
        game.world.step("0")
    game.ground()
    episode.gate.update()


def follow(episode: Episode, seed: int, states: int = STATES) -> Tally:
    episode.begin(seed)
    game, tally = episode.game, Tally()
    assert isinstance(game, ScienceWorldGame)
    path = [(command, step) for command in game.world.gold_path() if (step := step_of(command))]
    compared = {len(path) * number // states for number in range(states)}
    for at, (command, step) in enumerate(path):
        if game.over:
            break
        if at in compared:
            tally.counts.update(_compare(episode, game))
        arguments = arguments_of(step, game.world, game.scene)
        action = None if arguments is None else (step.operator, tuple(arguments))
        tally.counts.update(gold=1, admitted=action in _offers(episode))
        tally.offered.append(len(episode.gate.options))
        _play(episode, game, command, action)
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--default", type=int, default=20, help="test variations of each of the six default tasks")
    parser.add_argument("--others", type=int, default=2, help="test variations of each other task")
    given = parser.parse_args()
    overrides = ["experiment=scienceworld", "env.text.encoder=hashed", "env.max_steps=1000"]
    default = list(compose_config(overrides).env["tasks"])
    environment = load_environment(compose_config([*overrides, "env.tasks=[all]"]).env)
    assert isinstance(environment, ScienceWorld)
    episode, tallies = environment.make_episode(), {}
    print("| Task | Gold actions | Admitted | Median on offer | Valid list | Precision | Recall |")
    print("| --- |" + " ---: |" * 6)
    for number, task in enumerate(TASKS):
        if turns := given.default if task in default else given.others:
            tallies[task] = sum((follow(episode, turn * len(TASKS) + number) for turn in range(turns)), Tally())
            print(tallies[task].row(task), flush=True)
    for title, chosen in (("**The six**", True), ("**The other 24**", False)):
        if group := [tally for task, tally in tallies.items() if (task in default) == chosen]:
            print(sum(group, Tally()).row(title))


if __name__ == "__main__":
    main()
