"""A model as text: whole if it is small, and its largest terms if not."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats
from collaboost._messages import aligned, counted, printable, shortened
from collaboost._model.axes import KnotAxis
from collaboost._model.core import ModelCore
from collaboost._model.rules import Rule, rule_text, rules_of
from collaboost._model.terms import Term
from collaboost._model.text.score_text import combination_text
from collaboost._model.text.slope_text import slopes_in_words
from collaboost._model.text.tables import html_table, share_text, wrapped_rows
from collaboost._number_text import written

MOST_CELLS_SHOWN, MOST_OUTPUTS_SHOWN, TERMS_LISTED = 300, 8, 10
BETWEEN_KNOTS = "A slope runs straight from one of its lines to the next."
ESTIMATED_SHARES = "The cells' shares are estimates, from coarser counts."
NOT_SEEN = "(not seen in training)"


class Line(NamedTuple):
    cell: str
    values: Floats
    weight: float | None  # in training
    share: float | None  # of the training rows, if `cell` says which rows those are
    event_rate: float | None
    interval: tuple[float, float] | None  # of the first value
    slope: str = ""  # from a knot to the next


def term_lines(model: ModelCore) -> list[tuple[str, list[Line]]]:
    """By term, the most important first."""
    terms = (model.terms[index] for index in np.argsort(-model.importances, kind="stable"))
    return [(term.name(model.all_features), lines_of(term, model)) for term in terms]


def lines_of(term: Term, model: ModelCore) -> list[Line]:
    """Values that training never saw have a line only where an edit has moved them from 0,
    or from the term's average if the model was rebased, or where a refit had such rows."""
    rules = rules_of(term, model.all_features)
    lines = [_line(term, rule, model) for rule in rules]
    slopes = slopes_in_words(term, model.all_features, model._loss.factor_name is not None)
    for knot, slope in enumerate(slopes):  # A curve's first lines are its knots.
        lines[knot] = lines[knot]._replace(slope=slope)
    unseen = term.values[is_unseen := ~np.any([rule.cells for rule in rules], axis=0)]
    weight = 0.0 if term.counts is None else float(term.counts[is_unseen].sum())
    usual = term.mean if "bases" in model.info else 0
    if weight >= 1:
        line = _line(term, Rule([], is_unseen, unseen[-1], weight), model)
        lines.append(line._replace(cell=NOT_SEEN, interval=None))
    elif np.abs(unseen - usual).max(initial=0) > 1e-6 * np.abs(term.values).max():
        lines.append(Line(NOT_SEEN, unseen[-1], None, None, None, None))
    return lines


def _holds_whole_rows(term: Term, rule: Rule) -> bool:
    """A row between two knots counts partly in each, so the weight of "90 or more" is mostly that
    of rows under 90. A model does not store how many rows lie beyond a knot."""
    return not any(
        np.diff(np.moveaxis(rule.cells, along, 0)[: axis.n_values], axis=0).any()
        for along, axis in enumerate(term.axes)
        if isinstance(axis, KnotAxis)
    )


def _line(term: Term, rule: Rule, model: ModelCore) -> Line:
    share = rate = interval = None
    # A line with no rows of its own may have a few, which are counted in another.
    if term.counts is not None and rule.weight and _holds_whole_rows(term, rule):
        share = rule.weight / float(term.counts.sum())
        if term.event_rates is not None:
            rate = float(term.counts[rule.cells] @ term.event_rates[rule.cells] / rule.weight)
    if term.cell_intervals is not None:
        low, high = (ends[rule.cells][:, 0] for ends in term.cell_intervals)
        interval = float(low.max()), float(high.min())  # An unseen cell may share the line.
    text = rule_text(rule, [model.all_features[index] for index in term.features])
    return Line(text, rule.values, rule.weight or None, share, rate, interval)


def class_name(model: ModelCore, index: int) -> str:
    label, target = shortened(str(model._loss.labels[index]), 16), model.info.get("target")
    return f"{target} = {label}" if target else label


def has_intervals(model: ModelCore) -> bool:
    """Whether its table shows confidence intervals, for which several outputs leave no room."""
    return len(model.intercept) == 1 and any(term.confidence for term in model.terms)


def is_small(model: ModelCore) -> bool:
    return model.n_cells <= MOST_CELLS_SHOWN and len(model.intercept) <= MOST_OUTPUTS_SHOWN


def has_slopes(model: ModelCore) -> bool:
    return any(term.is_sloped for term in model.terms)


def size_phrase(model: ModelCore) -> str:
    return f"{counted(len(model.terms), 'term')} and {counted(model.n_cells, 'cell')}"


def across_sites(model: ModelCore) -> str:
    """Empty for other models. An edit clears the list of sites, but not the round trips."""
    if "sites" not in model.diagnostics:
        return "across sites" * ("round_trips" in model.info)
    n_sites = len(model.diagnostics["sites"]["sites"])
    return f"across {n_sites:,} sites" if n_sites > 1 else "from the sums of one site"


def per_exposure(model: ModelCore) -> str:
    return "" if model.exposure is None else f", per unit of {printable(shortened(model.exposure))}"


