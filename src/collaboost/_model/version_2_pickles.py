"""A user's subclass of the model, as the release of file version 2 pickled it: field by field."""

from collections.abc import Sequence
from typing import cast

from collaboost._features import calendar
from collaboost._features.feature import Feature
from collaboost._model.core import TermFields, term_fields
from collaboost._model.intervals import Intervals
from collaboost._model.terms import Term
from collaboost._model.version_1_terms import Version1Term


class ColumnsAndCalendar(tuple[Feature, ...]):
    """The columns, with the parts of dates as an attribute."""

    calendar: tuple[Feature, ...] = ()


# Those pickles look for it there, and only after they have imported the model's class.
vars(calendar)["ColumnsAndCalendar"] = ColumnsAndCalendar


def migrated_fields(state: dict[str, object]) -> TermFields:
    """Release 0.1 laid them out alike. Only a cached `_terms` has rates and confidence."""
    columns = cast(Sequence[Feature], state["features"])
    parts = columns.calendar if isinstance(columns, ColumnsAndCalendar) else ()
    features = [*columns, *parts]
    stored = cast(Sequence[Term | Version1Term], state.get("_terms", state["terms"]))
    terms = [t.migrated(features) if isinstance(t, Version1Term) else t for t in stored]
    return term_fields(features, terms, cast(Intervals | None, state.get("intervals")))
