"""Key sequences for items, fights, spells and dealings with shops and gods.

Most functions perform the hypergraph's operator of the same name, and note what that did to the pack.
"""

import re

from nle import nethack

from pipeline.belief.game import Act
from pipeline.belief.tables import NOBODY
from pipeline.games.nethack.glyphs import Occupant, Thing, named_in
from pipeline.games.nethack.hero import PRAYER_GAP, Hero
from pipeline.games.nethack.items import read_item
from pipeline.games.nethack.level_map import KEYS
from pipeline.games.nethack.movement import WHICH_WAY, landing, unlock
from pipeline.games.nethack.outcomes import Done, unless
from pipeline.games.nethack.pack import ENTRY
from pipeline.games.nethack.terminal import ENTER, ESCAPE, Answers, Reply

MOST_ON_FLOOR = 8
_REFUSAL = re.compile(
    r"You can(?:'t|not) (?!see|feel|move|find|handle|quite)|You don't have|You are already|You're already|silly thing|"
    r"You are not wearing|is welded to|are welded to|Never mind|You have no |aren't able|isn't a weapon|"
    r"too much trouble|You lack|You are too|Your arms are not"
)
_STUCK = re.compile(r"(?:It is|They are) cursed|welded")


def with_item(hero: Hero, key: str, verb: str, item: int, answers: Answers = ()) -> tuple[Reply, bool]:
    """Types a command that asks for an item. Also returns whether the game took it."""
    prompt = f"What do you want to {verb}"
    reply = hero.command(key, [(prompt, hero.pack.letter(item)), *answers])
    if _STUCK.search(reply.text):
        hero.pack.change(hero.pack.first("wielded") or item if "welded" in reply.text else item, cursed=True)
    elif prompt not in reply.answered and (prompt in reply.text or "don't have" in reply.text):
        hero.pack.doubt()
    return reply, prompt in reply.answered and not (_REFUSAL.search(reply.text) and not reply.turns)


def _consume(hero: Hero, key: str, verb: str, item: int, answers: Answers = ()) -> Done:
    _, taken = with_item(hero, key, verb, item, answers)
    if taken and item in hero.pack.items:
        hero.pack.use_up(item)
    return unless(not taken)


def aim(hero: Hero, direction: int) -> tuple[str, str]:
    """The answer that aims at a direction's entity, or at the hero if it is NOBODY."""
    return WHICH_WAY, "." if direction == NOBODY else KEYS[hero.direction(direction)]


def fight(hero: Hero, act: Act) -> Done:
    """Attack by walking into the monster, so that the game asks before a peaceful one is hit."""
    direction = hero.direction(act.first)
    cell = hero.beside(direction)
    unseen = not nethack.glyph_is_monster(hero.cells["glyph"][cell]) or hero.belief.value(0, "confused")
    reply = hero.command("F" + KEYS[direction] if unseen else KEYS[direction])
    if "Really attack" in reply.text or (
        "Pardon me" in reply.text and hero.cells["occupant"][cell] > Occupant.PEACEFUL
    ):
        hero.calm(cell)
    return unless("Really attack" in reply.text or (not reply.turns and _REFUSAL.search(reply.text)))


def throw(hero: Hero, act: Act) -> Done:
    """Throw the first argument in the direction of the second."""
    return _launch(hero, act.first, with_item(hero, "t", "throw", act.first, [aim(hero, act.second)])[0])


def fire(hero: Hero, act: Act) -> Done:
    """Shoot from the quiver in a direction."""
    return _launch(hero, hero.pack.first("quivered"), hero.command("f", [aim(hero, act.first)]))


def _launch(hero: Hero, item: int | None, reply: Reply) -> Done:
    if WHICH_WAY not in reply.answered or (_REFUSAL.search(reply.text) and not reply.turns):
        hero.pack.doubt()
        return Done.REFUSED
    volley = re.search(r"You (?:throw|shoot) (\d+)", reply.text)
    for _ in range(int(volley[1]) if volley else 1):
        if item in hero.pack.items:
            hero.pack.use_up(item)
    return Done.FULLY


