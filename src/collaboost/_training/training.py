"""`Training`: one fit under one loss, as every stage of it is given."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._compute.executor import Executor
from collaboost._compute.threads import ThreadPool
from collaboost._datasets.dataset import DatasetInfo
from collaboost._datasets.options import FitOptions
from collaboost._features.cell_sizes import is_share
from collaboost._features.feature import Feature
from collaboost._features.rare_levels import least_observations
from collaboost._losses.base import Loss, Scaling
from collaboost._training.block_sums import BlockSums
from collaboost._training.boosters import BlockBooster
from collaboost._training.named_terms import NamedTerms
from collaboost._training.observations import Findings
from collaboost._training.row_sums import RowSums


@dataclass(frozen=True, kw_only=True)
class Training:
    options: FitOptions
    info: DatasetInfo
    named: NamedTerms
    required: list[int]  # the features that keep a curve
    class_weights: Floats | None
    scaling: Scaling
    findings: Findings
    most_scored: int | None  # rows of each block whose scores are fetched
    threads: ThreadPool  # for the work that is done here, and not on the blocks
    # Both have one state for each block of rows.
    boosters: Executor[BlockBooster]
    blocks: Executor[BlockSums]

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.info.features

    @property
    def loss(self) -> Loss:
        return self.info.loss

    @property
    def sums(self) -> RowSums:
        return RowSums(self.blocks, self.loss)

    @property
    def block_size(self) -> int:
        """In observations."""
        return int(self.findings.n_observations / len(self.blocks))

    @cached_property
    def counts(self) -> list[Floats]:
        """By feature and bin: the weights, which add up to the observations that were counted."""
        unit = (self.info.n_counted or self.info.n_rows) / self.info.n_rows
        return [each * unit for each in self.info.counts]

    # By feature

    @cached_property
    def n_cells(self) -> Integers:
        return np.array(list(map(len, self.info.counts)))

    @cached_property
    def n_special(self) -> Integers:
        return np.array([len(feature.special) for feature in self.features])

    @cached_property
    def is_unordered(self) -> Booleans:
        """Levels are pooled by their effects, unless a constraint holds them to their order."""
        return np.asarray(
            ~self.named.is_monotone & [f.kind == "categorical" for f in self.features]
        )

    @cached_property
    def is_alone(self) -> Booleans:
        """Whether it has a constraint that a second term would undo."""
        return np.asarray(
            self.named.is_monotone | [f.missing_host is not None for f in self.features]
        )

    # What `min_cell_size` asks for

    @cached_property
    def _n_observations(self) -> list[float]:
        return [sum(each) for each in zip(*self.blocks.query(BlockSums.n_observations))]

    @property
    def least_observations(self) -> float:
        """In a cell."""
        return least_observations(self.options.cell_size, self._n_observations[0])

    @property
    def least_for_a_name(self) -> float:
        """A share sets the size of cells, and not that of the levels in them."""
        size = self.options.cell_size
        return least_observations(None if is_share(size) else size, self._n_observations[0])

    @property
    def least_share(self) -> float:
        """Of the rows, that any stored figure must rest on."""
        return self.least_observations / self._n_observations[1]
