"""The estimators that need no tuning. docs/default-model.md describes how they train."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from sklearn.base import RegressorMixin

from collaboost._checks import check_choice, check_share
from collaboost._compute.jit import Array
from collaboost._estimators.base import AdditiveClassifier
from collaboost._estimators.default_base import DefaultEstimator
from collaboost._features.target import as_outputs, find_classes
from collaboost._losses import scaling
from collaboost._messages import quoted
from collaboost._training.newton.boosters import BinnedRows

Interactions: TypeAlias = Literal["auto"] | int | Sequence[tuple[str | int, str | int]]


class CollaboostClassifier(DefaultEstimator, AdditiveClassifier):
    """A readable, calibrated classifier that stops by itself, for two or more classes.

    Sixteen boosted members each hold three quarters of the rows. They train until the loss of
    their out-of-bag scores stops falling, and fold into one table for each feature and pair.

    Parameters
    ----------
    interactions : "auto", int or list of pairs, default="auto"
        "auto" looks for pair terms, and keeps them if the out-of-bag loss improves. A number
        fits that many of the most promising pairs. Pairs name columns, or give their indices.
    monotone : dict, optional
        Maps a column to 1 if its curve may only rise, or to -1. Such a column joins no pair,
        and the effect of its missing values is free.
    class_weight : "balanced" or dict, optional
        Weights by label. They shift the probabilities away from the true rates.
    exchange : "peer_review" or None, default=None
        For members that are confined to unlike shards by `subsets`: every ten rounds, each
        trades a few rows with its peers. With the usual bags it does harm. Give a `validation`
        set with it, or a quarter of the rows are set aside to decide when to stop, and alone
        make the out-of-bag figures.
    learning_rate : float or "auto", default="auto"
        "auto" is 0.1, and rises to 0.4 on large tables.
    max_rounds : int, default=10_000
        The limit for the curves, and again for the pairs.
    max_bins : int or "auto", default="auto"
        Cells in a numeric column's table; "auto" is 255.
    n_jobs : int or None, default=None
        Threads; None means all cores. The result does not depend on it.
    verbose : bool, default=False
        Show progress on standard error.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    model_ : AdditiveModel
    classes_ : ndarray
    oob_score_ : float
        Out-of-bag accuracy. Stopping, choosing pairs and calibrating on the same scores make it
        a little high; averaging 4 members, where the model has 16, makes it a little low.
    oob_metrics_ : dict
        Out-of-bag accuracy, log_loss and auc.
    oob_decision_function_ : ndarray
        Each training row's out-of-bag score, or NaN where it has none.
    n_rounds_ : int
        The rounds that were kept.
    feature_importances_ : ndarray

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> clf = CollaboostClassifier(random_state=0).fit(X, y)
    >>> clf.oob_metrics_["auc"] > 0.98
    True
    """

    def __init__(
        self,
        *,
        interactions: Interactions = "auto",
        monotone: Mapping[Any, int] | None = None,
        class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
        exchange: Literal["peer_review"] | None = None,
        learning_rate: float | Literal["auto"] = "auto",
        max_rounds: int = 10_000,
        max_bins: int | Literal["auto"] = "auto",
        n_jobs: int | None = None,
        verbose: bool | int = False,
        random_state: Any = None,
    ) -> None:
        self.interactions = interactions
        self.monotone = monotone
        self.class_weight = class_weight
        self.exchange = exchange
        self.learning_rate = learning_rate
        self.max_rounds = max_rounds
        self.max_bins = max_bins
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def _read_target(self, target: Array) -> tuple[Array | None, Array]:
        return find_classes(target)

    def _check_options(self) -> None:
        super()._check_options()
        if self.exchange is not None:
            check_choice("exchange, unless None,", self.exchange, ["peer_review"])

    def _exchanges(self) -> bool:
        return self.exchange is not None

    def _class_weights(self, classes: Array | None, totals: Array) -> Array | None:
        if self.class_weight is None or classes is None:
            return None
        if not isinstance(self.class_weight, Mapping):
            check_choice("class_weight, unless a dict or None,", self.class_weight, ["balanced"])
            return 1 / totals
        labels = classes.tolist()
        for label, weight in self.class_weight.items():
            check_share(f"class_weight[{quoted(label)}]", weight, zero=False, most=1e12)
            # A fold may lack a class, so a spare label is a slip only if another goes without.
            if label not in labels and not all(known in self.class_weight for known in labels):
                raise ValueError(f"class_weight names {quoted(label)}, which is no class of y.")
        return np.array([self.class_weight.get(label, 1.0) for label in labels], float)

    def _scaling(self, rows: BinnedRows, classes: Array | None, weights: Array) -> scaling.Scaling:
        assert classes is not None
        return scaling.for_classes(len(classes), rows.target, weights, rows.offset)


class CollaboostRegressor(RegressorMixin, DefaultEstimator):  # type: ignore[misc]
    """A readable regressor that stops by itself.

    It has the parameters and attributes of `CollaboostClassifier`, but for `exchange` and those
    about classes. ``oob_score_`` is R², and ``oob_metrics_`` has rmse, mae and r2.

    Parameters
    ----------
    loss : {"squared", "huber", "poisson"}, default="squared"
        Huber's loss resists outliers in the target, and sets its own bend. The Poisson loss is
        for counts and rates: its terms add up to the log of the prediction.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> CollaboostRegressor(random_state=0).fit(X, y).oob_score_ > 0.4
    True
    """

    def __init__(
        self,
        *,
        loss: Literal["squared", "huber", "poisson"] = "squared",
        interactions: Interactions = "auto",
        monotone: Mapping[Any, int] | None = None,
        learning_rate: float | Literal["auto"] = "auto",
        max_rounds: int = 10_000,
        max_bins: int | Literal["auto"] = "auto",
        n_jobs: int | None = None,
        verbose: bool | int = False,
        random_state: Any = None,
    ) -> None:
        self.loss = loss
        self.interactions = interactions
        self.monotone = monotone
        self.learning_rate = learning_rate
        self.max_rounds = max_rounds
        self.max_bins = max_bins
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags

    def _check_options(self) -> None:
        super()._check_options()
        check_choice("loss", self.loss, ("squared", "huber", "poisson"))

    def _read_target(self, target: Array) -> tuple[Array | None, Array]:
        return None, as_outputs(target, None)

    def _scaling(self, rows: BinnedRows, classes: Array | None, weights: Array) -> scaling.Scaling:
        return scaling.for_quantity(self.loss, rows.target, weights, rows.offset)