def zap(hero: Hero, act: Act) -> Done:
    """Zap a wand in a direction, and note if it is empty."""
    reply, taken = with_item(hero, "z", "zap", act.first, [aim(hero, act.second)])
    if "Nothing happens" in reply.text:
        hero.pack.change(act.first, empty=True)
    return unless(not taken)


def cast(hero: Hero, act: Act) -> Done:
    """Cast a spell in a direction, at the hero, or to jump."""
    letter, _ = hero.spells[act.first]
    answers = [aim(hero, act.second), *([landing(hero)] if act.variant == "jump" else [])]
    reply = hero.command("Z", answers, lambda page: letter if page[0].startswith("Choose which spell") else "")
    return unless(not reply.lines or (_REFUSAL.search(reply.text) and not reply.turns) or "too hungry" in reply.text)


def wield(hero: Hero, act: Act) -> Done:
    """Take a weapon in hand, and note if it welds itself there."""
    reply, taken = with_item(hero, "w", "wield", act.first, [("instead?", "y"), ("Wield all", "y"), ("Wield one", "n")])
    hero.two_weapons = False
    if taken:
        if (old := hero.pack.first("wielded")) not in (None, act.first):
            hero.pack.change(old, wielded=False)
        hero.pack.change(act.first, wielded=True, quivered=False, alternate=False, cursed="weld" in reply.text)
    return unless(not taken)


def wear(hero: Hero, act: Act) -> Done:
    """Put on a piece of armour."""
    _, taken = with_item(hero, "W", "wear", act.first)
    if taken:
        hero.pack.change(act.first, worn=True, wielded=False, quivered=False)
        hero.deeds["dressed"] = True
    return unless(not taken)


def takeoff(hero: Hero, act: Act) -> Done:
    """Take off a piece of armour. With only one to take off, the game does not ask which."""
    reply, taken = with_item(hero, "T", "take off", act.first)
    taken = not _STUCK.search(reply.text) and (
        taken or bool(re.search("You were wearing|You finish taking", reply.text))
    )
    if taken:
        hero.pack.change(act.first, worn=False)
    return unless(not taken)


def drop(hero: Hero, act: Act) -> Done:
    """Drop an item without selling it, and remember that it lies here."""
    sort = hero.pack.items[act.first].sort
    reply, taken = with_item(hero, "d", "drop", act.first, [("Sell", "n")])
    if taken and not _STUCK.search(reply.text):
        hero.pack.remove(act.first)
        cell = hero.cells[hero.at]
        cell["thing"] = max(cell["thing"], hero.thing_of(sort))
        cell["inspected"] = True
        cell["wanted"] |= named_in(hero.goal, sort.name)
        hero.look_around()
    return unless(not taken)


def pickup(hero: Hero, act: Act) -> Done:
    """Pick up what lies here. From a pile: what the goal names, or else the most useful sort of thing in it."""
    left: list[Thing] = []

    def choose(page: list[str]) -> str:
        entries = [(letter, read_item(words).sort) for line in page for letter, words in ENTRY.findall(line)]
        things = {letter: hero.thing_of(sort) for letter, sort in entries}
        best = Thing.CORPSE if act.variant == "corpse" else max(set(things.values()) - {Thing.CONTAINER}, default=None)
        wanted = [letter for letter, sort in entries if named_in(hero.goal, sort.name)]
        chosen = wanted or [letter for letter, thing in things.items() if thing == best]
        left.extend(thing for letter, thing in things.items() if letter not in chosen)
        return "$" * any(line.startswith("$ - ") for line in page) + "".join(chosen) + ENTER

    reply = hero.command(",", choose=choose)
    got = bool(re.search(r"[\w$] - ", reply.text))
    cell = hero.cells[hero.at]
    cell["thing"] = max(left, default=Thing.NONE) if got else Thing.NONE
    cell["wanted"] = False
    cell["inspected"] = not got
    hero.price_here = 0
    hero.look_around()
    return unless(not got)


