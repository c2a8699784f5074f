"""The game's own twelve queries. None takes a turn."""

import re
from collections.abc import Callable

from nle import nethack

from pipeline.belief.game import Act
from pipeline.games.nethack.hero import Hero
from pipeline.games.nethack.level_map import KEYS
from pipeline.games.nethack.movement import WHICH_WAY
from pipeline.games.nethack.terminal import ESCAPE, Reply

_SPELL = re.compile(r"([a-zA-Z]) - (.+?) +(\d) +(\w+) +(\d+)%")
_AIMED = (
    "force bolt",
    "magic missile",
    "sleep",
    "drain life",
    "fireball",
    "cone of cold",
    "finger of death",
    "slow monster",
)


def ask(hero: Hero, keys: str | int) -> Reply:
    """Type a command that takes no turn."""
    return hero.command(keys if isinstance(keys, str) else chr(keys), timed=False)


def inventory(hero: Hero, act: Act) -> None:
    """List the pack."""
    hero.pack.read_all(ask(hero, "i").lines)


def equipment(hero: Hero, act: Act) -> None:
    """List what is worn and wielded."""
    reply = ask(hero, nethack.Command.SEEALL)
    hero.pack.read_equipment(reply.lines + reply.messages)


def look(hero: Hero, act: Act) -> None:
    """Look at the floor here."""
    ask(hero, ":")
    hero.belief.tell(hero.here, "examined", True)


def attributes(hero: Hero, act: Act) -> None:
    """Read whether the hero has skill with the weapon in hand."""
    lines = ask(hero, nethack.Command.ATTRIBUTES).lines
    hero.belief.tell(
        0, "skilled", any(re.search("You have (basic|skilled|expert|.*master) skill", line) for line in lines)
    )


def seetrap(hero: Hero, act: Act) -> None:
    """Name the trap in a direction, and learn whether it leads down."""
    text = hero.command("^", [(WHICH_WAY, KEYS[hero.direction(act.first)])], timed=False).text
    hero.belief.tell(act.first, "trap_named", "That is a" in text)
    hero.belief.tell(act.first, "trap_leads_down", "trap door" in text or "hole" in text)


def whatis(hero: Hero, act: Act) -> None:
    """Identify the monster in a direction, and learn whether it is peaceful."""
    direction = hero.direction(act.first)
    if "peaceful" in ask(hero, f";{KEYS[direction]}.").text:
        hero.calm(hero.beside(direction))
    hero.belief.tell(act.first, "identified", True)


def known(hero: Hero, act: Act) -> None:
    """Count the sorts of item that have been discovered."""
    lines = ask(hero, nethack.Command.KNOWN).lines
    hero.belief.tell(0, "discoveries", sum(line.endswith(")") for line in lines) / 50)


def spells(hero: Hero, act: Act) -> None:
    """List the known spells, each as an entity."""
    belief = hero.belief
    found = [match for line in ask(hero, "+").lines if (match := _SPELL.match(line))]
    start, end = belief.kinds.span("spell")
    for entity in hero.spells:
        belief.remove(entity)
    hero.spells.clear()
    for letter, name, level, _, failure in (match.groups() for match in found[: end - start]):
        entity = belief.add("spell", name)
        hero.spells[entity] = (letter, int(level))
        traits = {
            "known": int(failure) < 100,
            "attack": name in _AIMED,
            "heal": "healing" in name,
            "jump": name == "jumping",
        }
        for relation, value in traits.items():
            belief.tell(entity, relation, value)
    belief.tell(0, "spells_known", True)


def overview(hero: Hero, act: Act) -> None:
    """Count the levels in the dungeon's overview."""
    lines = ask(hero, nethack.Command.OVERVIEW).lines
    hero.belief.tell(hero.level, "levels_noted", sum(line.startswith("Level ") for line in lines) / 10)


def help_topics(hero: Hero, act: Act) -> None:
    """Count the entries of the help menu."""
    hero.belief.tell(0, "help_topics", sum(" - " in line for line in ask(hero, "?").lines) / 20)


def conduct(hero: Hero, act: Act) -> None:
    """Count the conducts that the hero has kept."""
    lines = ask(hero, nethack.Command.CONDUCT).lines
    kept = sum(bool(re.search("never|without|been an?|illiterate| no ", line)) for line in lines)
    hero.belief.tell(0, "conducts", kept / 10)


def history(hero: Hero, act: Act) -> None:
    """Read the game's history, through the help menu, since nle disables the command's own key."""

    def choose(page: list[str]) -> str:
        return next((line[0] for line in page if "history of NetHack" in line), ESCAPE)

    lines = hero.command("?", choose=choose, timed=False).lines
    hero.belief.tell(0, "history_read", any("Behold, mortal" in line for line in lines))


QUERIES: dict[str, Callable[[Hero, Act], None]] = {"help": help_topics} | {
    query.__name__: query
    for query in (inventory, equipment, look, attributes, seetrap, whatis, known, spells, overview, conduct, history)
}
