"""Each query in the real game. `Player.do` asserts of every one that the turn counter stands still."""

from pipeline.belief.tables import Source
from tests.nethack.levels import KNIGHT, MONK, TWO_ROOMS, WIZARD, level, monster, thing


def names(player, kind):
    return {player.belief.names[entity] for entity in player.belief.entities(kind)}


def test_inventory(play):
    player = play(level(), MONK)
    assert names(player, "item") == set()
    player.do("inventory")
    assert {"robe", "leather gloves", "food ration", "potion of healing", "apple"} <= names(player, "item")
    assert (player.believes("apple", "food"), player.believes("robe", "worn")) == (1, 1)
    assert player.masked("inventory")


def test_a_long_inventory_is_read_to_its_last_page(play):
    weapons = (
        "mace|flail|trident|spear|dagger|knife|dart|arrow|whip|aklys|scimitar|athame|stiletto|shuriken|boomerang|bow"
    )
    player = play(level(*(thing(")", name.replace("whip", "bullwhip")) for name in weapons.split("|"))), MONK)
    player.do("inventory")
    while not player.masked("pickup"):
        player.do("pickup")
    player.hero.pack.read_all([])
    player.do("inventory")
    assert len(player.belief.entities("item")) == player.pack.count(" - ") > 22


def test_look(play):
    player = play(level(thing("!", "blindness", 3)))
    assert player.believes("here", "stairs_up") == 0
    player.do("look")
    assert player.believes("here", "stairs_up") == 1
    for action in (["inventory"], ["move", "east"], ["pickup"], ["quaff"]):
        player.do(*action)
    assert player.masked("look")


def test_attributes(play):
    player = play(level(), MONK)
    assert player.believes("self", "skilled") is None
    player.do("attributes")
    assert player.believes("self", "skilled") == 1


def test_equipment(play):
    player = play(level(), MONK)
    player.do("equipment")
    assert names(player, "item") == {"robe", "leather gloves"}
    assert (player.believes("robe", "worn"), player.believes("self", "pack_known")) == (1, None)


def test_seetrap(play):
    player = play(level('TRAP:"hole",(3,2)').replace("FLAGS:hardfloor\n", ""))
    assert player.masked("seetrap", "west")
    player.do("seetrap", "east")
    assert player.believes("east", "trap_leads_down") == 1


def test_whatis(play):
    player = play(level(monster("F", "lichen", mood="peaceful")))
    assert player.masked("whatis", "west")
    assert player.believes("east", "hostile")
    player.do("whatis", "east")
    assert player.believes("east", "friend")
    assert player.masked("fight")


def test_known(play):
    player = play(level(), WIZARD)
    player.do("known")
    assert "Discoveries" in player.said
    assert player.believes("self", "discoveries") > 0


def test_spells(play):
    player = play(level(), WIZARD)
    player.do("spells")
    assert "force bolt" in names(player, "spell")
    assert player.believes("force bolt", "attack") == 1


def test_overview(play):
    player = play(level())
    player.do("overview")
    assert round(10 * player.believes("level", "levels_noted")) == 1


def test_help(play):
    player = play(level())
    player.do("help")
    assert "List of game commands" in player.said
    assert player.believes("self", "help_topics") > 0.5


def test_conduct(play):
    player = play(level())
    player.do("conduct")
    kept = player.believes("self", "conducts")
    player.do("engrave")
    player.do("conduct")
    assert round(10 * (kept - player.believes("self", "conducts"))) == 1  # no longer illiterate


def test_history(play):
    assert play(level()).masked("history")
    player = play("NetHack")
    player.do("history")
    assert player.believes("self", "history_read") == 1


def test_probe_pre(play):
    player = play(level())
    assert player.masked("probe_pre", "downstairs")  # nothing about it is in doubt
    player.do("probe_pre", "unlock")
    assert player.believes("unlock", "ready") == 0
    player.do("inventory")
    assert player.masked("probe_pre")


def test_probe_all_pre(play):
    player = play(level())
    player.do("equipment")
    player.do("probe_all_pre", "unlock")
    assert round(3 * player.believes("unlock", "gaps")) == 2  # the club is held, but is no key, and there is no door
    player.do("inventory")
    assert player.masked("probe_all_pre")


def test_relation_between(play):
    assert play(level()).masked("relation_between")
    player = play(level("STAIR:(6,2),down"))
    player.do("relation_between", "stairs")
    assert (round(20 * player.believes("stairs", "distance")), player.believes("stairs", "adjacent")) == (4, 0)


def test_failure_reason(play):
    player = play(level("DOOR:locked,(4,2)", plan=TWO_ROOMS, start=(3, 2)))
    assert player.masked("failure_reason")
    player.do("open", "east")
    player.do("failure_reason")
    assert player.believes("self", "failure_foreseen") == 0  # every precondition had just been seen


def test_resolve_conflict(play):
    player = play(level(monster("F", "yellow mold", 6)), KNIGHT)
    assert player.masked("resolve_conflict")
    player.do("inventory")
    player.do("wait")
    sword = player.options("drop", "long sword")[0].first
    player.belief.tell(sword, "held", False, Source.MODEL, 0.95)
    player.episode.gate.update()
    assert player.belief.conflicts()
    player.do("resolve_conflict")
    assert not player.belief.conflicts()
    assert player.believes("long sword", "held") == 1


def test_fusion_summary(play):
    player = play(level())
    player.do("inventory")
    player.do("search", "at length")
    player.do("fusion_summary")
    assert 0.9 < player.believes("self", "coherence") < 1
