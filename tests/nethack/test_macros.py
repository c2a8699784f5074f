"""Each macro in the real game: its effect, and a state where it is masked."""

from tests.nethack.levels import HEALER, KNIGHT, MONK, ROGUE, TWO_ROOMS, WIZARD, enter_shop, level, monster, thing

BOX = "CONTAINER:('(',\"ice box\"),not_trapped,(5,2) { OBJECT:('%',\"pear\")\nOBJECT:(')',\"mace\") }"


def test_combat_sequence(play):
    player = play(level(monster("F", "lichen", 4)))
    player.do("inventory")
    player.do("wield", "sling")
    assert player.masked("combat_sequence")
    player.do("move", "east")
    player.do("combat_sequence")
    assert "club (weapon in hand)" in player.pack
    assert "You kill the lichen" in player.said


def test_explore_room(play):
    player = play(level("DOOR:closed,(4,2)", "STAIR:(7,1),down", plan=TWO_ROOMS))
    assert player.until(lambda: player.shown(5, -1) == ">", "explore_room", tries=8)
    assert play(level(monster("F", "lichen"))).masked("explore_room")


def test_explore_room_finds_a_hidden_door(play):
    player = play(level("STAIR:(7,1),down", plan=[row.replace("+", "S") for row in TWO_ROOMS]), MONK)
    assert player.until(lambda: player.shown(2) != "|", "explore_room")


def test_a_walk_breaks_off_when_a_monster_is_adjacent(play):
    player = play(level("STAIR:(7,2),down", monster("F", "lichen", 5, 1), start=(1, 2)))
    player.do("travel_stairs")
    assert (player.position[0], player.status("DEPTH")) == (3, 1)


def test_inventory_manage(play):
    player = play(level(thing("[", "plate mail"), thing("[", "splint mail"), thing("[", "chain mail")))
    player.do("inventory")
    assert player.masked("inventory_manage")
    player.do("pickup")
    assert player.status("CAP") > 0
    player.do("inventory_manage")
    assert player.status("CAP") == 0
    assert "mail" not in player.pack
    assert "club (weapon in hand)" in player.pack


def test_loot_container(play):
    player = play(level(BOX))
    player.do("loot_container")
    assert ("pear" in player.pack, "mace" in player.pack) == (True, True)
    assert player.believes("pear", "held") == 1
    assert player.masked("loot_container")


def test_recover_hp(play):
    player = play(level('TRAP:"spiked pit",(3,2)'), HEALER)
    player.do("inventory")
    assert player.masked("recover_hp")
    player.do("move", "east")
    wounded = player.status("HP")
    assert player.until(lambda: player.status("HP") > wounded, "recover_hp")


def test_recover_hp_prays_when_weak_from_hunger(play):
    player = play(level(), MONK)
    assert player.until(lambda: player.believes("self", "weak"), "search", "at length", tries=120)
    player.do("recover_hp")
    assert "You begin praying" in player.said
    assert player.believes("self", "weak") == 0


def test_travel_stairs(play):
    assert play(level()).masked("travel_stairs")
    player = play(level("STAIR:(6,3),down"))
    player.do("overview")
    assert player.do("travel_stairs").duration[0] == 5
    assert player.status("DEPTH") == 2
    assert player.believes("level", "levels_noted") is None


def test_untrap_path(play):
    player = play(level('TRAP:"hole",(4,2)').replace("FLAGS:hardfloor\n", ""), KNIGHT)
    assert player.masked("untrap_path")
    player.do("move", "east")
    player.do("untrap_path")
    assert "That is a hole" in player.said
    assert (player.position[0], player.status("DEPTH")) == (3, 1)


def test_equip_fight(play):
    player = play(level(thing("[", "fedora"), thing(")", "long sword")), ROGUE)
    player.do("inventory")
    assert player.masked("equip_fight")
    player.do("pickup")
    player.do("equip_fight")
    assert all(words in player.pack for words in ("fedora (being worn)", "long sword (weapon in", "in other hand"))


def test_sacrifice_ritual(play):
    altar = "ALTAR:(6,2),neutral,altar"
    assert play(level(altar)).masked("sacrifice_ritual")
    player = play(level(altar, 'OBJECT:(\'%\',"corpse"),(4,2),montype:"jackal"'))
    player.do("inventory")
    player.do("sacrifice_ritual")
    assert "Your sacrifice is consumed" in player.said
    assert "corpse" not in player.pack


def test_shop_trade(play):
    player = enter_shop(play)
    gold = player.status("GOLD")
    before = player.pack
    player.do("shop_trade")
    assert "You bought" in player.said
    assert player.status("GOLD") < gold
    assert player.pack != before
    assert "unpaid" not in player.pack


def test_spell_combo(play):
    player = play(level(monster("F", "yellow mold", 4)), WIZARD)
    player.do("spells")
    power = player.status("ENE")
    player.do("spell_combo")
    assert "spell" in player.said
    assert player.status("ENE") < power
    assert player.masked("spell_combo")


def test_door_passage(play):
    for character, sign in ((ROGUE, "You succeed in picking the lock"), (MONK, "As you kick the door")):
        player = play(level("DOOR:locked,(4,2)", plan=TWO_ROOMS, start=(3, 2)), character)
        said = ""
        player.do("inventory")
        assert player.masked("door_passage")
        player.do("open", "east")
        while not player.masked("door_passage"):
            player.do("door_passage")
            said += player.said
        assert sign in said
        assert player.position == (1, 0)
