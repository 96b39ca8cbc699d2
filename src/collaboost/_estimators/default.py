"""The estimators that need no tuning. docs/default-method.md describes how they train."""

from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from collaboost._arrays import Floats
from collaboost._datasets.dataset import DataSpec
from collaboost._datasets.options import ClassifierOptions, RegressorOptions
from collaboost._estimators.base import AdditiveClassifier
from collaboost._estimators.default_base import DefaultEstimator
from collaboost._features.table import TableLike
from collaboost._losses.quantiles import QuantilesLoss
from collaboost._losses.registry import regression_class
from collaboost._losses.regression import LOSS_NAMES
from collaboost._model.core import loss_of, prediction_ends, scores_of
from collaboost._parameters import with_parameters


@with_parameters
class CollaboostClassifier(DefaultEstimator, AdditiveClassifier, ClassifierOptions):
    """A readable, calibrated classifier that stops by itself, for two or more classes.

    Sixteen boosted members propose columns and pairs. A solver then keeps those that the rows
    give evidence for, and writes each in a few bands, or as straight lines between a few knots.

    Parameters
    ----------
    simplify : bool, default=True
        Return a small model, in which every term has evidence. False returns the most accurate
        one: the mean of the boosted members and the solver's model, in thousands of bands.
    slopes : bool, default=True
        Let a term slope between knots. False gives bands only, as a points card has.
    min_cell_size : int, float or "auto", default="auto"
        The fewest observations that a cell may rest on, or a share of them. "auto" is 10, or a
        tenth of a smaller table. A thinner code or band of your own shares another's value.
    max_terms, max_cells : int, optional
        Hard limits on the number of terms, and on ``model_.n_cells``. Forty cells fit on a page.
        With ``simplify=True`` the model may be smaller than they allow.
    required_columns : list, optional
        Columns that keep a term whatever their evidence, such as a treatment and its confounders.
        Each level keeps a cell. The levels' effects, or a number's trend, are not shrunk.
    interactions : "auto", int or list of pairs, default="auto"
        "auto" looks for pair terms, and keeps those whose columns clearly interact. A number
        fits that many of the most promising pairs. Pairs name columns, or give their indices.
    monotone : dict, optional
        Maps a column to 1 if its curve may only rise, to -1, or to "auto" for the direction that
        fits better beside the other columns. ``model_.info["monotone"]`` has each direction. Such
        a column joins no pair, and the effect of its missing values is free.
    special_values : dict, optional
        Maps a numeric column to codes, such as ``[-9, -1]``. Each gets a cell of its own, outside
        the column's curve and any monotone constraint.
    cuts : dict, optional
        Maps a column of numbers or dates to the only places where it is cut. ``[25, 40]`` gives
        the bands "up to 25", "above 25, up to 40" and "above 40".
    level_groups : dict, optional
        Maps a categorical column to lists of levels, such as ``[["N", "NE"], ["S", "SW"]]``. Each
        list is one cell. The fit groups any other levels among themselves.
    missing_as : dict, optional
        Maps a column to a value or a level, whose cell its missing values join. Such a column has
        bands only, and joins no pair.
    calendar : bool, default=True
        A date column also offers its weekday, time of year and hour, which get terms where a
        pattern repeats. They are named like ``"sold (weekday)"``. A monotone date offers none.
    confidence_intervals : bool, default=False
        Store each effect's standard error, for ``model_.explain_interval`` and the plots. It
        changes no prediction.
    class_weight : "balanced" or dict, optional
        Weights by label. They shift the probabilities away from the true rates.
    exchange : "peer_review" or None, default=None
        For study: every ten rounds, each member copies a few rows from its peers' `subsets`. For
        rows that cannot be pooled, use `collaboost.sites`. With the usual bags it does harm. Give
        a `validation` set with it, or a quarter of the rows are set aside to decide when to stop,
        and alone make the out-of-bag figures. Use it with ``simplify=False``, since the solver of
        a small model sums over all rows.
    learning_rate : float or "auto", default="auto"
        Of boosting. "auto" is 0.1, and rises to 0.4 on large tables. It is up to three times
        that where boosting only proposes terms.
    max_rounds : int, default=10_000
        The limit for the curves, and again for the pairs.
    max_bins : int or "auto", default="auto"
        Cells in a numeric column's table; "auto" is 255.
    n_jobs : int or None, default=None
        Threads; None means ``OMP_NUM_THREADS``, or all cores. The result does not depend on it.
    verbose : bool, default=False
        Show progress on standard error.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    model_ : AdditiveModel
    classes_ : ndarray
    oob_score_ : float
        Out-of-bag accuracy: each row is scored by a version of the model fitted without it.
    oob_metrics_ : dict
        Out-of-bag accuracy, log_loss and auc.
    oob_decision_function_ : ndarray
        Each training row's out-of-bag score, or NaN where it has none.
    n_rounds_ : int
        The rounds of boosting that were kept.
    feature_importances_ : ndarray

    Notes
    -----
    Under a size limit, a pair that you name stays and needs four cells. A required column needs one
    for each level, or two for a number, and one for each code and for missing values.

    For `min_cell_size`, a row with an exposure is as many observations as the lesser of its
    exposure and its target. A share must hold of the weight or the exposure too, and pairs then
    have bands only. With `min_cell_size`, `level_groups`, `missing_as` or `required_columns`,
    ``simplify=False`` gives the solver's model in fine cells, without the boosted members.

    A special value shares a cell only in a pair, under a size limit, or if it is too rare. One that
    training lacks gets the term's average. A term with your own cuts may still be left out. A pair
    or a constraint may join your groups of levels, but never splits one.

    Calendar terms need dates that span about two days, two weeks or 22 months. With so few months,
    a bend in the trend can hide a season, or pass for one. A fixed holiday may need a small
    `min_cell_size`, and one that moves needs a column. A pattern that differs by shop needs its
    pair, as in ``interactions=[("sold (weekday)", "shop")]``.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> clf = CollaboostClassifier(random_state=0).fit(X, y)
    >>> clf.oob_metrics_["auc"] > 0.98
    True
    """

    def _data_spec(self) -> DataSpec:
        options = self._options()
        return DataSpec(options, options.binning, self._log_loss, has_classes=True)


