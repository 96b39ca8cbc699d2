"""What every estimator shares: once fitted, it answers through its `AdditiveModel`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from collaboost._compute.jit import Array
from collaboost._losses.links import probabilities
from collaboost._model.model import AdditiveModel, drop_lone_output


class AdditiveEstimator(BaseEstimator):  # type: ignore[misc]
    model_: AdditiveModel
    n_jobs: int | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _adopt(self, model: AdditiveModel) -> None:
        self.model_ = model
        self.n_features_in_ = len(model.features)
        self.__dict__.pop("feature_names_in_", None)
        if model.match_by_name:
            self.feature_names_in_ = np.array([feature.name for feature in model.features], object)
        if model.classes is not None:
            self.classes_ = model.classes

    def _info(self, n_rows: int) -> dict[str, Any]:
        """How the model was trained. Threads and progress are left out: they change nothing."""
        options = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in self.get_params().items()
            if name not in ("n_jobs", "verbose")
        }
        simple = str | int | float | None
        spelled = {
            name: value if isinstance(value, simple) and value != np.inf else _describe(value)
            for name, value in options.items()
        }
        return {"estimator": type(self).__name__, "options": spelled, "rows": n_rows}

    def _scores(self, X: Any, offset: ArrayLike | None, strict: bool) -> Array:
        if "model_" not in vars(self):  # scikit-learn's check costs more than scoring a row.
            check_is_fitted(self, "model_")
        rows = self.model_._scorer.read(X, type(self).__name__)
        return self.model_._scores(rows, offset, strict, self.n_jobs)

    def predict(self, X: Any, *, offset: ArrayLike | None = None, strict: bool = False) -> Array:
        """Each row's likeliest class, or its expected value. See `AdditiveModel`."""
        scores = self._scores(X, offset, strict)
        return self.model_._predictions(scores)

    @property
    def feature_importances_(self) -> Array:
        """Each feature's share of the terms' importances. A pair's is split in two."""
        check_is_fitted(self, "model_")
        shares = np.zeros(self.n_features_in_)
        for term in self.model_.terms:
            shares[list(term.features)] += term.importance / len(term.features)
        return shares / (shares.sum() or 1)


def _describe(option: Any) -> str:
    is_generator = isinstance(option, np.random.RandomState | np.random.Generator)
    return type(option).__name__ if is_generator else repr(option)


class AdditiveClassifier(ClassifierMixin, AdditiveEstimator):  # type: ignore[misc]
    def decision_function(
        self, X: Any, *, offset: ArrayLike | None = None, strict: bool = False
    ) -> Array:
        """The log-odds of ``classes_[1]``, or rows × classes scores for three or more."""
        return drop_lone_output(self._scores(X, offset, strict))

    def predict_proba(
        self, X: Any, *, offset: ArrayLike | None = None, strict: bool = False
    ) -> Array:
        """Rows × classes, in the order of ``classes_``."""
        return probabilities(self._scores(X, offset, strict))
