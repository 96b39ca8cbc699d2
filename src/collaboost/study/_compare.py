"""All five methods on identical folds."""

import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import ParameterGrid, RandomizedSearchCV, RepeatedStratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils import _safe_indexing

from collaboost._arrays import Integers
from collaboost._checks import check_count
from collaboost._estimators.default import CollaboostClassifier
from collaboost._estimators.paper import (
    GentleBoostClassifier,
    SCLBClassifier,
    SubbaggedGentleBoostClassifier,
    WCLBClassifier,
)
from collaboost._estimators.seeds import RandomState, draw_seed
from collaboost._features.table import TableLike, read_table
from collaboost._features.target import check_target, find_classes, indices_among
from collaboost._messages import aligned, quoted
from collaboost._progress import compile_notice, progress
from collaboost._warnings import CollaboostWarning
from collaboost.study._published import BaggingOptions
from collaboost.study._statistics import Estimate, estimate

DEFAULT, GENTLE, SUBBAGGED, WCLB, SCLB = "Collaboost", "Gentle Boost", "Subbagged", "W-CLB", "S-CLB"
MEASURES = {"error": "error", "auc": "AUC", "log_loss": "log loss"}

BAGGING: dict[str, Sequence[float]] = {
    "n_rounds": [10, 30, 100],
    "n_members": [4, 8, 16],
    "subsample": [0.2, 0.4, 0.6, 0.8],
}
GRIDS: dict[str, dict[str, Sequence[float]]] = {
    GENTLE: {"n_rounds": [3, 10, 30, 100, 300]},
    SUBBAGGED: BAGGING,
    WCLB: {**BAGGING, "collaboration_rate": [0.05, 0.1, 0.25, 0.5], "n_exchanges": [1, 2, 5]},
    SCLB: {**BAGGING, "n_exchanges": [1, 2]},
}
CANDIDATES, INNER_FOLDS = 10, 3


def _off(method: str) -> str:
    return f"{method} off"


@dataclass(frozen=True)
class Comparison:
    """What `compare` found. Printing it gives a summary.

    Attributes
    ----------
    folds : polars.DataFrame
        ``method``, ``fold``, ``error``, ``auc``, ``log_loss``, ``seconds`` and the tuned
        ``settings``. "W-CLB off" and "S-CLB off" are the same subsets without collaboration.
    differences : polars.DataFrame
        ``method`` minus ``against`` for each ``measure``: the ``mean``, its
        ``standard_error``, and a 95% interval from ``low`` to ``high``.
    conclusion : str
        One sentence on whether collaboration helped.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> compare(X, y, n_folds=3, n_repeats=1, n_rounds=5, n_members=3).differences.height
    9
    """

    folds: pl.DataFrame
    differences: pl.DataFrame
    conclusion: str

    def __str__(self) -> str:
        means = self.folds.group_by("method", maintain_order=True).agg(
            pl.mean(*MEASURES, "seconds")
        )
        lines: list[tuple[str, ...]] = [("", *MEASURES.values(), "fit time")]
        lines += [
            (method, f"{error:.2%}", f"{auc:.4f}", f"{loss:.4f}", f"{seconds:.2f} s")
            for method, error, auc, loss, seconds in means.rows()
            if method in (DEFAULT, *GRIDS)
        ]
        pairs: list[tuple[str, ...]] = [("", *MEASURES.values())]
        for (method, against), part in self.differences.group_by(
            "method", "against", maintain_order=True
        ):
            cells = [_interval(row) for row in part.rows(named=True)]
            pairs.append((f"{method} − {against}", *cells))
        return (
            f"Means over {self.folds['fold'].n_unique()} held-out folds:\n{aligned(lines)}\n\n"
            f"Paired differences, with 95% intervals corrected for overlapping folds:\n"
            f"{aligned(pairs)}\n\n{self.conclusion}"
        )


def _interval(row: Mapping[str, float]) -> str:
    form = "+.2%" if str(row["measure"]) == "error" else "+.4f"
    return f"{row['mean']:{form}} ± {row['high'] - row['mean']:{form[1:]}}"


