"""Key sequences for getting about: steps, walks, doors, stairs, searching and jumps."""

import re
from collections.abc import Callable

from nle import nethack

from pipeline.belief.game import Act
from pipeline.games.nethack.glyphs import Occupant, Terrain
from pipeline.games.nethack.hero import Hero
from pipeline.games.nethack.level_map import KEYS, NOWHERE, SHIFTS, STRAIGHT, WIDTH, Place
from pipeline.games.nethack.outcomes import Done, unless
from pipeline.games.nethack.terminal import ESCAPE, cursor_answer

LONG_SEARCH = 10
PATIENCE = 100
"""The turns that the hero waits for a monster to leave its way."""
WHICH_WAY = "what direction"
_STRUGGLING = re.compile(
    r"You (?:hit|miss|kill|destroy|stop|are (?:still|caught)|crawl|disentangle)|Wait!|finally wriggle"
)


def move(hero: Hero, act: Act) -> Done:
    """Take one step in a direction, or run that way."""
    return step(hero, hero.direction(act.first), run=act.variant == "run")


def step(hero: Hero, direction: int, *, run: bool = False) -> Done:
    """Step or run in one of `DIRECTIONS`, and remember if that way is barred."""
    origin = hero.at
    level = hero.cells
    reply = hero.command("G" + KEYS[direction] if run else KEYS[direction])
    if hero.at != origin or hero.cells is not level or hero.terminal.over or _STRUGGLING.search(reply.text):
        return Done.FULLY
    if "Really attack" in reply.text:
        hero.calm(hero.beside(direction))
    elif reply.turns and "in vain" not in reply.text:
        return Done.FULLY
    elif not (hero.belief.value(0, "confused") or run):
        hero.cells["barred"][origin] |= 1 << direction
        hero.look_around()
    return Done.REFUSED


def walk(hero: Hero, act: Act, stride: int) -> Done:
    """Walk toward a place, until a monster comes close, the hero is wounded, or exploring finds something."""
    place = Place[act.variant.upper()]
    ways = hero.ways
    found = _finds(hero)

    def distracted() -> bool:
        exploring = place == Place.FRONTIER
        return exploring and (bool(_finds(hero) - found) or ways["score"][Place.DOOR] < ways["score"][place])

    done = follow(hero, lambda: ways["heading"].item(place), min(stride, act.budget), distracted)
    lost = ways["cell"].item(place) == NOWHERE and place != Place.FRONTIER
    return Done.PARTLY if lost else done


def follow(hero: Hero, heading: Callable[[], int], most: int, distracted: Callable[[], bool] = bool) -> Done:
    """Step where `heading` points until it gives NOWHERE. Break off for danger, or after `most` game steps."""
    began = hero.steps
    level = hero.cells
    health = hero.status(nethack.NLE_BL_HP)
    while (direction := heading()) != NOWHERE:
        if hero.cells["occupant"].item(hero.beside(direction)) >= Occupant.PEACEFUL:
            _wait_for_room(hero, hero.beside(direction))
            return Done.PARTLY
        if step(hero, direction) == Done.REFUSED or hero.terminal.over or hero.cells is not level:
            return Done.PARTLY
        if hero.alarmed() or hero.status(nethack.NLE_BL_HP) < health or hero.steps - began >= most or distracted():
            return Done.PARTLY
    return Done.FULLY


def _wait_for_room(hero: Hero, cell: int) -> None:
    """A monster may move out of the way.

    If it will not, its cell is given up, since it may be a dead end. A floating eye is then fought after all.
    """
    hero.blocked_for += 1
    if hero.blocked_for > PATIENCE:
        hero.cells["visited"][cell] = hero.cells["lair"][cell] = True
        if hero.cells["occupant"][cell] == Occupant.PARALYSING:
            hero.meanings["occupant"][hero.cells["glyph"][cell]] = Occupant.PASSIVE
    hero.command(f"{LONG_SEARCH}s" if hero.blocked_for > PATIENCE else "s")


def _finds(hero: Hero) -> set[Place]:
    cells = hero.ways["cell"].tolist()
    return {place for place in (Place.STAIRS, Place.WANTED, Place.ITEM) if cells[place] != NOWHERE}


def search(hero: Hero, act: Act) -> Done:
    """Search for hidden doors and passages, for one turn or for `LONG_SEARCH`."""
    turns = min(LONG_SEARCH if act.variant != "once" else 1, act.budget)
    at = hero.at
    cells = hero.cells
    began = hero.steps
    hero.command(f"{turns}s" if turns > 1 else "s")
    for around in (at, at + SHIFTS):
        cells["searched"][around] = (cells["searched"][around] + hero.steps - began).clip(max=1_000)
    cells["barred"][at] = 0
    hero.look_around()
    return Done.FULLY


def wait(hero: Hero, act: Act) -> Done:
    """Let one turn pass."""
    hero.command(".")
    return Done.FULLY


def stairs(hero: Hero, act: Act) -> Done:
    """Take the stairs that the hero stands on, up or down."""
    level = hero.cells
    down = act.operator == "downstairs"
    reply = hero.command(">" if down else "<")
    if hero.cells is level and not hero.terminal.over:
        if re.search("You can't go (up|down) here", reply.text):  # a monster on the stairs had put the hero beside them
            hero.cells["terrain"][hero.at] = Terrain.FLOOR
            hero.look_around()
        return Done.REFUSED
    hero.cells["terrain"][hero.at] = Terrain.UP if down else Terrain.DOWN
    hero.look_around()
    return Done.FULLY


