"""Terms and models as earlier releases stored them, in their files and in their pickles."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._features import calendar
from collaboost._features.feature import Feature
from collaboost._model.axes import axis_of
from collaboost._model.core import TermFields, term_fields
from collaboost._model.intervals import Intervals
from collaboost._model.terms import Term


@dataclass(frozen=True, eq=False)
class Version1Term:
    """`axes` has the place in `values` of each of a feature's cells, up to the unseen one."""

    features: tuple[int, ...]
    axes: tuple[Integers, ...]
    values: Floats
    counts: Floats | None = None
    disagreement: Floats | None = None

    def migrated(self, features: Sequence[Feature]) -> Term:
        axes, kept = [], []
        for index, places in zip(self.features, self.axes):
            axis, used = axis_of(index, features[index], places)
            axes.append(axis)
            kept.append(np.append(used, places[-1])[: axis.n_cells])
        cells = np.ix_(*kept)
        counts, spread = (t if t is None else t[cells] for t in (self.counts, self.disagreement))
        return Term(tuple(axes), self.values[cells].astype(np.float64), counts, spread)


class ColumnsAndCalendar(tuple[Feature, ...]):
    """The columns, with the parts of dates as an attribute."""

    calendar: tuple[Feature, ...] = ()


# Old pickles look for it there, and only after they have imported the model's class.
vars(calendar)["ColumnsAndCalendar"] = ColumnsAndCalendar


def migrated_fields(state: dict[str, object]) -> TermFields:
    """Of a user's subclass, which the releases of file versions 1 and 2 pickled field by field.

    Only a cached `_terms` has rates and confidence.
    """
    columns = cast(Sequence[Feature], state["features"])
    parts = columns.calendar if isinstance(columns, ColumnsAndCalendar) else ()
    features = [*columns, *parts]
    stored = cast(Sequence[Term | Version1Term], state.get("_terms", state["terms"]))
    terms = [t.migrated(features) if isinstance(t, Version1Term) else t for t in stored]
    return term_fields(features, terms, cast(Intervals | None, state.get("intervals")))
