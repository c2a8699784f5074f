"""The rules once more, slowly and plainly: lists of tile names, and wilds tried as every tile in turn."""

from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache, lru_cache
from itertools import combinations_with_replacement, product

HONOUR_CYCLE = ["east", "south", "west", "north", "green", "white"]
SUITED = [f"{rank}{suit}" for suit in "msp" for rank in range(1, 10)]
PLAYABLE = SUITED + HONOUR_CYCLE
EYES = {tile for tile in SUITED if tile[0] in "258"}
ORDER = {tile: place for place, tile in enumerate(PLAYABLE)}
FAMILY = {tile: tile[1] if tile in SUITED else tile for tile in PLAYABLE}
MEMBERS = {family: [tile for tile in PLAYABLE if FAMILY[tile] == family] for family in FAMILY.values()}
STRENGTH = {"PASS": 0, "CHOW": 1, "PONG": 2, "KONG_EXPOSED": 3, "WIN": 4}


def wild_and_skins(turned):
    turned = "north" if turned == "red" else turned
    cycle = HONOUR_CYCLE if turned in HONOUR_CYCLE else [tile for tile in SUITED if tile[1] == turned[1]]
    place = cycle.index(turned)
    return cycle[(place + 1) % len(cycle)], {turned, cycle[place - 1]}


@cache
def run_from(tile, offset=0):
    """The run that starts `offset` ranks below a tile, or None."""
    if tile not in SUITED or not 1 <= int(tile[0]) - offset <= 7:
        return None
    return tuple(f"{int(tile[0]) - offset + step}{tile[1]}" for step in range(3))


def without(tiles, taken):
    rest = list(tiles)
    for tile in taken or [None]:
        if tile not in rest:
            return None
        rest.remove(tile)
    return tuple(rest)


@lru_cache(maxsize=2**18)
def arrangements(tiles):
    """Each (pair, whether there is a run) with which sorted tiles split into sets and at most one pair."""
    if not tiles:
        return {(None, False)}
    first = tiles[0]
    found = set()
    if (rest := without(tiles, [first] * 3)) is not None:
        found |= arrangements(rest)
    if (rest := without(tiles, run_from(first))) is not None:
        found |= {(pair, True) for pair, _ in arrangements(rest)}
    if len(tiles) % 3 == 2 and (rest := without(tiles, [first] * 2)) is not None:
        found |= {(first, runs) for _, runs in arrangements(rest)}
    return found


def substitutions(kept, count):
    """Every choice of `count` tiles, but for those that leave two suits or honours with tiles over."""
    may_need_no_shape = EYES.issuperset(kept) or set(kept).issubset(HONOUR_CYCLE)
    held = [FAMILY[tile] for tile in kept]
    for families in combinations_with_replacement(MEMBERS, count):
        sizes = Counter([*held, *families]).values()
        if may_need_no_shape or sum(size % 3 > 0 for size in sizes) == 1:
            yield from product(*(MEMBERS[family] for family in families))


@lru_cache(maxsize=2**12)
def readings(hand, melded, wild, most_wilds, occasions):
    """Each (big hands, hard) that a sorted hand can be read as. No big hands means a small win."""
    naturals = [tile for tile in hand if tile != wild]
    wilds = hand.count(wild)
    found = set()
    for standing_in in range(min(wilds, max(most_wilds, 1)) + 1):
        kept = [*naturals, *[wild] * (wilds - standing_in)]
        for stand_ins in substitutions(kept, standing_in):
            if wild in stand_ins:
                continue
            tiles = tuple(sorted([*kept, *stand_ins], key=ORDER.get))
            everything = set(tiles).union(*melded)
            shapeless = {"all_honours"} if everything.issubset(HONOUR_CYCLE) else set()
            shapeless |= {"all_258"} if everything <= EYES else set()
            may_be_big = standing_in <= most_wilds
            hard = standing_in == 0
            if shapeless and may_be_big:
                found.add((frozenset(shapeless) | occasions, hard))
            for pair, runs in arrangements(tiles):
                big = set(shapeless)
                if not runs and all(len(set(meld)) == 1 for meld in melded):
                    big.add("all_triplets")
                if everything.issubset(SUITED) and len({tile[1] for tile in everything}) == 1:
                    big.add("one_suit")
                if may_be_big and (big or (occasions and pair in EYES)):
                    found.add((frozenset(big) | occasions, hard))
                if pair in EYES and wilds <= 1:
                    found.add((frozenset(), hard))
    return found


