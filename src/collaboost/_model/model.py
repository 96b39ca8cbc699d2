"""`AdditiveModel`, the result of every fit."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self, SupportsIndex

from numpy.typing import ArrayLike

from collaboost import _pickles
from collaboost._arrays import Floats, Values
from collaboost._features.table import TableLike
from collaboost._features.target import (
    check_target,
    relative_weights,
)
from collaboost._files import replacing
from collaboost._losses.metrics import Quality
from collaboost._model.core import ModelCore
from collaboost._model.export.document import from_document, to_document
from collaboost._model.export.json_file import read_model, write_model
from collaboost._model.export.json_values import Json
from collaboost._model.export.text import model_text

if TYPE_CHECKING:
    import onnx
    import polars as pl


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class AdditiveModel(ModelCore):
    """An intercept plus one lookup table for each term.

    Get one from a fitted estimator's ``model_`` or from :func:`load`. It needs neither
    scikit-learn nor the training code.

    ``print(model)`` shows a small model whole. Its methods take a dataframe, whose columns are
    matched by name, or an array. Unseen levels, missing values where training had none and far-out
    values raise a `CollaboostWarning`, or a `ValueError` under ``strict=True``.

    Attributes
    ----------
    features : tuple
        Each input column's ``name``, ``kind``, ``cuts``, ``levels``, ``range`` and
        ``has_missing``. An index past the last gives a calendar feature, such as a date's weekday.
    terms : tuple
        The tables, which cannot be written into. A feature that has no effect has no term.
    intercept : ndarray of shape (n_outputs,)
        The score of the average training row. There is one output, except for three or more
        classes, which have one each.
    link : {"logit", "softmax", "identity", "log"}
    classes : ndarray or None
        The labels, or None for regression.
    loss : dict or None
        A regression's or a survival model's loss: its ``name`` and any parameters.
    exposure : str or None
        A feature that multiplies each prediction. Scores and metrics are for one unit of it.
    intervals : tuple or None
        What `predict_interval` needs.
    n_cells : int
        The model's size: the distinct values of its terms that training rows fall in.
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

    def __repr__(self) -> str:
        return (
            f"<AdditiveModel: {len(self.terms)} terms over {len(self.features)} features, "
            f"{self.link} link>"
        )

    def __str__(self) -> str:
        """A small model whole, as a table, or else its largest terms."""
        return model_text(self)

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        if type(self) is not AdditiveModel:  # A user's subclass may hold more than a file does.
            return super().__reduce_ex__(protocol)
        # The labels go apart, since they may be of a type that JSON lacks.
        return _pickles.restore_model, (to_document(self), self.classes)

    @classmethod
    def _restore(cls, document: Json, classes: Values | None) -> Self:
        return from_document(document, classes, cls)

    def decision_function(
        self,
        X: TableLike,
        *,
        offset: ArrayLike | None = None,
        strict: bool = False,
        n_jobs: int | None = None,
    ) -> Floats:
        """Scores before the link: one for each row, or rows × classes for three or more."""
        return drop_lone_output(self._scores(self._scorer.read(X), offset, strict, n_jobs))

    def predict(
        self,
        X: TableLike,
        *,
        offset: ArrayLike | None = None,
        strict: bool = False,
        n_jobs: int | None = None,
        threshold: float | None = None,
    ) -> Values:
        """Each row's likeliest class, or its expected value.

        With a `threshold`, the second of two classes is predicted where its probability is
        above that.
        """
        rows = self._scorer.read(X)
        return self._predictions(rows, self._scores(rows, offset, strict, n_jobs), threshold)

    def predict_proba(
        self,
        X: TableLike,
        *,
        offset: ArrayLike | None = None,
        strict: bool = False,
        n_jobs: int | None = None,
    ) -> Floats:
        """Rows × classes, in the order of ``classes``."""
        return self._loss.probabilities(self._scores(self._scorer.read(X), offset, strict, n_jobs))

    def predict_interval(
        self,
        X: TableLike,
        coverage: float = 0.9,
        *,
        offset: ArrayLike | None = None,
        strict: bool = False,
        n_jobs: int | None = None,
    ) -> Floats:
        """Rows × (low, high): ends between which about `coverage` of new targets fall.

        The model must have been trained with ``prediction_intervals=True``.
        """
        rows = self._scorer.read(X)
        return self._interval(rows, self._scores(rows, offset, strict, n_jobs), coverage, n_jobs)

    def predict_survival(
        self,
        X: TableLike,
        times: ArrayLike,
        *,
        offset: ArrayLike | None = None,
        strict: bool = False,
        n_jobs: int | None = None,
    ) -> Floats:
        """Rows × times: a survival model's chance that the event has not happened by each time."""
        return self._loss.survival(
            self._scores(self._scorer.read(X), offset, strict, n_jobs), times
        )

    def explain(self, X: TableLike, *, strict: bool = False) -> Floats:
        """Contributions, as rows × terms, or rows × terms × classes for three or more.

        Summed over terms, with ``intercept`` and any offset, they are `decision_function`.
        """
        return drop_lone_output(self._contributions(self._scorer.read(X), strict))

    def reasons(
        self, X: TableLike, *, count: int = 3, offset: ArrayLike | None = None, strict: bool = False
    ) -> "pl.DataFrame":
        """Each row's largest contributions, as a polars frame.

        ``reason_1`` names the term, ``reason_1_value`` gives the row's value in it, and
        ``reason_1_effect`` the contribution; with three or more classes, to the predicted one.
        Under a log link, ``reason_1_factor`` is its exponential.
        """
        from collaboost._model.reasons import top_reasons

        rows = self._scorer.read(X)
        return top_reasons(self, rows, self._scores(rows, offset, strict, None), count)

    def evaluate(
        self,
        X: TableLike,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        strict: bool = False,
    ) -> Quality:
        """Quality on labelled rows, laid out like ``diagnostics["out_of_bag"]``.

        ``"metrics"`` has accuracy, log_loss and auc, or rmse, mae and r2. The other entries
        hold the confusion matrix and the points of the ROC and calibration curves.
        """
        rows = self._scorer.read(X)
        scores = self._scores(rows, offset, strict, None)
        if len(scores) == 0:
            raise ValueError("X has no rows.")
        weights = relative_weights(sample_weight, len(scores))
        return self._measure(
            rows, scores, check_target(self._loss.read_target(y), len(scores)), weights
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
        coverage: float | None = None,
    ) -> str:
        """A SELECT of ``prediction`` and each ``probability_<label>`` from a table or view.

        `keep` names columns to carry through, and `offset` the column that holds the offset.
        A `coverage` adds the ends of prediction intervals, as ``low`` and ``high``.
        """
        from collaboost._model.export.sql import query

        return query.to_sql(
            self, (schema, table), dialect, keep, offset or self.info.get("offset_column"), coverage
        )

    def to_onnx(self, *, coverage: float | None = None) -> "onnx.ModelProto":
        """An ONNX graph with one input for each feature in use. It needs the ``onnx`` extra.

        A `coverage` adds the output ``interval``, as rows × (low, high).
        """
        from collaboost._model.export import onnx_graph

        return onnx_graph.to_onnx(self, coverage)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON. If writing fails, a file already at `path` stays whole."""
        write_model(self, path)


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
    return read_model(path, AdditiveModel)


def drop_lone_output(scores: Floats) -> Floats:
    return scores[..., 0] if scores.shape[-1] == 1 else scores