def compare(
    X: TableLike,
    y: ArrayLike,
    *,
    tune: bool = False,
    n_folds: int = 5,
    n_repeats: int = 2,
    n_rounds: int = 100,
    n_members: int = 16,
    subsample: float = 0.5,
    collaboration_rate: float = 0.1,
    n_exchanges: int = 1,
    n_jobs: int | None = None,
    verbose: bool = False,
    random_state: RandomState = 0,
) -> Comparison:
    """Cross-validate the five methods, and collaboration on and off on identical subsets.

    With three or more classes, the paper's learners are fitted one class against the rest.

    Parameters
    ----------
    tune : bool, default=False
        Choose the paper's settings inside each training fold, by a random search of 10
        candidates on 3 inner folds, in place of the five given here. The time is then that of
        the final fit.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> found = compare(X, y, n_folds=3, n_repeats=1, n_rounds=10, n_members=4)
    >>> found.folds["method"].unique(maintain_order=True).to_list()[:3]
    ['Collaboost', 'Gentle Boost', 'Subbagged']
    """
    check_count("n_folds", n_folds, 2)
    check_count("n_repeats", n_repeats, 1)
    target = check_target(y, len(read_table(X).values))
    classes = find_classes(target)
    labels = indices_among(target, classes)
    if (counts := np.bincount(labels)).min() < n_folds:
        rarest = quoted(classes.tolist()[counts.argmin()])
        raise ValueError(f"Class {rarest} has {counts.min()} rows, too few for {n_folds} folds.")
    bagging: BaggingOptions = {"n_rounds": n_rounds, "n_members": n_members, "subsample": subsample}
    methods = {
        DEFAULT: CollaboostClassifier(),
        GENTLE: GentleBoostClassifier(n_rounds=n_rounds),
        SUBBAGGED: SubbaggedGentleBoostClassifier(**bagging),
        WCLB: WCLBClassifier(
            collaboration_rate=collaboration_rate, n_exchanges=n_exchanges, **bagging
        ),
        SCLB: SCLBClassifier(n_exchanges=n_exchanges, **bagging),
    }
    seed, rows = draw_seed(random_state), []
    splits = list(
        RepeatedStratifiedKFold(n_splits=n_folds, n_repeats=n_repeats, random_state=seed).split(
            labels, labels
        )
    )
    with (
        warnings.catch_warnings(action="ignore", category=CollaboostWarning),  # Of rare levels.
        compile_notice(verbose),
        progress("Fits", verbose) as report,
    ):
        for fold, (train, test) in enumerate(splits):
            trial = _Trial(X, labels, train, test, warm_up=fold == 0)
            for index, (name, method) in enumerate(methods.items()):
                method.set_params(
                    n_jobs=n_jobs, **({} if name == GENTLE else {"random_state": seed + fold})
                )
                settings = trial.search(method, GRIDS[name], seed) if tune and name in GRIDS else {}
                chosen = clone(method).set_params(**settings)
                common = {"fold": fold, "settings": repr(settings)}
                rows.append({"method": name, **trial.run(chosen), **common})
                if name in (WCLB, SCLB):  # The same seed draws the same subsets.
                    shared = {
                        key: getattr(chosen, key) for key in (*bagging, "random_state", "n_jobs")
                    }
                    rows.append(
                        {
                            "method": _off(name),
                            **trial.run(SubbaggedGentleBoostClassifier(**shared)),
                            **common,
                        }
                    )
                report(fold * len(methods) + index + 1, len(splits) * len(methods))
    folds = pl.DataFrame(rows)
    differences = paired_differences(folds, 1 / (n_folds - 1))
    return Comparison(folds, differences, conclude(differences))


@dataclass
class _Trial:
    X: TableLike
    labels: Integers
    train: Integers
    test: Integers
    warm_up: bool  # A first fit compiles or loads kernels, which is no part of its time.

    def _wrapped(self, method: BaseEstimator) -> BaseEstimator:
        needs_help = self.labels.max() > 1 and not isinstance(method, CollaboostClassifier)
        return OneVsRestClassifier(method) if needs_help else method

    def search(
        self, method: BaseEstimator, grid: dict[str, Sequence[float]], seed: int
    ) -> dict[str, float]:
        wrapped = self._wrapped(method)
        prefix = "" if wrapped is method else "estimator__"
        search = RandomizedSearchCV(
            wrapped,
            {prefix + name: values for name, values in grid.items()},
            n_iter=min(CANDIDATES, len(ParameterGrid(grid))),
            cv=RepeatedStratifiedKFold(n_splits=INNER_FOLDS, n_repeats=1, random_state=seed),
            refit=False,
            random_state=seed,
            error_score="raise",
        ).fit(_safe_indexing(self.X, self.train), self.labels[self.train])
        return {name.removeprefix(prefix): value for name, value in search.best_params_.items()}

    def run(self, method: BaseEstimator) -> dict[str, float]:
        X, y = _safe_indexing(self.X, self.train), self.labels[self.train]
        if self.warm_up:
            short = {"n_rounds": 10, "max_rounds": 10}
            short = {name: value for name, value in short.items() if name in method.get_params()}
            self._wrapped(clone(method).set_params(**short)).fit(X, y)
        started = time.perf_counter()
        fitted = self._wrapped(method).fit(X, y)
        seconds = time.perf_counter() - started
        chances, truth = (
            fitted.predict_proba(_safe_indexing(self.X, self.test)),
            self.labels[self.test],
        )
        ranking = chances[:, 1] if chances.shape[1] == 2 else chances
        return {
            "error": float(np.mean(chances.argmax(axis=1) != truth)),
            "auc": float(roc_auc_score(truth, ranking, multi_class="ovr")),
            "log_loss": float(log_loss(truth, chances)),
            "seconds": seconds,
        }


def paired_differences(folds: pl.DataFrame, test_to_train: float) -> pl.DataFrame:
    rows = []
    for method, against in (WCLB, _off(WCLB)), (SCLB, _off(SCLB)), (DEFAULT, SUBBAGGED):
        first, second = (folds.filter(method=name) for name in (method, against))
        for measure in MEASURES:
            gap = estimate(first[measure] - second[measure], test_to_train)
            rows.append((method, against, measure, *gap))
    return pl.DataFrame(rows, ["method", "against", "measure", *Estimate._fields], orient="row")


def conclude(differences: pl.DataFrame) -> str:
    """Error decides, as it does in the paper. Testing every measure would find chance effects."""
    rows = differences.filter(pl.col("method").is_in([WCLB, SCLB]), measure="error").rows(
        named=True
    )
    clear = [row for row in rows if row["high"] < 0 or row["low"] > 0]
    if not clear:
        return (
            "Collaboration did not measurably help on this table: for both W-CLB and S-CLB, "
            "the change in error is within chance."
        )
    helped = {row["mean"] < 0 for row in clear}
    verdict = "had mixed effects" if len(helped) == 2 else "helped" if helped.pop() else "hurt"
    changes = [
        f"{row['method']} {'lowered' if row['mean'] < 0 else 'raised'} the error by "
        f"{100 * abs(row['mean']):.2f} points"
        for row in clear
    ]
    return f"Collaboration {verdict} on this table: {' and '.join(changes)}."
