"""Key sequences that the extended hypergraph adds, and those that now note more of what came of them."""

import re
from collections.abc import Callable

from nle import nethack

from pipeline.belief.game import Act
from pipeline.games.nethack import item_actions, movement, queries
from pipeline.games.nethack.extended.hero import ExtendedHero
from pipeline.games.nethack.level_map import NOWHERE, Place
from pipeline.games.nethack.outcomes import Done, unless
from pipeline.games.nethack.terminal import ESCAPE

Action = Callable[[ExtendedHero, Act], Done]
REST_TURNS = 20
LONGEST_REST = 200
GIVE_UP_AFTER = 10
"""The turns that an item is worth waiting for a monster to leave the way."""
_PLACE_NOTED = {"altar_noted": "altar|temple", "shop_noted": "shop|store"}
_CONDUCTS = {"vegetarian": "without food|vegan|vegetarian", "atheist": "atheist", "weaponless": "wielded weapon"}


def approach(hero: ExtendedHero, cell: int, most: int) -> Done:
    """Walk toward a cell, for up to `most` game steps."""

    def heading() -> int:
        return hero.cells["heading"].item(cell) if hero.cells["distance"].item(cell) > 0 else NOWHERE

    movement.follow(hero, heading, most)
    hero.cells["inspected"][cell] |= hero.blocked_for > GIVE_UP_AFTER
    return Done.FULLY if hero.at == cell and not hero.alarmed() else Done.PARTLY


def rest(hero: ExtendedHero, act: Act) -> Done:
    """Search on the spot until the hero is healed, hurt or hungrier, a monster comes, or the ward is in doubt."""
    began = hero.steps
    hunger = hero.status(nethack.NLE_BL_HUNGER)
    ward = hero.ward
    while True:
        health = hero.status(nethack.NLE_BL_HP)
        hero.command(f"{max(min(REST_TURNS, act.budget - (hero.steps - began)), 1)}s")
        now = hero.status(nethack.NLE_BL_HP)
        healed = health < now == hero.status(nethack.NLE_BL_HPMAX)
        changed = now < health or hunger != hero.status(nethack.NLE_BL_HUNGER) or ward != hero.ward
        watched = hero.ways["cell"][Place.MONSTER] != NOWHERE
        tired = hero.steps - began >= min(LONGEST_REST, act.budget)
        if healed or changed or watched or tired or hero.terminal.over:
            return Done.FULLY


def eat_corpse(hero: ExtendedHero, act: Act) -> Done:
    """Eat the fresh corpse underfoot, and no other."""
    _, glyph = hero.notes.corpses.pop(hero.at)
    name = nethack.permonst(glyph - nethack.GLYPH_BODY_OFF).mname
    reply = hero.command("e", [(f" {name} corpse here", "y")])
    hero.deeds["ate"] |= bool(reply.answered)
    if reply.answered:
        queries.ask(hero, ":")
    return unless(not reply.answered)


def train(hero: ExtendedHero, act: Act) -> Done:
    """Advance the first skill that can be."""

    def choose(page: list[str]) -> str:
        return next((line[0] for line in page if re.match(r"[a-z] - ", line)), ESCAPE)

    hero.trainable = False
    return unless("You are now" not in hero.command(chr(nethack.Command.ENHANCE), choose=choose).text)


def engrave(hero: ExtendedHero, act: Act) -> Done:
    """Write Elbereth. Only reading it shows whether a letter was smudged."""
    done = item_actions.engrave(hero, act)
    hero.ward = None if done == Done.FULLY else False
    hero.unwritable_until = 0 if done == Done.FULLY else hero.turn + REST_TURNS
    return done


def fight(hero: ExtendedHero, act: Act) -> Done:
    """Attack, which wipes out what is written underfoot."""
    hero.ward = False
    return item_actions.fight(hero, act)


def pray(hero: ExtendedHero, act: Act) -> Done:
    """Pray, and note when."""
    done = item_actions.pray(hero, act)
    hero.prayed_at = hero.turn
    return done


