"""Rating factors, odds ratios and hazard ratios against base levels, as one table."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import ndtri

from collaboost._arrays import Floats
from collaboost._checks import check_between
from collaboost._losses.base import Label
from collaboost._model.core import ModelCore
from collaboost._model.edits.bases import Bases, base_row
from collaboost._model.event import event_index
from collaboost._model.labelled_rows import Labelled
from collaboost._model.ratios.lines import FLAT, Line, ratio_blocks
from collaboost._model.ratios.sums import RowsInBlock, training_sums, values_as_counted
from collaboost._model.ratios.unpenalised import Design, Unpenalised, obstacle
from collaboost._warnings import warn

WORDS = dict.fromkeys(["term", "cell", "kind", "against"], pl.String)


def has_ratios(model: ModelCore) -> bool:
    return model.link != "identity"


def ratio_name(model: ModelCore) -> str:
    return model._loss.factor_name or "Odds ratio"


def ratio_table(
    model: ModelCore,
    rows: Labelled | None = None,
    bases: Bases | None = None,
    steps: Mapping[str, float] | None = None,
    level: float = 0.95,
    positive: Label | None = None,
) -> pl.DataFrame:
    if not has_ratios(model):
        raise ValueError(
            "The model's terms add up, so it has no ratios. Use rebase for differences from base "
            "levels, or train with a log link."
        )
    check_between("level", level, 0, 1)
    comparisons, design = _comparisons(model, positive), Design(model)
    base = base_row(model, {} if bases is None else bases)
    blocks = ratio_blocks(model, base, steps or {})
    lines = [(block.name, line) for block in blocks for line in block.lines]
    words = [(name, line.cell, line.kind, line.against) for name, line in lines]
    contrasts = _contrasts(design, base, [line for _, line in lines])
    counted = [] if rows is None else [RowsInBlock(rows, block) for block in blocks]
    fitted = None if rows is None else _fitted(design, rows, counted)
    tables = []
    for label, (index, by_output) in comparisons.items():
        figures = {"ratio": np.exp(contrasts @ design.coefficients @ by_output)}
        if rows is not None:
            figures |= _refitted(fitted, sparse.kron(by_output[None], contrasts), level)
        elif model.terms and all(term.confidence for term in model.terms):
            figures |= _from_training(design, contrasts, by_output, level)
        table = pl.DataFrame(words, WORDS, orient="row").with_columns(**figures)
        if label is not None:
            table = table.insert_column(4, pl.lit(label).alias("class"))
        sums = [own.sums(index) for own in counted] or [training_sums(model, b) for b in blocks]
        tables.append(table.hstack(pl.concat(sums)))
    table = pl.concat(tables).fill_nan(None).filter("is_shown")
    is_flat = (pl.col("kind") == "step") & (pl.col("against").str.starts_with(FLAT))
    table = table.with_columns(
        pl.when(~pl.col("is_thin") & ~is_flat).then(pl.col("^(refitted|low|high)$"))
    )
    return table.drop("is_shown", "is_thin")


def _comparisons(model: ModelCore, positive: Label | None) -> dict[str | None, tuple[int, Floats]]:
    """By name, each event's class and its log ratio's weights on the outputs. Three or more
    classes are each compared with the first."""
    labels, outputs = model._loss.labels, np.eye(len(model.intercept))
    if len(labels) == 2 or positive is not None:
        index = event_index(model, positive, "A table of odds ratios")
        return {None: (index, outputs[0] * (2 * index - 1))}
    if labels:
        others = list(enumerate(labels))[1:]
        return {f"{c} against {labels[0]}": (i, outputs[i] - outputs[0]) for i, c in others}
    names: list[str | None] = [*map(str, model._loss.output_labels)] or [None]
    return {name: (0, weights) for name, weights in zip(names, outputs)}


def _contrasts(design: Design, base: Floats, lines: list[Line]) -> sparse.csr_array:
    """Lines × parameters."""
    parts = [(at, *change) for at, line in enumerate(lines) for change in line.changes]
    made_up = np.tile(base, (len(parts), 1))
    sums = sparse.lil_array((len(lines), len(parts)))
    for number, (at, weight, changed) in enumerate(parts):
        made_up[number, list(changed)], sums[at, number] = list(changed.values()), weight
    found = sums.tocsr() @ design.at(made_up)
    return found * (abs(found) > 1e-9)


def _fitted(design: Design, rows: Labelled, counted: list[RowsInBlock]) -> Unpenalised | None:
    rows.warn_if_groups_lack()
    if why := obstacle(design):
        warn(f"The table has no intervals, since {why}.")
        return None
    return Unpenalised(design, values_as_counted(rows, counted), rows)


def _refitted(
    fitted: Unpenalised | None, contrasts: sparse.coo_array, level: float
) -> dict[str, Floats]:
    """A line whose ratio is 1 by construction has no interval."""
    values = errors = np.full(contrasts.shape[0], np.nan)
    if fitted is not None:
        values, errors = fitted.estimates(dense := contrasts.toarray())
        errors[~dense.any(axis=1)] = np.nan
    return _interval(values, ndtri((1 + level) / 2) * errors)


def _from_training(
    design: Design, contrasts: sparse.csr_array, by_output: Floats, level: float
) -> dict[str, Floats]:
    """From the stored confidence. How two terms or two classes vary together is unknown, so their
    errors are added, which can only widen an interval."""
    values, reach = np.zeros((2, contrasts.shape[0]))
    for term, parameters in zip(design.model.terms, design.parameters):
        assert term.confidence is not None
        own, cells = np.unique(parameters, return_index=True)
        lines = np.unique(contrasts[:, own].nonzero()[0])
        weights = np.zeros((len(lines), parameters.size))
        weights[:, cells] = contrasts[lines][:, own].toarray()
        found = term.confidence.of_sums(weights)
        values[lines] += found.values @ by_output
        reach[lines] += term.confidence.reach(found.errors[:, by_output != 0].sum(axis=1), level)
    values[contrasts[:, [0]].nonzero()[0]] = np.nan  # The intercept has no interval.
    return _interval(np.where(np.isinf(reach), np.nan, values), np.where(reach > 0, reach, np.nan))


def _interval(values: Floats, reach: Floats) -> dict[str, Floats]:
    with np.errstate(over="ignore"):
        low, high = np.exp(values - reach), np.exp(values + reach)
        return {"refitted": np.exp(values), "low": low, "high": high}
