"""Changing a model's cells and terms by hand."""

import ast
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Booleans, Floats
from collaboost._features.calendar import column_of
from collaboost._features.exposure import column_index
from collaboost._features.feature import Feature
from collaboost._losses.cox import without_baseline
from collaboost._messages import counted, listed, quoted, suggestion
from collaboost._model.axes import LevelAxis, axis_of
from collaboost._model.cell_names import CellName, CellNames
from collaboost._model.core import Model, ModelCore, column_distributions, term_fields
from collaboost._model.diagnostics import Diagnostics, with_edit
from collaboost._model.distributions import Distribution
from collaboost._model.rules import always_average, unseen_cells
from collaboost._model.terms import Term, without_unused_calendar
from collaboost._model.text.model_text import wording_of
from collaboost._warnings import warn

ByCell: TypeAlias = Mapping[str, ArrayLike] | Mapping[tuple[str, str], ArrayLike]
MOST_CELLS_RECORDED = 20
FLAT_SHARE = 1e-6
ALWAYS_AVERAGE = "a value that training never saw gets the average, so its cell cannot be set."


def edited(
    model: Model,
    record: str,
    terms: Sequence[Term],
    intercept: Floats,
    features: Sequence[Feature] | None = None,
    scores: Sequence[Distribution] = (),
) -> Model:
    """It keeps only the figures that describe the training rows, and not the old scores."""
    diagnostics: Diagnostics = {}
    if "warnings" in model.diagnostics:
        diagnostics["warnings"] = model.diagnostics["warnings"]
    if scores or "distributions" in model.diagnostics:
        columns = column_distributions(model)
        diagnostics["distributions"] = {"columns": columns, "scores": list(scores)}
    if tuple(terms) != model.terms:  # An effect's interval depends on the other terms too.
        terms = [replace(term, confidence=None) for term in terms]
    features, (terms,) = without_unused_calendar(features or model.all_features, terms)
    info = with_edit(model.info, record)
    if "base_rate" in info:  # Its odds move with those of the average row.
        means = (sum(term.mean for term in each) for each in (terms, model.terms))
        shift = (intercept + next(means) - model.intercept - next(means)).item()
        odds = np.exp(np.clip(shift + np.log(info["base_rate"] / (1 - info["base_rate"])), -30, 30))
        info["base_rate"] = float(odds / (1 + odds))
    return replace(
        model,
        **term_fields(features, terms),
        intercept=intercept,
        loss=model.loss and without_baseline(model._loss).model_fields()["loss"],
        info=info,
        diagnostics=diagnostics,
    )


def find_term(model: ModelCore, name: str) -> int:
    names = model.term_names
    if names.count(name) > 1:
        raise ValueError(f"Several terms are named {quoted(name)}. Rename a column.")
    if name not in names:
        raise ValueError(f"There is no term {quoted(name)}.{suggestion(str(name), names)}")
    return names.index(name)


def drop_terms(model: Model, names: str | Iterable[str]) -> Model:
    """A column that no term reads any more is no longer asked for."""
    names = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    if not (indices := {find_term(model, name) for name in names}):
        return model
    dropped = [model.terms[index] for index in sorted(indices)]
    kept = [term for index, term in enumerate(model.terms) if index not in indices]
    features = list(model.all_features)
    for column in sorted({column_of(i, features) for term in dropped for i in term.features}):
        name, others = features[column].name, _terms_of(column, kept, features)
        if not others:
            features[column] = Feature(name, "ignored", has_missing=True)
        elif name in names:
            warn(f"The model still reads {quoted(name)}, in {listed(others)}.")
    record = f"Dropped {', '.join(map(quoted, names))}."
    return edited(model, record, kept, model.intercept + sum(t.mean for t in dropped), features)


def _terms_of(column: int, terms: Sequence[Term], features: Sequence[Feature]) -> list[str]:
    own = (t for t in terms if column in (column_of(index, features) for index in t.features))
    return [quoted(term.name(features)) for term in own]


def set_cells(model: Model, name: str, values: ByCell | None, factors: ByCell | None) -> Model:
    if factors is not None and model._loss.factor_name is None:
        raise ValueError("The model's terms add up, so give values and not factors.")
    index = find_term(model, name)
    term = model.terms[index]
    table, cells = term.values.copy(), CellNames(term, model.all_features)
    for given, is_factor in (values, False), (factors, True):
        for cell, value in (given or {}).items():
            table[cells.find(cell)] = _effects(value, is_factor, model, cell)
    return with_tables(model, {index: table}, model.intercept)


def _effects(value: ArrayLike, is_factor: bool, model: ModelCore, cell: CellName) -> Floats:
    numbers, n_outputs = np.atleast_1d(value), len(model.intercept)
    if numbers.dtype.kind not in "fiu" or numbers.shape != (n_outputs,):
        wanted = "a number" if n_outputs == 1 else "a number for each class"
        raise ValueError(f"The cell {quoted(cell)} needs {wanted}; got {value!r}.")
    if is_factor and not (numbers > 0).all():
        raise ValueError(f"The factor of the cell {quoted(cell)} must be above 0; got {value!r}.")
    return np.log(numbers) if is_factor else numbers.astype(np.float64)


