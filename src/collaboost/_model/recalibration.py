"""Edits that scale all terms alike and move the intercept, which leaves the rows' order."""

from dataclasses import replace

import numpy as np

from collaboost._arrays import Floats
from collaboost._checks import check_between
from collaboost._features.rare_levels import USUAL_CELL_SIZE
from collaboost._losses.base import Calibration, HeldOutScores, Label
from collaboost._losses.cox import CoxLoss
from collaboost._losses.two_class_figures import calibration_intercept, counts_by_score
from collaboost._messages import counted, quoted
from collaboost._model.distributions import N_BANDS, Distribution, score_distributions
from collaboost._model.edits import Model, edited
from collaboost._model.evaluation import GIVE_GROUPS, HAD_GROUPS, Labelled, Sampling
from collaboost._model.survival import with_loss
from collaboost._number_text import written


def require_groups(model: Model, rows: Labelled, sampling: Sampling) -> None:
    """Survival times that tie could be many patients', or one patient's visits."""
    is_in_doubt = sampling.may_lack_groups(model) and isinstance(model._loss, CoxLoss)
    if is_in_doubt and len(np.unique(rows.target[:, 0])) < len(rows.target):
        raise ValueError(f"{HAD_GROUPS} A baseline could give one group's time away. {GIVE_GROUPS}")


def to_labelled_rows(
    model: Model, rows: Labelled, offset_free: Floats, keep_slope: bool, strata: tuple[str, ...]
) -> Model:
    """`offset_free` are the rows' scores without any offset. `strata` may get a baseline."""
    learnt = offset_free - model.intercept
    held_out = HeldOutScores(rows.scores - learnt, learnt, rows.target, rows.weights)
    found = model._loss.recalibrate(held_out, keep_slope or not np.ptp(learnt, axis=0).any())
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
    fitted = model._loss.with_baseline(lambda: found.apply(held_out), strata)
    return with_loss(model, fitted)


def to_base_rate(
    model: Model,
    base_rate: float,
    positive: Label | None,
    rows: tuple[Floats, Floats] | None,
) -> Model:
    """Given some rows' scores and weights, their mean probability becomes the rate.
    Otherwise the odds change as Bayes' rule says if only the classes' shares have."""
    index = model._loss.positive_index(positive, "A base rate")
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