def upstairs(hero: ExtendedHero, act: Act) -> Done:
    """Climb the stairs. Those by which the hero leaves the Mines are not taken again."""
    from_mines = hero.notes.overview.get("mines")
    done = movement.stairs(hero, act)
    if from_mines and done == Done.FULLY:
        hero.cells["shunned"][hero.at] = True
        hero.look_around()
    return done


def _wear(hero: ExtendedHero, act: Act) -> Done:
    if hero.pack.items[act.first].sort.kind != nethack.RING_CLASS:
        return item_actions.wear(hero, act)
    _, taken = item_actions.with_item(hero, "P", "put on", act.first, [("Which ring-finger", "r")])
    if taken:
        hero.pack.change(act.first, worn=True)
        hero.deeds["dressed"] = True
    return unless(not taken)


def takeoff(hero: ExtendedHero, act: Act) -> Done:
    """Take off a piece of armour or a ring. With only one ring on, the game does not ask which."""
    if hero.pack.items[act.first].sort.kind != nethack.RING_CLASS:
        return item_actions.takeoff(hero, act)
    removed = "You were wearing" in item_actions.with_item(hero, "R", "remove", act.first)[0].text
    if removed:
        hero.pack.change(act.first, worn=False)
    return unless(not removed)


def _apply(hero: ExtendedHero, act: Act) -> Done:
    if act.variant != "aimed":
        return item_actions.apply(hero, act)
    answers = [("Improvise", "y"), item_actions.aim(hero, act.second)]
    reply, taken = item_actions.with_item(hero, "a", "use", act.first, answers)
    if taken and movement.WHICH_WAY not in reply.answered:
        hero.pack.change(act.first, empty=True)
    return unless(not taken)


def _noting_use(action: Action) -> Action:
    """The same action, which also notes what the item that is its first argument did."""

    def noted(hero: ExtendedHero, act: Act) -> Done:
        sort = hero.pack.items[act.first].sort
        done = action(hero, act)
        if done != Done.REFUSED:
            hero.pack.note_use(sort, "  ".join(reply.text for reply in hero.replies))
        return done

    return noted


def _shown(hero: ExtendedHero) -> list[str]:
    return [line for reply in hero.replies for line in reply.lines]


def look(hero: ExtendedHero, act: Act) -> Done:
    """Look at the floor, and read what is written there."""
    hero.ward = False
    queries.look(hero, act)
    return Done.FULLY


def known(hero: ExtendedHero, act: Act) -> Done:
    """Read the discoveries, and so learn the true names of items in the pack."""
    queries.known(hero, act)
    hero.pack.read_discoveries(_shown(hero))
    hero.belief.tell(0, "names_known", True)
    return Done.FULLY


def overview(hero: ExtendedHero, act: Act) -> Done:
    """Read which branch of the dungeon this is, and whether any level so far has an altar or a shop."""
    queries.overview(hero, act)
    text = "\n".join(_shown(hero))
    branches = re.findall(r"^The (.+?):", text.partition("You are here")[0], re.MULTILINE)
    noted = {name: bool(re.search(words, text)) for name, words in _PLACE_NOTED.items()}
    hero.notes.overview = {"mines": branches[-1:] == ["Gnomish Mines"], **noted}
    return Done.FULLY


def conduct(hero: ExtendedHero, act: Act) -> Done:
    """Read whether the hero has kept from meat, from prayer and from weapons."""
    queries.conduct(hero, act)
    kept = "\n".join(line for line in _shown(hero) if not re.search(r"\d", line))
    for name, words in _CONDUCTS.items():
        hero.belief.tell(0, name, bool(re.search(words, kept)))
    return Done.FULLY


ACTIONS: dict[str, Action] = {
    **{action.__name__: action for action in (rest, eat_corpse, train, engrave, fight, pray, upstairs, takeoff)},
    **{query.__name__: query for query in (look, known, overview, conduct)},
    "wear": _noting_use(_wear),
    "apply": _noting_use(_apply),
    "zap": _noting_use(item_actions.zap),
    "quaff": _noting_use(item_actions.quaff),
}
"""By operator. They take the place of the base game's."""
