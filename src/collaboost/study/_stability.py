"""How much a classifier changes when one training row does."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import _num_samples

from collaboost._arrays import Floats, Integers, Values
from collaboost._checks import check_choice, check_count
from collaboost._estimators.paper import SubbaggedGentleBoostClassifier
from collaboost._estimators.seeds import RandomState, draw_seed
from collaboost._features.table import TableLike, as_frame
from collaboost._features.target import check_target
from collaboost._warnings import CollaboostWarning
from collaboost.study._margins import margin_loss, outputs, signs
from collaboost.study._statistics import Estimate, estimate


@dataclass(frozen=True)
class Stability:
    """What `stability` measured. Smaller is more stable.

    The standard errors are over trials, for one training set and one seed.

    Attributes
    ----------
    hypothesis : Estimate
        The mean absolute change in the loss of held-out rows (Definition S4).
    pointwise : Estimate
        The mean absolute change in the loss of the row that was taken out (Definition S5).
    classification : Estimate
        The mean of each trial's largest change in f(x), on any row. Definition S9 asks for
        the largest over all trials and training sets, so this is a lower estimate.
    trials : polars.DataFrame
        The ``row`` taken out, and the three figures, for each trial.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> stability(DummyClassifier(), [[0]] * 4, [0, 0, 1, 1], [[0]], [1]).trials.height
    4
    """

    hypothesis: Estimate
    pointwise: Estimate
    classification: Estimate
    trials: pl.DataFrame


def stability(
    classifier: BaseEstimator,
    X: TableLike,
    y: ArrayLike,
    X_test: TableLike,
    y_test: ArrayLike,
    *,
    change: Literal["remove", "replace"] = "remove",
    loss: Callable[[Floats], Floats] = margin_loss,
    n_trials: int = 30,
    random_state: RandomState = 0,
) -> Stability:
    """Refit any two-class scikit-learn classifier with one row removed or replaced, many times.

    The classifier's own randomness is held fixed: an unset ``random_state`` is set, and the
    paper's bagged learners keep their subsets. With the same `random_state`, two classifiers
    face the same trials, so their ``trials`` can be paired.

    Parameters
    ----------
    X_test, y_test
        Held-out rows. They measure hypothesis stability and supply the replacements.
    loss : callable, default=margin_loss
        From margins to losses.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> found = stability(DummyClassifier(), [[0]] * 4, [0, 0, 1, 1], [[0]], [1])
    >>> round(found.classification.mean, 6)
    0.333333
    """
    check_choice("change", change, ("remove", "replace"))
    check_count("n_trials", n_trials, 1)
    labels, test_labels = (
        check_target(y, _num_samples(X)),
        check_target(y_test, _num_samples(X_test)),
    )
    n_rows, seed = len(labels), draw_seed(random_state)
    unset = [
        k for k, v in classifier.get_params().items() if k.endswith("random_state") and v is None
    ]
    classifier = clone(classifier).set_params(**dict.fromkeys(unset, seed))
    everyone, all_labels = _stacked(X, X_test), np.concatenate([labels, test_labels])
    subsets = _first_subsets(classifier, labels)

    def fitted_on(rows: Integers, removed: int | None = None) -> BaseEstimator:
        own = (
            subsets
            if removed is None
            else [s[s != removed] - (s[s != removed] > removed) for s in subsets]
        )
        extras = {"subsets": [subset for subset in own if len(subset)]} if subsets else {}
        return clone(classifier).fit(_safe_indexing(everyone, rows), all_labels[rows], **extras)

    rng, trials = np.random.default_rng(seed), []
    with warnings.catch_warnings(action="ignore", category=CollaboostWarning):
        whole = fitted_on(np.arange(n_rows))
        before, sign = outputs(whole, everyone), signs(whole, all_labels, len(all_labels))
        for row in rng.permutation(n_rows)[:n_trials].tolist():
            rows, held_out = np.arange(n_rows), np.arange(n_rows, len(all_labels))
            if change == "remove":
                after = outputs(fitted_on(np.delete(rows, row), row), everyone)
            else:
                rows[row] = rng.choice(held_out)
                after = outputs(fitted_on(rows), everyone)
                held_out = held_out[held_out != rows[row]] if len(held_out) > 1 else held_out
            shift = np.abs(loss(sign * after) - loss(sign * before))
            trials.append((row, shift[held_out].mean(), shift[row], np.abs(after - before).max()))
    table = pl.DataFrame(trials, ["row", "hypothesis", "pointwise", "classification"], orient="row")
    hypothesis, pointwise, classification = map(estimate, table.drop("row"))
    return Stability(hypothesis, pointwise, classification, table)


def _stacked(first: TableLike, second: TableLike) -> TableLike:
    top, bottom = as_frame(first), as_frame(second)
    if top is None or bottom is None:
        return np.concatenate([np.asarray(first), np.asarray(second)])
    stacked: TableLike = nw.concat([top, bottom[top.columns]]).to_native()
    return stacked


def _first_subsets(classifier: BaseEstimator, labels: Values) -> list[Integers]:
    """What a bagged learner starts from. Drawing afresh would swamp one row's effect."""
    if not isinstance(classifier, SubbaggedGentleBoostClassifier):
        return []
    options = {
        name: getattr(classifier, name) for name in ("n_members", "subsample", "random_state")
    }
    drawn = clone(SubbaggedGentleBoostClassifier(n_rounds=1, **options))
    return list(drawn.fit(np.zeros((len(labels), 1)), labels).subsets_)
