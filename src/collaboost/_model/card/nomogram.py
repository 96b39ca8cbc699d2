"""A model as the scales of a nomogram: points for each term, and the risk for their total."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Floats
from collaboost._features.feature import Feature, value_text
from collaboost._features.round_numbers import round_cuts, round_to_calendar
from collaboost._losses.base import Label
from collaboost._losses.baseline import Baseline
from collaboost._losses.cox import CoxLoss
from collaboost._metrics.two_classes import probability_of
from collaboost._model.axes import Axis, KnotAxis
from collaboost._model.core import ModelCore, average_score
from collaboost._model.event import event_index
from collaboost._model.rules import unseen_cells
from collaboost._model.terms import Term
from collaboost._model.text.model_text import class_name
from collaboost._model.text.quality_text import event_by
from collaboost._number_text import written

WIDEST = 100  # the points of the term that varies most
# Scales are divided into steps of about this share of their width.
STEP = 0.09
LOWEST_RISK, HIGHEST_RISK = 0.0049, 0.9901  # just beyond round ticks
USUAL_PERCENTS = 50, 10, 90, 30, 70, 20, 80, 40, 60, 5, 95, 1, 99, 2, 0.5


class Mark(NamedTuple):
    points: float
    text: str


class Scale(NamedTuple):
    title: str
    condition: str  # which rows read this scale, if its term has several
    marks: list[Mark]  # that a reader needs
    helps: list[Mark]  # round values in between, the most useful first


class Nomogram(NamedTuple):
    terms: list[Scale]
    totals: tuple[float, float]  # the ends of the scale of total points
    risks: list[Scale]


class Outcome(NamedTuple):
    title: str
    condition: str
    risk_at: Callable[[Floats], Floats]  # from scores, which rise with the risk


def nomogram(model: ModelCore, horizon: ArrayLike | None, positive: Label | None) -> Nomogram:
    if isinstance(model._loss, CoxLoss) and positive is None:
        sign, outcomes = 1, list(_at_horizons(model, model._loss, horizon))
    elif len(model._loss.labels) == 2 and horizon is None:
        event = event_index(model, positive, "A nomogram")
        title = f"Risk of {class_name(model, event)}"
        sign, outcomes = 2 * event - 1, [Outcome(title, "", probability_of)]
    else:
        raise ValueError(
            "A nomogram needs a survival model and a horizon, or a model of two classes and "
            "perhaps its positive class."
        )
    if model.uses_offset:
        raise ValueError("A nomogram has no scale for the offset that the model was trained with.")
    tables = [
        np.where(unseen_cells(term.axes, model.all_features), np.nan, sign * term.values[..., 0])
        for term in model.terms
    ]
    lows, highs = (np.array(list(map(end, tables))) for end in (np.nanmin, np.nanmax))
    if not (highs > lows).any():
        raise ValueError("The model is a constant, so it has no nomogram.")
    unit, base = WIDEST / (highs - lows).max(), sign * model.intercept[0] + lows.sum()
    scales = [
        scale
        for term, table, low in zip(model.terms, tables, lows)
        for scale in _term_scales(term, model.all_features, unit * (table - low))
    ]
    # Few rows are extreme in every term, so most of the room goes to the risks that differ.
    totals = np.linspace(0, unit * (highs - lows).sum(), 20_001)
    risks = np.array([outcome.risk_at(base + totals / unit) for outcome in outcomes])
    usual = min(outcome.risk_at(sign * average_score(model))[0] for outcome in outcomes)
    is_useful = ((risks >= min(LOWEST_RISK, usual / 10)) & (risks <= HIGHEST_RISK)).any(axis=0)
    kept = is_useful if is_useful.sum() > 1 else slice(None)
    return Nomogram(
        terms=scales,
        totals=(float(totals[kept][0]), float(totals[kept][-1])),
        risks=[_risk_scale(each, totals[kept], own[kept]) for each, own in zip(outcomes, risks)],
    )


def _at_horizons(model: ModelCore, loss: CoxLoss, horizon: ArrayLike | None) -> Iterator[Outcome]:
    if horizon is None or np.size(horizon) == 0:
        raise ValueError("A survival model's nomogram needs a horizon: the time of the risk.")
    for time in np.ravel(horizon).tolist():
        for stratum, baseline in loss.known_baselines().items():
            baseline.check_horizon(time, stratum)
            yield Outcome(
                f"Risk of {event_by(model, time)}",
                stratum and f"{loss.strata_column} = {stratum}",
                partial(_risk_by, baseline, time),
            )


def _risk_by(baseline: Baseline, time: float, scores: Floats) -> Floats:
    return 1 - baseline.survival(scores[:, None], np.array([time]))[:, 0]


def _term_scales(term: Term, features: Sequence[Feature], points: Floats) -> Iterator[Scale]:
    """A pair has the scales of one column for each cell of the other."""
    title = term.name(features)
    if len(term.axes) == 1:
        for part, marks, helps in _curve(term.axes[0], features[term.features[0]], points):
            yield Scale(title, part, marks, helps)
        return
    down, across = term.axes
    down_rank, across_rank = ((isinstance(axis, KnotAxis), axis.n_values) for axis in term.axes)
    if down_rank > across_rank:  # The scales run along the slope, or else the finer axis.
        down, across, points = across, down, points.T
    fixed, free = features[down.feature], features[across.feature]
    for cells in _alike(down, points):
        for part, marks, helps in _curve(across, free, points[cells[0]]):
            condition = f"if {fixed.name} is {down.describe(fixed, cells)}: {free.name} {part}"
            yield Scale(title, condition.rstrip(), marks, helps)


def _alike(axis: Axis, points: Floats) -> list[list[int]]:
    """The cells that are shown, in sets with the same points. Knots must be neighbours too."""
    n_knots = axis.n_values if isinstance(axis, KnotAxis) else 0
    found = [list(run) for _, run in groupby(range(n_knots), lambda at: points[at].tobytes())]
    by_points = {points[cells[0]].tobytes(): cells for cells in found}
    for cell in range(n_knots, axis.n_cells):
        if not np.isnan(points[cell]).all():
            cells = by_points.setdefault(points[cell].tobytes(), [])
            found += [] if cells else [cells]
            cells.append(cell)
    return found


def _curve(
    axis: Axis, feature: Feature, points: Floats
) -> Iterator[tuple[str, list[Mark], list[Mark]]]:
    """A scale for each stretch in which a slope only rises or only falls, and one for the rest."""

    def mark(cells: list[int]) -> Mark:
        return Mark(float(points[cells[0]]), axis.describe(feature, cells).removeprefix("at "))

    rest = alike = _alike(axis, points)
    if isinstance(axis, KnotAxis):
        runs = _runs(axis.knots, points)
        for run in runs:
            own = [cells for cells in alike if cells[0] < axis.n_values and set(cells) & set(run)]
            helps = list[Mark]()
            for ends in map(list, pairwise(run)):
                values = _round_values(points[ends], axis.knots[ends], WIDEST, feature)
                helps += [Mark(at, value_text(feature, value)) for at, value in values]
            span = [cell for cells in own for cell in cells if cell < axis.n_values]
            yield axis.describe(feature, span) * (len(runs) > 1), list(map(mark, own)), helps
            rest = [cells for cells in rest if cells not in own]
    if rest:
        yield "otherwise" * (rest != alike), list(map(mark, rest)), []


def _runs(knots: Floats, points: Floats) -> list[list[int]]:
    """The knots of each stretch. A flat piece goes on with a stretch, and a jump ends it."""
    found, heading = list[list[int]](), 0.0
    for knot, rise in enumerate(np.sign(np.diff(points[: len(knots)])).tolist()):
        if rise and knots[knot] == knots[knot + 1]:
            heading = 0.0
        elif rise and rise != heading:
            found, heading = [*found, [knot, knot + 1]], rise
        elif heading:
            found[-1].append(knot + 1)
    return found


def _round_values(
    points: Floats, values: Floats, width: float, feature: Feature | None = None
) -> Iterator[tuple[float, float]]:
    """The points and the round values that divide a curve, coarsest first. `values` rise."""
    is_whole = feature is not None and (feature.has_whole_numbers or feature.calendar is not None)
    order, spans = np.argsort(points), [(points[0], points[-1])]
    for start, end in spans:
        middle = np.interp(
            start + np.array([0.3, 0.7]) * (end - start), points[order], values[order]
        )
        if abs(end - start) < STEP * width or middle[0] >= middle[1]:
            continue
        value = _roundest(*middle, are_dates=feature is not None and feature.kind == "date")
        if not (is_whole and value % 1):
            yield (at := float(np.interp(value, values, points))), value
            spans += [(start, at), (at, end)]


def _roundest(low: float, high: float, *, are_dates: bool = False) -> float:
    lows, highs = np.array([low]), np.array([high])
    found = round_to_calendar(lows, highs) if are_dates else round_cuts(np.zeros(1), lows, highs)
    return float(found[0])


def _risk_scale(outcome: Outcome, totals: Floats, risks: Floats) -> Scale:
    width, percents = float(np.ptp(totals)), 100 * risks
    is_told = (percents > 1e-4) & (risks <= HIGHEST_RISK)
    if is_told.sum() < len(totals) * STEP:
        text = "over 99%" if risks[-1] > HIGHEST_RISK else "about 0%"
        return Scale(outcome.title, outcome.condition, [Mark(float(totals.mean()), text)], [])
    totals, percents, near = totals[is_told], percents[is_told], round(len(totals) * STEP / 3)
    ends = [
        next((each for each in USUAL_PERCENTS if low <= each <= high), _roundest(low, high))
        for low, high in (percents[[0, near]], percents[[-near, -1]])
    ]
    usual = [percent for percent in USUAL_PERCENTS if ends[0] < percent < ends[1]]
    found = [(float(np.interp(each, percents, totals)), each) for each in (*ends, *usual)]
    found += _round_values(totals, percents, width)
    marks = [Mark(at, f"{written(percent)}%") for at, percent in found]
    return Scale(outcome.title, outcome.condition, marks[:2], marks[2:])