def eat(hero: Hero, act: Act) -> Done:
    """Eat an item from the pack, and never from the floor."""
    done = _consume(hero, "e", "eat", act.first, [("eat it?", "n"), ("eat one?", "n")] * MOST_ON_FLOOR)
    hero.deeds["ate"] |= done == Done.FULLY
    return done


def quaff(hero: Hero, act: Act) -> Done:
    """Drink a potion from the pack, and never from a fountain."""
    return _consume(hero, "q", "drink", act.first, [("Drink from", "n")])


def read(hero: Hero, act: Act) -> Done:
    """Read a scroll. It may do anything to the pack, which is then no longer known."""
    done = _consume(hero, "r", "read", act.first)
    hero.belief.forget(0, "pack_known", "kit_known")
    return done


def apply(hero: Hero, act: Act) -> Done:
    """Use a tool, or unlock a door with a key."""
    if act.variant == "key":
        return unlock(hero, act)
    return unless(not with_item(hero, "a", "use", act.first, [(WHICH_WAY, "."), ("Improvise", "y")])[1])


def engrave(hero: Hero, act: Act) -> Done:
    """Write Elbereth with a finger."""
    answers = [("write with", "-"), ("add to the current", "n"), (" here?", "Elbereth" + ENTER)]
    return unless(" here?" not in hero.command("E", answers).answered)


def swap_weapons(hero: Hero, act: Act) -> Done:
    """Exchange the wielded weapon and the alternate one."""
    pack = hero.pack
    hand = pack.first("wielded")
    other = pack.first("alternate")
    reply = hero.command("x")
    if _STUCK.search(reply.text) and hand is not None:
        pack.change(hand, cursed=True)
    if _REFUSAL.search(reply.text.replace("You have no secondary", "")):
        return Done.REFUSED
    for item, wielded in ((hand, False), (other, True)):
        if item is not None:
            pack.change(item, wielded=wielded, alternate=not wielded)
    return Done.FULLY


def twoweapon(hero: Hero, act: Act) -> Done:
    """Start or stop fighting with two weapons."""
    text = hero.command("X").text
    hero.two_weapons = "begin two-weapon" in text
    return unless(not hero.two_weapons and "switch to your primary" not in text)


def pay(hero: Hero, act: Act) -> Done:
    """Pay the shopkeeper the whole bill."""
    text = hero.command("p", [("Itemized billing", "n"), ("Pay?", "y")]).text
    if paid := "You bought" in text or "You paid" in text:
        for item in hero.pack.items.values():
            item.price = 0
            hero.pack.changed = True
    hero.too_little_gold = 0 if paid else hero.status(nethack.NLE_BL_GOLD)  # fees add to the prices
    return unless(not paid)


def pray(hero: Hero, act: Act) -> Done:
    """Pray, and note when it will next be safe to."""
    reply = hero.command(chr(nethack.Command.PRAY), [("Are you sure you want to pray", "y")])
    hero.next_prayer = hero.status(nethack.NLE_BL_TIME) + PRAYER_GAP
    return unless(not reply.answered)


def offer(hero: Hero, act: Act) -> Done:
    """Sacrifice a corpse from the pack."""
    corpse = next((entity for entity, item in hero.pack.items.items() if "corpse" in item.sort.name), None)
    if corpse is None:
        return Done.REFUSED
    answers = [("sacrifice it?", "n"), ("sacrifice one?", "n")] * MOST_ON_FLOOR
    return _consume(hero, chr(nethack.Command.OFFER), "sacrifice", corpse, answers)


def open_container(hero: Hero, *, take: bool) -> Done:
    """Looks inside or, with `take`, takes everything out."""
    selections = {
        "Do what with": "o" if take else ":",
        "Take out what type": "A" + ENTER,
        "Take out what?": "." + ENTER,
    }

    def choose(page: list[str]) -> str:
        title = next((title for title in selections if page[0].startswith(title)), None)
        return selections.pop(title) if title else ESCAPE

    reply = hero.command(chr(nethack.Command.LOOT), [("loot it?", "y")], choose)
    if take or not reply.lines:
        hero.cells["inspected"][hero.at] = True
        hero.look_around()
    return unless(not reply.lines)
