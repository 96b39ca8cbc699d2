"""Terms as `AdditiveModel.terms` shows them, and as programs may build them."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from collaboost._arrays import Floats, Integers, read_only
from collaboost._features.feature import Feature
from collaboost._messages import quoted
from collaboost._model.axes import IntervalAxis, axis_of
from collaboost._model.terms import Term, freeze_tables, mean_absolute, padded


@dataclass(frozen=True, eq=False)
class TermView:
    """A term laid out by the cells of its features. Its arrays cannot be written into.

    `values` has a dimension for each feature, then one for the model's outputs. The last two
    positions along a feature are for missing and for unseen values. `axes` gives, for each
    feature, the position of each of its cells. A term of one feature has a position for each cell.

    `counts` (training weight in each cell) and `disagreement` (the standard deviation of the
    members' values) are diagnostics, and may be absent.
    """

    features: tuple[int, ...]
    axes: tuple[Integers, ...]
    values: Floats
    counts: Floats | None = None
    disagreement: Floats | None = None
    # The term that this shows, and its features. `dataclasses.replace` leaves it behind.
    _source: tuple[Term, list[Feature]] | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "axes", tuple(map(read_only, self.axes)))
        freeze_tables(self)

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_source": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def lookup(self, cells: Integers) -> Floats:
        """Rows × outputs, from the features × rows matrix of cell numbers."""
        places = tuple(axis[cells[feature]] for feature, axis in zip(self.features, self.axes))
        return np.asarray(self.values[places])

    @property
    def importance(self) -> float:
        """Mean absolute contribution over the training rows, or over cells if those are unknown."""
        return mean_absolute(self.values, self.counts)


def view_of(term: Term, features: Sequence[Feature]) -> TermView:
    """The features must have every cut of the term."""
    own = [features[index] for index in term.features]
    sizes = [axis.missing + 2 for axis in term.axes]
    places = [axis.cell_numbers(feature) for axis, feature in zip(term.axes, own)]
    for each, size in zip(places, sizes):
        each[-1] = size - 1
    values = padded(term.values, sizes)
    counts, spread = (
        t if t is None else padded(t, sizes) for t in (term.counts, term.disagreement)
    )
    if len(own) == 1 and not np.array_equal(cells := places[0], np.arange(sizes[0])):
        values, places = values[cells], [np.arange(len(cells))]
        if counts is not None:  # Shared out evenly, if the feature does not know better.
            shared = (counts / np.bincount(cells).clip(1))[cells]
            counts = shared if own[0].counts is None else np.append(own[0].counts, 0.0)
        spread = None if spread is None else spread[cells]
    view = TermView(term.features, tuple(places), values, counts, spread)
    object.__setattr__(view, "_source", (term, own))
    return view


def term_of(view: TermView, features: Sequence[Feature]) -> Term:
    if not all(0 <= index < len(features) for index in view.features):
        raise ValueError("A term names a feature that the model lacks.")
    own = [features[index] for index in view.features]
    if view._source is not None and all(map(operator.is_, own, view._source[1])):
        return view._source[0]
    axes, positions = [], []
    for index, feature, places, size in zip(view.features, own, view.axes, view.values.shape):
        if len(places) != feature.n_cells or not 0 <= places.min() <= places.max() < size:
            raise ValueError(f"The table of {quoted(feature.name)} has the wrong size")
        axis, used = axis_of(index, feature, places)
        axes.append(axis)
        positions.append(np.append(used, places[-1])[: axis.n_cells])
    cells = np.ix_(*positions)
    counts, spread = (t if t is None else t[cells] for t in (view.counts, view.disagreement))
    return Term(tuple(axes), view.values[cells].astype(np.float64), counts, spread)


def views_of(terms: Iterable[Term], features: Sequence[Feature]) -> tuple[TermView, ...]:
    return tuple(view_of(term, features) for term in terms)


def cuts_in_use(terms: Iterable[Term]) -> dict[int, Floats]:
    """By feature, the cuts of all its terms."""
    found: dict[int, Floats] = {}
    for axis in (axis for term in terms for axis in term.axes if isinstance(axis, IntervalAxis)):
        known = found.get(axis.feature)
        found[axis.feature] = axis.cuts if known is None else np.union1d(known, axis.cuts)
    return found