def with_tables(model: Model, tables: Mapping[int, Floats], intercept: Floats) -> Model:
    """With other values in some terms, by their indices."""
    terms, features, records = list(model.terms), list(model.all_features), []
    wording, limit = wording_of(model), largest_effect(model)
    for index, table in tables.items():
        term, changed = terms[index], (table != terms[index].values).any(axis=-1)
        name = quoted(term.name(features))
        if not (np.abs(table[changed]) < limit).all():
            raise ValueError(f"The effects of {name} must be finite, and within ±{limit:g}.")
        if (changed & always_average(term, features)).any():
            raise ValueError(f"In {name}, {ALWAYS_AVERAGE}")
        if changed.any():
            records.append(_changes_text(term, table, changed, features, wording.effect))
            terms[index] = _with_values(term, table, changed, features)
    if (intercept != model.intercept).any():
        if not model._loss.has_intercept:
            raise ValueError("A survival model has no intercept to change.")
        change = _change(model.intercept, intercept, wording.intercept)
        records.append(f"Set the {wording.intercept_name.strip('()')} {change}.")
    return edited(model, " ".join(records), terms, intercept, features) if records else model


def largest_effect(model: ModelCore) -> float:
    """On a log scale, a larger one can only be a slip."""
    return 1e100 if model.link == "identity" else 50.0


def expect_missing(term: Term, changed: Booleans, features: list[Feature]) -> None:
    """In `features`, for those whose missing values are among the changed cells."""
    for along, axis in enumerate(term.axes):
        if changed.take(axis.missing, along).any():
            features[axis.feature] = replace(features[axis.feature], has_missing=True)


def _with_values(term: Term, table: Floats, changed: Booleans, features: list[Feature]) -> Term:
    """Unseen values follow the term's average."""
    expect_missing(term, changed, features)
    is_unseen = unseen_cells(term.axes, features)
    values = np.where(is_unseen[..., None], replace(term, values=table).mean, table)
    return replace(term, values=values, disagreement=None)


def _change(old: Floats, new: Floats, spell: Callable[[float], str]) -> str:
    return f"from {'/'.join(map(spell, old))} to {'/'.join(map(spell, new))}"


def _changes_text(
    term: Term,
    table: Floats,
    changed: Booleans,
    features: list[Feature],
    spell: Callable[[float], str],
) -> str:
    texts = [axis.cells(features[axis.feature]) for axis in term.axes]
    changes = [
        f"{' & '.join(quoted(own[at].text) for own, at in zip(texts, place))} "
        + _change(term.values[place], table[place], spell)
        for place in zip(*np.nonzero(changed))
    ]
    name = quoted(term.name(features))
    return f"Set {counted(len(changes), 'cell')} of {name}: {listed(changes, MOST_CELLS_RECORDED)}."


def make_monotone(model: Model, name: str, direction: int) -> Model:
    """The nearest such curve, by least squares over the training rows. Its mean stays."""
    from scipy.optimize import isotonic_regression

    index = find_term(model, name)
    term, features = _in_order(model, index), model.all_features
    if direction not in (1, -1):
        raise ValueError(f"direction must be 1 (rising) or -1 (falling); got {direction!r}.")
    ordinary, table = slice(term.axes[0].n_values), term.values.copy()
    weights = np.ones(len(table)) if term.counts is None else term.counts + 1e-9 * term.counts.max()
    if (direction * np.diff(table[ordinary, 0]) < 0).any():
        fit = isotonic_regression(
            table[ordinary, 0], weights=weights[ordinary], increasing=direction > 0
        )
        table[ordinary, 0] = fit.x
        if np.ptp(fit.x) < FLAT_SHARE * np.ptp(term.values[ordinary]):
            warn(f"The curve of {quoted(name)} ran the other way, and is now flat.")
    terms = list(model.terms)
    if others := _terms_of(term.features[0], terms[:index] + terms[index + 1 :], features):
        warn(f"The score is not yet monotone in {quoted(name)}, which is also in {listed(others)}.")
    if np.array_equal(table, term.values):
        return model
    directions = directions_of(model) | {name: direction}
    model = replace(model, info=model.info | {"monotone": directions})  # A refit keeps to them.
    terms[index] = replace(term, values=table, disagreement=None)
    record = f"Made {quoted(name)} only {'rise' if direction > 0 else 'fall'}."
    return edited(model, record, terms, model.intercept)


def _in_order(model: ModelCore, index: int) -> Term:
    """The term, with cells that follow its column's order."""
    term = model.terms[index]
    axis, feature = term.axes[0], model.all_features[term.features[0]]
    is_unordered = feature.kind == "categorical" and not feature.is_ordered
    if len(term.axes) > 1 or len(model.intercept) > 1 or is_unordered or feature.calendar:
        raise ValueError(
            f"{quoted(model.term_names[index])} cannot be monotone. That takes one column whose "
            "values have an order, in a model with one score."
        )
    if isinstance(axis, LevelAxis) and (np.diff(axis.groups) < 0).any():
        cells, counts = axis.cell_numbers(feature), None
        if feature.counts is not None:
            counts = np.append(feature.counts, 0.0)
        elif term.counts is not None:  # A group's rows are shared out evenly.
            counts = (term.counts / np.bincount(cells))[cells]
        return Term((axis_of(axis.feature, feature)[0],), term.values[cells], counts)
    return term


def stored_option(model: ModelCore, name: str) -> object:
    """A model stores a dict as its text, in which NumPy's numbers name their types."""
    text = model.info.get("options", {}).get(name)
    if not isinstance(text, str) or text.isalpha():
        return text
    try:
        return ast.literal_eval(re.sub(r"np\.\w+\(([^()]*)\)", r"\1", text))
    except (ValueError, SyntaxError):
        raise ValueError(f"The model was trained with a {name} that is no plain dict.") from None


def directions_of(model: ModelCore) -> dict[str, int]:
    """Of the monotone columns. An older file has them only among its options."""
    if "monotone" in model.info or not isinstance(old := stored_option(model, "monotone"), Mapping):
        return model.info.get("monotone", {})
    names = [feature.name for feature in model.features]
    return {names[column_index("monotone", c, names)]: int(s) for c, s in old.items() if s}
