"""Rating factors, odds ratios and hazard ratios against base levels, as one table."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import ndtri

from collaboost._arrays import Booleans, Floats
from collaboost._checks import check_between
from collaboost._losses.base import Label
from collaboost._losses.cox import CoxLoss
from collaboost._model.axes import KnotAxis, cell_values
from collaboost._model.core import ModelCore
from collaboost._model.edits.bases import Bases, base_row
from collaboost._model.event import event_index
from collaboost._model.finer_axes import column_axis
from collaboost._model.labelled_rows import Labelled
from collaboost._model.pooling import (
    PooledLines,
    pooled_lines,
    thin_bands,
)
from collaboost._model.ratios.lines import FLAT, Block, Line, ratio_blocks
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
    fitted, pooled = None, [None if rows is None else _pooled(block, rows) for block in blocks]
    if rows is not None:
        rows.warn_if_groups_lack()
        if why := obstacle(design):
            warn(f"The table has no intervals, since {why}.")
        else:
            fitted = Unpenalised(design, _as_pooled(blocks, pooled, rows), rows)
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
        sizes = pl.concat(_sizes(model, *each, rows, index) for each in zip(blocks, pooled))
        tables.append(table.hstack(sizes))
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


class Pooled(NamedTuple):
    lines: PooledLines
    is_thin: Booleans  # by line: whether its refitted ratio would rest on too few rows


def _is_banded_column(model: ModelCore, block: Block) -> bool:
    return len(block.axes) == 1 and not isinstance(
        column_axis(model, block.axes[0].feature), KnotAxis
    )


def _pooled(block: Block, rows: Labelled) -> Pooled:
    lines = pooled_lines(rows, block.axes, block.line_of_cell, size := len(block.lines))
    if _is_banded_column(rows.model, block):
        return Pooled(lines, lines.hosts != np.arange(size))
    # A slope's ratio is no sum of its rows, so a piece that is counted in another keeps it.
    return Pooled(lines, thin_bands(rows, lines.of_row, size) & bool(block.axes))


def _as_pooled(blocks: list[Block], pooled: list[Pooled | None], rows: Labelled) -> Floats:
    """The rows' values, with a thin line's moved to where they are counted. Otherwise that line's
    ratio, set against its sums, would give them away."""
    values = rows.values.astype(np.float64)
    for block, own in zip(blocks, pooled):
        if own is not None and _is_banded_column(rows.model, block):
            (axis,), (of_row, hosts, _) = block.axes, own.lines
            by_cell = cell_values(axis, rows.model.all_features[axis.feature])
            by_line, is_moved = by_cell[[x.cells[0] for x in block.lines]], own.is_thin[of_row]
            values[is_moved, axis.feature] = by_line[hosts[of_row[is_moved]]]
    return values


def _sizes(
    model: ModelCore, block: Block, pooled: Pooled | None, rows: Labelled | None, event: int
) -> pl.DataFrame:
    """What lies in each line, and whether it is shown."""
    is_shown = np.array([line.in_training for line in block.lines])
    is_counted = np.array([bool(line.cells) for line in block.lines])
    is_thin = np.zeros(size := len(is_shown), bool)
    covers: list[str | None] = [None] * size
    if rows is None or pooled is None:
        shares = np.bincount(block.line_of_cell, block.counts.ravel() / block.counts.sum(), size)
        sums = {"share": shares.astype(float)}
        if "total_exposure" in model.info:
            sums["exposure"] = sums["share"] * model.info["total_exposure"]
        is_counted &= shares > 1e-6  # The model counts a thin line in another.
    else:
        (places, hosts, covers), is_thin = pooled
        sums = {
            name: np.bincount(hosts.clip(0)[places], each, size).astype(float)
            for name, each in _amounts(rows, event).items()
        }
        is_shown |= is_counted & (np.bincount(places, minlength=size) > 0)
        is_counted &= hosts == np.arange(size)
    figures = {name: np.where(is_counted, each, np.nan) for name, each in sums.items()}
    notes = {"covers": pl.Series(covers, dtype=pl.String), "is_shown": is_shown, "is_thin": is_thin}
    table = pl.DataFrame(figures | notes).fill_nan(None)
    return table.with_columns(pl.col("^(rows|events)$").round().cast(pl.Int64))


def _amounts(rows: Labelled, event: int) -> dict[str, Floats]:
    """By row, what the table adds up."""
    loss, amounts, weights = rows.model._loss, {"rows": rows.counts}, rows.in_given_units().weights
    if (sample_weights := rows.sample_weights) is not None:
        amounts["weight"] = rows.counts * sample_weights
    if rows.model.exposure is not None:
        amounts["exposure"] = weights
    if loss.labels:
        return amounts | {"events": rows.counts * (rows.target == event)}
    if isinstance(loss, CoxLoss):
        return amounts | {"events": rows.counts * loss.strata(rows.target)}
    return amounts | {"total": weights * rows.target}
