"""Writes the atoms that the extended hypergraph adds."""

import numpy as np
from nle import nethack

from pipeline.belief.tables import Source
from pipeline.games.nethack import sight
from pipeline.games.nethack.extended.crossing import Stance, shore
from pipeline.games.nethack.extended.hero import ExtendedHero
from pipeline.games.nethack.extended.monsters import species
from pipeline.games.nethack.extended.pack import PLENTY
from pipeline.games.nethack.extended.pursuit import ESCAPE, refuge, see_escapes
from pipeline.games.nethack.glyphs import Terrain
from pipeline.games.nethack.level_map import DIRECTIONS, NOWHERE, SHIFTS, Place

PLACES = ("item", "monster", "meal", "way_up", "shore")
_POINTED_TO = PLACES[2:]
"""The base hypergraph has directions point to the first two."""
LEAD = 2
"""The hero is `seasoned` with so many experience levels more than its depth."""
IMPATIENCE = 1_000
"""For each so many turns on a level it needs one level less, since waiting uses up its food."""
FAR_DOWN = 2
"""It is `too_deep` with a depth of so much more than its experience level."""
TURNS_TO_DIE = 3
"""It is `endangered` if the monsters beside it could take all of its hit points in so many turns."""
BLOCKED = 3
"""It is `obstructed` once it has waited so many turns for a monster to leave its way."""
CLEAN_ENGRAVING = 0.73
"""The chance that no letter of Elbereth is smudged in writing."""
LAST_RESORT_GAP = 500
"""The turns after one prayer from which a hero who is about to die may as well try another."""
_FAINTING = 4
_FATAL = nethack.BL_MASK_STONE | nethack.BL_MASK_SLIME | nethack.BL_MASK_FOODPOIS | nethack.BL_MASK_TERMILL


