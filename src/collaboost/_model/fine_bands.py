"""A sloped term as many narrow bands, with an estimate of the training rows in each.

A model does not store where the rows lay between its knots. It does store each column's deciles,
and each knot's weight. The estimate is the most even spread of rows that agrees with both.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.feature import Feature
from collaboost._model.axes import Axis, IntervalAxis, KnotAxis
from collaboost._model.distributions import N_BANDS, Distribution
from collaboost._model.terms import Term, margin
from collaboost._newton import Derivatives, maximise

# Where the gaps between knots and deciles are cut. In the widest, rows may crowd against one end.
QUARTERS = np.arange(4) / 4
NEAR_AN_END = np.array([1 / 1024, 1 / 256, 1 / 64, 1 / 16, 1 / 8, 3 / 8])
N_WIDEST = 4
TAIL_POWER = 4
# The ridge keeps the solution finite where no spread can agree with all the sums.
RIDGE = 1e-7


def fine_bands(
    term: Term,
    features: Sequence[Feature],
    columns: Sequence[Distribution | None],
    cuts: Mapping[int, Floats],
) -> Term:
    """Every knot ends a band, as do any `cuts`, which are by feature. If the term has no counts,
    its cells are taken as equal."""
    axes: list[Axis] = list(term.axes)
    values, counts = term.values, term.counts_or_ones
    for along, axis in enumerate(term.axes):
        if not isinstance(axis, KnotAxis):
            continue
        feature = features[axis.feature]
        known = columns[axis.feature] if axis.feature < len(columns) else None
        edges = _edges(axis, feature, known, cuts.get(axis.feature, np.empty(0)))
        nearness, sharing = _between_knots(axis, feature, edges, margin(counts, along), known)
        axes[along] = IntervalAxis(axis.feature, edges[:-1], axis.special)
        values, counts = along_axis(nearness, values, along), along_axis(sharing, counts, along)
    return Term(tuple(axes), values, counts)


def along_axis(matrix: Floats, table: Floats, along: int) -> Floats:
    """The matrix times the table, along one of the table's dimensions."""
    return np.moveaxis(np.tensordot(matrix, table, (1, along)), 0, along)


def _edges(axis: KnotAxis, feature: Feature, known: Distribution | None, cuts: Floats) -> Floats:
    """The upper end of each band. The first band is the one point at the lowest of them."""
    ends = np.concatenate([axis.knots, known["cuts"] if known else (), feature.range or ()])
    ends = np.unique(ends[np.abs(ends) < 1e300])
    ends = np.union1d(ends, axis.knots)
    if ends[-1] == axis.knots[-2]:  # A jump at the very end needs a band above it.
        ends = np.append(ends, ends[-1] + max(1, abs(ends[-1])))
    starts, widths = ends[:-1, None], np.diff(ends)[:, None]
    widest = np.argsort(widths[:, 0], kind="stable")[-N_WIDEST:]
    crowded = starts[widest] + widths[widest] * np.append(NEAR_AN_END, 1 - NEAR_AN_END)
    inside = np.append(starts + widths * QUARTERS, crowded)
    if feature.has_whole_numbers:
        inside = np.floor(np.append(inside, ends - 1)).clip(ends[0])  # A heap gets its own band.
    return np.unique(np.concatenate([ends, inside, cuts]))


def _between_knots(
    axis: KnotAxis, feature: Feature, edges: Floats, at_knots: Floats, known: Distribution | None
) -> tuple[Floats, Floats]:
    """Two matrices of new cells × old: how near a band is to each knot, and what share of each
    knot's weight lies in it."""
    middles, sizes = edges[:-1] / 2 + edges[1:] / 2, np.diff(edges)
    if feature.has_whole_numbers:
        sizes = np.diff(np.floor(edges))
        middles = np.where(sizes > 0, np.floor(edges[:-1]) + (sizes + 1) / 2, middles)
    points = np.append(edges[0], middles)
    sizes = np.append(1 if feature.has_whole_numbers else sizes[0], sizes)
    even = np.maximum(sizes / sizes.sum(), 1e-12)

    n_knots, ordinary = axis.n_values, replace(axis, special=())
    one_knot_each = Term((ordinary,), np.eye(n_knots + 1, n_knots))
    near = one_knot_each.at([ordinary.locate(feature, points)])
    parts, sums = near, at_knots[:n_knots] / (at_knots[:n_knots].sum() or 1)
    if known and any(in_deciles := known["weights"][: len(known["cuts"]) + 1]):
        deciles = np.eye(len(in_deciles))[np.searchsorted(known["cuts"], edges)]
        shares = np.divide(in_deciles, sum(in_deciles))
        even = np.maximum(even * _thinning(points, np.array(known["cuts"]), shares), 1e-15)
        heaps = _heaps(shares)
        even = even * (deciles @ ((shares - heaps) / (even @ deciles).clip(1e-300)))
        tops = np.floor(known["cuts"]) if feature.has_whole_numbers else known["cuts"]
        np.add.at(even, np.searchsorted(edges, tops).clip(0, len(edges) - 1), heaps[:-1])
        even = np.maximum(even, 1e-15)
        parts, sums = np.hstack([parts, deciles]), np.append(sums, shares)
    held = near * (_most_even(even, parts, sums) + 1e-12 * even)[:, None]
    held[np.searchsorted(edges, axis.knots), np.arange(n_knots)] += 1e-200  # None may be empty.

    n_others = axis.n_cells - n_knots
    matrices = np.zeros((2, len(edges) + n_others, axis.n_cells))
    matrices[:, : len(edges), :n_knots] = near, held / held.sum(axis=0)
    matrices[:, len(edges) :, n_knots:] = np.eye(n_others)
    return matrices[0], matrices[1]


def _heaps(shares: Floats) -> Floats:
    """A decile ends as soon as it passes a tenth, so any more is on its last value: a heap, such
    as that of people who work 40 hours."""
    ends = shares.cumsum()
    passed = np.floor((ends - shares) * N_BANDS + 1 + 1e-6) / N_BANDS
    return np.append((ends - passed)[:-1].clip(0), 0)


def _thinning(points: Floats, cuts: Floats, shares: Floats) -> Floats:
    """A column's range ends at its rarest values, so rows thin out beyond the outer deciles.

    A tail starts at its neighbour's density, and falls as a power, which suits long ones too.
    """
    factors = np.ones(len(points))
    for sign, (end, inner) in ((-1, (0, 1)), (1, (-1, -2))) if len(cuts) > 1 else ():
        scale = abs(cuts[end] - cuts[inner]) * shares[end] / (shares[inner] or 1)
        beyond = (sign * (points - cuts[end])).clip(0)
        factors *= (scale / (scale + beyond / TAIL_POWER)) ** (TAIL_POWER + 1) if scale else 1
    return factors


def _most_even(start: Floats, parts: Floats, sums: Floats) -> Floats:
    """The weights nearest to `start`, in relative entropy, for which `weights @ parts` is `sums`.

    They are `start * exp(parts @ tilts)`, and Newton's method finds the tilts.
    """

    def weights_at(tilts: Floats) -> Floats:
        return np.asarray(start * np.exp(np.minimum(parts @ tilts, 100)))

    def derivatives(tilts: Floats) -> Derivatives:
        weights = weights_at(tilts)
        return Derivatives(
            gradient=sums - weights @ parts - RIDGE * tilts,
            information=(parts.T * weights) @ parts + RIDGE * np.eye(len(sums)),
        )

    return weights_at(maximise(derivatives, len(sums), scale=1.0).coefficients)
