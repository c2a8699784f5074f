"""How near a hand is to the ordinary winning shape, a small win: four sets, and a pair of 2s, 5s or 8s.

A group is one suit, or the honours. The four groups share out the sets and the pair in every way.
A fit is one integer: how many held tiles fit a shape, above the set of tiles that would add one.
Here it has 32 bits, so that `Fits` take two vector registers. That leaves `RANKS` bits each for three groups.
"""

from typing import NamedTuple

import numpy as np

from pipeline.games.mahjong.compiled import inner
from pipeline.games.mahjong.lanes import LANES, Lanes, largest, mirrored, read_narrow, shifted, union, write
from pipeline.games.mahjong.state import SETS
from pipeline.games.mahjong.tables import BARE, FITTING, WITH_EYES
from pipeline.games.mahjong.tiles import RANKS

COUNT_SHIFT = 3 * RANKS
HELPING = (1 << COUNT_SHIFT) - 1
"""The bits of a fit that are tiles."""
NO_SHARE = -16 << COUNT_SHIFT
"""The fit to a negative number of sets. Whatever is added to it, it stays below every real fit."""

BARE_FITS, EYE_FITS = range(2)
FITS = (2, LANES)
"""The shape of `Fits` in memory, as int32."""


class Fits(NamedTuple):
    """The best fit of some groups to a number of sets, one number a lane: without a pair, and with a 2/5/8 pair."""

    bare: Lanes
    with_eyes: Lanes


class WholeFit(NamedTuple):
    """How many tiles of a hand fit, and the tiles that would add one: in one part of it, and in the rest."""

    fitting: int
    own: int
    others: int


@inner
def _fit(reach: Lanes) -> Lanes:
    return reach >> RANKS << COUNT_SHIFT | reach & FITTING - 1


@inner
def group_fits(reach: np.ndarray) -> Fits:
    """The fits in a row of `reach`. Lanes above `SETS` hold other targets, which `by_sets_left` rules out."""
    return Fits(_fit(read_narrow(reach, BARE)), _fit(read_narrow(reach, WITH_EYES)))


@inner
def read_fits(stored: np.ndarray) -> Fits:
    """From an array of the shape `FITS`."""
    return Fits(read_narrow(stored[BARE_FITS], 0), read_narrow(stored[EYE_FITS], 0))


@inner
def write_fits(stored: np.ndarray, fits: Fits) -> None:
    """To an array of the shape `FITS`."""
    write(stored[BARE_FITS], fits.bare)
    write(stored[EYE_FITS], fits.with_eyes)


@inner
def _ties(fits: Lanes, best: Lanes) -> Lanes:
    """Where a fit holds as many tiles as `best`."""
    return fits >= best & ~HELPING


@inner
def _make_room(fits: Lanes) -> Lanes:
    return fits & ~HELPING | (fits & HELPING) << RANKS


@inner
def _one_set_fewer(fits: Fits) -> Fits:
    """In each lane, the fits to one set fewer than the lane's."""
    return Fits(shifted(fits.bare, NO_SHARE), shifted(fits.with_eyes, NO_SHARE))


@inner
def merge(fits: Fits, addend: np.ndarray) -> Fits:
    """Add one group's stored fits. Its tiles take the lowest `RANKS` bits, and those of `fits` move up.

    The first pass finds the most tiles that fit, and the second gathers the useful tiles of every way that ties.
    """
    fits = Fits(_make_room(fits.bare), _make_room(fits.with_eyes))
    bare, with_eyes = fits
    kept = fits
    for given in range(SETS + 1):
        bare = max(bare, kept.bare + addend[BARE_FITS, given])
        with_eyes = max(with_eyes, max(kept.with_eyes + addend[BARE_FITS, given], kept.bare + addend[EYE_FITS, given]))
        kept = _one_set_fewer(kept)
    best = Fits(bare, with_eyes)
    kept = fits
    for given in range(SETS + 1):
        no_pair = kept.bare + addend[BARE_FITS, given]
        bare |= no_pair & _ties(no_pair, best.bare)
        for with_pair in (kept.with_eyes + addend[BARE_FITS, given], kept.bare + addend[EYE_FITS, given]):
            with_eyes |= with_pair & _ties(with_pair, best.with_eyes)
        kept = _one_set_fewer(kept)
    return Fits(bare, with_eyes)


@inner
def by_sets_left(fits: Fits, sets: int) -> Fits:
    """The same fits, each in the lane of the number of sets that it leaves to be made."""
    return Fits(mirrored(fits.bare, sets, NO_SHARE), mirrored(fits.with_eyes, sets, NO_SHARE))


@inner
def whole_fit(own: Fits, others: Fits) -> WholeFit:
    """A hand's fit to a small win, from one part's fits and those of the rest `by_sets_left`."""
    pair_elsewhere = (own.bare & ~HELPING) + others.with_eyes
    pair_here = (own.with_eyes & ~HELPING) + others.bare
    best = largest(max(pair_elsewhere, pair_here))
    elsewhere = _ties(pair_elsewhere, best)
    here = _ties(pair_here, best)
    return WholeFit(
        fitting=best >> COUNT_SHIFT,
        own=union(own.bare & elsewhere | own.with_eyes & here) & HELPING,
        others=union(pair_elsewhere & elsewhere | pair_here & here) & HELPING,
    )
