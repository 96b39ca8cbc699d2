"""Summing a model's tables over rows, from plain arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._compute.jit import for_steps, kernel
from collaboost._compute.threads import ThreadPool
from collaboost._features.bins import ROWS_IN_CACHE, cells_of, make_binner, row_chunks
from collaboost._features.feature import Feature
from collaboost._features.table import TableLike
from collaboost._features.unusual_values import UnusualValues
from collaboost._features.validation import Input, encode, match_columns
from collaboost._model.axes import Axis, IntervalAxis, KnotAxis, Position, Segments
from collaboost._model.terms import Term, padded

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
VALUES_PER_CALL = 1 << 20


class SlopeTables(NamedTuple):
    """Sloped terms end to end, in the arrays that the kernel reads."""

    # By term: its two features, where their segments begin, where its table does, and that
    # table's width. A curve's second feature is -1.
    layout: Integers
    knots: Integers
    origins: Floats
    widths: Floats
    tables: Floats  # outputs × cells


def slope_tables(terms: Sequence[Term], features: Sequence[Feature]) -> SlopeTables:
    """The features must have a cut at every knot and cut of the terms."""
    layout = np.full((len(terms), 6), -1, np.int64)
    segments, tables = list[Segments](), list[Floats]()
    n_segments = n_cells = 0
    for row, term in zip(layout, terms):
        for along, axis in enumerate(term.axes):
            segments.append(_segments_by_cell(axis, features[axis.feature]))
            row[along], row[2 + along] = axis.feature, n_segments
            n_segments += len(segments[-1].cells)
        # Every cell gets a next one, so that the kernel need not ask whether a share is 0.
        table = padded(term.values, [axis.n_cells + 1 for axis in term.axes])
        row[4:] = n_cells, table.shape[-2]
        tables.append(table.reshape(-1, table.shape[-1]))
        n_cells += len(tables[-1])
    knots, origins, widths = map(np.concatenate, zip(*segments))
    by_output = np.ascontiguousarray(np.concatenate(tables).T)
    return SlopeTables(layout, knots.astype(np.uint32), origins, widths, by_output)


def _segments_by_cell(axis: Axis, feature: Feature) -> Segments:
    cells = axis.cell_numbers(feature)
    if not isinstance(axis, KnotAxis):
        return Segments(cells, np.zeros(len(cells)), np.zeros(len(cells)))
    bands = axis.bands.cell_numbers(feature)
    return Segments(cells, axis.segments.origins[bands], axis.segments.widths[bands])


@kernel
def add_slopes(
    scores: Floats,
    values: Floats,
    cells: Integers,
    layout: Integers,
    knots: Integers,
    origins: Floats,
    widths: Floats,
    tables: Floats,
) -> None:
    """`cells` is features × rows. The arrays after it are those of `SlopeTables`."""
    places, shares = np.empty((2, ROWS_IN_CACHE), np.uint32), np.empty((2, ROWS_IN_CACHE))
    for start in range(0, len(values), ROWS_IN_CACHE):
        n_rows = min(ROWS_IN_CACHE, len(values) - start)
        for term in range(len(layout)):
            is_pair, stride = layout[term, 1] >= 0, layout[term, 5]
            for along in range(2 if is_pair else 1):
                feature, first = layout[term, along], layout[term, 2 + along]
                own_cells, column = cells[feature, start:], values[start:, feature]
                for row in range(n_rows):
                    segment = np.uint64(first + own_cells[row])
                    width = widths[segment]
                    share = (column[row] - origins[segment]) / width if width > 0 else 0.0
                    places[along, row] = knots[segment] + (share >= 1)
                    shares[along, row] = 0.0 if share >= 1 else share
            for output in range(len(tables)):
                table, sums = tables[output, layout[term, 4] :], scores[start:, output]
                after, below, beyond = table[1:], table[stride:], table[stride + 1 :]
                if is_pair:
                    for row in range(n_rows):
                        at = np.uint64(places[0, row] * stride + places[1, row])
                        low = table[at] + shares[1, row] * (after[at] - table[at])
                        high = below[at] + shares[1, row] * (beyond[at] - below[at])
                        sums[row] += low + shares[0, row] * (high - low)
                else:
                    for row in range(n_rows):
                        at = places[0, row]
                        sums[row] += table[at] + shares[0, row] * (after[at] - table[at])


@kernel
def _sum_terms(
    cells: Integers, layout: Integers, steps: Integers, tables: Floats, start: Floats
) -> Floats:
    """`layout` holds each term's features, where their steps begin, and where its table does."""
    n_rows = cells.shape[1]
    scores = np.empty((n_rows, len(start)))
    sums = np.empty(n_rows)
    for output in range(len(start)):
        for row in range(n_rows):
            sums[row] = start[output]
        for term in range(len(layout)):
            table, first = tables[output, layout[term, 4] :], cells[layout[term, 0]]
            if layout[term, 1] < 0:
                for row in range(n_rows):
                    sums[row] += table[first[row]]
            else:
                second = cells[layout[term, 1]]
                down, across = steps[layout[term, 2] :], steps[layout[term, 3] :]
                for row in range(n_rows):
                    sums[row] += table[down[first[row]] + across[second[row]]]
        for row in range(n_rows):
            scores[row, output] = sums[row]
    return scores


