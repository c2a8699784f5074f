"""Each execute action in the real game: its effect, and a state where it is masked."""

from tests.nethack.levels import (
    HEALER,
    KNIGHT,
    MONK,
    ROGUE,
    TOURIST,
    TWO_ROOMS,
    WIZARD,
    enter_shop,
    level,
    monster,
    thing,
)


def test_move(play):
    player = play(level(start=(1, 2)))
    assert player.masked("move", "west")
    player.do("move", "north-east")
    assert player.position == (1, -1)
    player.do("move", "east", "at length")
    assert player.position == (6, -1)


def test_fight(play):
    player = play(level(monster("F", "lichen"), monster("@", "watchman", 2, 1, "peaceful")))
    assert player.masked("fight", "north")
    assert player.masked("fight", "west")
    assert player.until(lambda: "You kill the lichen" in player.said, "fight", "east")
    assert player.masked("fight")


def test_a_peaceful_monster_is_not_hit_and_not_offered_again(play):
    player = play(level(monster("F", "lichen", mood="peaceful")))
    assert not player.works("fight", "east")
    assert player.masked("fight")
    assert player.shown(1) == "F"


def test_throw(play):
    player = play(level(thing("%", "pear"), monster("F", "yellow mold", 6)))
    assert player.masked("throw")
    for name in ("inventory", "pickup"):
        player.do(name)
    assert player.masked("throw", "pear", "north")
    assert player.works("throw", "pear", "east")
    assert "pear" not in player.pack
    assert player.masked("throw", "pear")


def test_fire(play):
    assert play(level(monster("F", "yellow mold", 6)), MONK).masked("fire")
    player = play(level(monster("F", "yellow mold", 6)), TOURIST)
    player.do("inventory")
    before = player.pack
    assert player.masked("fire", "north")
    assert player.works("fire", "east")
    assert "dart" in player.said
    assert player.pack != before


def test_zap(play):
    player = play(level(thing("/", "striking", extra="uncursed,1"), thing("!", "water", 5)))
    player.do("inventory")
    assert player.masked("zap")
    player.do("pickup")
    player.do("zap", "*wand", "east")
    assert "shatters" in player.said
    player.do("zap", "*wand", "east")
    assert "Nothing happens" in player.said
    assert player.masked("zap")


def test_cast(play):
    player = play(level(monster("F", "yellow mold", 4)), WIZARD)
    assert player.masked("cast")
    player.do("spells")
    power = player.status("ENE")
    assert player.works("cast", "force bolt", "east")
    assert player.status("ENE") < power
    assert not player.believes("force bolt", "affordable")
    assert player.masked("cast")


def test_open(play):
    player = play(level("DOOR:closed,(4,2)", plan=TWO_ROOMS))
    assert player.masked("open")
    player.do("move", "east")
    assert player.until(lambda: player.shown(2) != "+", "open", "east")
    assert "The door opens" in player.said


def test_a_door_found_locked_is_not_offered_to_open_again(play):
    player = play(level("DOOR:locked,(4,2)", plan=TWO_ROOMS, start=(3, 2)))
    assert not player.works("open", "east")
    assert player.masked("open")


def test_open_looks_into_a_container(play):
    player = play(level("CONTAINER:('(',\"ice box\"),not_trapped,(2,2) { OBJECT:('%',\"pear\") }"))
    assert player.works("open")
    assert "pear" in player.said


def test_close(play):
    player = play(level("DOOR:open,(4,2)", plan=TWO_ROOMS, start=(3, 2)))
    assert player.until(lambda: player.shown(1) == "+", "close", "east")
    assert player.masked("close")


def test_kick(play):
    player = play(level("DOOR:locked,(4,2)", plan=TWO_ROOMS, start=(3, 2)))
    assert player.masked("kick", "west")
    assert player.until(lambda: player.shown(1) != "+", "kick", "east")
    assert player.masked("kick")


def test_wield(play):
    player = play(level())
    assert player.masked("wield")
    player.do("inventory")
    assert player.masked("wield", "club")
    player.do("wield", "sling")
    assert "sling (weapon in hand)" in player.pack
    assert (player.masked("wield", "sling"), player.masked("wield", "club")) == (True, False)


def test_wear(play):
    player = play(level(thing("[", "fedora"), thing("[", "ring mail")))
    for name in ("inventory", "pickup"):
        player.do(name)
    assert "ring mail" in player.pack
    assert player.masked("wear", "ring mail")  # a suit is on already
    player.do("wear", "fedora")
    assert "fedora (being worn)" in player.pack


