"""A model as text: whole if it is small, and its largest terms if not."""

import textwrap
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


def value_format(model: ModelCore) -> str:
    """Three digits of the largest value, and as many decimals for every other."""
    largest = max((float(np.abs(term.values).max()) for term in model._terms), default=0.0)
    digits = 2 - int(np.floor(np.log10(largest or np.abs(model.intercept).max() or 1)))
    return f"+,.{max(digits, 0)}f" if -12 < digits < 8 else "+.3g"


def model_text(model: ModelCore) -> str:
    loss, form = model._loss, value_format(model)
    labels = [shortened(str(label), 16) for label in loss.output_labels]
    subject = model.info.get("target")
    if labels:
        subject = None if len(labels) > 1 else f"{subject} = {labels[0]}" if subject else labels[0]
    heading = (
        f"A model of {size_phrase(model)}. Effects add up to: {printable(loss.scale_name(subject))}"
    )
    if not is_small(model):
        names, importances = model.term_names, model.importances
        top = np.argsort(-importances, kind="stable")[:TERMS_LISTED]
        largest = [
            (shortened(names[i]), model._terms[i].n_cells, f"{importances[i]:.3g}") for i in top
        ]
        table = aligned([("Largest terms", "Cells", "Mean absolute effect"), *largest], "", 1)
        return f"{heading}\n{table}"
    rows = [
        ["Term", "Cell", *(labels if len(labels) > 1 else ["Effect"]), "Rows"],
        ["(intercept)", "", *(format(value, form) for value in model.intercept), ""],
    ]
    for name, lines in term_lines(model):
        for number, (cell, values, share) in enumerate(lines):
            first, *more = textwrap.wrap(printable(cell), CELL_WIDTH) or [""]
            effects = [format(value, form) for value in values]
            rows.append([shortened(name, 40) * (number == 0), first, *effects, share_text(share)])
            rows += [["", f"  {part}", *[""] * (len(effects) + 1)] for part in more]
    return f"{heading}\n{aligned(rows, '', 2)}"


def share_text(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
