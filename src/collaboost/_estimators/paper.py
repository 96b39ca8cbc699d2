"""The four learners of Arsov et al. (2017). docs/method.md defines them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from collaboost._checks import check_choice, check_count, check_share
from collaboost._estimators.paper_base import PaperEstimator
from collaboost._estimators.seeds import RandomState, draw_seed
from collaboost._features.table import TableLike
from collaboost._paper import sclb, wclb
from collaboost._paper.fit import Bagging, Collaboration, GentleFit, GentleOptions
from collaboost._paper.wclb_groups import WCLB
from collaboost._parameters import with_parameters


class GentleBoostClassifier(PaperEstimator):
    """Gentle Boost over regression stumps, for two classes.

    Parameters
    ----------
    n_rounds : int, default=100
        The number of stumps, T.
    max_bins : int, "auto" or None, default="auto"
        None tries every distinct value as a threshold, as the paper does. "auto" does so up
        to 20,000 rows, and uses 255 bins above.
    n_jobs : int or None, default=None
        Threads; None means all cores. The result does not depend on it.
    verbose : bool, default=False
        Show progress on standard error.

    Attributes
    ----------
    model_ : AdditiveModel
        The stumps, folded into one table for each feature.
    classes_ : ndarray of shape (2,)
    stumps_ : list of lists
        Each member's stumps. Here there is one member.
    subsets_ : list of ndarray
        Each member's row numbers in slot order, after any collaboration.
    losses_ : ndarray of shape (n_rounds, n_members)
        Each member's exponential loss on its subset after each round. A slot that W-CLB has
        refilled counts with the weight that it inherited.
    exchanges_ : structured ndarray
        A record for each row that entered a subset: ``step`` (the round or the pair, from 1),
        ``member``, ``donor``, ``slot``, ``row_out`` and ``row_in``.

    Examples
    --------
    >>> clf = GentleBoostClassifier(n_rounds=3).fit([[1], [2], [3], [4]], ["a", "a", "b", "b"])
    >>> clf.stumps_[0][0].threshold
    2.0
    """

    def fit(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on an array or any dataframe, which may hold text, dates and missing values."""
        return self._fit_in_memory(X, y, sample_weight)


@with_parameters
class SubbaggedGentleBoostClassifier(PaperEstimator):
    """The mean of Gentle Boost members, each trained on its own stratified subset.

    It has the parameters and attributes of `GentleBoostClassifier`, and these.

    Parameters
    ----------
    n_members : int, default=16
        The number of members, S.
    subsample : float, default=0.5
        The share of each class that a member draws, η.
    random_state : int, RandomState or None, default=None
        Seeds the subsets. The three bagged learners draw the same ones from the same seed.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> clf = SubbaggedGentleBoostClassifier(n_rounds=10, random_state=0).fit(X, y)
    >>> clf.member_scores(X).shape
    (569, 16)
    """

    n_members: int = 16
    subsample: float = 0.5
    random_state: RandomState = None

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        subsets: Sequence[ArrayLike] | None = None,
    ) -> Self:
        """Train on an array or any dataframe, which may hold text, dates and missing values.

        `subsets` gives each member's row numbers in slot order, in place of ``n_members``
        and ``subsample``.
        """
        return self._fit_in_memory(X, y, sample_weight, subsets=subsets)

    def _check_options(self) -> None:
        super()._check_options()
        check_count("n_members", self.n_members, 1)
        check_share("subsample", self.subsample, zero=False)

    def _collaboration(self) -> Collaboration | None:
        return None

    def _options(self, subsets: Sequence[ArrayLike] | None) -> GentleOptions:
        options = replace(super()._options(subsets), collaboration=self._collaboration())
        if subsets is not None:
            return replace(options, subsets=subsets)
        seed = draw_seed(self.random_state)
        return replace(options, bagging=Bagging(self.n_members, self.subsample, seed))


@with_parameters
class WCLBClassifier(SubbaggedGentleBoostClassifier):
    """Subbagged Gentle Boost whose members copy rows from each other during boosting.

    It has the parameters and attributes of `SubbaggedGentleBoostClassifier`, and these.

    Parameters
    ----------
    collaboration_rate : float, default=0.1
        p_c: members collaborate every ``round(1 / collaboration_rate)`` rounds, or never at 0.
    n_exchanges : int, default=1
        The most rows that a member replaces in such a round, n_exc.
    max_drift : float or None, default=0.1
        How far a member's count of positive rows may move, as a share of its rarer class.
        None is the paper's rule, under which a member can lose a class.

    Attributes
    ----------
    n_collaborations_ : int
        The count of the paper's Table 4: passes in which every member swapped.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> clf = WCLBClassifier(n_rounds=20, random_state=0).fit(X, y)
    >>> sorted(set(clf.exchanges_["step"].tolist()))
    [10, 20]
    """

    collaboration_rate: float = 0.1
    n_exchanges: int = 1
    max_drift: float | None = 0.1

    def _check_options(self) -> None:
        super()._check_options()
        check_share("collaboration_rate", self.collaboration_rate, zero=True)
        check_count("n_exchanges", self.n_exchanges, 0)
        if self.max_drift is not None:
            check_share("max_drift, unless None,", self.max_drift, zero=True, most=np.inf)

    def _collaboration(self) -> Collaboration:
        return WCLB(
            collaboration_rate=self.collaboration_rate,
            n_exchanges=self.n_exchanges,
            max_drift=self.max_drift,
        )

    def _keep(self, fit: GentleFit) -> None:
        super()._keep(fit)
        self.n_collaborations_ = wclb.count_passes(fit.exchanges, len(fit.subsets))


@with_parameters
class SCLBClassifier(SubbaggedGentleBoostClassifier):
    """Subbagged Gentle Boost whose trained members swap rows in pairs, and retrain.

    It has the parameters and attributes of `SubbaggedGentleBoostClassifier`, and these.

    Parameters
    ----------
    n_exchanges : int, default=1
        The rows that each member of a pair offers, n_exc. A pair is retrained
        C(2n, n) − 1 times: 1, 5, 19, 69…
    loss_on : {"subset", "all"}, default="subset"
        Whether a swap is judged on the member's own rows or on the whole training set.

    Attributes
    ----------
    n_collaborations_ : int
        The count of the paper's Table 4: pairs of rows swapped. Each is in ``exchanges_``
        twice, once for each member.
    pair_losses_ : ndarray of shape (n_pairs + 1,)
        The mean of the members' clipped losses at the start, and after each pair.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> clf = SCLBClassifier(n_rounds=10, n_members=4, random_state=0).fit(X, y)
    >>> bool(clf.pair_losses_[-1] <= clf.pair_losses_[0])
    True
    """

    n_exchanges: int = 1
    loss_on: Literal["subset", "all"] = "subset"

    def _check_options(self) -> None:
        super()._check_options()
        check_count("n_exchanges", self.n_exchanges, 0)
        check_choice("loss_on", self.loss_on, ("subset", "all"))
        sclb.check_size(self.n_members, self.n_exchanges)

    def _collaboration(self) -> Collaboration:
        return sclb.SCLB(n_exchanges=self.n_exchanges, loss_on_all=self.loss_on == "all")

    def _keep(self, fit: GentleFit) -> None:
        super()._keep(fit)
        self.n_collaborations_ = len(fit.exchanges) // 2
        self.pair_losses_ = fit.pair_losses
