"""Looking up the confidence intervals of rows' contributions."""

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.validation import Input
from collaboost._model.confidence import Confidence
from collaboost._model.core import ModelCore, contributions_of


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
