"""Where a points card may cut a slope.

A model can only estimate how many rows lie between two values. So where `min_cell_size` was given,
it stores round cuts that leave enough rows in every band, and a card chooses among those.
"""

from bisect import bisect
from collections.abc import Callable

import numpy as np

from collaboost._arrays import Floats
from collaboost._model.axes import IntervalAxis, KnotAxis
from collaboost._model.core import ModelCore, fine_bands_of
from collaboost._model.round_cuts import round_cuts_among
from collaboost._model.terms import Term


def offered_cuts(term: Term, model: ModelCore) -> dict[int, dict[float, float]]:
    """By feature with knots: its cuts, each with the step that it is a multiple of."""
    rough, found = fine_bands_of(model, term), {}
    assert rough.counts is not None
    for along, (axis, bands) in enumerate(zip(term.axes, rough.axes)):
        if isinstance(axis, KnotAxis) and isinstance(bands, IntervalAxis):
            feature = model.all_features[axis.feature]
            counts = np.moveaxis(rough.counts, along, 0).reshape(bands.n_cells, -1)
            shares = counts.sum(axis=1) / rough.counts.sum()
            steps = round_cuts_among(feature, bands.cuts, shares[: bands.n_values])
            allowed = model.info.get("band_cuts", {}).get(feature.name, steps)
            finest = min(steps.values(), default=1.0)
            found[axis.feature] = {cut: steps.get(cut, finest) for cut in allowed}
    return found


def wide_cuts(
    model: ModelCore, sizes_of: Callable[[IntervalAxis], Floats]
) -> dict[str, list[float]]:
    """By feature, the roundest cuts that leave a size of 1 between any two, and beside any jump.

    `sizes_of` gives the observations in an axis's cells, in multiples of the least.
    """
    found = {}
    for term in (term for term in model.terms if term.is_sloped and len(model.intercept) == 1):
        for index, steps in offered_cuts(term, model).items():
            if (feature := model.all_features[index]).name in found:
                continue
            axes = (a for t in model.terms for a in t.axes if a.feature == index)
            knots = [axis.knots for axis in axes if isinstance(axis, KnotAxis)]
            jumps = np.concatenate([own[1:][np.diff(own) == 0] for own in knots])
            cuts = np.union1d(list(steps), jumps)
            below = np.cumsum(sizes_of(IntervalAxis(index, cuts, feature.special))[: len(cuts) + 1])
            ends = sorted([0.0, *below[np.searchsorted(cuts, jumps)], below[-1]])
            kept = []
            for cut in sorted(steps, key=lambda cut: -steps[cut]):
                at = bisect(ends, size := below[np.searchsorted(cuts, cut)])
                if at < len(ends) and min(size - ends[at - 1], ends[at] - size) >= 1:
                    ends.insert(at, size)
                    kept.append(cut)
            found[feature.name] = sorted(kept)
    return found
