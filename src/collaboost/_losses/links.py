"""From scores to predictions."""

from typing import Literal, TypeAlias

import numpy as np

from collaboost._compute.jit import Array, kernel

Link: TypeAlias = Literal["logit", "softmax", "identity", "log"]

# Stumps that cancel leave rounding error behind, which must not decide a class.
TIE = 1e-12


@kernel
def _two_classes(scores: Array) -> Array:
    both = np.empty((len(scores), 2))
    for row in range(len(scores)):
        score = scores[row, 0]
        odds = np.exp(-abs(score))  # Of the less likely class, so both tails keep their digits.
        likely = 1 / (1 + odds)
        both[row, 0] = odds * likely if score > 0 else likely
        both[row, 1] = likely if score > 0 else odds * likely
    return both


def probabilities(scores: Array) -> Array:
    """Rows × classes, from rows × outputs. One output is the log-odds of the second class."""
    if scores.shape[1] == 1:
        return _two_classes(np.ascontiguousarray(scores))
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def likeliest(scores: Array) -> Array:
    """The index of each row's class."""
    if scores.shape[1] == 1:
        return (scores[:, 0] > TIE).astype(np.intp)
    return np.asarray(probabilities(scores).argmax(axis=1))


def expected_value(scores: Array, link: Link) -> Array:
    return np.exp(scores[:, 0]) if link == "log" else scores[:, 0]


def output_names(classes: Array | None) -> list[str]:
    """The columns of a table of predictions."""
    labels = [] if classes is None else classes.tolist()
    return ["prediction", *(f"probability_{label}" for label in labels)]
