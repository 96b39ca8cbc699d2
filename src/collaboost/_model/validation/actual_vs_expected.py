"""What happened against what a model expected, summed by the bands of any column."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import gammaincinv, stdtrit

from collaboost._arrays import Floats
from collaboost._losses.base import Label
from collaboost._losses.cox import CoxLoss
from collaboost._losses.deviance import DevianceLoss
from collaboost._losses.quantity import RegressionLoss
from collaboost._messages import listed, quoted
from collaboost._model.core import ModelCore
from collaboost._model.event import event_index
from collaboost._model.labelled_rows import Labelled
from collaboost._model.text.model_text import class_name
from collaboost._model.validation.column_bands import Bands, cut_column, read_column
from collaboost._model.validation.evaluation import TAILS


class Outcomes(NamedTuple):
    """Each row's part of a total, with its weight and its count."""

    exposure: Floats
    actual: Floats
    expected: Floats


def actual_vs_expected(
    rows: Labelled, by: str | int | ArrayLike, positive: Label | None = None
) -> pl.DataFrame:
    model, rows, column = rows.model, rows.in_given_units(), read_column(rows, by)
    rows.warn_if_groups_lack()
    event = _event(model, positive)
    outcomes, bands = _outcomes(rows, event), cut_column(rows, column)
    exposure, actual, expected = map(bands.sum, outcomes)
    with np.errstate(divide="ignore", invalid="ignore"):
        low, high = _ends_of_actual(rows, outcomes, bands)
        divisor = np.where(expected > 0, expected, np.nan)
        table = {
            "band": bands.names,
            "rows": bands.sum(rows.counts).astype(np.int64),
            "exposure": exposure,
            "actual": actual,
            "expected": expected,
            "ratio": actual / divisor,
            "low": low / divisor,
            "high": high / divisor,
            "actual_rate": actual / exposure,
            "expected_rate": expected / exposure,
        }
    named = {} if event is None else {"event": pl.lit(class_name(model, event))}
    return pl.DataFrame(table, nan_to_null=True).with_columns(**named)


def _event(model: ModelCore, positive: Label | None) -> int | None:
    """The class to count, if there are classes."""
    if len(labels := model._loss.labels) > 2:
        if positive not in labels:
            known = listed(list(map(quoted, labels)))
            raise ValueError(f"Name the class to count, with positive or --positive: {known}.")
        return labels.index(positive)
    if labels or positive is not None:
        return event_index(model, positive, "A table of actual and expected events")
    return None


def _outcomes(rows: Labelled, event: int | None) -> Outcomes:
    loss, weights = rows.model._loss, rows.weights
    if event is not None:
        chances = loss.probabilities(rows.scores)[:, event]
        return Outcomes(weights, weights * (rows.target == event), weights * chances)
    if isinstance(loss, CoxLoss):
        return Outcomes(*(weights * each for each in _survival_outcomes(loss, rows)))
    if not (isinstance(loss, RegressionLoss) and loss.predicts_totals):
        raise ValueError("A model of a quantile expects no total. See evaluate, with by.")
    return Outcomes(weights, weights * rows.target, weights * loss.predict(rows.scores))


def _survival_outcomes(loss: CoxLoss, rows: Labelled) -> Floats:
    """Time at risk, events and cumulative hazard, up to the end of the training rows' follow-up."""
    found = np.zeros((3, len(rows.scores)))
    for _, baseline, own in loss.by_stratum(rows.target[:, 3:]):
        signed_times, entries = rows.target[own, :2].T.astype(np.float64)
        is_event = ~np.signbit(signed_times) & (signed_times <= baseline.last_time)
        exits, entries = np.minimum([np.abs(signed_times), entries], baseline.last_time)
        risks, at_exit = np.exp(rows.scores[own, 0]), baseline.hazard_at(exits)
        hazards = risks * (at_exit - baseline.hazard_at(entries) * (entries > 0))
        # Where times tie the baseline jumps, and a row with the event meets only part of the jump.
        jumps = (risks * (at_exit - baseline.hazard_at(np.nextafter(exits, -1)))).clip(1e-300, 700)
        hazards -= is_event * (jumps - 1 + jumps / np.expm1(jumps))
        found[:, own] = exits - entries, is_event, hazards
    return found


def _ends_of_actual(rows: Labelled, outcomes: Outcomes, bands: Bands) -> tuple[Floats, Floats]:
    """Of the 95% interval of the total that each band would have on average."""
    loss, (exposure, actual, expected) = rows.model._loss, map(bands.sum, outcomes)
    ratios = np.nan_to_num(actual / expected)
    if not isinstance(loss, DevianceLoss) and isinstance(loss, RegressionLoss):
        errors = outcomes.actual - outcomes.expected
        errors -= outcomes.exposure * ((actual - expected) / exposure)[bands.of_row]
        squares, n_units = _squares(errors, rows, bands)
        reach = stdtrit(n_units - 1, TAILS[1]) * np.sqrt(squares * n_units / (n_units - 1))
        return actual - reach, actual + reach
    errors = outcomes.actual - ratios[bands.of_row] * outcomes.expected
    squares, n_units = _squares(errors, rows, bands)
    if isinstance(loss, DevianceLoss):
        # One dispersion serves all bands, since a band's own few claims would understate it.
        variances = bands.sum(rows.weights * loss.predict(rows.scores) ** loss.variance_power)
        dispersion = (
            squares.sum() / (variances * ratios**loss.variance_power * (1 - 1 / n_units)).sum()
        )
        variances *= dispersion * np.where(actual > 0, ratios, 1) ** (loss.variance_power - 1)
        return _poisson_ends(actual, variances / expected)
    # Groups never narrow an interval, as they would where each band is one group.
    design_effect = np.fmax(squares.sum() / (errors**2 / rows.counts).sum(), 1)
    variances = design_effect * outcomes.expected * rows.weights / rows.counts
    if isinstance(loss, CoxLoss):
        return _poisson_ends(actual, bands.sum(variances) / expected)
    variances *= 1 - outcomes.expected / rows.weights
    sizes = expected * (exposure - expected) / bands.sum(variances)  # as many rows of one risk
    low, high = _wilson_ends(actual / exposure, sizes)
    return low * exposure, high * exposure


def _squares(errors: Floats, rows: Labelled, bands: Bands) -> tuple[Floats, Floats]:
    """By band, the sum of squared errors over groups or else observations, and their number."""
    if rows.groups is None:
        return bands.sum(errors**2 / rows.counts), bands.sum(rows.counts)
    keys = rows.groups.astype(np.int64) * len(bands.names) + bands.of_row
    keys, units = np.unique(keys, return_inverse=True)
    of_units = Bands(bands.names, keys % len(bands.names))
    by_unit = np.bincount(units, errors).astype(float)
    return of_units.sum(by_unit**2), of_units.sum(np.ones(len(keys)))


def _poisson_ends(totals: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """The exact interval of a count, for totals that come in steps of these sizes."""
    counts = totals / steps
    low = np.where(counts == 0, 0, gammaincinv(counts, TAILS[0]))
    return steps * low, steps * gammaincinv(counts + 1, TAILS[1])


def _wilson_ends(rates: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    pull = NormalDist().inv_cdf(TAILS[1]) ** 2 / sizes
    middle, reach = rates + pull / 2, np.sqrt(pull * rates * (1 - rates) + pull**2 / 4)
    return ((middle - reach) / (1 + pull)).clip(0), (middle + reach) / (1 + pull)
