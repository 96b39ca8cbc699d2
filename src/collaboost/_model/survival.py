"""A survival model's baselines: finding each row's, predicting by them, and renewing them."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Floats
from collaboost._features.feature import Feature
from collaboost._features.rare_levels import groups_by_code, least_observations
from collaboost._features.strata import strata_in
from collaboost._features.validation import Input
from collaboost._losses.base import Loss
from collaboost._losses.baseline import in_stratum
from collaboost._losses.cox import CoxLoss, Stratum, cox_loss
from collaboost._messages import listed, quoted
from collaboost._model.core import Model, ModelCore
from collaboost._model.labelled_rows import Labelled
from collaboost._warnings import warn


def strata_of(model: ModelCore, rows: Input, strict: bool) -> list[Stratum]:
    """A stratum that has no baseline is an unusual value, as an unseen level is."""
    loss = cox_loss(model._loss, "A horizon, a chance of survival or a median time")
    if loss.strata_column is None or rows.table is None:
        return loss.by_stratum(np.empty((len(rows.values), 0)))
    strata = strata_in(rows.table, model.features, loss.strata_column)
    if lacking := [quoted(name) for name in strata.names if name not in loss.known_baselines()]:
        finding = (
            f"Column {quoted(loss.strata_column)} has strata with no baseline, since training "
            f"had too few of their events, or none: {listed(sorted(lacking))}."
        )
        if strict:
            raise ValueError(f"Strict mode refuses this data. {finding}")
        warn(unstored=f"{finding} Such rows get the mean baseline, until you recalibrate on them.")
    return loss.by_stratum(strata.keys[:, None])


def survival_at(
    model: ModelCore, rows: Input, scores: Floats, times: ArrayLike, strict: bool
) -> Floats:
    """Rows × times."""
    strata, wanted = strata_of(model, rows, strict), np.atleast_1d(times)
    if wanted.dtype.kind not in "fiu" or wanted.ndim != 1 or not (wanted >= 0).all():
        raise ValueError("times must be a list of numbers of 0 or more.")
    found = np.empty((len(scores), len(wanted)))
    for _, baseline, own in strata:
        found[own] = baseline.survival(scores[own], wanted)
    ends = [
        f"{baseline.last_time:g}{in_stratum(name)}"
        for name, baseline, _ in strata
        if (wanted > baseline.last_time).any()
    ]
    if ends:
        warn(
            f"Too few training rows were followed beyond time {listed(ends)}. Survival is held "
            "flat from there."
        )
    return found


def median_times(
    model: ModelCore, rows: Input, scores: Floats, strict: bool
) -> tuple[Floats, Floats]:
    """By row, the median, and the end of the follow-up within which it was looked for."""
    medians, ends = np.empty((2, len(scores)))
    for _, baseline, own in strata_of(model, rows, strict):
        medians[own], ends[own] = baseline.median_time(scores[own]), baseline.last_time
    return medians, ends


def nameable_strata(rows: Labelled) -> tuple[str, ...]:
    """Those of the rows, but for any that are a few groups, such as one patient's visits."""
    loss, table = rows.model._loss, rows.given.table
    if not isinstance(loss, CoxLoss) or loss.strata_column is None or table is None:
        return ()
    names, numbers = strata_in(table, rows.model.features, loss.strata_column)
    if rows.groups is not None:
        least = least_observations(loss.min_cell_size, rows.n_observations)
        sizes = groups_by_code(numbers[rows.numbers], rows.groups, len(names))
        names = [name for name, size in zip(names, sizes) if size >= least]
    return tuple(sorted(names))


def with_loss(model: Model, loss: Loss) -> Model:
    """A column of strata gets the levels that have a baseline, and is added if it is new."""
    model = replace(model, loss=model.loss and loss.model_fields()["loss"])
    if not isinstance(loss, CoxLoss) or loss.strata_column is None:
        return model
    name, diagnostics = loss.strata_column, model.diagnostics.copy()
    column = Feature(name, "categorical", levels=tuple(loss.baselines), is_unused=True)
    features = {feature.name: feature for feature in model.features} | {name: column}
    if known := diagnostics.get("distributions"):
        columns = known["columns"] + [None] * (len(features) - len(model.features))
        diagnostics["distributions"] = known | {"columns": columns}
    return replace(model, features=tuple(features.values()), diagnostics=diagnostics)