def open_door(hero: Hero, direction: int) -> Done:
    """Try the door in a direction, and note if it is locked."""
    text = hero.command("o", [(WHICH_WAY, KEYS[direction])]).text
    if "is locked" in text:
        hero.cells["locked"][hero.beside(direction)] = True
        hero.look_around()
    if "edge of the pit" in text:
        _climb_out(hero)
    hero.deeds["opened"] |= "door opens" in text
    return Done.FULLY if "door opens" in text else Done.PARTLY if "resists" in text else Done.REFUSED


def _climb_out(hero: Hero) -> None:
    """No door can be opened or kicked from a trap, so step to any free cell beside it."""
    around = hero.cells[hero.at + SHIFTS]
    free = (around["terrain"] >= Terrain.FLOOR) & (around["occupant"] == Occupant.NONE)
    step(hero, int(free.argmax()))


def close(hero: Hero, act: Act) -> Done:
    """Close the door in a direction."""
    text = hero.command("c", [(WHICH_WAY, KEYS[hero.direction(act.first)])]).text
    return Done.FULLY if "door closes" in text else Done.PARTLY if "resists" in text else Done.REFUSED


def kick(hero: Hero, direction: int) -> Done:
    """Kick in a direction. It is refused where the game asks about a peaceful monster."""
    reply = hero.command(chr(nethack.Command.KICK), [(WHICH_WAY, KEYS[direction])])
    if "Really attack" in reply.text:
        hero.calm(hero.beside(direction))
    if "no shape for kicking" in reply.text:
        hero.command("s")  # the refusal takes no turn, and only turns heal the leg
    if "enough room to kick" in reply.text or "move your leg" in reply.text:
        _climb_out(hero)
    hero.deeds["opened"] |= "crashes open" in reply.text or "shatters" in reply.text
    return unless(not reply.answered or "Really attack" in reply.text)


def door_beside(hero: Hero, *, locked: bool) -> int | None:
    """The direction of an adjacent shut door, locked or not as asked, that is not a shop's. None if there is none."""
    shut = (hero.cells[hero.beside(direction)] for direction in range(STRAIGHT))
    fitting = [
        cell["terrain"] == Terrain.CLOSED_DOOR and cell["locked"] == locked and not cell["shunned"] for cell in shut
    ]
    return fitting.index(True) if any(fitting) else None


def door(hero: Hero, act: Act) -> Done:
    """The door beside the hero: `open`, `kick` or `enter` it. A door that resists is no reason to break off."""
    if act.variant == "enter":
        ways = [
            way
            for way in range(STRAIGHT)
            if hero.cells["terrain"][hero.beside(way)] in (Terrain.OPEN_DOOR, Terrain.DOORWAY)
        ]
        fresh = [
            way
            for way in ways
            if not hero.cells["visited"][hero.beside(way)] and not hero.cells["occupant"][hero.beside(way)]
        ]
        return step(hero, fresh[0]) if fresh else Done.PARTLY
    direction = door_beside(hero, locked=act.variant == "kick")
    if direction is None:
        return Done.PARTLY
    return kick(hero, direction) if act.variant == "kick" else open_door(hero, direction)


def unlock(hero: Hero, act: Act) -> Done:
    """Unlock an adjacent door with the key that is the first argument."""
    direction = door_beside(hero, locked=True)
    if direction is None:
        return Done.PARTLY
    answers = [
        ("What do you want to use", hero.pack.letter(act.first)),
        (WHICH_WAY, KEYS[direction]),
        ("Unlock it", "y"),
    ]
    reply = hero.command("a", answers)
    if "You succeed" in reply.text or "Lock it" in reply.text:
        hero.cells["locked"][hero.beside(direction)] = False
        hero.look_around()
        return Done.FULLY
    if not reply.answered:
        hero.pack.doubt()
    return Done.PARTLY if "Unlock it" in reply.answered else Done.REFUSED


def landing(hero: Hero) -> tuple[str, str]:
    """The answer that jumps past an adjacent trap, by a knight's move, which every way of jumping allows."""
    terrain = hero.cells["terrain"]
    occupant = hero.cells["occupant"]
    for trap in (way for way in range(len(SHIFTS)) if terrain[hero.beside(way)] == Terrain.TRAP):
        for onward in range(len(SHIFTS)):
            shift = SHIFTS[trap] + SHIFTS[onward]
            down, right = divmod(shift + 2, WIDTH)
            there = hero.at + shift
            if (
                down**2 + (right - 2) ** 2 == 5
                and Terrain.FLOOR <= terrain[there] < Terrain.TRAP
                and not occupant[there]
            ):
                return cursor_answer(KEYS[trap] + KEYS[onward])
    return cursor_answer("")[0], ESCAPE


def jump(hero: Hero, act: Act) -> Done:
    """Jump past an adjacent trap."""
    origin = hero.at
    hero.command(chr(nethack.Command.JUMP), [landing(hero)])
    return unless(hero.at == origin)
