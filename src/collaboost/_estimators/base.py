"""What every estimator shares: once fitted, it answers through its `AdditiveModel`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Self, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

import collaboost
from collaboost import _pickles
from collaboost._arrays import Floats, Values
from collaboost._compute.threads import ThreadPool
from collaboost._datasets.dataset import Dataset, DataSpec
from collaboost._datasets.local_dataset import read_dataset
from collaboost._datasets.options import Validation
from collaboost._features.calendar import column_of
from collaboost._features.table import TableLike, level_text
from collaboost._features.target import target_name
from collaboost._features.validation import Input
from collaboost._losses.base import Label, Loss
from collaboost._losses.registry import log_loss
from collaboost._model.core import loss_of, predictions_of, read_input, scores_of
from collaboost._model.labelled_rows import Sampling, sampling_notes
from collaboost._model.model import AdditiveModel, drop_lone_output
from collaboost._progress import ProgressCallback, compile_notice, progress
from collaboost._warnings import recording

MOST_WARNINGS_KEPT = 20


class AdditiveEstimator(BaseEstimator):  # type: ignore[misc]
    """An older pickle lacks the newer options, and finds their defaults on the class."""

    model_: AdditiveModel
    n_jobs: int | None
    verbose: bool | int
    # Only the command line sets it, since scikit-learn's scorers take sorted classes for granted.
    _positive: Label | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        name = type(self).__name__
        if getattr(collaboost, name, None) is not type(self):  # a user's subclass
            return object.__reduce_ex__(self, protocol)
        return _pickles.new_estimator, (name,), self.__getstate__()

    def _check_options(self) -> None:
        raise NotImplementedError

    def _data_spec(self) -> DataSpec:
        raise NotImplementedError

    def _train(
        self,
        dataset: Dataset,
        report: ProgressCallback,
        validation: Validation | None,
        subsets: Sequence[ArrayLike] | None,
    ) -> None:
        """Call the learner's fit, and set the attributes."""
        raise NotImplementedError

    def _fit_in_memory(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        *,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        validation: Validation | None = None,
        subsets: Sequence[ArrayLike] | None = None,
    ) -> Self:
        self._check_options()
        with ThreadPool(self.n_jobs) as threads, compile_notice(self.verbose):
            read = partial(read_dataset, threads, X, y, sample_weight, groups, offset, counts)
            fit_on(self, read, target_name(y), validation, subsets)
        self.model_.info.update(sampling_notes(Sampling(sample_weight, counts, groups)))
        return self

    def _adopt(self, model: AdditiveModel) -> None:
        model.info.update({"estimator": type(self).__name__, "options": self._stored_options()})
        self.model_ = model
        self.n_features_in_ = len(model.features)
        self.__dict__.pop("feature_names_in_", None)
        if model.match_by_name:
            self.feature_names_in_ = np.array([feature.name for feature in model.features], object)

    def _stored_options(self) -> dict[str, str | int | float | None]:
        """Threads and progress are left out: they change nothing."""
        options = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in self.get_params().items()
            if name not in ("n_jobs", "verbose")
        }
        simple = str | int | float | None
        return {
            name: value if isinstance(value, simple) and value != np.inf else _describe(value)
            for name, value in options.items()
        }

    def _read(self, X: TableLike) -> Input:
        if "model_" not in vars(self):  # scikit-learn's check costs more than scoring a row.
            check_is_fitted(self, "model_")
        return read_input(self.model_, X, type(self).__name__)

    def _scores(self, X: TableLike, offset: ArrayLike | None, strict: bool) -> Floats:
        rows = self._read(X)
        return scores_of(self.model_, rows, offset, strict, self.n_jobs)

    def predict(
        self, X: TableLike, *, offset: ArrayLike | None = None, strict: bool = False
    ) -> Values:
        """Each row's likeliest class, or its expected value. See `AdditiveModel`."""
        rows = self._read(X)
        return predictions_of(
            self.model_, rows, scores_of(self.model_, rows, offset, strict, self.n_jobs)
        )

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the terms' importances. A pair's is split in two, and a date's
        includes its calendar terms'."""
        check_is_fitted(self, "model_")
        shares = np.zeros(self.n_features_in_)
        for term, importance in zip(self.model_.terms, self.model_.importances):
            for index in term.features:
                shares[column_of(index, self.model_.all_features)] += importance / len(term.axes)
        return shares / (shares.sum() or 1)


def check_options(estimator: AdditiveEstimator) -> None:
    estimator._check_options()


def set_positive(estimator: AdditiveEstimator, label: Label) -> None:
    """Make it the event, if it is one of two classes."""
    estimator._positive = label


def fit_on(
    estimator: AdditiveEstimator,
    read: Callable[[DataSpec], Dataset],
    target: str | None,
    validation: Validation | None,
    subsets: Sequence[ArrayLike] | None,
) -> None:
    """Fit on the rows that `read` finds, wherever they are kept. `target` is a name."""
    with keeping_warnings(estimator):
        dataset = read(estimator._data_spec())
        title = type(estimator).__name__ + ("" if dataset.is_in_memory else " on the cluster")
        with progress(title, estimator.verbose) as report:
            estimator._train(dataset, report, validation, subsets)
    if target:
        estimator.model_.info["target"] = target


@contextmanager
def keeping_warnings(estimator: AdditiveEstimator) -> Iterator[None]:
    """Around a fit. Its warnings go into the model, so that a report can show them."""
    with recording() as found:
        yield
    if found:
        estimator.model_.diagnostics["warnings"] = found[:MOST_WARNINGS_KEPT]


def _describe(option: object) -> str:
    is_generator = isinstance(option, np.random.RandomState | np.random.Generator)
    return type(option).__name__ if is_generator else repr(option)


class AdditiveClassifier(ClassifierMixin, AdditiveEstimator):  # type: ignore[misc]
    def _adopt(self, model: AdditiveModel) -> None:
        super()._adopt(model)
        self.classes_ = model.classes
        if self._positive is not None:
            model.info["positive"] = level_text(self._positive)

    def _log_loss(self, classes: Values) -> Loss:
        """Scores rise with the second of two classes, so a positive class is put there."""
        return log_loss(classes[::-1] if classes.tolist()[0] == self._positive else classes)

    def score(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """The accuracy of `predict`."""
        return float(accuracy_score(y, self.predict(X, offset=offset), sample_weight=sample_weight))

    def decision_function(
        self, X: TableLike, *, offset: ArrayLike | None = None, strict: bool = False
    ) -> Floats:
        """The log-odds of ``classes_[1]``, or rows × classes scores for three or more."""
        return drop_lone_output(self._scores(X, offset, strict))

    def predict_proba(
        self, X: TableLike, *, offset: ArrayLike | None = None, strict: bool = False
    ) -> Floats:
        """Rows × classes, in the order of ``classes_``."""
        scores = self._scores(X, offset, strict)
        return loss_of(self.model_).probabilities(scores)