@dataclass
class Meld:
    kind: str
    tiles: tuple
    source: int


@dataclass
class Player:
    hand: list
    melds: list = field(default_factory=list)
    singles: list = field(default_factory=list)

    @property
    def claimed(self):
        return [meld for meld in self.melds if meld.kind != "KONG_CONCEALED"]


class Table:
    """`stage` is drew, claimed, discard, kong or over. `waiting` maps each seat yet to answer to its claims."""

    def __init__(self, wall, dealer, rules, *, exclusive=True):
        self.rules = rules
        self.dealer = dealer
        self.exclusive = exclusive
        self.players = [Player(list(wall[(seat - dealer) % 4 * 13 :][:13])) for seat in range(4)]
        self.players[dealer].hand.append(wall[52])
        self.wild, self.skins = wild_and_skins(wall[53])
        self.wall = list(wall[54:])
        self.stage = "drew"
        self.turn = dealer
        self.actor = dealer
        self.tile = wall[52]
        self.replacement = False
        self.waiting = {}
        self.answers = []
        self.payments = [0] * 4

    @property
    def left(self):
        return len(self.wall) - self.rules.wall_reserve

    def is_special(self, tile):
        return tile in ("red", self.wild, *self.skins)

    def multiplier(self, seat):
        player = self.players[seat]
        claims = sum(meld.kind in ("CHOW", "PONG") for meld in player.melds)
        wilds = player.singles.count(self.wild)
        doubles = (claims if self.rules.every_claim_doubles else min(claims, 1)) + len(player.singles) - wilds
        return 2**doubles * 4 ** (len(player.melds) - claims + wilds)

    def readings(self, seat, extra):
        player = self.players[seat]
        hand = tuple(sorted(player.hand + extra))
        if not player.claimed or "red" in hand or self.skins.intersection(hand):
            return set()
        occasions = {
            "fully_claimed": self.stage == "discard" and len(player.claimed) == 4,
            "kong_bloom": self.stage == "drew" and self.replacement,
            "sea_floor": self.stage == "drew" and self.left < 4,
            "robbed_kong": self.stage == "kong",
        }
        now = frozenset(name for name, holds in occasions.items() if holds)
        return readings(hand, tuple(meld.tiles for meld in player.melds), self.wild, self.rules.big_win_wilds, now)

    def uncapped(self, winner, big, hard):
        owed = {}
        for loser in {0, 1, 2, 3} - {winner}:
            points = (10 * len(big) or 1) * self.multiplier(winner) * self.multiplier(loser) * (2 if hard else 1)
            self_drawn = self.stage == "drew" and "kong_bloom" not in big
            if self_drawn or (self.stage == "discard" and loser == self.turn):
                points *= Fraction(3, 2) if big else 2
            if not big and self.dealer in (winner, loser):
                points *= 2
            owed[loser] = int(points)
        return owed

    def best_win(self, seat):
        """(big hands, hard), or None."""
        valid = [
            (big, hard)
            for big, hard in self.readings(seat, [] if self.stage == "drew" else [self.tile])
            if big or min(self.uncapped(seat, big, hard).values()) >= self.rules.minimum_payment
        ]

        def worth(reading):
            return sum(self.uncapped(seat, *reading).values()), len(reading[0]), "one_suit" in reading[0]

        return max(valid, key=worth, default=None)

    def is_ready(self, seat):
        hand = self.players[seat].hand
        return any(self.readings(seat, [tile]) for tile in PLAYABLE if hand.count(tile) < 4)

    def settle(self, winner):
        big, hard = self.best_win(winner)
        owed = self.uncapped(winner, big, hard)
        claimed = self.players[winner].claimed
        liable = None
        if self.stage == "kong" or ("fully_claimed" in big and not self.is_ready(self.turn)):
            liable = self.turn
        elif "one_suit" in big and len(claimed) >= 3:
            liable = claimed[2].source
        all_capped = all(points >= self.rules.payment_cap for points in owed.values())
        for loser, points in owed.items():
            paid = self.rules.all_capped_payment if all_capped else min(points, self.rules.payment_cap)
            self.payments[loser if liable is None else liable] -= paid
            self.payments[winner] += paid
        self.stage = "over"

    def single_kong(self, tile):
        kind = "KONG_RED" if tile == "red" else "KONG_LAZY" if tile == self.wild else "KONG_SKIN"
        return kind if self.exclusive and kind != "KONG_SKIN" else f"{kind}:{tile}"

    def legal(self):
        if self.stage == "over":
            return set()
        if self.stage in ("discard", "kong"):
            return self.waiting[self.actor] | {"PASS"}
        player = self.players[self.actor]
        actions = {"WIN"} if self.stage == "drew" and self.best_win(self.actor) else set()
        for tile, count in Counter(player.hand).items():
            if not self.is_special(tile) or not self.exclusive:
                actions.add(f"DISCARD:{tile}")
            if self.is_special(tile):
                actions.add(self.single_kong(tile))
            elif count == 4:
                actions.add(f"KONG_CONCEALED:{tile}")
            elif any(meld.tiles == (tile,) * 3 for meld in player.melds):
                actions.add(f"KONG_SUPPLEMENT:{tile}")
        return actions

    def claims(self, seat):
        hand = self.players[seat].hand
        found = {"WIN"} if self.best_win(seat) else set()
        if self.stage == "discard":
            found |= {name for name, count in (("PONG", 2), ("KONG_EXPOSED", 3)) if hand.count(self.tile) >= count}
            for offset, place in enumerate(("low", "middle", "high")):
                run = run_from(self.tile, offset)
                held = run and without([*hand, self.tile], run) is not None
                if held and seat == (self.turn + 1) % 4 and not any(map(self.is_special, run)):
                    found.add(f"CHOW:{place}")
        return found

    def draw(self, seat, *, replacement):
        if self.left == 0:
            self.stage = "over"
            return
        self.tile = self.wall.pop(-1 if replacement else 0)
        self.players[seat].hand.append(self.tile)
        self.stage = "drew"
        self.turn = seat
        self.actor = seat
        self.replacement = replacement

    def play(self, action):
        kind, _, tile = action.partition(":")
        tile = {"KONG_RED": "red", "KONG_LAZY": self.wild}.get(kind, tile)
        player = self.players[self.actor]
        if kind == "WIN":
            self.settle(self.actor)
        elif self.stage in ("discard", "kong"):
            del self.waiting[self.actor]
            self.answers.append((self.actor, action))
            self.go_round()
        elif self.is_special(tile):
            player.hand.remove(tile)
            player.singles.append(tile)
            self.draw(self.actor, replacement=True)
        elif kind == "KONG_CONCEALED":
            player.hand = list(without(player.hand, [tile] * 4))
            player.melds.append(Meld(kind, (tile,) * 4, self.actor))
            self.draw(self.actor, replacement=True)
        else:
            player.hand.remove(tile)
            self.stage = "discard" if kind == "DISCARD" else "kong"
            self.tile = tile
            self.answers = []
            others = [(self.turn + step) % 4 for step in (1, 2, 3)] if self.left else []
            self.waiting = {seat: claims for seat in others if (claims := self.claims(seat))}
            self.go_round()

    def go_round(self):
        def strength(action):
            return STRENGTH[action.partition(":")[0]]

        seat, action = max([(None, "PASS"), *self.answers], key=lambda answer: strength(answer[1]))
        rivals = {other: max(map(strength, claims)) for other, claims in self.waiting.items()}
        if rivals and max(rivals.values()) > strength(action):
            self.actor = max(rivals, key=rivals.get)
        elif action != "PASS":
            self.claim(seat, action)
        elif self.stage == "kong":
            pong = next(meld for meld in self.players[self.turn].melds if meld.tiles == (self.tile,) * 3)
            pong.kind = "KONG_SUPPLEMENT"
            pong.tiles = (self.tile,) * 4
            self.draw(self.turn, replacement=True)
        else:
            self.draw((self.turn + 1) % 4, replacement=False)

    def claim(self, seat, action):
        kind, _, place = action.partition(":")
        tiles = (self.tile,) * (3 if kind == "PONG" else 4)
        if kind == "CHOW":
            tiles = run_from(self.tile, ("low", "middle", "high").index(place))
        player = self.players[seat]
        player.hand = list(without([*player.hand, self.tile], tiles))
        player.melds.append(Meld(kind, tiles, self.turn))
        self.stage = "claimed"
        self.turn = seat
        self.actor = seat
        if kind == "KONG_EXPOSED":
            self.draw(seat, replacement=True)
