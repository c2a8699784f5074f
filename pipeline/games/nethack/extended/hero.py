"""A hero who also remembers corpses, engravings, illness and the levels behind it."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from nle import nethack
from scipy import ndimage

from pipeline.belief.atoms import Belief
from pipeline.games.nethack import sight
from pipeline.games.nethack.extended.monsters import species
from pipeline.games.nethack.extended.pack import ExtendedPack, gear_glyphs
from pipeline.games.nethack.extended.pursuit import Pursuer
from pipeline.games.nethack.glyphs import Occupant, Terrain, Thing
from pipeline.games.nethack.hero import Hero
from pipeline.games.nethack.items import Sort
from pipeline.games.nethack.level_map import NOWHERE, SHIFTS, WIDTH, Place, cell_at
from pipeline.games.nethack.terminal import Reply, Terminal

FRESH_FOR = 40
"""The turns for which a corpse is safe to eat."""
WARD_TRUSTED_FOR = 40
"""The turns after which an engraving in the dust should be read again."""
FAR_STRONGER = 5
"""A monster whose difficulty exceeds the hero's experience level by so much cannot be fought by hand."""
PURSUER_REMEMBERED_FOR = 4
"""The turns for which such a monster is feared after it has gone out of sight."""
POISON_RESISTANT_FROM = {"bar": 1, "hea": 1, "mon": 3}
"""The experience level, by role."""
_ENGRAVING = re.compile(r'You (?:read|feel the words): "(.*?)"')
_DEATH = re.compile(r"You kill |is killed")
_HIT = re.compile(r" (?:hits|bites|stings|kicks|butts)!")


@dataclass
class LevelNotes:
    """What is remembered of a level beside its map. `corpses` holds the turn of each death and the corpse's glyph."""

    corpses: dict[int, tuple[int, int]] = field(default_factory=dict)
    entrance: int = NOWHERE
    turns: int = 0
    overview: dict[str, bool] = field(default_factory=dict)


