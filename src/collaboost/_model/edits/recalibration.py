"""Edits that scale all terms alike and move the intercept, which leaves the rows' order."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Floats
from collaboost._checks import check_between
from collaboost._features.rare_levels import USUAL_CELL_SIZE
from collaboost._features.table import TableLike
from collaboost._losses.base import Calibration, HeldOutScores, Label, Loss, TrainingRows
from collaboost._losses.classification import LogLoss
from collaboost._losses.cox import CoxLoss, with_baseline
from collaboost._losses.cox_regression import cox_coefficients
from collaboost._losses.quantiles import QuantilesLoss
from collaboost._losses.risk_sets import RiskSets
from collaboost._messages import counted, quoted
from collaboost._metrics.two_classes import calibration_intercept, counts_by_score
from collaboost._model.core import Model, read_input, row_weights_of, scores_of
from collaboost._model.distributions import N_BANDS, Distribution, score_distributions
from collaboost._model.edits.by_hand import edited
from collaboost._model.event import known_event
from collaboost._model.labelled_rows import GIVE_GROUPS, HAD_GROUPS, Labelled, Sampling, labelled
from collaboost._model.survival import nameable_strata, with_loss
from collaboost._number_text import written

SLOPE_LIMITS, MOST_STEPS = (0.02, 50.0), 100


def recalibrate(
    model: Model,
    X: TableLike | None,
    y: ArrayLike | None,
    sampling: Sampling,
    offset: ArrayLike | None,
    *,
    base_rate: float | None,
    positive: Label | None,
    keep_slope: bool,
) -> Model:
    if (X is None and y is not None) or (y is None and base_rate is None):
        raise ValueError("recalibrate needs X and y, or a base_rate.")
    unlabelled = None
    if X is not None and y is not None:
        model = _to_labelled_rows(model, labelled(model, X, y, sampling, offset), keep_slope)
    elif X is not None:
        given = read_input(model, X)
        scores = scores_of(model, given, offset, False)
        unlabelled = scores, row_weights_of(model, given, sampling.weights_of(len(scores)))
    return model if base_rate is None else _to_base_rate(model, base_rate, positive, unlabelled)


def _to_labelled_rows(model: Model, rows: Labelled, keep_slope: bool) -> Model:
    # Survival times that tie could be many patients', or one patient's visits.
    is_in_doubt = rows.may_lack_groups and isinstance(model._loss, CoxLoss)
    if is_in_doubt and len(np.unique(rows.target[:, 0])) < len(rows.target):
        raise ValueError(f"{HAD_GROUPS} A baseline could give one group's time away. {GIVE_GROUPS}")
    rows.check_can_be_fitted()
    learnt = model._scorer.scores(rows.given, None, None)[rows.numbers] - model.intercept
    held_out = HeldOutScores(rows.scores - learnt, learnt, rows.target, rows.weights)
    found = _best_calibration(model._loss, held_out, keep_slope or not np.ptp(learnt, axis=0).any())
    change = "stayed" if found.slope == 1 else f"were multiplied by {written(found.slope, 4)}"
    if model._loss.has_intercept:
        shifts = (written(shift, 4, signed=True) for shift in found.shift)
        change += f", and the intercept moved by {'/'.join(shifts)}"
    record = f"Recalibrated on {counted(round(rows.counts.sum()), 'row')}: the effects {change}."
    new_scores = model.intercept + found.shift + found.slope * learnt
    # With fewer rows, a band would be thinner than a cell may be.
    has_enough = rows.n_observations >= N_BANDS * USUAL_CELL_SIZE
    bands = score_distributions(new_scores, rows.weights) if has_enough else []
    model = _applied(model, found, record, bands)
    if len(model._loss.labels) == 2:
        model.info["base_rate"] = float(np.average(rows.target, weights=rows.weights))
    fitted = with_baseline(model._loss, lambda: found.apply(held_out), nameable_strata(rows))
    return with_loss(model, fitted)


def _to_base_rate(
    model: Model,
    base_rate: float,
    positive: Label | None,
    rows: tuple[Floats, Floats] | None,
) -> Model:
    """Given some rows' scores and weights, their mean probability becomes the rate.
    Otherwise the odds change as Bayes' rule says if only the classes' shares have."""
    index = known_event(model, positive, "A base rate")
    check_between("base_rate", base_rate, 0, 1)
    rate, label = base_rate if index else 1 - base_rate, quoted(model._loss.labels[index])
    asked = written(base_rate, 4)
    if rows is not None:
        scores = rows[0][:, 0]
        shift = calibration_intercept(counts_by_score(scores, np.full(len(scores), rate), rows[1]))
        record = f"Made the mean probability of {label} {asked} on {len(scores):,} rows"
    elif (before := model.info.get("base_rate")) is not None:
        shift = float(np.log(rate / (1 - rate) * (1 - before) / before))
        before = before if index else 1 - before
        record = f"Changed the base rate of {label} from {written(before, 4)} to {asked}"
    else:
        raise ValueError("The model does not record its base rate, so give it rows as well.")
    record += f": the intercept moved by {written(shift, 4, signed=True)}."
    return _applied(model, Calibration(1.0, np.array([shift])), record, [])


def _applied(model: Model, found: Calibration, record: str, scores: list[Distribution]) -> Model:
    """`scores` stand in for the training rows' if an earlier edit cleared those."""
    known = model.diagnostics.get("distributions")
    if known and known["scores"]:
        scores = [
            each | {"cuts": (base + shift + found.slope * (each["cuts"] - base)).tolist()}
            for each, base, shift in zip(known["scores"], model.intercept, found.shift)
        ]
    terms = list(model.terms)
    if found.slope != 1:
        terms = [replace(t, values=found.slope * t.values, disagreement=None) for t in terms]
    return edited(model, record, terms, model.intercept + found.shift, scores=scores)


