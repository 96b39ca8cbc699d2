"""A model as text: whole if it is small, and its largest terms if not."""

import textwrap
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats
from collaboost._messages import aligned, counted, printable, shortened
from collaboost._model.core import ModelCore
from collaboost._model.rules import rule_text, rules_of

MOST_CELLS_SHOWN, MOST_OUTPUTS_SHOWN, TERMS_LISTED = 300, 8, 10
CELL_WIDTH = 64


class Line(NamedTuple):
    cell: str
    values: Floats
    share: float | None  # of the training rows


def term_lines(model: ModelCore) -> list[tuple[str, list[Line]]]:
    """By term, the most important first."""
    found = []
    for index in np.argsort(-model.importances, kind="stable"):
        term = model._terms[index]
        own = [model.features[feature] for feature in term.features]
        total = 1.0 if term.counts is None else float(term.counts.sum())
        lines = [
            Line(
                rule_text(rule, own),
                rule.values,
                None if rule.weight is None else rule.weight / total,
            )
            for rule in rules_of(term, model.features)
        ]
        found.append((term.name(model.features), lines))
    return found


def is_small(model: ModelCore) -> bool:
    return model.n_cells <= MOST_CELLS_SHOWN and len(model.intercept) <= MOST_OUTPUTS_SHOWN


def size_phrase(model: ModelCore) -> str:
    return f"{counted(len(model.terms), 'term')} and {counted(model.n_cells, 'cell')}"


def per_exposure(model: ModelCore) -> str:
    return "" if model.exposure is None else f", per unit of {printable(shortened(model.exposure))}"


class Wording(NamedTuple):
    """How a table of the model shows its values."""

    effect_name: str
    effect: Callable[[float], str]
    intercept_name: str
    intercept: Callable[[float], str]
    share_name: str


def wording_of(model: ModelCore) -> Wording:
    share_name = "Rows" if model.exposure is None else "Exposure"
    if (factor_name := model._loss.factor_name) is not None:
        return Wording(
            factor_name, factor_text, "(base)", lambda v: f"{np.exp(v):,.5g}", share_name
        )
    # Three digits of the largest value, and as many decimals for every other.
    largest = max((float(np.abs(term.values).max()) for term in model._terms), default=0.0)
    digits = 2 - int(np.floor(np.log10(largest or np.abs(model.intercept).max() or 1)))
    effect = (f"{{:+,.{max(digits, 0)}f}}" if -12 < digits < 8 else "{:+.3g}").format
    return Wording("Effect", effect, "(intercept)", effect, share_name)


def factor_text(value: float) -> str:
    factor = np.exp(value)
    return f"×{factor:.3f}" if 0.05 <= factor < 1000 else f"×{factor:.3g}"


def model_text(model: ModelCore) -> str:
    loss, wording = model._loss, wording_of(model)
    labels = [shortened(str(label), 16) for label in loss.output_labels]
    subject = model.info.get("target")
    if labels:
        subject = None if len(labels) > 1 else f"{subject} = {labels[0]}" if subject else labels[0]
    reading = loss.how_terms_combine(subject)
    heading = f"A model of {size_phrase(model)}. {printable(reading)}{per_exposure(model)}"
    if not is_small(model):
        names, importances = model.term_names, model.importances
        top = np.argsort(-importances, kind="stable")[:TERMS_LISTED]
        largest = [
            (shortened(names[i]), model._terms[i].n_cells, f"{importances[i]:.3g}") for i in top
        ]
        table = aligned([("Largest terms", "Cells", "Mean absolute effect"), *largest], "", 1)
        return f"{heading}\n{table}"
    rows = [
        [
            "Term",
            "Cell",
            *(labels if len(labels) > 1 else [wording.effect_name]),
            wording.share_name,
        ],
    ]
    if loss.has_intercept:
        rows.append([wording.intercept_name, "", *map(wording.intercept, model.intercept), ""])
    for name, lines in term_lines(model):
        for number, (cell, values, share) in enumerate(lines):
            first, *more = textwrap.wrap(printable(cell), CELL_WIDTH) or [""]
            effects = list(map(wording.effect, values))
            rows.append([shortened(name, 40) * (number == 0), first, *effects, share_text(share)])
            rows += [["", f"  {part}", *[""] * (len(effects) + 1)] for part in more]
    return f"{heading}\n{aligned(rows, '', 2)}"


def share_text(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