def test_takeoff(play):
    player = play(level())
    player.do("equipment")
    assert player.masked("takeoff", "club")
    assert player.works("takeoff", "leather armor")
    assert "being worn" not in player.pack
    assert player.masked("takeoff")


def test_cursed_armour_is_refused_once(play):
    player = play(level(thing("[", "fedora", extra="cursed")))
    for action in (["inventory"], ["pickup"], ["wear", "fedora"]):
        player.do(*action)
    assert not player.works("takeoff", "fedora")
    assert player.masked("takeoff", "fedora")


def test_drop(play):
    player = play(level())
    player.do("inventory")
    assert player.masked("drop", "leather armor")
    player.do("drop", "sling")
    assert "sling" not in player.pack
    assert player.masked("drop", "sling")


def test_pickup(play):
    player = play(level(thing("%", "pear", 3), thing(")", "mace", 3)))
    player.do("inventory")
    assert player.masked("pickup")
    player.do("move", "east")
    player.do("pickup")
    assert ("pear" in player.pack, "mace" in player.pack) == (True, False)
    player.do("pickup")
    assert "mace" in player.pack
    assert player.masked("pickup")


def test_eat(play):
    player = play(level(thing("%", "pear"), thing("%", "carrot", 3)))
    player.do("inventory")
    assert player.masked("eat")
    player.do("pickup")
    player.do("move", "east")
    player.do("eat", "pear")
    assert "pear" not in player.pack
    assert not player.masked("pickup")  # the carrot, about which the game asked first
    assert player.masked("eat")


def test_quaff(play):
    player = play(level(thing("!", "levitation")))
    player.do("inventory")
    assert player.masked("quaff")
    player.do("pickup")
    player.do("quaff")
    assert "Lev" in player.hero.terminal.screen()[-1]
    assert player.masked("quaff")


def test_read(play):
    player = play(level(thing("?", "enchant armor"), thing("?", "identify"), thing("!", "blindness", 3)))
    for name in ("inventory", "pickup"):
        player.do(name)
    armour = player.status("AC")
    while not player.masked("read"):
        player.do("read")
    assert player.status("AC") == armour - 1
    assert "scroll" not in player.pack


def test_the_blind_cannot_read(play):
    player = play(level(thing("!", "blindness"), thing("?", "light")))
    for name in ("inventory", "pickup", "pickup"):
        player.do(name)
    assert not player.masked("read")
    player.do("quaff")
    assert player.masked("read")


def test_apply(play):
    player = play(level(), HEALER)
    assert player.masked("apply")
    player.do("inventory")
    assert player.masked("apply", "scalpel")
    player.do("apply", "stethoscope")
    assert "Status of Agent" in player.said


def test_engrave(play):
    player = play(level())
    assert player.works("engrave")
    assert player.works("engrave")
    player.do("look")
    assert "written here in the dust" in player.said


def test_search(play):
    player = play(level(plan=[row.replace("+", "S") for row in TWO_ROOMS], start=(3, 2)))
    assert player.shown(1) == "|"
    assert player.do("search", "at length").duration[0] > 1
    assert player.until(lambda: player.shown(1) == "+", "search")


def test_wait(play):
    player = play(level())
    player.do("wait")
    assert (player.turn, player.position) == (2, (0, 0))


def test_downstairs_and_upstairs(play):
    player = play(level("STAIR:(3,2),down"))
    player.do("look")
    assert player.believes("here", "stairs_up")
    assert player.masked("upstairs")  # they lead out of the dungeon
    assert player.masked("downstairs")
    player.do("move", "east")
    player.do("downstairs")
    assert player.status("DEPTH") == 2
    assert player.masked("downstairs")
    player.do("upstairs")
    assert player.status("DEPTH") == 1


def test_swap_weapons(play):
    monk = play(level(), MONK)
    player = play(level())
    for anyone in (monk, player):
        anyone.do("inventory")
    assert monk.masked("swap_weapons")
    player.do("swap_weapons")
    assert "sling (weapon in hand)" in player.pack
    assert player.believes("sling", "wielded")


def test_twoweapon(play):
    knight = play(level(), KNIGHT)
    player = play(level(), ROGUE)
    for anyone in (knight, player):
        anyone.do("inventory")
    assert knight.masked("twoweapon")  # a shield is in the way
    player.do("twoweapon")
    assert "wielded in other hand" in player.pack


def test_pay(play):
    player = enter_shop(play)
    assert player.masked("pay")
    player.do("pickup")
    gold = player.status("GOLD")
    assert "unpaid" in player.pack
    assert player.works("pay")
    assert player.status("GOLD") < gold
    assert "unpaid" not in player.pack
    assert player.masked("pay")