class ExtendedHero(Hero):
    """The player in one episode, with the memory that the extended belief needs.

    `ward` says whether Elbereth, the word that scares monsters, is written underfoot. It is None while in doubt.
    After the game refuses an engraving, as on a fountain, none is tried before the turn `unwritable_until`.
    """

    pack: ExtendedPack
    pack_type = ExtendedPack

    def __init__(self, terminal: Terminal, belief: Belief, seed: int) -> None:
        self.ward: bool | None = False
        self.ward_read_at = 0
        self.unwritable_until = 0
        self.prayed_at = 0
        self.trainable = False
        self.feverish = False
        self.pursuer: Pursuer | None = None
        self._notes: dict[tuple[int, int], LevelNotes] = defaultdict(LevelNotes)
        self._glyphs_before = np.zeros(nethack.DUNGEON_SHAPE, np.int16)
        super().__init__(terminal, belief, seed)
        self.notes.overview = {"mines": False, "altar_noted": False, "shop_noted": False}
        belief.tell(0, "names_known", True)

    @property
    def turn(self) -> int:
        """The game's own clock."""
        return self.status(nethack.NLE_BL_TIME)

    @property
    def notes(self) -> LevelNotes:
        """Those of the level that the hero is on."""
        return self._notes[self._level]

    def thing_of(self, sort: Sort) -> Thing:
        return Thing.USEFUL if sort.name == "gold piece" or self.pack.wants(sort) else sort.thing

    def alarmed(self) -> bool:
        return super().alarmed() or self.pursuer is not None

    def look_around(self) -> None:
        """The pursuer is the nearest hostile monster, if it is far stronger than the hero and within a ray's range."""
        super().look_around()
        cell, distance, *_ = self.ways[Place.MONSTER].item()
        if cell != NOWHERE and distance <= sight.RANGE and self.is_deadly(cell):
            self.pursuer = Pursuer(cell, self.cells["glyph"].item(cell), self.turn)
        elif self.pursuer and self.turn - self.pursuer.turn > PURSUER_REMEMBERED_FOR:
            self.pursuer = None

    def is_deadly(self, cell: int) -> bool:
        """Whether the monster on a cell is far stronger than the hero."""
        difficulty = species()["difficulty"][self.cells["glyph"][cell]]
        return bool(difficulty >= self.status(nethack.NLE_BL_XP) + FAR_STRONGER)

    def meal(self) -> int:
        """The nearest cell with a corpse that is safe to eat, and will still be on arrival. Or NOWHERE."""
        corpses = self.notes.corpses
        resistant = self.status(nethack.NLE_BL_XP) >= POISON_RESISTANT_FROM.get(self.role, np.inf)
        meals = []
        for cell, (died, glyph) in list(corpses.items()):
            distance = self.cells["distance"][cell]
            gone = self.cells["thing"][cell] == Thing.NONE and not self.cells["occupant"][cell]
            if gone or self.turn - died > FRESH_FOR:
                del corpses[cell]
            elif 0 <= distance <= FRESH_FOR - (self.turn - died) and (resistant or not species()["poisonous"][glyph]):
                meals.append((distance, cell))
        return min(meals)[1] if meals else NOWHERE

    def _first_meanings(self) -> np.ndarray:
        table = super()._first_meanings()
        table["thing"][gear_glyphs()] = Thing.USEFUL
        return table

    def _take_in(self, reply: Reply) -> None:
        level = self._level
        super()._take_in(reply)
        text = reply.text
        self.notes.turns += reply.turns
        if self.pursuer and _DEATH.search(text):
            self.pursuer = None
            self.look_around()
        if level == self._level and _DEATH.search(text):
            self._note_corpses()
        self._glyphs_before[:] = self.terminal.glyphs
        if self.ward and (self.turn - self.ward_read_at > WARD_TRUSTED_FOR or _HIT.search(text)):
            self.ward = None
        elif self.ward is None and _HIT.search(text):
            self.ward = False
        if written := _ENGRAVING.search(text):
            self.ward = written[1].lower() == "elbereth"
            self.ward_read_at = self.turn
        self.trainable |= "more confident in your" in text or "could be more dangerous" in text
        self.feverish = (self.feverish or "feel feverish" in text) and "feel purified" not in text

    def _note_corpses(self) -> None:
        """A corpse is fresh if it lies where a monster of its species just stood. A zombie's is old from the start."""
        glyphs = self.terminal.glyphs
        before = self._glyphs_before
        was_monster = before < nethack.GLYPH_PET_OFF
        for y, x in np.argwhere(was_monster & (glyphs == before + nethack.GLYPH_BODY_OFF)).tolist():
            if species()["edible"][glyphs[y, x]]:
                self.notes.corpses[cell_at(x, y)] = (self.turn, int(glyphs[y, x]))

    def _enter(self, level: tuple[int, int]) -> None:
        super()._enter(level)
        self.pursuer = None

    def _arrive(self) -> None:
        super()._arrive()
        if self.notes.entrance == NOWHERE:
            self.notes.entrance = self.at
        self.ward = False
        self.unwritable_until = 0

    def _read(self, text: str, lines: list[str]) -> None:
        super()._read(text, lines)
        if "Welcome" in text and self.deeds["in_shop"]:
            self._ignore_shop()

    def _ignore_shop(self) -> None:
        """Wares cost money, and some are mimics. So nothing in the room beside the hero is worth walking to."""
        cells = self.cells.reshape(-1, WIDTH)
        rooms, _ = ndimage.label(cells["terrain"] == Terrain.FLOOR)
        y, x = divmod(self.at, WIDTH)
        shop = np.isin(rooms, rooms[y - 1 : y + 2, x - 1 : x + 2]) & (rooms > 0)
        cells["shunned"][shop] = cells["visited"][shop] = cells["near"][shop] = True

    def hostiles(self) -> np.ndarray:
        """bool [8]: the directions in which a hostile monster is adjacent."""
        return self.cells["occupant"][self.at + SHIFTS] >= Occupant.HOSTILE
