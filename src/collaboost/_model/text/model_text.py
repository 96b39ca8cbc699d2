"""A model as text: whole if it is small, and its largest terms if not."""

from typing import NamedTuple

import numpy as np

from collaboost._arrays import Booleans, Floats
from collaboost._messages import counted, printable, shortened
from collaboost._model.axes import KnotAxis
from collaboost._model.core import ModelCore
from collaboost._model.rules import Rule, rule_text, rules_of
from collaboost._model.terms import Term
from collaboost._model.text.history import across_sites, edit_notes
from collaboost._model.text.score_text import combination_text
from collaboost._model.text.slope_text import slopes_in_words
from collaboost._model.text.tables import (
    INTERVAL,
    Column,
    Spelling,
    Table,
    Value,
    if_filled,
    share_text,
)
from collaboost._number_text import written

MOST_CELLS_SHOWN, MOST_OUTPUTS_SHOWN, TERMS_LISTED = 300, 8, 10
BETWEEN_KNOTS = "A slope runs straight from one of its lines to the next."
ESTIMATED_SHARES = "The cells' shares are estimates, from coarser counts."
NOT_SEEN = "(not seen in training)"


class Line(NamedTuple):
    cell: str
    cells: Booleans  # which of its term's it stands for
    values: Floats
    weight: float | None = None  # in training
    share: float | None = None  # of the training rows, if `cell` says which rows those are
    event_rate: float | None = None
    interval: tuple[float, float] | None = None  # of the first value
    slope: str = ""  # from a knot to the next


def ranked_terms(model: ModelCore) -> list[int]:
    """Their indices, the most important first."""
    return list(np.argsort(-model.importances, kind="stable").tolist())


def term_lines(model: ModelCore) -> list[tuple[str, list[Line]]]:
    """By term, the most important first."""
    terms = (model.terms[index] for index in ranked_terms(model))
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
        lines.append(Line(NOT_SEEN, is_unseen, unseen[-1]))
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
    return Line(text, rule.cells, rule.values, rule.weight or None, share, rate, interval)


def class_name(model: ModelCore, index: int) -> str:
    label, target = shortened(str(model._loss.labels[index]), 16), model.info.get("target")
    return f"{target} = {label}" if target else label


def is_small(model: ModelCore) -> bool:
    return model.n_cells <= MOST_CELLS_SHOWN and len(model.intercept) <= MOST_OUTPUTS_SHOWN


def has_slopes(model: ModelCore) -> bool:
    return any(term.is_sloped for term in model.terms)


def size_phrase(model: ModelCore) -> str:
    return f"{counted(len(model.terms), 'term')} and {counted(model.n_cells, 'cell')}"


def per_exposure(model: ModelCore) -> str:
    return "" if model.exposure is None else f", per unit of {printable(shortened(model.exposure))}"


def share_name(model: ModelCore) -> str:
    return "Rows" if model.exposure is None else "Exposure"


class Wording(NamedTuple):
    """How a table of the model shows its values."""

    effect_name: str
    effect: Spelling
    intercept_name: str
    intercept: Spelling


def wording_of(model: ModelCore) -> Wording:
    if (factor_name := model._loss.factor_name) is not None:
        return Wording(factor_name, factor_text, "(base)", lambda v: written(np.exp(v), 5))
    # Three digits of the largest value, and as many decimals for every other.
    largest = max((float(np.abs(term.values).max()) for term in model.terms), default=0.0)
    digits = 2 - int(np.floor(np.log10(largest or np.abs(model.intercept).max() or 1)))

    def effect(value: float) -> str:
        if -12 < digits < 8:
            return f"{value:+z,.{max(digits, 0)}f}"
        return written(value, 3, signed=True)

    return Wording("Effect", effect, "(intercept)", effect)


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


def model_table(model: ModelCore, *, is_brief: bool = False) -> Table:
    """Every line of the model. A brief table has no event rates, and cuts long classes short."""
    loss, wording = model._loss, wording_of(model)
    named = [(name, line) for name, lines in term_lines(model) for line in lines]
    if loss.has_intercept:
        named.insert(0, (wording.intercept_name, Line("", np.ones(1, bool), model.intercept)))
    lines = [line for _, line in named]
    columns = [Column("Term", [name for name, _ in named]), Column("Cell", [x.cell for x in lines])]
    labels = [shortened(str(each), 16) if is_brief else str(each) for each in loss.output_labels]
    for output, heading in enumerate(labels if len(labels) > 1 else [wording.effect_name]):
        effects: list[Value] = [line.values[output] for line in lines]
        if loss.has_intercept and loss.factor_name:  # The base has a unit, and factors do not.
            effects[0] = wording.intercept(model.intercept[output])
        columns.append(Column(heading, effects, wording.effect))
    columns.append(Column(share_name(model), [line.share for line in lines], share_text))
    if len(loss.labels) == 2 and not is_brief:
        rates = [line.event_rate for line in lines]
        columns += if_filled(Column(f"Rate of {class_name(model, 1)}", rates, share_text))
    # Several outputs leave no room for intervals.
    if len(model.intercept) == 1 and any(term.confidence for term in model.terms):
        columns.append(Column(INTERVAL, list(map(_interval, lines)), wording.effect))
    columns += if_filled(Column("Slope", [line.slope for line in lines]))
    return Table(columns, is_grouped=True)


def _interval(line: Line) -> Value:
    if line.interval == (0, 0):
        return "base"
    return line.interval if line.interval and np.isfinite(line.interval).all() else None


def _largest_terms(model: ModelCore) -> Table:
    shown, names = ranked_terms(model)[:TERMS_LISTED], model.term_names
    return Table(
        [
            Column("Largest terms", [shortened(names[index]) for index in shown]),
            Column("Cells", [model.terms[index].n_cells for index in shown], str),
            Column("Mean absolute effect", model.importances[shown], lambda v: written(v, 3)),
        ]
    )


def _printout(model: ModelCore) -> tuple[list[str], Table]:
    """Some notes, and the table under them."""
    is_whole, reading = is_small(model), printable(how_terms_combine(model))
    heading = f"A model of {size_phrase(model)}. {reading}{per_exposure(model)}"
    notes = [heading + f". {BETWEEN_KNOTS}" * (has_slopes(model) and is_whole)]
    if where := across_sites(model):
        notes.append(f"It was trained {where}." + f" {ESTIMATED_SHARES}" * is_whole)
    notes += _direction_notes(model) + edit_notes(model)
    return notes, model_table(model, is_brief=True) if is_whole else _largest_terms(model)


def model_text(model: ModelCore) -> str:
    notes, table = _printout(model)
    return "\n".join([*notes, table.text()])


def model_html(model: ModelCore) -> str:
    notes, table = _printout(model)
    return table.html(notes)
