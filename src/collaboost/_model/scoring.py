"""Summing a model's tables over rows, from plain arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from collaboost._compute.jit import Array, kernel
from collaboost._compute.threads import ThreadPool
from collaboost._features.bins import cells_of, make_binner, row_chunks
from collaboost._features.feature import Feature
from collaboost._features.validation import Input, UnusualValues, encode, match_columns
from collaboost._losses.links import TIE
from collaboost._model.terms import Term

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
VALUES_PER_CALL = 1 << 20


@kernel
def _sum_terms(cells: Array, layout: Array, steps: Array, tables: Array, start: Array) -> Array:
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


class Scorer:
    """A model laid out for speed."""

    def __init__(
        self, features: Sequence[Feature], terms: Sequence[Term], intercept: Array, by_name: bool
    ) -> None:
        self.features, self.by_name, self.intercept = features, by_name, intercept
        self.binner = make_binner(features)
        self.all_numbers = all(f.kind in ("numeric", "boolean", "ignored") for f in features)
        self.layout = np.full((len(terms), 5), -1, np.int64)
        steps, tables = [np.empty(0, np.int64)], [np.empty((0, len(intercept)))]
        n_steps = n_cells = 0
        for row, term in zip(self.layout, terms):
            row[: len(term.features)], row[4] = term.features, n_cells
            if len(term.features) == 2:
                down, across = term.axes
                row[2:4] = n_steps, n_steps + len(down)
                steps += [down * term.values.shape[1], across]
                n_steps += len(down) + len(across)
            tables.append(term.values.reshape(-1, len(intercept)))
            n_cells += len(tables[-1])
        self.steps = np.concatenate(steps).astype(np.uint32)
        self.tables = np.ascontiguousarray(np.concatenate(tables).T)

    def read(self, X: Any, owner: str = "AdditiveModel") -> Input:
        plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype in FLOATS
        if plain and self.all_numbers and X.shape[1] == len(self.features):
            return Input(X, None)
        table = match_columns(X, self.features, self.by_name, owner)
        return Input(encode(table, self.features), table)

    def cells(self, rows: Input, strict: bool | None) -> Array:
        """Features × rows. With `strict=None`, unusual values are the caller's concern."""
        cells, n_unusual = cells_of(rows.values, self.binner)
        if n_unusual and strict is not None:
            UnusualValues(self.features).add(rows).report(strict)
        return cells

    def _score_chunk(self, values: Array) -> tuple[Array, int]:
        cells, n_unusual = cells_of(values, self.binner)
        return _sum_terms(cells, self.layout, self.steps, self.tables, self.intercept), n_unusual

    def scores(self, rows: Input, strict: bool | None, n_jobs: int | None) -> Array:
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


@kernel
def settle_ties(scores: Array) -> Array:
    for row in range(len(scores)):
        if abs(scores[row, 0]) <= TIE:
            scores[row, 0] = 0.0
    return scores
