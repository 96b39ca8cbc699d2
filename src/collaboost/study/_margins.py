"""Margins, and the paper's two losses on them."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from collaboost._arrays import Floats
from collaboost._checks import check_share
from collaboost._estimators.base import AdditiveClassifier
from collaboost._features.table import TableLike
from collaboost._features.target import check_target
from collaboost._losses.registry import log_loss


def outputs(classifier: BaseEstimator, X: TableLike) -> Floats:
    """The real-valued f(x), which is positive for ``classes_[1]``."""
    if len(getattr(classifier, "classes_", ())) != 2:
        raise ValueError("Margins need a fitted scikit-learn classifier of two classes.")
    if not hasattr(classifier, "decision_function"):
        return np.asarray(2 * classifier.predict_proba(X)[:, 1] - 1)
    last = classifier
    while isinstance(last, Pipeline) or hasattr(last, "best_estimator_"):
        last = last[-1] if isinstance(last, Pipeline) else last.best_estimator_
    return np.asarray(
        classifier.decision_function(X) / (2 if isinstance(last, AdditiveClassifier) else 1)
    )


def signs(classifier: BaseEstimator, y: ArrayLike, n_rows: int) -> Floats:
    return 2.0 * log_loss(classifier.classes_).encode(check_target(y, n_rows)) - 1


def margins(classifier: BaseEstimator, X: TableLike, y: ArrayLike) -> Floats:
    """Each row's margin y·f(x), with y = ±1, for any fitted classifier of two classes.

    For collaboost's classifiers f is the paper's Φ, half of `decision_function`. For others it
    is `decision_function` or, without one, 2p − 1.

    Examples
    --------
    >>> from collaboost import GentleBoostClassifier
    >>> clf = GentleBoostClassifier(n_rounds=1).fit([[1], [2]], ["a", "b"])
    >>> margins(clf, [[1], [2]], ["a", "a"]).tolist()
    [1.0, -1.0]
    """
    scores = outputs(classifier, X)
    return np.asarray(signs(classifier, y, len(scores)) * scores)


def exponential_loss(margins: ArrayLike) -> Floats:
    """exp(−margin), for each margin.

    Examples
    --------
    >>> exponential_loss([0.0]).tolist()
    [1.0]
    """
    return np.asarray(np.exp(-np.asarray(margins, float)))


def margin_loss(margins: ArrayLike, *, gamma: float = 1.0) -> Floats:
    """The loss ℓ_γ: 1 up to a margin of 0, falling to 0 at a margin of `gamma`.

    Examples
    --------
    >>> margin_loss([-1.0, 0.5, 3.0], gamma=2).tolist()
    [1.0, 0.75, 0.0]
    """
    check_share("gamma", gamma, zero=False, most=np.inf)
    return np.asarray(np.clip(1 - np.asarray(margins, float) / gamma, 0, 1))