@with_parameters
class CollaboostRegressor(RegressorMixin, DefaultEstimator, RegressorOptions):  # type: ignore[misc]
    """A readable regressor that stops by itself.

    It has the parameters and attributes of `CollaboostClassifier`, but for `exchange` and those
    about classes. ``oob_score_`` is R², and ``oob_metrics_`` has rmse, mae and r2.

    Parameters
    ----------
    loss : {"squared", "huber", "quantile", "poisson", "tweedie", "gamma"}, default="squared"
        Huber's loss resists outliers in the target, and sets its own bend. The Poisson loss is
        for counts, the Tweedie loss for amounts that are often 0, and the gamma loss for amounts
        that never are. Those three reproduce the total of the training targets.
    link : {"identity", "log", "auto"} or None, default=None
        Under "log", terms are factors. None is "identity" for the first three losses, and "log"
        for the rest, which take no other. "auto" trains under each link that the loss and the
        target allow, and keeps the one with the lower held-out loss. That takes twice as long, and
        allows no offset. "log" needs targets that are not negative. It suits a quantile that is 0
        for some kinds of row, since one factor near 0 can cancel all other terms. Squared error
        under a log link reproduces the training total too.
    power : float, default=1.5
        The Tweedie loss's, between 1 (Poisson) and 2 (gamma).
    quantile : float or list of floats, default=0.5
        The share of targets that the quantile loss wants below its predictions. ``oob_score_``
        is then the share by which the pinball loss is below a constant's. A rising list gives
        an output for each, whose predictions are rows × quantiles and never cross: each row's are
        sorted, and ``explain`` adds up to the scores before that. Size limits hold for each
        quantile. A list takes no offset, ``link="auto"``, ``recalibrate`` or intervals.
    exposure : str or int, optional
        A column of X that says how much each row observed, such as years on cover. `y` and the
        predictions are then totals, and the terms and the metrics are for one unit of it. The
        quantile loss takes none, since a quantile of a total does not grow in proportion to it.
    prediction_intervals : bool, default=False
        Also fit a model of the size of the out-of-bag errors, for `predict_interval`. The size
        limits do not count it.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> CollaboostRegressor(random_state=0).fit(X, y).oob_score_ > 0.4
    True
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if isinstance(self.loss, str) and self.loss in LOSS_NAMES:
            takes_negatives = regression_class(self.loss).takes_negatives and self.link != "log"
            tags.target_tags.positive_only = not takes_negatives
        return tags

    def _data_spec(self) -> DataSpec:
        options = self._options()
        return DataSpec(options, options.binning, lambda _: options.regression_loss)

    def score(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """The R² of `predict`. For a list of quantiles, it is the figure of ``oob_score_``."""
        check_is_fitted(self, "model_")
        if isinstance(loss_of(self.model_), QuantilesLoss):
            quality = self.model_.evaluate(X, y, sample_weight=sample_weight, offset=offset)
            return quality["metrics"].get("pinball_skill", float("nan"))
        return float(r2_score(y, self.predict(X, offset=offset), sample_weight=sample_weight))

    def predict_interval(
        self,
        X: TableLike,
        coverage: float = 0.9,
        *,
        offset: ArrayLike | None = None,
        strict: bool = False,
    ) -> Floats:
        """Rows × (low, high): ends between which about `coverage` of new targets fall."""
        rows = self._read(X)
        scores = scores_of(self.model_, rows, offset, strict, self.n_jobs)
        return prediction_ends(self.model_, rows, scores, coverage, self.n_jobs)
