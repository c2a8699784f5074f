from tests.nethack.levels import HEALER, level

PLAN = ["-----------", "|...|.....|", "|...+.....|", "|...|.....|", "-----------"]


def enter_shop(play):
    """A healer, who starts out rich, standing on the first ware."""
    player = play(level("DOOR:open,(4,2)", 'REGION:(5,1,9,3),lit,"food shop"', plan=PLAN, start=(3, 2)), HEALER)
    player.do("inventory")
    assert player.masked("shop_trade")
    for _ in range(12):
        if player.believes("here", "affordable"):
            return player
        player.do(*(["wait"] if player.masked("move", "east") else ["move", "east"]))
    raise AssertionError("\n".join(player.hero.terminal.screen()))
