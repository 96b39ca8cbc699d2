"""What a model holds, and how it scores. Its exports and pictures need nothing more.

A model's methods are public names, so what other folders need of it is a function here.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypedDict, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Floats, Values
from collaboost._features.exposure import checked_exposures
from collaboost._features.feature import Feature
from collaboost._features.table import TableLike
from collaboost._features.target import check_offset, relative_weights, scaled_to_mean_one
from collaboost._features.validation import Input
from collaboost._losses.base import Loss, LossEntry
from collaboost._losses.cox import CoxLoss
from collaboost._losses.links import LinkName
from collaboost._losses.registry import find_loss
from collaboost._model.axes import KnotAxis
from collaboost._model.confidence import Confidence
from collaboost._model.diagnostics import Diagnostics, ModelInfo
from collaboost._model.distributions import Distribution
from collaboost._model.fine_bands import fine_bands
from collaboost._model.intervals import Intervals
from collaboost._model.scoring import Scorer
from collaboost._model.terms import Term, mean_absolute


class TermFields(TypedDict):
    features: tuple[Feature, ...]
    calendar_features: tuple[Feature, ...]
    terms: tuple[Term, ...]
    intervals: Intervals | None


def term_fields(
    all_features: Sequence[Feature], terms: Sequence[Term], intervals: Intervals | None = None
) -> TermFields:
    """A model's fields, from its terms and all that they can name: columns, then calendar."""
    axes = (axis for t in (*terms, *(intervals.terms if intervals else ())) for axis in t.axes)
    sloped = {axis.feature for axis in axes if isinstance(axis, KnotAxis)}
    marked = [
        f if f.has_slope == (index in sloped) else replace(f, has_slope=index in sloped)
        for index, f in enumerate(all_features)
    ]
    return TermFields(
        features=tuple(feature for feature in marked if feature.calendar is None),
        calendar_features=tuple(feature for feature in marked if feature.calendar is not None),
        terms=tuple(terms),
        intervals=intervals,
    )


def importance(banded: Term) -> float:
    """A constant that could as well be in the intercept does not count."""
    return mean_absolute(replace(banded, values=banded.values - banded.mean))


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class ModelCore:
    """`AdditiveModel` documents the fields. `term_fields` makes those of features and terms."""

    features: tuple[Feature, ...]
    terms: tuple[Term, ...]
    intercept: Floats
    link: LinkName
    classes: Values | None
    match_by_name: bool
    uses_offset: bool = False
    info: ModelInfo = field(default_factory=ModelInfo)
    diagnostics: Diagnostics = field(default_factory=Diagnostics)
    loss: LossEntry | None = None
    exposure: str | None = None
    intervals: Intervals | None = None
    calendar_features: tuple[Feature, ...] = ()

    @property
    def all_features(self) -> tuple[Feature, ...]:
        """The columns, and then the calendar features. A term's `features` are indices here."""
        return self.features + self.calendar_features

    @cached_property
    def _loss(self) -> Loss:
        return find_loss(self.link, self.classes, self.loss)

    @property
    def strata(self) -> str | None:
        """The feature for each of whose values a survival model has a baseline, if any."""
        return self._loss.strata_column if isinstance(self._loss, CoxLoss) else None

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.all_features, self.terms, self.intercept, self.match_by_name)

    @property
    def term_names(self) -> list[str]:
        """A feature's name, or two joined by " & ", for each term."""
        features = self.all_features
        return [term.name(features) for term in self.terms]

    @property
    def importances(self) -> Floats:
        """How far each term's contribution is from its own mean, on average over training rows."""
        return self._importances.copy()

    @cached_property
    def _importances(self) -> Floats:
        banded = (fine_bands_of(self, t) if t.is_sloped else t for t in self.terms)
        return np.array([importance(term) for term in banded])

    @property
    def _term_means(self) -> Floats:
        """Terms × outputs. Training makes them 0, and an edit can move them."""
        means = np.reshape([term.mean for term in self.terms], (-1, len(self.intercept)))
        return means if self.info.get("edits") else np.zeros_like(means)

    @property
    def n_cells(self) -> int:
        """The model's size: its knots, and its other distinct values that training rows fall in."""
        return sum(term.n_cells for term in self.terms)

    @cached_property
    def _exposure_index(self) -> int | None:
        numeric = {f.name: i for i, f in enumerate(self.features) if f.kind == "numeric"}
        if self.exposure is not None and (self.exposure not in numeric or self._loss.labels):
            raise ValueError("The exposure is not a numeric feature of a regression.")
        return None if self.exposure is None else numeric[self.exposure]

    def _exposures(self, rows: Input) -> Floats:
        return checked_exposures(rows.values[:, self._exposure_index], str(self.exposure))

    @property
    def _intervals(self) -> Intervals:
        if self.intervals is None:
            raise ValueError(
                "The model has no prediction intervals. Train a regression with "
                "prediction_intervals=True, or --prediction-intervals. An edit clears them."
            )
        return self.intervals

    @cached_property
    def _spread_scorer(self) -> Scorer:
        terms, intercept = self._intervals.terms, self._intervals.intercept
        return Scorer(self.all_features, terms, intercept, self.match_by_name)


