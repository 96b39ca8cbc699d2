"""A curve's slopes as a reader would say them: "+0.04 for each 1, up to 60"."""

from collections.abc import Sequence
from math import floor, log10

import numpy as np

from collaboost._features.feature import Feature, value_text
from collaboost._model.axes import KnotAxis
from collaboost._model.terms import Term
from collaboost._number_text import written

SECONDS_IN = {"year": 365.25 * 86_400, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}
# A curve's unit of numbers fits at least this often between its first knot and its last.
LEAST_UNITS = 10


def slopes_in_words(term: Term, features: Sequence[Feature], as_factors: bool) -> list[str]:
    """For each knot of a curve but the last, what happens from there to the next one."""
    axis, feature = term.axes[0], features[term.features[0]]
    if len(term.axes) > 1 or not isinstance(axis, KnotAxis):
        return []
    knots, texts = axis.knots.tolist(), []
    span = knots[-1] - knots[0]
    for start, end, rises in zip(knots, knots[1:], np.diff(term.values, axis=0)):
        if start == end:
            texts.append("then a jump" if rises.any() else "")
            continue
        unit, unit_name = round_step(feature, min(end - start, span / LEAST_UNITS), end - start)
        rates = (_rate_text(rate, as_factors) for rate in rises * unit / (end - start))
        change = f"{' / '.join(rates)} for each {unit_name}" if rises.any() else "flat"
        texts.append(f"{change}, up to {value_text(feature, end)}")
    return texts


def round_step(feature: Feature, largest: float, width: float) -> tuple[float, str]:
    """With its name: a power of ten up to `largest`, or a unit of time within a piece's `width`."""
    if feature.calendar is not None:
        return 1, "hour" if feature.calendar.name == "hour" else "day"
    if feature.kind == "date" or feature.unit:
        second = 1e6 if feature.kind == "date" else 1
        fitting = (name for name, seconds in SECONDS_IN.items() if seconds * second <= 1.01 * width)
        name = next(fitting, "second")
        return SECONDS_IN[name] * second, name
    unit = 10.0 ** floor(log10(max(largest, 1e-300)) + 1e-9)
    unit = max(unit, 1) if feature.has_whole_numbers else unit
    return unit, written(unit)


def _rate_text(rate: float, as_factor: bool) -> str:
    if not as_factor:
        return written(rate, 3, signed=True)
    # Near 1, a factor needs more digits to show two of its change.
    n_digits = min(max(2 - floor(log10(abs(rate) or 1)), 3), 12)
    return f"×{written(np.exp(min(rate, 700)), n_digits)}"
