"""`CollaboostSurvival`."""

from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from collaboost._arrays import Floats
from collaboost._datasets.dataset import DataSpec
from collaboost._datasets.options import SurvivalOptions
from collaboost._estimators.default_base import DefaultEstimator
from collaboost._features.survival_target import survival_records
from collaboost._features.table import TableLike
from collaboost._losses.cox import CoxLoss
from collaboost._model.core import scores_of
from collaboost._model.survival import median_times, survival_at
from collaboost._parameters import with_parameters


@with_parameters
class CollaboostSurvival(DefaultEstimator, SurvivalOptions):
    """A readable Cox model of the time to an event, which may be right-censored.

    `y` is a frame with the columns ``time`` and ``event`` (1 or true if it happened, and 0 or
    false if the row is censored), or scikit-survival's array. If rows came under observation
    late, a column ``entry`` says when, on the scale of ``time``. `predict` gives the log of the
    hazard over the average row's, so higher is sooner. As in any Cox model, a term's hazard ratio
    is the same at all times. Tied times are treated as Efron's method does.

    It has the parameters and attributes of `CollaboostClassifier`, but for `exchange` and those
    about classes. ``oob_score_`` and `score` are Harrell's concordance.

    Parameters
    ----------
    strata : str or int, optional
        A column of X, such as the centre. Each of its values gets a baseline of its own, and rows
        are compared only within it. The column has no term. Across sites, it can be ``"site"``.
        A new stratum, or one with under `min_cell_size` events, gets the mean baseline, with a
        warning.

    Notes
    -----
    With late entry, survival is that of a row which was alive at the earliest entry. Efron's method
    shrinks the ratios where many rows have their event at one time. A plain vector is refused as
    `y`, since it could be times or events, so scikit-learn's checks that fit one fail.

    Examples
    --------
    >>> import numpy as np, polars as pl
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(600, 2))
    >>> times = rng.exponential(np.exp(-X[:, 0]))
    >>> y = pl.DataFrame({"time": times.clip(max=2), "event": times < 2})
    >>> surv = CollaboostSurvival(random_state=0).fit(X, y)
    >>> surv.oob_score_ > 0.7, surv.predict_survival(X, [0.5, 1]).shape
    (True, (600, 2))
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _data_spec(self) -> DataSpec:
        options = self._options()
        loss = CoxLoss(min_cell_size=options.cell_size)
        return DataSpec(options, options.binning, lambda _: loss, read_target=survival_records)

    def predict_survival(
        self,
        X: TableLike,
        times: ArrayLike,
        *,
        offset: ArrayLike | None = None,
        strict: bool = False,
    ) -> Floats:
        """Rows × times: the chance that the event has not happened by each time."""
        rows = self._read(X)
        scores = scores_of(self.model_, rows, offset, strict, self.n_jobs)
        return survival_at(self.model_, rows, scores, times, strict)

    def predict_median_time(
        self, X: TableLike, *, offset: ArrayLike | None = None, strict: bool = False
    ) -> Floats:
        """The time by which each row's chance of the event is a half.

        It is infinity where that is not reached within the follow-up of the training rows.
        """
        rows = self._read(X)
        scores = scores_of(self.model_, rows, offset, strict, self.n_jobs)
        return median_times(self.model_, rows, scores, strict)[0]

    def score(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """Harrell's concordance, or NaN if no two rows can be compared."""
        check_is_fitted(self, "model_")
        metrics = self.model_.evaluate(X, y, sample_weight=sample_weight, offset=offset)["metrics"]
        return metrics.get("concordance", float("nan"))