Model = TypeVar("Model", bound=ModelCore)


def loss_of(model: ModelCore) -> Loss:
    return model._loss


def read_input(model: ModelCore, X: TableLike, owner: str = "AdditiveModel") -> Input:
    """`owner` is what errors say expected other columns."""
    return model._scorer.read(X, owner)


def scores_of(
    model: ModelCore,
    rows: Input,
    offset: ArrayLike | None,
    strict: bool | None,
    n_jobs: int | None = None,
) -> Floats:
    """Rows × outputs. With `strict=None`, unusual values are the caller's concern."""
    if offset is None and model.uses_offset:
        raise ValueError(
            "The model was trained with an offset, so scoring needs one too. Pass each row's "
            "as offset=, or offset=0 for scores without it."
        )
    scores = model._scorer.scores(rows, strict, n_jobs)
    if offset is not None:
        by_row = np.broadcast_to(offset, scores.shape) if np.ndim(offset) == 0 else offset
        scores += check_offset(by_row, scores.shape)
    return model._loss.settle(scores)


def predictions_of(model: ModelCore, rows: Input, scores: Floats) -> Values:
    predicted = model._loss.predict(scores)
    return predicted if model.exposure is None else predicted * model._exposures(rows)


def prediction_ends(
    model: ModelCore, rows: Input, scores: Floats, coverage: float, n_jobs: int | None = None
) -> Floats:
    ends, floor = model._intervals.ends(coverage), model._intervals.floor
    spreads = np.exp(model._spread_scorer.scores(rows, None, n_jobs))
    found = predictions_of(model, rows, scores)[:, None] + spreads * ends
    return np.asarray(found if floor is None else np.maximum(found, floor))


def contributions_of(model: ModelCore, rows: Input, strict: bool | None) -> Floats:
    """Rows × terms × outputs."""
    contributions = np.empty((len(model.terms), len(rows.values), len(model.intercept)))
    for own, term, at in zip(contributions, model.terms, model._scorer.positions(rows, strict)):
        own[...] = term.at(at)
    return contributions.transpose(1, 0, 2)


def row_weights_of(model: ModelCore, rows: Input, sample_weight: ArrayLike | None) -> Floats:
    """As in training, they include any exposure."""
    if len(rows.values) == 0:
        raise ValueError("X has no rows.")
    weights = relative_weights(sample_weight, len(rows.values))
    return (
        weights if model.exposure is None else scaled_to_mean_one(weights * model._exposures(rows))
    )


def distribution_of(model: ModelCore, index: int) -> Distribution | None:
    """Of the training rows over a feature, if it is known. That of a date's part never is."""
    stored = model.diagnostics.get("distributions")
    return stored["columns"][index] if stored and index < len(stored["columns"]) else None


def column_distributions(model: ModelCore) -> list[Distribution | None]:
    return [distribution_of(model, index) for index in range(len(model.features))]


def fine_bands_of(model: ModelCore, term: Term, cuts: Mapping[int, Floats] | None = None) -> Term:
    return fine_bands(term, model.all_features, column_distributions(model), cuts or {})


def average_score(model: ModelCore) -> Floats:
    return np.asarray(model.intercept + model._term_means.sum(axis=0))


def confidence_of(model: ModelCore) -> list[Confidence]:
    found = [term.confidence for term in model.terms if term.confidence is not None]
    if len(found) < len(model.terms):
        raise ValueError(
            "The model has no confidence intervals. Train it with confidence_intervals=True, or "
            "--confidence-intervals. An edit clears them."
        )
    return found


def contribution_ends(
    model: ModelCore, rows: Input, level: float, strict: bool | None
) -> tuple[Floats, Floats]:
    """Each is rows × terms × outputs."""
    confidences, effects = confidence_of(model), contributions_of(model, rows, strict)
    low, high = np.empty_like(effects), np.empty_like(effects)
    features = model.all_features
    for index, confidence in enumerate(confidences):
        places = [a.locate(features[a.feature], rows.values[:, a.feature]) for a in confidence.axes]
        low[:, index], high[:, index] = confidence.ends_at(places, effects[:, index], level)
    return low, high
