"""The solver's `Sums`, added up over the blocks of rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from collaboost._arrays import Floats
from collaboost._compute.executor import Executor
from collaboost._losses.base import Loss
from collaboost._model.terms import Term
from collaboost._solver.grids import Grid
from collaboost._solver.sums import CellSums, Counts, Gram, Noise, Scores
from collaboost._solver.tables import Layout, Table
from collaboost._training.block_sums import BlockSums
from collaboost._training.gram import gram_of


def _total(parts: Sequence[Floats]) -> Floats:
    return sum(parts[1:], parts[0])


def totals(by_block: Sequence[Sequence[Floats]]) -> list[Floats]:
    """Each block has an array for each of the same things."""
    return [_total(parts) for parts in zip(*by_block)]


@dataclass(frozen=True)
class RowSums:
    blocks: Executor[BlockSums]
    loss: Loss

    @property
    def n_outputs(self) -> int:
        return self.loss.n_outputs

    @property
    def has_known_dispersion(self) -> bool:
        return self.loss.has_known_dispersion

    def log_likelihood(self, deviance: float, dispersion: float) -> float:
        return self.loss.log_likelihood(deviance, dispersion)

    def gradient(self, scores: Scores, fold: int | None) -> Floats:
        return _total(self.blocks.query(BlockSums.gradient, scores, fold))

    def by_cell(self, scores: Scores, tables: Sequence[Table]) -> list[CellSums]:
        if not tables:
            return []
        layout, n_outputs = Layout(tables), self.n_outputs
        both = layout.split(_total(self.blocks.query(BlockSums.by_cell, scores, layout)))
        return [CellSums(own[:, :n_outputs], own[:, n_outputs:-1], own[:, -1]) for own in both]

    def gram(self, scores: Scores, bases: Sequence[Floats]) -> Gram:
        if not self.has_known_dispersion:
            self.blocks.update(BlockSums.adapt, scores)
        by_block = self.blocks.query(gram_of, scores, bases, len(self.blocks))
        matrices, squares, noises, gradients = zip(*by_block)
        noise = Noise(*np.sum(noises, axis=0).tolist())
        return Gram(_total(matrices), _total(squares), noise, _total(gradients))

    def counts(self, terms: Sequence[Sequence[Grid]]) -> list[Counts]:
        by_term = totals(self.blocks.query(BlockSums.grid_counts, terms))
        return [Counts(*each) for each in by_term]

    def term_counts(self, terms: Sequence[Term]) -> list[Counts]:
        return [Counts(*each) for each in totals(self.blocks.query(BlockSums.term_counts, terms))]
