"""The six faults of the move from 211 bits to 145, each loadable as `env.class=tests.mahjong.faults:Name`."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pipeline.actions.layout import ActionSpec
from pipeline.actions.picks import TYPE
from pipeline.envs.loading import describe_environment
from pipeline.files import read_json, write_json
from pipeline.games.mahjong import Mahjong
from pipeline.games.mahjong.batch import MahjongBatch, as_picks
from pipeline.games.mahjong.invariants import special_flags
from pipeline.games.mahjong.layouts import CODECS, KONG_LAZY, KONG_RED, KONG_SKIN, Action
from pipeline.games.mahjong.state import AFTER_CLAIM, AFTER_DRAW
from pipeline.games.mahjong.tiles import KINDS, RED
from tests.mahjong.driving import in_play, reindex

NEW = CODECS[145]
OLD = CODECS[211]


class Planted(Mahjong):
    """Stands for an edit to the simulator, so it answers to the shipped baseline under its own class name."""

    batch_type = MahjongBatch

    def make(self, size, *, strict=False):
        return self.batch_type(self.settings, size)

    def under(self, old):
        return Mahjong(self.settings).under(old)

    @cached_property
    def mask_baseline(self):
        self._folder = TemporaryDirectory()
        path = Path(self._folder.name) / "baseline.json"
        baseline = read_json(Mahjong.mask_baseline)
        baseline["env"]["class"] = describe_environment(self)["class"]
        write_json(path, baseline)
        return path


def tile_of(game, kind):
    return RED if kind == KONG_RED else int(game["wild"])


class SpecialDiscardsBatch(MahjongBatch):
    """The old mask code survives in these stages, and the old handler plays such a discard as its kong."""

    stages = (AFTER_DRAW, AFTER_CLAIM)

    def leftovers(self):
        held = self.games["hands"][np.arange(self.size), self.games["actor"]] > 0
        return held & special_flags(self.games) & np.isin(self.games["stage"], self.stages)[:, None]

    def masks(self):
        masks = super().masks()
        masks[:, :KINDS] |= self.leftovers()
        return masks

    def accepts(self, row, point, atype):
        return super().accepts(row, point, atype) or (0 <= atype < KINDS and bool(self.leftovers()[row, atype]))

    def step(self, picks):
        picks = picks.copy()
        for row, tile in np.argwhere(self.leftovers() & (picks[:, :1, TYPE] == np.arange(KINDS))):
            kind = KONG_RED if tile == RED else KONG_LAZY if tile == self.games["wild"][row] else KONG_SKIN
            picks[row, 0, TYPE] = NEW.encode(kind, tile if kind == KONG_SKIN else 0)
        return super().step(picks)


class SpecialDiscards(Planted):
    batch_type = SpecialDiscardsBatch


class SpecialDiscardsAfterClaim(Planted):
    class batch_type(SpecialDiscardsBatch):
        stages = (AFTER_CLAIM,)


class KongRemovesTileZero(Planted):
    class batch_type(MahjongBatch):
        def step(self, picks):
            for row in np.flatnonzero(in_play(self)):
                game = self.games[row]
                (kind, parameter) = NEW.decode(picks[row, 0, TYPE])
                if kind in (KONG_RED, KONG_LAZY):
                    hand = game["hands"][game["actor"]]
                    if not hand[parameter]:
                        raise ValueError(f"tile {parameter} is not in the hand")
                    hand[parameter] -= 1
                    hand[tile_of(game, kind)] += 1  # so that it is still there after the kong
            reindex(self.games)
            return super().step(picks)


class ListsTileAsParameter(Planted):
    class batch_type(MahjongBatch):
        def legal_actions(self, row):
            return [
                Action(kind, tile_of(self.games[row], kind) if kind in (KONG_RED, KONG_LAZY) else parameter)
                for kind, parameter in super().legal_actions(row)
            ]


class StepsByOldRanges(Planted):
    class batch_type(MahjongBatch):
        def step(self, picks):
            indices = np.full(self.size, -1)
            for row in np.flatnonzero(in_play(self)):
                kind, parameter = OLD.decode(picks[row, 0, TYPE])
                indices[row] = NEW.encode(kind, 0 if kind in (KONG_RED, KONG_LAZY) else parameter)
            return super().step(as_picks(indices))


_SEGMENTS = list(NEW.layout.segments)
_SEGMENTS[KONG_LAZY], _SEGMENTS[KONG_SKIN] = _SEGMENTS[KONG_SKIN], _SEGMENTS[KONG_LAZY]
SKINS_FIRST = replace(NEW.layout, segments=tuple(_SEGMENTS))
ORDER = np.array([NEW.layout.index[name] for name in SKINS_FIRST.names])
"""The usual index of each action of `SKINS_FIRST`."""


def skins_first(spec, version):
    rows = tuple(spec.observations.type_rows[index] for index in ORDER)
    actions = ActionSpec(replace(SKINS_FIRST, version=version))
    return replace(spec, actions=actions, observations=replace(spec.observations, type_rows=rows))


def renumbered(picks, indices):
    picks = picks.copy()
    picks[..., TYPE] = np.where(picks[..., TYPE] < 0, picks[..., TYPE], indices[picks[..., TYPE]])
    return picks


class SkinsBeforeWild(Planted):
    """Skins at 108-141 and the wild at 142. It is consistent in itself, and keeps the size and the version."""

    version = NEW.layout.version

    def __init__(self, settings):
        super().__init__(settings)
        self.spec = skins_first(self.spec, self.version)

    def make(self, size, *, strict=False):
        batch = super().make(size)
        batch.spec = self.spec
        return batch

    class batch_type(MahjongBatch):
        def _timestep(self):
            timestep = super()._timestep()
            return replace(
                timestep, action_mask=replace(timestep.action_mask, legal=timestep.action_mask.legal[..., ORDER])
            )

        def step(self, picks):
            return super().step(renumbered(picks, ORDER))

        def expert(self, name, rows, rules):
            return renumbered(super().expert(name, rows, rules), ORDER.argsort())

        def accepts(self, row, point, atype):
            return super().accepts(row, point, ORDER[atype])

        def round_trip(self, row, atype):
            return int(ORDER.argsort()[super().round_trip(row, ORDER[atype])])
