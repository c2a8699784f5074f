"""ScienceWorld's six default tasks by a script of at most five commands, with no learning and no gold path.

    python -m benchmarks.scienceworld_script [evaluation.episodes=450]

It reads only the task and the room, and needs the teleporting of the `easy` simplifications.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator

from pipeline.composition import compose_config
from pipeline.envs.loading import load_environment
from pipeline.evaluation.seeds import evaluation_seeds
from pipeline.games.scienceworld import ScienceWorld
from pipeline.games.scienceworld.simulator import World

LONG_LIVED = ("tortoise", "parrot", "elephant", "crocodile", "bear")
SHORT_LIVED = ("ant", "dragonfly", "mouse", "hedgehog", "chameleon", "rabbit")
"""Each starts with the most extreme. An animal on neither list ranks between them."""
_ANIMAL = re.compile(r"^\t(?:an? )?((?:baby|juvenile|adult) [a-z ]+|[a-z ]+ egg)$", re.MULTILINE)
_POTTED_PLANT = re.compile(r"(flower pot \d+) \(containing (?:soil, )?an? (\w+ (?:tree|plant))")
_DESTINATION = re.compile(r"move it to the (\w+ box) in the ([\w ]+)\.")


def _lifespan_rank(animal: str) -> int:
    ranks = {name: len(LONG_LIVED) - at for at, name in enumerate(LONG_LIVED)}
    ranks |= {name: at - len(SHORT_LIVED) for at, name in enumerate(SHORT_LIVED)}
    return sum(ranks.get(word, 0) for word in animal.split())


def commands(world: World) -> Iterator[str]:
    """Play each command before asking for the next, since the script looks at the room that it has reached."""
    task = world.description
    yield "teleport to greenhouse" if "a(n) plant" in task else "teleport to outside"
    room = world.look()
    if "life span" in task:
        choose = max if "longest" in task else min
        yield f"focus on {choose(_ANIMAL.findall(room), key=_lifespan_rank)}"
        return
    if "a(n) plant" in task:
        carried, plant = _POTTED_PLANT.findall(room)[0]
        thing = f"{plant} in {carried}"
    else:
        carried = thing = "wood" if "non-living" in task else _ANIMAL.findall(room)[0]
    box, box_room = _DESTINATION.findall(task)[0]
    yield f"focus on {thing}"
    yield f"pick up {carried}"
    yield f"teleport to {box_room}"
    yield f"move {carried} to {box}"


def solves(world: World) -> bool:
    return any(world.step(command).score == 100 for command in commands(world))


def main(overrides: list[str]) -> None:
    config = compose_config(["experiment=scienceworld", "env.text.encoder=hashed", *overrides])
    environment = load_environment(config.env)
    assert isinstance(environment, ScienceWorld)
    played = Counter[str]()
    solved = Counter[str]()
    for seed in evaluation_seeds(config.evaluation.episodes).tolist():
        variation = environment.variation(seed)
        success = solves(environment.simulator.load(variation, seed))
        played.update([variation.task, "all"])
        solved.update({variation.task: success, "all": success})
    for task, count in sorted(played.items()):
        print(f"{task:<28}{solved[task]:>4} of {count}")


if __name__ == "__main__":
    main(sys.argv[1:])
