"""`AdditiveModel`, the result of every fit."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self, SupportsIndex, cast

from numpy.typing import ArrayLike

from collaboost import _pickles
from collaboost._arrays import Floats, Values
from collaboost._features.table import TableLike
from collaboost._files import replacing
from collaboost._losses.base import Label
from collaboost._metrics.quality import Quality
from collaboost._model import survival
from collaboost._model.core import (
    ModelCore,
    contribution_ends,
    contributions_of,
    prediction_ends,
    predictions_of,
    read_input,
    scores_of,
)
from collaboost._model.earlier_releases import migrated_fields
from collaboost._model.edits import by_hand
from collaboost._model.edits.bases import Bases
from collaboost._model.event import classes_at
from collaboost._model.export.document import from_document, to_document
from collaboost._model.export.json_file import read_model, write_model
from collaboost._model.export.schema import Json
from collaboost._model.labelled_rows import Sampling, labelled, labelled_if_given
from collaboost._model.text.model_text import model_html, model_text
from collaboost._model.validation.evaluation import Wanted, evaluate, subgroups_of
from collaboost._warnings import warn

if TYPE_CHECKING:
    import onnx
    import polars as pl
    import shap

    from collaboost._model.card.scorecard import Scorecard
    from collaboost._model.reasons import ReasonCodes
    from collaboost._model.text.comparison_text import Comparison


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class AdditiveModel(ModelCore):
    """An intercept plus one small table for each term.

    Get one from a fitted estimator's ``model_`` or from :func:`load`. It needs neither
    scikit-learn nor the training code.

    ``print(model)`` shows a small model whole. Its methods take a dataframe, whose columns are
    matched by name, or an array. Unseen levels, missing values where training had none and far-out
    values raise a `CollaboostWarning`, or a `ValueError` under ``strict=True``. A model that was
    trained with an offset needs ``offset`` to score: a value for each row, or one number for all.

    Rows that are matched by name need only the columns that have terms. A new level or missing
    value gets its term's average, and a far-out value the effect of the edge. If training had rare
    levels, a new one shares their cell, and warns only if it looks misspelt or is too common.

    Attributes
    ----------
    features : tuple
        Each input column's ``name``, ``kind``, ``cuts``, ``levels``, ``range`` and
        ``has_missing``.
    calendar_features : tuple
        The parts of dates that terms use, such as a weekday. `all_features` has both kinds.
    terms : tuple
        The tables, which cannot be written into. Each has one or two ``axes``, with ``cuts``,
        ``knots`` or ``groups``, and ``values``. A feature that has no effect has no term.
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
    strata : str or None
        A feature for each of whose values a survival model has a baseline.
    intervals : tuple or None
        What `predict_interval` needs.
    n_cells : int
        The model's size: its knots, and its other distinct values that training rows fall in.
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

    def _repr_html_(self) -> str:
        return model_html(self)

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        if type(self) is not AdditiveModel:
            return super().__reduce_ex__(protocol)
        # The labels go apart, since they may be of a type that JSON lacks.
        return _pickles.restore_model, (to_document(self), self.classes)

    def __getstate__(self) -> dict[str, object]:
        """For a subclass, and for skops: the file's content, and any attributes of the user's."""
        own = {name: value for name, value in vars(self).items() if name not in _FIELDS}
        return _without_cached(own) | {"_document": to_document(self), "classes": self.classes}

    def __setstate__(self, state: dict[str, object]) -> None:
        if "_document" in state:
            document, classes = cast(Json, state["_document"]), cast(Values, state["classes"])
            found = vars(from_document(document, classes, AdditiveModel))
        else:
            found = dict(migrated_fields(state))
        vars(self).update(_without_cached(state) | found)

    def decision_function(
        self,
        X: TableLike,
        *,
        offset: ArrayLike | None = None,
        strict: bool = False,
        n_jobs: int | None = None,
    ) -> Floats:
        """Scores before the link: one for each row, or rows × classes for three or more."""
        return drop_lone_output(scores_of(self, read_input(self, X), offset, strict, n_jobs))

    def predict(
        self,
        X: TableLike,
        *,
        offset: ArrayLike | None = None,
        strict: bool = False,
        n_jobs: int | None = None,
        threshold: float | None = None,
        positive: Label | None = None,
    ) -> Values:
        """Each row's likeliest class, or its expected value.

        With a `threshold`, the event is predicted where its probability is above that. The event
        is `positive`, or else a saved card's, or else the second of two classes.
        """
        if positive is not None and threshold is None:
            raise ValueError("positive needs a threshold.")
        rows = read_input(self, X)
        scores = scores_of(self, rows, offset, strict, n_jobs)
        if threshold is not None:
            return classes_at(self, scores, threshold, positive)
        return predictions_of(self, rows, scores)

    def predict_proba(
        self,
        X: TableLike,
        *,
        offset: ArrayLike | None = None,
        strict: bool = False,
        n_jobs: int | None = None,
    ) -> Floats:
        """Rows × classes, in the order of ``classes``."""
        return self._loss.probabilities(
            scores_of(self, read_input(self, X), offset, strict, n_jobs)
        )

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

        The ends are the prediction plus two multiples of the row's learnt spread, so they can be
        lopsided. If no training target was negative, no end is. With an exposure, they are for the
        total. `coverage` is at most 0.99, and (n − 1) / (n + 1) for n training rows. It can fail
        for a target with few distinct values.
        """
        rows = read_input(self, X)
        return prediction_ends(
            self, rows, scores_of(self, rows, offset, strict, n_jobs), coverage, n_jobs
        )

    def predict_survival(
        self,
        X: TableLike,
        times: ArrayLike,
        *,
        offset: ArrayLike | None = None,
        strict: bool = False,
        n_jobs: int | None = None,
    ) -> Floats:
        """Rows × times: a survival model's chance that the event has not happened by each time.

        It is ``exp(-H(t) * exp(score))``. The baseline H is stored at round times, and past the end
        of follow-up it is held flat, with a warning.
        """
        rows = read_input(self, X)
        scores = scores_of(self, rows, offset, strict, n_jobs)
        return survival.survival_at(self, rows, scores, times, strict)

    def predict_median_time(
        self,
        X: TableLike,
        *,
        offset: ArrayLike | None = None,
        strict: bool = False,
        n_jobs: int | None = None,
    ) -> Floats:
        """The time by which a survival model gives each row an even chance of the event.

        It is infinity where that is not reached within the follow-up of the training rows.
        """
        rows = read_input(self, X)
        scores = scores_of(self, rows, offset, strict, n_jobs)
        return survival.median_times(self, rows, scores, strict)[0]

    def explain(self, X: TableLike, *, strict: bool = False) -> Floats:
        """Contributions, as rows × terms, or rows × terms × classes for three or more.

        Summed over terms, with ``intercept`` and any offset, they are `decision_function`.
        """
        return drop_lone_output(contributions_of(self, read_input(self, X), strict))

    def explain_interval(
        self, X: TableLike, level: float = 0.95, *, strict: bool = False
    ) -> tuple[Floats, Floats]:
        """The low and the high ends of confidence intervals, each shaped like `explain`.

        An interval is for the true effect at the row's own value, among models with these terms.
        The model must have been trained with ``confidence_intervals=True``.

        It holds neither for a whole curve at once nor for a sum of terms. It assumes that your own
        cuts are true, ignores monotone constraints, and accepts how a pair and its columns share an
        effect. A printed band's interval is for the mean effect over its rows.
        """
        low, high = contribution_ends(self, read_input(self, X), level, strict)
        return drop_lone_output(low), drop_lone_output(high)

    def to_shap(
        self, X: TableLike, *, background: TableLike | None = None, strict: bool = False
    ) -> "shap.Explanation":
        """Exact Shapley values of the columns, for shap's plots. It needs the ``shap`` extra.

        They add up, with ``base_values`` and any offset, to `decision_function`. They compare a
        row with the training rows, or with those of `background`.

        Values are for one unit of any exposure. The parts of a date go to the date, which plots
        show as a year. With three or more classes, plot one at a time, as ``explanation[:, :, 0]``.
        """
        from collaboost._model.shapley import to_shap

        others = None if background is None else read_input(self, background)
        return to_shap(self, read_input(self, X), others, strict)

    def reasons(
        self,
        X: TableLike,
        *,
        count: int = 3,
        direction: Literal["up", "down"] | None = None,
        reason_codes: "ReasonCodes | None" = None,
        positive: Label | None = None,
        offset: ArrayLike | None = None,
        strict: bool = False,
    ) -> "pl.DataFrame":
        """Each row's largest contributions, as a polars frame.

        ``reason_1`` names the term, ``reason_1_value`` gives the row's value in it, and
        ``reason_1_effect`` the contribution; with three or more classes, to the predicted one.
        Under a log link, ``reason_1_factor`` is its exponential.

        A `direction` keeps only the terms that raise the score, or only those that lower it, so a
        row may have fewer than `count`. ``reason_1_text`` then says it in words, such as
        "age is 23 (up to 25)". A classifier's term is left out if it is worth 0 points on a
        default scorecard.

        With two classes, effects and "up" are toward `positive`, as in `to_scorecard`.

        `reason_codes` maps each term to a code of your own, or to a code and its wording. Those
        are then ``reason_1`` and ``reason_1_text``. Terms with one code add up to one reason,
        so give a pair the code of one of its columns. In a tie, the earlier term comes first.
        """
        from collaboost._model.reasons import top_reasons

        rows = read_input(self, X)
        scores = scores_of(self, rows, offset, strict)
        return top_reasons(self, rows, scores, count, direction, positive, reason_codes)

    def evaluate(
        self,
        X: TableLike,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        strict: bool = False,
        threshold: float | None = None,
        positive: Label | None = None,
        by: str | ArrayLike | None = None,
        n_bootstraps: int | Literal["auto"] = 0,
        horizon: float | None = None,
    ) -> Quality:
        """Quality on labelled rows, laid out like ``diagnostics["out_of_bag"]``.

        ``"metrics"`` has the figures by name, and ``"deciles"`` a table by the prediction.
        The other entries hold the confusion matrix and the points of curves.

        Parameters
        ----------
        sample_weight, counts, groups : array-like, optional
            As in ``fit``. Intervals resample the counted observations, or whole groups.
        threshold : float, default=0.5
            For sensitivity and specificity, a row is flagged if its probability is above this.
        positive : label, optional
            Which of two classes is the event. By default it is a saved card's, or else the second.
        by : str or array-like, optional
            A column of X, or a value for each row. ``"subgroups"`` then has the quality for each.
        n_bootstraps : int or "auto", default=0
            Resample the rows this often, for the metrics' 95% ``"intervals"``. "auto" is 1,000,
            and falls to 200 on large tables.
        horizon : float, optional
            Also measure a survival model's risks of the event by this time, allowing for censoring.

        Notes
        -----
        Figures that the rows cannot give are left out. Intervals describe this model on rows like
        these, and not the luck of training.

        ``gini`` is twice the AUC less 1 or, with an exposure, that of the Lorenz curve by predicted
        rate. ``calibration_slope`` is from a logistic regression on the score, and under 1 means
        that predictions are too extreme. ``calibration_intercept`` is what the score needs, at a
        slope of 1, to expect as many events as there are. The net benefit in ``"decision"`` is
        (true positives − false positives × t / (1 − t)) / rows. Accuracy ignores `threshold`.

        At a horizon, the AUC, Brier score, sensitivity and specificity weigh each known outcome by
        one over its chance of staying uncensored, which assumes that censoring is unrelated to the
        risk and the stratum. Observed risks are Kaplan and Meier's, and the calibration slope is
        the Cox coefficient of log(−log(survival)). The horizon must be within the follow-up of both
        the training rows and these. Late entry is refused, since such rows are a sample of
        survivors.
        """
        rows = labelled(self, X, y, Sampling(sample_weight, counts, groups), offset, strict)
        wanted = Wanted(threshold, positive, n_bootstraps, horizon)
        return evaluate(rows, wanted, subgroups_of(rows, by), strict)

    def proportional_hazards(
        self,
        X: TableLike,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> "pl.DataFrame":
        """Whether a survival model's hazard ratios hold at all times, as a polars frame.

        Each ``term``, and last ``"(overall)"``, has the ``chi_squared``, ``df`` and ``p_value`` of
        a score test on Schoenfeld's residuals. ``early`` and ``late`` are the term's effect in each
        half of the events, where 1 is the model's and 0 is none. The training rows will do.

        It is the test of R's ``cox.zph``. A column with no term is not tested. ``early`` and
        ``late`` are null where the rows say nothing of a term, or its hazard ratio is infinite.
        """
        from collaboost._model.validation.proportional_hazards import HazardCheck

        rows = labelled(self, X, y, Sampling(sample_weight, counts, groups), offset)
        return HazardCheck(rows).table()

    def characteristics(
        self,
        X: TableLike,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        positive: Label | None = None,
    ) -> "pl.DataFrame":
        """The bands of every column of X, for a model of two classes, as a polars frame.

        Each ``feature`` and ``band`` has its ``rows``, ``share``, ``events`` and ``event_rate``.
        ``woe`` is the log of its share of the non-events over its share of the events, and ``iv``
        its part of the column's ``total_iv``. A column that is ``in_model`` has the bands of the
        default scorecard, and for any other ``left_out`` says why. `positive` names the event, as
        in `to_scorecard`. With `groups`, a band rests on enough of them.

        Other columns are cut without looking at the target. Weights are scaled to a mean of 1, and
        a band that lacks a class gets half a row of each. Chance alone gives an information value
        of about (bands − 1) × (1 / events + 1 / non-events).
        """
        from collaboost._model.validation.characteristics import characteristics

        sampling = Sampling(sample_weight, counts, groups)
        return characteristics(labelled(self, X, y, sampling, offset=0, strict=None), positive)

    def actual_vs_expected(
        self,
        X: TableLike,
        y: ArrayLike,
        by: str | int | ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        positive: Label | None = None,
    ) -> "pl.DataFrame":
        """Totals by the levels or bands of any column of X, or of a value for each row.

        Each ``band`` has its ``rows`` and ``exposure``, its ``actual`` and ``expected`` events or
        amounts, and their ``ratio``, whose 95% interval runs from ``low`` to ``high``.
        ``actual_rate`` and ``expected_rate`` are for one unit of exposure. The options are those of
        `evaluate`. `positive` names the class to count, and ``event`` says which it is.

        The interval is Wilson's for classes, and Poisson's exact one for survival or, scaled by one
        dispersion, for the Poisson, gamma and Tweedie losses. Otherwise it is Student's.
        """
        from collaboost._model.validation.actual_vs_expected import actual_vs_expected

        rows = labelled(self, X, y, Sampling(sample_weight, counts, groups), offset)
        return actual_vs_expected(rows, by, positive)

    def compare(
        self,
        other: "AdditiveModel | Scorecard[AdditiveModel] | str | ArrayLike",
        X: TableLike,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        threshold: float | None = None,
        other_threshold: float | Literal["match"] | None = None,
        positive: Label | None = None,
        n_bootstraps: int | Literal["auto"] = "auto",
        horizon: float | None = None,
    ) -> "Comparison":
        """This model against another on the same rows. Options are as in `evaluate`.

        The polars frame has each ``metric`` of ``this`` and the ``other``, and their
        ``difference``, whose paired 95% interval runs from ``low`` to ``high``. Its attributes
        ``terms``, ``cells``, ``double_lift`` and ``swap_sets`` are frames too, or None where they
        do not apply. ``print`` shows them all.

        Survival is compared by concordance, and by the risks at any `horizon`. Points are compared
        by their order alone. Multiply an annual tariff by the exposure first.

        Parameters
        ----------
        other : AdditiveModel, Scorecard, str or array-like
            A model, or predictions as `predict` gives them, or the column of X that holds those.
            For two classes they are the event's probabilities, or points.
        threshold : float, optional
            For swap sets, a row is refused if its probability of the event is above this.
        other_threshold : float or "match", optional
            The other's cut-off, in its own units. "match" accepts as many rows as this model does.
            The default is `threshold`, or "match" for points.
        """
        from collaboost._model.card.scorecard import Scorecard
        from collaboost._model.validation.comparison import Rival, compare, own_offset

        rival: Rival | str | ArrayLike
        other = other.to_model() if isinstance(other, Scorecard) else other
        if isinstance(other, ModelCore):
            rival = Rival(other, X, own_offset(other, self, offset))
            offset = own_offset(self, other, offset)
        else:
            rival = other
        rows = labelled(self, X, y, Sampling(sample_weight, counts, groups), offset)
        wanted = Wanted(threshold, positive, n_bootstraps, horizon)
        return compare(rows, rival, wanted, other_threshold)

    def drift(
        self,
        X: TableLike,
        *,
        sample_weight: ArrayLike | None = None,
        counts: ArrayLike | None = None,
    ) -> "pl.DataFrame":
        """How far rows, which need no labels, are from the training rows, as a polars frame.

        ``feature`` names each column, each other term, and last the ``"(score)"``. ``psi`` is its
        population stability index, and ``score_shift`` is how far its term moved the mean score.
        ``kind`` is "column", "unused", "pair", "date" or "score". ``chance`` is the PSI that
        sampling alone is unlikely to pass. `counts` are as in ``fit``.

        PSI is the sum of (new share − old share) × ln(new share / old share), over the training
        deciles or levels, and missing, special and unusual values. With many classes, each figure
        is the largest over them. Strata have no PSI. Nor has the score of a card that was saved
        without rows, or of an edited model or the paper's learners until they are recalibrated.
        """
        from collaboost._model.validation.drift import drift_table

        return drift_table(self, read_input(self, X), sample_weight, counts)

    def ratio_table(
        self,
        X: TableLike | None = None,
        y: ArrayLike | None = None,
        *,
        bases: Bases | None = None,
        steps: Mapping[str, float] | None = None,
        level: float = 0.95,
        positive: Label | None = None,
        sample_weight: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> "pl.DataFrame":
        """Rating factors, odds ratios or hazard ratios against base levels, as a polars frame.

        ``ratio`` is the model's own. Given labelled rows, ``refitted`` is that of a GLM or a Cox
        model of the same cells with no penalty, ``low`` and ``high`` are its confidence interval,
        and each line has its ``rows``, ``exposure``, and ``events`` or ``total``.

        Parameters
        ----------
        bases : dict, optional
            As in `rebase`.
        steps : dict, optional
            By column with a slope, the step to state ratios for, such as ``{"age": 10}``.
            By default it is a round one. For a date it is in days.
        positive : label, optional
            Which of two classes is the event, as in `to_scorecard`.
        sample_weight, counts, groups : array-like, optional
            As in ``fit``. With weights or groups, the errors are a sandwich estimate.

        Notes
        -----
        The intervals take the cells as given, so there are no p-values. A column in a pair is
        stated with the other at its base, and the pair's lines are a further factor. With three or
        more classes, odds are against the first. ``covers`` names any thin lines that are counted
        in a line. A pair has no sums if it slopes, or if they would show a few rows. There is no
        interval for a line with no events, a quantile or Huber model, or over 2,000 values.

        Without rows, intervals need ``confidence_intervals=True``, and the base has none. They are
        then wider than need be for a column in a pair, for three or more classes, and for a full
        model or an older file.
        """
        from collaboost._model.ratios.ratio_table import ratio_table

        rows = labelled_if_given(self, X, y, Sampling(sample_weight, counts, groups), offset)
        return ratio_table(self, rows, bases, steps, level, positive)

    def rebase(self, bases: Bases | None = None) -> Self:
        """A new model with the same predictions, whose effects are against base cells.

        `bases` gives columns a level, a value or a cell's name, as ``{"area": "C", "age": 40}``.
        Others keep the base that they have, or take their largest cell, or on a slope a round value
        near the median. The intercept becomes the score at the bases, and confidence intervals
        become those of differences from them.

        Bases last through `refit`, `multiply` and edits. A pair keeps its own table, so its
        columns' printed factors differ from those of `ratio_table`.
        """
        from collaboost._model.edits.bases import rebase

        return rebase(self, {} if bases is None else bases)

    def multiply(self, other: "AdditiveModel") -> Self:
        """One model that predicts the product of two with a log link, as of frequency and severity.

        Terms over the same columns become one, with the cuts, knots and levels of both.

        The product has no intervals or quality figures, and its shares of exposure are estimates.
        It does not warn of a level that only one model knew. `evaluate` and `ratio_table` take each
        policy's total amount as the target, under the Tweedie loss with a power of 1.5.
        """
        from collaboost._model.edits.product import multiply

        return multiply(self, other)

    def drop_terms(self, names: str | Iterable[str]) -> Self:
        """A new model without these terms. The others stay as they are, so `recalibrate` it."""
        return by_hand.drop_terms(self, names)

    def set_cells(
        self,
        term: str,
        values: by_hand.ByCell | None = None,
        *,
        factors: by_hand.ByCell | None = None,
    ) -> Self:
        """A new model in which some cells of a term have other values.

        A cell is named as the model prints it, or as `to_frame` does: by two texts for a pair.
        Setting a knot also turns the slopes on either side of it.
        `values` are on the scale of the score. Under a log link, `factors` may be given instead.
        """
        return by_hand.set_cells(self, term, values, factors)

    def make_monotone(self, term: str, direction: int = 1) -> Self:
        """A new model with the nearest curve for a term that only rises (1) or only falls (-1).

        Special and missing values keep their effects.
        """
        return by_hand.make_monotone(self, term, direction)

    def import_table(self, path: str | os.PathLike[str], *, encoding: str = "utf-8") -> Self:
        """A new model with the values in a table that `to_csv` wrote and a person changed.

        Rows may be sorted and columns added, in CSV or xlsx. Save with at least nine digits
        showing, since a larger rounding is taken for an edit. The cell ``(unseen)`` cannot be
        changed.
        """
        from collaboost._model.edits.edited_table import import_table
        from collaboost.io._options import ReadOptions

        return import_table(self, path, ReadOptions(encoding=encoding), warn)

    def recalibrate(
        self,
        X: TableLike | None = None,
        y: ArrayLike | None = None,
        *,
        base_rate: float | None = None,
        positive: Label | None = None,
        keep_slope: bool = False,
        sample_weight: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Self:
        """A new model that puts rows in the same order, with predictions of the right size.

        Given `X` and `y`, all terms are multiplied by one number, and the intercept is moved, to
        fit those rows. `keep_slope` leaves the terms alone. A survival model gets a new baseline.
        `counts` and `groups` are as in ``fit``. A survival model that was trained with groups needs
        them here if times tie, so that its baseline holds no one patient's time.

        A `base_rate` is the share of the `positive` class, by default the second of two, where the
        model will be used. It corrects for training on a sample with another share. Given `X`
        without `y`, the mean probability of those rows becomes the base rate.
        """
        from collaboost._model.edits.recalibration import recalibrate

        sampling = Sampling(sample_weight, counts, groups)
        return recalibrate(
            self,
            X,
            y,
            sampling,
            offset,
            base_rate=base_rate,
            positive=positive,
            keep_slope=keep_slope,
        )

    def refit(
        self,
        X: TableLike,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        min_cell_size: float | Literal["auto"] | None = None,
    ) -> Self:
        """A new model with the same terms and cells, whose values are fitted to these rows.

        Cells that shared a value still do, and monotone columns stay so. Row counts and the
        reference for `drift` are the new rows'. Out-of-bag figures and intervals are cleared.

        Parameters
        ----------
        sample_weight, counts, groups, offset : array-like, optional
            As in ``fit``. If training had weights or groups, so must these rows.
        min_cell_size : int or float, optional
            By default, as in training. A cell with fewer new observations moves with the one
            that is nearest to it in value, and is counted there. A pair with many such cells can
            then show false drift, which a smaller size avoids.
        """
        from collaboost._model.refit.refit import refit

        rows = labelled(self, X, y, Sampling(sample_weight, counts, groups), offset)
        return refit(self, rows, min_cell_size)

    def to_scorecard(
        self,
        points: float | None = None,
        odds: float | None = None,
        pdo: float | None = None,
        *,
        positive: Label | None = None,
        horizon: float | None = None,
    ) -> "Scorecard[Self]":
        """A model of two classes in whole points, or a survival model's risk by a `horizon`.

        A row gets `points` where the odds against the event are `odds` to 1, and `pdo` more each
        time that those odds double. A negative `pdo` makes points rise with the risk. They
        are 600, 20 and 20 unless given, or unless the model is a saved card, which has its own.
        For survival, `pdo` points halve the hazard.

        `positive` names the event, such as a default. It is the second class unless given, and
        must be given if that is the commoner of two text labels and training did not choose it.

        Each slope is cut into a few bands. The card's ``rounding_error`` includes the cost.

        Those bands' rows are estimates, and their event rates are blank, except in a workbook that
        is given rows. They keep any `min_cell_size` that you gave, except in a pair or across
        sites. A larger `pdo` shrinks only the rounding. The paper's learners record no event rates.
        """
        from collaboost._model.card.scorecard import Scorecard

        return Scorecard(
            self, points=points, odds=odds, pdo=pdo, positive=positive, horizon=horizon
        )

    def to_frame(self) -> "pl.DataFrame":
        """The intercept and every cell of every table, one to a row, as a polars frame.

        ``term``, ``feature``, ``cell`` and ``class`` say which it is, and a pair's second feature
        has columns that end in ``_2``. A band holds ``lower < x <= upper``, and a slope has a
        ``knot`` instead. Dates are in microseconds since 1970. ``value`` is the effect, from
        ``low`` to ``high``, and under a log link ``factor``, ``factor_low`` and ``factor_high`` are
        their exponentials. ``weight`` and ``exposure`` are from training, and ``disagreement`` is
        the members' spread.
        """
        from collaboost._model.export import frames

        return frames.term_tables(self)

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write `to_frame`, with an apostrophe before text that would run as a formula."""
        from collaboost._model.export.spreadsheet import write_csv

        with replacing(path) as stream:
            write_csv(self.to_frame(), stream)

    def to_excel(
        self,
        path: str | os.PathLike[str],
        X: TableLike | None = None,
        y: ArrayLike | None = None,
        *,
        positive: Label | None = None,
        horizon: float | None = None,
        sample_weight: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> None:
        """Write a workbook: the model's table, its evidence, and formulas that score a typed row.

        Given labelled rows, the characteristics and the validation are on those. Otherwise they
        are what the model holds. The options are those of `evaluate`. It needs the ``excel`` extra.

        A model of two classes also gets the card of `to_scorecard`, as does a survival model with
        a `horizon`. For another scale, use that card's own ``to_excel``.

        The calculator takes an empty cell as missing, and matches levels as `to_sql` does. It
        matches Python for numbers of up to 12 digits, and times in whole seconds. It gives no
        prediction intervals, reasons or cut-off.
        """
        from collaboost._model.export.workbook.book import write_workbook

        card, has_card = None, len(self._loss.labels) == 2 and not self.uses_offset
        if has_card or horizon is not None or "scorecard" in self.info:
            card = self.to_scorecard(positive=positive, horizon=horizon)
        rows = labelled_if_given(self, X, y, Sampling(sample_weight, counts, groups), offset)
        shown, event = (card._card, card.positive) if card else (None, positive)
        write_workbook(path, self, shown, rows, event, shows_model=True)

    def to_sql(
        self,
        table: str = "data",
        *,
        dialect: Literal["sqlite", "postgresql", "duckdb"] = "sqlite",
        schema: str | None = None,
        keep: Sequence[str] = (),
        offset: str | float | None = None,
        coverage: float | None = None,
        threshold: float | None = None,
        reasons: int = 0,
        direction: Literal["up", "down"] | None = None,
        reason_codes: "ReasonCodes | None" = None,
        positive: Label | None = None,
    ) -> str:
        """A SELECT of ``prediction`` and each ``probability_<label>`` from a table or view.

        `keep` names columns to carry through, and `offset` the column that holds the offset, or
        is one number for every row.
        A `coverage` adds the ends of prediction intervals, as ``low`` and ``high``.

        `threshold` is as in `predict`. `reasons` adds that many of each row's, without their
        values. `direction` and `reason_codes` are then as in the method `reasons`. `positive`
        names the event of both, as in `to_scorecard`.

        Levels are matched exactly, whatever the collation. NULL is missing, and so is empty text
        unless it is a level. A time without a zone is UTC. In SQLite, dates and times are ISO text,
        and a duration is in seconds. PostgreSQL allows a query 1,664 columns and SQLite 2,000. Each
        feature takes one, a large sloped pair up to three, and with reasons so does each term.
        """
        from collaboost._model.export.sql import query
        from collaboost._model.reasons import ranking_of

        ranking = None
        if positive is not None and threshold is None and not reasons:
            raise ValueError("A positive class needs a threshold or reasons.")
        if reasons or direction or reason_codes is not None:
            ranking = ranking_of(self, reasons, direction, positive, reason_codes)
        offset = self.info.get("offset_column") if offset is None else offset
        return query.to_sql(
            self,
            (schema, table),
            dialect,
            keep,
            offset,
            coverage,
            threshold=threshold,
            positive=positive,
            ranking=ranking,
        )

    def to_onnx(
        self, *, coverage: float | None = None, missing_text: str = ""
    ) -> "onnx.ModelProto":
        """An ONNX graph with one input for each feature in use. It needs the ``onnx`` extra.

        A `coverage` adds the output ``interval``, as rows × (low, high). `missing_text` stands
        for a missing level. It must be given if training had both empty text and missing values.

        Any ``offset`` is an input of rows × outputs. An input with an output's name gets a ``'``
        added. A missing or negative exposure gives NaN.
        """
        from collaboost._model.export import onnx_graph

        return onnx_graph.to_onnx(self, coverage, missing_text)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON. If writing fails, a file already at `path` stays whole."""
        write_model(self, path)


_FIELDS = {each.name for each in fields(AdditiveModel)}
_CACHED = {name for name, each in vars(ModelCore).items() if isinstance(each, cached_property)}


def _without_cached(state: dict[str, object]) -> dict[str, object]:
    dropped = _CACHED | {"_terms", "_document"}
    return {name: value for name, value in state.items() if name not in dropped}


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
