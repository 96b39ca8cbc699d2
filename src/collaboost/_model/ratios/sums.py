"""What lies in each line of a table of ratios: of the training rows, or of rows that are given."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from collaboost._arrays import Booleans, Floats
from collaboost._losses.cox import CoxLoss
from collaboost._model.axes import KnotAxis, cell_values
from collaboost._model.core import ModelCore
from collaboost._model.finer_axes import column_axis
from collaboost._model.labelled_rows import Labelled
from collaboost._model.pooling import pooled_lines, thin_bands
from collaboost._model.ratios.lines import Block


def training_sums(model: ModelCore, block: Block) -> pl.DataFrame:
    size = len(block.lines)
    shares = np.bincount(block.line_of_cell, block.counts.ravel() / block.counts.sum(), size)
    sums = {"share": shares.astype(float)}
    if "total_exposure" in model.info:
        sums["exposure"] = sums["share"] * model.info["total_exposure"]
    # The model counts a thin line in another.
    table = _table(sums, block.has_cells & (shares > 1e-6), [None] * size)
    return table.with_columns(is_shown=block.in_training, is_thin=False)


class RowsInBlock:
    def __init__(self, rows: Labelled, block: Block) -> None:
        self.rows, self.block, size = rows, block, len(block.lines)
        self.lines, self.hosts, self.covers = pooled_lines(
            rows, block.axes, block.line_of_cell, size
        )
        self.is_own_host = self.hosts == np.arange(size)
        columns = [column_axis(rows.model, axis.feature) for axis in block.axes]
        self.is_banded_column = len(columns) == 1 and not isinstance(columns[0], KnotAxis)
        # A slope's ratio is no sum of its rows, so a piece that is counted in another keeps it.
        self.is_thin = ~self.is_own_host
        if not self.is_banded_column:
            self.is_thin = thin_bands(rows, self.lines, size) & bool(block.axes)

    def sums(self, event: int) -> pl.DataFrame:
        block, size = self.block, len(self.hosts)
        counted_in = self.hosts.clip(0)[self.lines]
        sums = {
            name: np.bincount(counted_in, each, size).astype(float)
            for name, each in _amounts(self.rows, event).items()
        }
        has_rows = block.has_cells & (np.bincount(self.lines, minlength=size) > 0)
        table = _table(sums, block.has_cells & self.is_own_host, self.covers)
        return table.with_columns(is_shown=block.in_training | has_rows, is_thin=self.is_thin)


def values_as_counted(rows: Labelled, blocks: Sequence[RowsInBlock]) -> Floats:
    """The rows' values, with a thin line's moved to where they are counted. Otherwise that line's
    refitted ratio, set against its sums, would give them away."""
    values = rows.values.astype(np.float64)
    for own in (own for own in blocks if own.is_banded_column):
        (axis,), is_moved = own.block.axes, own.is_thin[own.lines]
        by_cell = cell_values(axis, rows.model.all_features[axis.feature])
        by_line = by_cell[[line.cells[0] for line in own.block.lines]]
        values[is_moved, axis.feature] = by_line[own.hosts[own.lines[is_moved]]]
    return values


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


def _table(
    sums: Mapping[str, Floats], is_counted: Booleans, covers: list[str | None]
) -> pl.DataFrame:
    figures = {name: np.where(is_counted, each, np.nan) for name, each in sums.items()}
    return pl.DataFrame(figures, nan_to_null=True).with_columns(
        pl.col("^(rows|events)$").round().cast(pl.Int64), covers=pl.Series(covers, dtype=pl.String)
    )
