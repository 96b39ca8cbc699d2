"""What the estimators that need no tuning share."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Floats, Values
from collaboost._checks import check_count, check_flag, check_share
from collaboost._datasets.dataset import Dataset, DataSpec
from collaboost._estimators.base import AdditiveEstimator, FitArguments, keeping_warnings
from collaboost._estimators.seeds import RandomState, draw_seed
from collaboost._features.cell_sizes import checked_cell_size
from collaboost._features.cuts import Binning
from collaboost._features.declared import ByColumn, Declared, MissingAs
from collaboost._features.level_groups import GroupsByColumn
from collaboost._features.table import TableLike
from collaboost._losses.base import Loss
from collaboost._model.core import loss_of
from collaboost._model.model import AdditiveModel, drop_lone_output
from collaboost._progress import ProgressCallback
from collaboost._solver.cells import NO_LIMIT, Limits
from collaboost._training.options import (
    FitOptions,
    Interactions,
    Monotone,
)
from collaboost._training.stages import fit_default
from collaboost._training.validation_set import Validation

# Each class has a table, so beyond this many they are coarser.
MANY_CLASSES = 50


class DefaultEstimator(AdditiveEstimator):
    simplify: bool
    slopes: bool
    min_cell_size: float | str
    max_terms: int | None
    max_cells: int | None
    required_columns: Sequence[str | int] | None = None
    interactions: Interactions
    monotone: Monotone | None
    special_values: ByColumn | None
    cuts: ByColumn | None
    level_groups: GroupsByColumn | None = None
    missing_as: MissingAs | None = None
    calendar: bool
    confidence_intervals: bool
    learning_rate: float | str
    max_rounds: int
    max_bins: int | str
    random_state: RandomState

    def _check_options(self) -> None:
        check_flag("simplify", self.simplify)
        check_flag("slopes", self.slopes)
        checked_cell_size(self.min_cell_size)
        check_flag("calendar", self.calendar)
        check_flag("confidence_intervals", self.confidence_intervals)
        if self.max_terms is not None:
            check_count("max_terms, unless None,", self.max_terms, 1)
        if self.max_cells is not None:  # A term has at least two.
            check_count("max_cells, unless None,", self.max_cells, 2)
        check_count("max_rounds", self.max_rounds, 1)
        if self.max_bins != "auto":
            check_count("max_bins, unless 'auto',", self.max_bins, 2, 65_000)
        if self.learning_rate != "auto":
            check_share("learning_rate, unless 'auto',", self.learning_rate, zero=False)

    @property
    def _min_cell_size(self) -> float | None:
        return checked_cell_size(self.min_cell_size)

    def _binning(self, n_rows: int, n_classes: int) -> Binning:
        usual = 255 if n_classes <= MANY_CLASSES else 64
        return Binning(
            usual if isinstance(self.max_bins, str) else self.max_bins, as_in_paper=False
        )

    def _spec(self, has_classes: bool, make_loss: Callable[[Values], Loss]) -> DataSpec:
        return DataSpec(
            self._binning,
            has_classes,
            make_loss,
            is_for_solver=True,
            min_cell_size=self._min_cell_size,
            offers_calendar=bool(self.calendar),
            declared=Declared(self.special_values, self.cuts, self.level_groups, self.missing_as),
        )

    def _options(self, given: FitArguments) -> FitOptions:
        limits = (
            min(int(limit or NO_LIMIT), NO_LIMIT) for limit in (self.max_cells, self.max_terms)
        )
        return FitOptions(
            simplify=bool(self.simplify),
            slopes=bool(self.slopes),
            min_cell_size=self._min_cell_size,
            limits=Limits(*limits),
            required_columns=self.required_columns,
            interactions=self.interactions,
            monotone=self.monotone,
            confidence_intervals=bool(self.confidence_intervals),
            learning_rate=None
            if isinstance(self.learning_rate, str)
            else float(self.learning_rate),
            max_rounds=self.max_rounds,
            seed=draw_seed(self.random_state),
            validation=given.validation,
            subsets=given.subsets,
        )

    def _train(self, dataset: Dataset, given: FitArguments, report: ProgressCallback) -> None:
        fit = fit_default(dataset, self._options(given), report)
        quality = fit.model.diagnostics.get("out_of_bag")
        metrics = quality["metrics"] if quality else {}
        self._adopt_scored(fit.model, fit.n_rounds, metrics, fit.out_of_bag_scores)

    def _adopt_scored(
        self, model: AdditiveModel, n_rounds: int, metrics: dict[str, float], scores: Floats | None
    ) -> None:
        self.n_rounds_, self.oob_metrics_ = n_rounds, metrics
        self.oob_score_ = metrics.get(loss_of(model).score_metric, np.nan)
        self.__dict__.pop("oob_decision_function_", None)
        if scores is not None:
            self.oob_decision_function_ = drop_lone_output(scores)
        self._adopt(model)

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        counts: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        validation: Validation | None = None,
        subsets: Sequence[ArrayLike] | None = None,
    ) -> Self:
        """Train on an array or any dataframe, which may hold text, dates and missing values.

        Parameters
        ----------
        sample_weight : array-like, optional
            How much each row matters. Only their ratios count, and a weight of 0 drops the row.
            Uneven weights leave the evidence of (Σw)² / Σw² rows.
        counts : array-like, optional
            How many separate observations each row stands for, as in a table that was summed.
            Counts and weights multiply. For a rate or a mean, give its total and an exposure.
        groups : array-like, optional
            Rows with the same value are in or out of a member's bag together, and a cell must rest
            on `min_cell_size` groups.
        offset : array-like, optional
            A known part of each row's score, such as the log of an exposure. Give it again
            when predicting.
        validation : tuple, optional
            ``(X, y)``, ``(X, y, sample_weight)`` or ``(X, y, sample_weight, offset)``. Boosting
            stops by the loss on these rows, and not by the out-of-bag loss.
        subsets : list of lists, optional
            Up to 16 lists of row numbers. The 16 members take them in turn, in place of random
            bags. The solver of a small model sums over the rows of all the lists.
        """
        if subsets is not None and groups is not None:
            raise ValueError("Give groups or subsets, not both: each decides the bags.")
        given = FitArguments(validation, subsets)
        return self._fit_in_memory(X, y, sample_weight, given, groups, offset, counts)


def fit_across_sites(
    estimator: DefaultEstimator, train: Callable[[DataSpec, FitOptions], AdditiveModel]
) -> None:
    """There is no dataset there, and no boosting."""
    spec, options = estimator._data_spec(), estimator._options(FitArguments())
    with keeping_warnings(estimator):
        model = train(spec, options)
        estimator._adopt_scored(model, 0, model.diagnostics["sites"]["held_out"], None)