class Grounding:
    """Grounds one episode. `places` holds the cell of each of `PLACES` by its entity, or NOWHERE."""

    def __init__(self, hero: ExtendedHero) -> None:
        self.hero = hero
        self.belief = belief = hero.belief
        self.places = {belief.add("place", name.replace("_", " ")): NOWHERE for name in PLACES}
        for entity, name in zip(self.places, PLACES, strict=True):
            for other in PLACES:
                belief.tell(entity, other, name == other)
        self._columns: dict[tuple[str, ...], np.ndarray] = {}

    def write(self) -> None:
        """Tell the belief how things stand now."""
        hero = self.hero
        cut_off = hero.belief.value(hero.level, "liquid") and hero.ways["cell"][Place.STAIRS] == NOWHERE
        aim = shore(hero.cells) if cut_off else Stance()
        self._write_places(aim)
        self._write_directions(aim)
        self._write_pursuit()
        self._write_self()
        self._write_ward()
        self._write_level()

    def _see(self, entity: int, facts: dict[str, object]) -> None:
        """Each value is one number, or an array for as many entities from `entity` on."""
        names = tuple(facts)
        if names not in self._columns:
            self._columns[names] = np.array([self.belief.column(entity, name) for name in names])
        values = np.array(list(facts.values()), np.float32).reshape(len(names), -1)
        self.belief.see(entity, self._columns[names], np.ascontiguousarray(values.T))

    def _write_places(self, aim: Stance) -> None:
        hero = self.hero
        ways = hero.ways["cell"]
        upward = np.flatnonzero(hero.cells["terrain"] == Terrain.UP)
        way_up = upward[0] if len(upward) and hero.status(nethack.NLE_BL_DEPTH) > 1 else NOWHERE
        cells = np.array([ways[Place.ITEM], ways[Place.MONSTER], hero.meal(), way_up, aim.cell])
        distances = hero.cells["distance"][cells]
        reachable = (cells != NOWHERE) & (distances != NOWHERE)
        self.places = dict(zip(self.places, np.where(reachable, cells, NOWHERE).tolist(), strict=True))
        nearness = reachable / (1 + np.maximum(distances, 0) / 8)
        self._see(min(self.places), {"reachable": reachable, "reached": cells == hero.at, "nearness": nearness})

    def _write_directions(self, aim: Stance) -> None:
        hero = self.hero
        each = np.arange(len(DIRECTIONS))
        difficulty = species()["difficulty"][hero.cells["glyph"][hero.at + SHIFTS]] * hero.hostiles()
        targets = [sight.in_line(hero.cells, hero.at, shift) for shift in SHIFTS.tolist()]
        facts: dict[str, object] = {
            "difficulty": difficulty / 10,
            "strongest": (difficulty > 0) & (each == difficulty.argmax()),
            "target_deadly": [target != NOWHERE and hero.is_deadly(target) for target in targets],
            "crossing": (each == aim.direction) & (aim.cell == hero.at),
        }
        for name, cell in zip(_POINTED_TO, list(self.places.values())[-len(_POINTED_TO) :], strict=True):
            facts[f"toward_{name}"] = (each == hero.cells["heading"][cell]) & (cell != NOWHERE)
        self._see(hero.directions[0], facts)

    def _write_pursuit(self) -> None:
        hero = self.hero
        pursuer = hero.pursuer
        if pursuer is None:
            self._see(0, {"hunted": False, "pursuer_speed": 0, "pursuer_shoots": False})
            self._see(hero.directions[0], dict.fromkeys(ESCAPE, np.zeros(len(DIRECTIONS))))
            return
        kind = species()[pursuer.glyph]
        goal = hero.ways["cell"][Place.STAIRS]
        if goal == NOWHERE:
            goal = refuge(hero.cells, pursuer.cell, hero.notes.entrance)
        floating = bool(hero.status(sight.CONDITION) & sight.FLOATING)
        escapes = see_escapes(hero.cells, hero.at, pursuer.cell, kind["shoots"], goal, floating)
        self._see(0, {"hunted": True, "pursuer_speed": kind["speed"], "pursuer_shoots": kind["shoots"]})
        self._see(hero.directions[0], dict(zip(ESCAPE, escapes.T, strict=True)))

    def _write_self(self) -> None:
        hero = self.hero
        status = hero.terminal.last_status.tolist()
        health = status[nethack.NLE_BL_HP]
        most_health = status[nethack.NLE_BL_HPMAX]
        lead = status[nethack.NLE_BL_XP] - status[nethack.NLE_BL_DEPTH]
        beside = hero.at + SHIFTS[hero.hostiles()]
        foes = species()[hero.cells["glyph"][beside]]
        dying = self.belief.value(0, "critical") or status[sight.CONDITION] & _FATAL
        starving = status[nethack.NLE_BL_HUNGER] >= _FAINTING
        since_prayer = hero.turn - hero.prayed_at
        facts = {
            "for_score": hero.terminal.dungeon.task.goal == "score",
            "armour_class": status[nethack.NLE_BL_AC] / 10,
            "lead": lead / 10,
            "seasoned": lead >= LEAD - hero.notes.turns // IMPATIENCE,
            "too_deep": lead <= -FAR_DOWN,
            "endangered": health < 0.8 * most_health and health <= TURNS_TO_DIE * foes["harm"].sum(),
            "outmatched": any(map(hero.is_deadly, beside)),
            "exposed": foes["fearless"].any(),
            "obstructed": self.belief.value(0, "obstructed") or hero.blocked_for >= BLOCKED,
            "rested": health >= 0.95 * most_health,
            "ailing": hero.feverish or bool(status[sight.CONDITION] & _FATAL),
            "since_prayer": since_prayer / 2_000,
            "provisions": hero.pack.meals / PLENTY,
            "has_food": hero.pack.meals > 0,
            "trainable": hero.trainable,
            "in_trouble": bool(dying or hero.feverish or (self.belief.value(0, "weak") and not hero.pack.meals)),
            "prayer_safe": hero.turn >= hero.next_prayer
            or (bool(dying or starving) and since_prayer >= LAST_RESORT_GAP),
        }
        self._see(0, facts)

    def _write_ward(self) -> None:
        """An engraving that has not been read is probably whole. One who is blind cannot find out."""
        hero = self.hero
        belief = self.belief
        belief.tell(hero.here, "writable", hero.turn >= hero.unwritable_until)
        belief.forget(hero.here, "warded", "ward_known")
        if hero.ward is None:
            belief.tell(hero.here, "warded", True, Source.EFFECT, CLEAN_ENGRAVING)
        else:
            belief.tell(hero.here, "warded", hero.ward)
        if hero.ward is not None or belief.value(0, "blind"):
            belief.tell(hero.here, "ward_known", True)

    def _write_level(self) -> None:
        hero = self.hero
        notes = hero.notes
        if hero.cells["shunned"][hero.at]:
            self.belief.tell(hero.here, "stairs_down", False)
        self.belief.tell(hero.level, "time_spent", notes.turns / 5_000)
        if notes.overview:
            self._see(hero.level, {"charted": True, **notes.overview})