class Wording(NamedTuple):
    """How a table of the model shows its values."""

    effect_name: str
    effect: Callable[[float], str]
    intercept_name: str
    intercept: Callable[[float], str]
    share_name: str

    def interval(self, ends: tuple[float, float] | None) -> str:
        if ends == (0, 0):
            return "base"
        is_known = ends is not None and np.isfinite(ends).all()
        return " to ".join(map(self.effect, ends or ())) if is_known else ""


def wording_of(model: ModelCore) -> Wording:
    share_name = "Rows" if model.exposure is None else "Exposure"
    if (factor_name := model._loss.factor_name) is not None:
        return Wording(
            factor_name, factor_text, "(base)", lambda v: written(np.exp(v), 5), share_name
        )
    # Three digits of the largest value, and as many decimals for every other.
    largest = max((float(np.abs(term.values).max()) for term in model.terms), default=0.0)
    digits = 2 - int(np.floor(np.log10(largest or np.abs(model.intercept).max() or 1)))

    def effect(value: float) -> str:
        if -12 < digits < 8:
            return f"{value:+z,.{max(digits, 0)}f}"
        return written(value, 3, signed=True)

    return Wording("Effect", effect, "(intercept)", effect, share_name)


def factor_text(value: float) -> str:
    factor = np.exp(value)
    return f"×{factor:.3f}" if 0.05 <= factor < 1000 else f"×{written(factor, 3)}"


def how_terms_combine(model: ModelCore) -> str:
    if "bases" in model.info and not model._loss.has_intercept:
        return "Hazard ratios multiply, and compare a row with one in the base cells"
    subject = model.info.get("target")
    if model._loss.labels:
        subject = None if len(model.intercept) > 1 else class_name(model, 1)
    return combination_text(model._loss, subject)


def _direction_notes(model: ModelCore) -> list[str]:
    """If training chose any by itself. An edit may have undone one."""
    directions = model.info.get("monotone", {})
    if "'auto'" not in str(model.info.get("options", {}).get("monotone")):
        return []
    ways = [
        f"{printable(shortened(name, 40))} only {'rises' if sign > 0 else 'falls'}"
        for name, term in zip(model.term_names, model.terms)
        if (sign := directions.get(name))
        and (sign * np.diff(term.values[: term.axes[0].n_values], axis=0) >= 0).all()
    ]
    return [f"Monotone: {'; '.join(ways)}."] * bool(ways)


class Printout(NamedTuple):
    notes: list[str]
    rows: list[list[str]]  # the heading first
    n_left: int  # the columns of words, which come before those of figures
    slopes: list[str]  # by row. They are words too, and come last.


def _printout(
    model: ModelCore, lay_out: Callable[[str, str, list[str]], list[list[str]]]
) -> Printout:
    """`lay_out` makes the rows of a line, from its term, its cell and its figures."""
    loss, wording, reading = model._loss, wording_of(model), how_terms_combine(model)
    labels = [shortened(str(label), 16) for label in loss.output_labels]
    heading = f"A model of {size_phrase(model)}. {printable(reading)}{per_exposure(model)}"
    notes = [heading + f". {BETWEEN_KNOTS}" * (has_slopes(model) and is_small(model))]
    if where := across_sites(model):
        notes.append(f"It was trained {where}." + f" {ESTIMATED_SHARES}" * is_small(model))
    notes += _direction_notes(model)
    notes += [f"Edit: {printable(edit)}" for edit in model.info.get("edits", ())]
    if not is_small(model):
        names, importances = model.term_names, model.importances
        rows = [["Largest terms", "Cells", "Mean absolute effect"]]
        for i in np.argsort(-importances, kind="stable")[:TERMS_LISTED]:
            rows.append(
                [shortened(names[i]), str(model.terms[i].n_cells), written(importances[i], 3)]
            )
        return Printout(notes, rows, 1, [""] * len(rows))
    effects, intervals = labels if len(labels) > 1 else [wording.effect_name], has_intervals(model)
    rows = [["Term", "Cell", *effects, wording.share_name, *["95% interval"] * intervals]]
    if loss.has_intercept:
        bases = map(wording.intercept, model.intercept)
        rows.append([wording.intercept_name, "", *bases, *[""] * (1 + intervals)])
    slopes = {}
    for name, lines in term_lines(model):
        for number, line in enumerate(lines):
            figures = [*map(wording.effect, line.values), share_text(line.share)]
            figures += [wording.interval(line.interval)] * intervals
            slopes[len(rows)] = line.slope
            rows += lay_out(shortened(name, 40) * (number == 0), line.cell, figures)
    slopes[0] = "Slope" * any(slopes.values())
    return Printout(notes, rows, 2, [slopes.get(row, "") for row in range(len(rows))])


def model_text(model: ModelCore) -> str:
    notes, rows, n_left, slopes = _printout(model, wrapped_rows)
    texts = aligned(rows, "", n_left).split("\n")
    ended = (f"{text:{len(texts[0])}}  {slope}" for text, slope in zip(texts, slopes))
    return "\n".join([*notes, *map(str.rstrip, ended)])


def model_html(model: ModelCore) -> str:
    notes, rows, n_left, slopes = _printout(model, lambda name, cell, rest: [[name, cell, *rest]])
    rows = [[*row, slope] for row, slope in zip(rows, slopes)] if any(slopes) else rows
    return html_table(notes, rows, n_left)