def _best_calibration(loss: Loss, rows: HeldOutScores, keep_slope: bool) -> Calibration:
    """As `Loss.calibrate`, with no prior: what fits the caller's rows best."""
    if isinstance(loss, LogLoss):
        return _for_classes(loss, rows, keep_slope)
    if isinstance(loss, CoxLoss):
        return _for_hazards(rows, keep_slope)
    if isinstance(loss, QuantilesLoss):
        raise ValueError("One slope cannot recalibrate several quantiles. Use refit.")
    return _for_quantity(loss, rows, keep_slope)


def _for_classes(loss: LogLoss, rows: HeldOutScores, keep_slope: bool) -> Calibration:
    prior = np.append(1e30 if keep_slope else 1e-8, np.full(loss.n_outputs, 1e-8))
    found = loss.fit_calibration(rows, prior, (1, 1) if keep_slope else SLOPE_LIMITS, MOST_STEPS)
    is_parted = (loss.likeliest(found.apply(rows).scores) == rows.target).all()
    _checked_slope(np.inf if is_parted and not keep_slope else found.slope)
    return found


def _for_hazards(rows: HeldOutScores, keep_slope: bool) -> Calibration:
    if keep_slope:
        return Calibration(1.0, np.zeros(1))
    steeper = cox_coefficients(RiskSets(rows.target, rows.weights), rows.learnt, rows.scores[:, 0])
    slope = _checked_slope(np.inf if steeper is None else 1 + steeper.item())
    return Calibration(slope, np.zeros(1))


def _for_quantity(loss: Loss, rows: HeldOutScores, keep_slope: bool) -> Calibration:
    """The search is on the engine's scale, where the intercept is about as uncertain as the
    slope. The total or the quantile is then matched, as after training."""
    from scipy.optimize import minimize

    scaling = loss.scaling(rows.target, rows.weights, rows.scores)
    target, start = loss.scaled_target_and_start(scaling, rows.target, rows.scores)
    learnt = rows.learnt - np.average(rows.learnt, weights=rows.weights, axis=0)

    def mean_loss(point: Floats) -> float:
        moved = point[0] + (0 if keep_slope else point[1]) * learnt / scaling.scale
        return float(np.average(loss.deviance(start + moved, target), weights=rows.weights))

    first = np.vstack([np.zeros(2), 0.1 * np.eye(2)])
    options = {"initial_simplex": first, "xatol": 1e-8, "fatol": 1e-12}
    move, steeper = minimize(mean_loss, first[0], method="Nelder-Mead", options=options).x
    slope = 1.0 if keep_slope else _checked_slope(1 + float(steeper))
    shift = scaling.intercept + scaling.scale * move - (slope - 1) * (rows.learnt - learnt)[0]
    return Calibration(slope, shift + matching_shift(loss, Calibration(slope, shift).apply(rows)))


def matching_shift(loss: Loss, rows: HeldOutScores) -> float:
    """The loss's last shift, for rows that are all that the scores were fitted to."""

    def total_ratio() -> float:
        return float(rows.weights @ rows.target / (rows.weights @ loss.predict(rows.scores)))

    return loss.last_shift(rows, TrainingRows(lambda: rows, total_ratio))


def _checked_slope(slope: float) -> float:
    if not SLOPE_LIMITS[0] * 1.01 < slope < SLOPE_LIMITS[1] / 1.01:
        raise ValueError(
            "These rows cannot settle a slope: the model's scores say nothing about them, or part "
            "them without error. Give more rows, or keep the slope."
        )
    return slope
