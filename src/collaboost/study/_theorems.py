"""How often W-CLB lowers a member's exponential loss, as Theorem S8 and Corollary S1 claim."""

import warnings
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.base import clone

from collaboost._arrays import Floats
from collaboost._checks import check_count
from collaboost._estimators.paper import WCLBClassifier
from collaboost._estimators.seeds import draw_seed
from collaboost._features.table import TableLike
from collaboost._paper.stumps import TOL
from collaboost._warnings import CollaboostWarning
from collaboost.study._margins import signs


def check_theorem_s8(
    classifier: WCLBClassifier,
    X: TableLike,
    y: ArrayLike,
    *,
    rounds: Sequence[int] = (3, 5, 10, 20, 40),
) -> pl.DataFrame:
    """Collaborate once, in each of `rounds` in turn, and compare with not collaborating.

    There is a row for each ``round`` t and each ``member`` that swapped. ``theorem_s8`` says
    whether its exponential loss on its new subset is no higher at round t + 1, and
    ``corollary_s1`` whether it is no higher at round 2t − 1. The two ``_as_weighted`` columns
    say the same of the loss that boosting tracks, in which a newcomer inherits a weight.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> found = check_theorem_s8(WCLBClassifier(random_state=0), X, y, rounds=[5])
    >>> found.columns[:4]
    ['round', 'member', 'theorem_s8', 'corollary_s1']
    """
    seed = draw_seed(classifier.random_state)
    claims, rows = ["theorem_s8", "corollary_s1"], []

    def losses(rate: float, n_rounds: int) -> tuple[Floats, Floats]:
        """The true and the tracked loss of each member, and the members that swapped."""
        fitted = clone(classifier).set_params(
            collaboration_rate=rate, n_rounds=n_rounds, random_state=seed
        )
        scores = fitted.fit(X, y).member_scores(X)
        each = np.exp(-signs(fitted, y, len(scores))[:, None] * scores)
        true = [each[subset, member].mean() for member, subset in enumerate(fitted.subsets_)]
        return np.array([true, fitted.losses_[-1]]), np.unique(fitted.exchanges_["member"])

    with warnings.catch_warnings(action="ignore", category=CollaboostWarning):
        for t in rounds:
            check_count("each of rounds", t, 2)
            holds = []
            for last in t + 1, 2 * t - 1:  # Both end before a second collaboration, at 2t.
                (with_it, swapped), (without, _) = losses(1 / t, last), losses(0, last)
                holds.append(with_it <= without * (1 + TOL))
            by_member = np.array(holds).transpose(2, 1, 0).reshape(-1, 4).tolist()
            rows += [(t, member, *by_member[member]) for member in swapped.tolist()]
    names = [*claims, *(f"{claim}_as_weighted" for claim in claims)]
    schema = {"round": pl.Int64, "member": pl.Int64, **dict.fromkeys(names, pl.Boolean)}
    return pl.DataFrame(rows, schema, orient="row")