def _with_every_cut(features: Sequence[Feature], terms: Sequence[Term]) -> list[Feature]:
    """Cut at each knot too, so that one search of a column serves all its terms."""
    finer = list(features)
    for axis in (axis for term in terms for axis in term.axes):
        bands, feature = axis.bands if isinstance(axis, KnotAxis) else axis, finer[axis.feature]
        if isinstance(bands, IntervalAxis) and not np.array_equal(bands.edges, feature.cuts):
            cuts = np.union1d(feature.cuts, bands.edges)
            finer[axis.feature] = replace(feature, cuts=cuts, counts=None)
    return finer


class Scorer:
    """A model laid out for speed. `features` are its columns, and then its calendar features."""

    def __init__(
        self, features: Sequence[Feature], terms: Sequence[Term], intercept: Floats, by_name: bool
    ) -> None:
        self.features, self.by_name, self.intercept = features, by_name, intercept
        finer = _with_every_cut(features, terms)
        self.binner = make_binner(features, finer)
        self.all_numbers = all(f.kind in ("numeric", "boolean", "ignored") for f in features)
        self.terms = terms
        self.cell_numbers = [
            [axis.cell_numbers(finer[axis.feature]) for axis in term.axes] for term in terms
        ]
        sloped = [term for term in terms if term.is_sloped]
        self.slopes = slope_tables(sloped, finer) if sloped else None
        banded = [each for each in zip(terms, self.cell_numbers) if not each[0].is_sloped]
        self.layout = np.full((len(banded), 5), -1, np.int64)
        steps: list[Integers] = [np.empty(0, np.int64)]
        tables: list[Floats] = [np.empty((0, len(intercept)))]
        n_steps = n_cells = 0
        for row, (term, numbers) in zip(self.layout, banded):
            row[: len(term.axes)], row[4] = term.features, n_cells
            if len(term.axes) == 2:
                down, across = numbers
                row[2:4] = n_steps, n_steps + len(down)
                steps += [down * term.values.shape[1], across]
                n_steps += len(down) + len(across)
                tables.append(term.values.reshape(-1, len(intercept)))
            else:  # Spread over the feature's cells, which saves a lookup.
                tables.append(term.values[numbers[0]])
            n_cells += len(tables[-1])
        self.steps = np.concatenate(steps).astype(np.uint32)
        self.tables = np.ascontiguousarray(np.concatenate(tables).T)

    def read(self, X: TableLike, owner: str = "AdditiveModel") -> Input:
        if (
            self.all_numbers
            and type(X) is np.ndarray
            and X.shape[1:] == (len(self.features),)
            and X.dtype in FLOATS
        ):
            return Input(X, None)
        table = match_columns(X, self.features, self.by_name, owner)
        return Input(encode(table, self.features), table)

    def cells(self, rows: Input, strict: bool | None) -> Integers:
        """Features × rows. With `strict=None`, unusual values are the caller's concern."""
        cells, n_unusual = cells_of(rows.values, self.binner)
        if n_unusual and strict is not None:
            UnusualValues(self.features).add(rows).report(strict)
        return cells

    def positions(self, rows: Input, strict: bool | None) -> Iterator[tuple[Position, ...]]:
        """For each term, where the rows lie along each of its axes."""
        cells = self.cells(rows, strict)
        for term, numbers in zip(self.terms, self.cell_numbers):
            if term.is_sloped:
                yield term.locate(self.features, rows.values)
            else:  # The kernel has found the cells, faster than a term would.
                yield tuple(Position(own[cells[i]], None) for i, own in zip(term.features, numbers))

    def _score_chunk(self, values: Floats) -> tuple[Floats, int]:
        cells, n_unusual = cells_of(values, self.binner)
        n_rows, n_outputs = len(values), len(self.intercept)
        sum_terms = for_steps(_sum_terms, n_rows * (len(self.layout) + 2) * n_outputs)
        scores = sum_terms(cells, self.layout, self.steps, self.tables, self.intercept)
        if self.slopes is not None:
            add = for_steps(add_slopes, n_rows * len(self.slopes.layout) * (4 + 2 * n_outputs))
            add(scores, values, cells, *self.slopes)
        return scores, n_unusual

    def scores(self, rows: Input, strict: bool | None, n_jobs: int | None) -> Floats:
        values = rows.values
        if values.size <= VALUES_PER_CALL:
            scores, n_unusual = self._score_chunk(values)
        else:
            chunks = [values[part] for part in row_chunks(*values.shape)]
            with ThreadPool(n_jobs) as threads:
                parts, counts = zip(*threads.map(self._score_chunk, chunks, values.size))
            scores, n_unusual = np.concatenate(parts), sum(counts)
        if n_unusual and strict is not None:
            UnusualValues(self.features).add(rows).report(strict)
        return scores
