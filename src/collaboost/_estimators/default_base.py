"""What the estimators that need no tuning share."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Floats
from collaboost._datasets.dataset import Dataset, DataSpec
from collaboost._datasets.options import FitOptions, SharedOptions, Validation
from collaboost._estimators.base import AdditiveEstimator, keeping_warnings
from collaboost._estimators.seeds import RandomState, draw_seed
from collaboost._features.table import TableLike
from collaboost._model.core import loss_of
from collaboost._model.model import AdditiveModel, drop_lone_output
from collaboost._parameters import parameters_of, with_parameters
from collaboost._progress import ProgressCallback
from collaboost._training.stages import fit_default


@with_parameters
class DefaultEstimator(AdditiveEstimator, SharedOptions):
    n_jobs: int | None = None
    verbose: bool | int = False
    random_state: RandomState = None

    def _options(self) -> FitOptions:
        names = parameters_of(type(self)).keys() & parameters_of(FitOptions)
        return FitOptions(**{name: getattr(self, name) for name in names})

    def _check_options(self) -> None:
        self._options().check()

    def _train(
        self,
        dataset: Dataset,
        report: ProgressCallback,
        validation: Validation | None,
        subsets: Sequence[ArrayLike] | None,
    ) -> None:
        options = self._options()
        options.seed = draw_seed(self.random_state)
        options.validation, options.subsets = validation, subsets
        fit = fit_default(dataset, options, report)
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
        return self._fit_in_memory(
            X,
            y,
            sample_weight,
            groups=groups,
            offset=offset,
            counts=counts,
            validation=validation,
            subsets=subsets,
        )


def fit_across_sites(
    estimator: DefaultEstimator, train: Callable[[DataSpec], AdditiveModel]
) -> None:
    """There is no dataset there, and no boosting."""
    with keeping_warnings(estimator):
        model = train(estimator._data_spec())
        estimator._adopt_scored(model, 0, model.diagnostics["sites"]["held_out"], None)
