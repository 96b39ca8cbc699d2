"""`AdditiveModel`, the result of every fit."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from collaboost._compute.jit import Array
from collaboost._features.feature import Feature
from collaboost._features.target import (
    as_outputs,
    check_offset,
    check_target,
    check_weights,
    scaled_to_mean_one,
)
from collaboost._features.validation import Input
from collaboost._files import replacing
from collaboost._losses.links import Link, expected_value, likeliest, probabilities
from collaboost._losses.metrics import measure
from collaboost._model.export import json_file
from collaboost._model.scoring import Scorer, settle_ties
from collaboost._model.terms import Term
from collaboost._warnings import warn

if TYPE_CHECKING:
    import onnx
    import polars as pl


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class AdditiveModel:
    """An intercept plus one lookup table for each term.

    Get one from a fitted estimator's ``model_`` or from :func:`load`. It needs neither
    scikit-learn nor the training code.

    Its methods take a dataframe, whose columns are matched by name, or an array. Unseen
    levels, missing values where training had none and far-out values raise a `CollaboostWarning`,
    or a `ValueError` under ``strict=True``.

    Attributes
    ----------
    features : tuple
        Each input column's ``name``, ``kind``, ``cuts``, ``levels``, ``range`` and
        ``has_missing``.
    terms : tuple
        The tables. A feature that has no effect has no term.
    intercept : ndarray of shape (n_outputs,)
        The score of the average training row. There is one output, except for three or more
        classes, which have one each.
    link : {"logit", "softmax", "identity", "log"}
    classes : ndarray or None
        The labels, or None for regression.
    info : dict
        How the model was trained.
    diagnostics : dict
        Learning curves and out-of-bag quality.

    Examples
    --------
    >>> from collaboost import GentleBoostClassifier
    >>> X, y = [[1.0], [2.0], [3.0], [4.0]], ["no", "no", "yes", "yes"]
    >>> model = GentleBoostClassifier(n_rounds=1).fit(X, y).model_
    >>> model.predict([[1.5], [3.5]]).tolist()
    ['no', 'yes']
    >>> model.explain([[1.5], [3.5]]).tolist()
    [[-2.0], [2.0]]
    """

    features: tuple[Feature, ...]
    terms: tuple[Term, ...]
    intercept: Array
    link: Link
    classes: Array | None
    match_by_name: bool
    uses_offset: bool = False
    info: dict[str, Any] = field(default_factory=dict)
    diagnostics: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return (
            f"<AdditiveModel: {len(self.terms)} terms over {len(self.features)} features, "
            f"{self.link} link>"
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_scorer"}

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.features, self.terms, self.intercept, self.match_by_name)

    @property
    def term_names(self) -> list[str]:
        """A feature's name, or two joined by " & ", for each term."""
        return [" & ".join(self.features[f].name for f in term.features) for term in self.terms]

    @property
    def importances(self) -> Array:
        """Each term's mean absolute contribution to the scores of the training rows."""
        return np.array([term.importance for term in self.terms])

    def _scores(
        self, rows: Input, offset: ArrayLike | None, strict: bool | None, n_jobs: int | None
    ) -> Array:
        scores = self._scorer.scores(rows, strict, n_jobs)
        if offset is not None:
            scores += check_offset(offset, scores.shape)
        elif self.uses_offset:
            warn("The model was trained with an offset, and none is given: it is taken as 0.")
        return settle_ties(scores) if self.link == "logit" else scores

    def _predictions(self, scores: Array, threshold: float | None = None) -> Array:
        if threshold is not None:
            if self.link != "logit" or self.classes is None:
                raise ValueError("A threshold needs a model of two classes.")
            if not 0 <= threshold <= 1:
                raise ValueError(f"The threshold must be from 0 to 1; got {threshold}.")
            return np.asarray(self.classes[(probabilities(scores)[:, 1] > threshold) * 1])
        if self.classes is None:
            return expected_value(scores, self.link)
        return np.asarray(self.classes[likeliest(scores)])

    def decision_function(
        self,
        X: Any,
        *,
        offset: ArrayLike | None = None,
        strict: bool = False,
        n_jobs: int | None = None,
    ) -> Array:
        """Scores before the link: one for each row, or rows × classes for three or more."""
        return drop_lone_output(self._scores(self._scorer.read(X), offset, strict, n_jobs))

    def predict(
        self,
        X: Any,
        *,
        offset: ArrayLike | None = None,
        strict: bool = False,
        n_jobs: int | None = None,
        threshold: float | None = None,
    ) -> Array:
        """Each row's likeliest class, or its expected value.

        With a `threshold`, the second of two classes is predicted where its probability is
        above that.
        """
        scores = self._scores(self._scorer.read(X), offset, strict, n_jobs)
        return self._predictions(scores, threshold)

    def predict_proba(
        self,
        X: Any,
        *,
        offset: ArrayLike | None = None,
        strict: bool = False,
        n_jobs: int | None = None,
    ) -> Array:
        """Rows × classes, in the order of ``classes``."""
        if self.classes is None:
            raise ValueError("A regression model has no probabilities. Use predict.")
        return probabilities(self._scores(self._scorer.read(X), offset, strict, n_jobs))

    def explain(self, X: Any, *, strict: bool = False) -> Array:
        """Contributions, as rows × terms, or rows × terms × classes for three or more.

        Summed over terms, with ``intercept`` and any offset, they are `decision_function`.
        """
        return drop_lone_output(self._contributions(self._scorer.read(X), strict))

    def _contributions(self, rows: Input, strict: bool | None) -> Array:
        cells = self._scorer.cells(rows, strict)
        contributions = np.empty((len(self.terms), cells.shape[1], len(self.intercept)))
        for place, term in zip(contributions, self.terms):
            place[...] = term.lookup(cells)
        return contributions.transpose(1, 0, 2)

    def reasons(
        self, X: Any, *, count: int = 3, offset: ArrayLike | None = None, strict: bool = False
    ) -> "pl.DataFrame":
        """Each row's largest contributions, as a polars frame.

        ``reason_1`` names the term, ``reason_1_value`` gives the row's value in it, and
        ``reason_1_effect`` the contribution; with three or more classes, to the predicted one.
        """
        from collaboost._model.reasons import top_reasons

        rows = self._scorer.read(X)
        return top_reasons(self, rows, self._scores(rows, offset, strict, None), count)

    def evaluate(
        self,
        X: Any,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        strict: bool = False,
    ) -> dict[str, Any]:
        """Quality on labelled rows, laid out like ``diagnostics["out_of_bag"]``.

        ``"metrics"`` has accuracy, log_loss and auc, or rmse, mae and r2. The other entries
        hold the confusion matrix and the points of the ROC and calibration curves.
        """
        scores = self._scores(self._scorer.read(X), offset, strict, None)
        if len(scores) == 0:
            raise ValueError("X has no rows.")
        target = as_outputs(check_target(y, len(scores)), self.classes)
        weights = None if sample_weight is None else check_weights(sample_weight, len(scores))
        return measure(
            scores, target, None if weights is None else scaled_to_mean_one(weights), self.link
        )

    def to_frame(self) -> "pl.DataFrame":
        """The intercept and every cell of every table, one to a row, as a polars frame."""
        from collaboost._model.export import frames

        return frames.term_tables(self)

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write `to_frame`, with an apostrophe before text that would run as a formula."""
        from collaboost._model.export.spreadsheet import write_csv

        with replacing(path) as stream:
            write_csv(self.to_frame(), stream)

    def to_sql(
        self,
        table: str = "data",
        *,
        dialect: Literal["sqlite", "postgresql", "duckdb"] = "sqlite",
        schema: str | None = None,
        keep: Sequence[str] = (),
        offset: str | None = None,
    ) -> str:
        """A SELECT of ``prediction`` and each ``probability_<label>`` from a table or view.

        `keep` names columns to carry through, and `offset` the column that holds the offset.
        """
        from collaboost._model.export import sql

        return sql.to_sql(
            self, (schema, table), dialect, keep, offset or self.info.get("offset_column")
        )

    def to_onnx(self) -> "onnx.ModelProto":
        """An ONNX graph with one input for each feature in use. It needs the ``onnx`` extra."""
        from collaboost._model.export import onnx_graph

        return onnx_graph.to_onnx(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON. If writing fails, a file already at `path` stays whole."""
        json_file.write(self, path)


def load(path: str | os.PathLike[str]) -> AdditiveModel:
    """Read a model that `AdditiveModel.save` wrote, in this release or any earlier one.

    Raises `ValueError` if the file is damaged or comes from a later release.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from collaboost import GentleBoostClassifier
    >>> model = GentleBoostClassifier().fit([[1.0], [2.0]], [0, 1]).model_
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(pathlib.Path(folder, "model.json"))
    ...     load(pathlib.Path(folder, "model.json"))
    <AdditiveModel: 1 terms over 1 features, logit link>
    """
    return AdditiveModel(**json_file.read(path))


def drop_lone_output(scores: Array) -> Array:
    return scores[..., 0] if scores.shape[-1] == 1 else scores
