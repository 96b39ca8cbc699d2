"""The lines of a table of ratios. Each compares made-up rows that differ from the base row."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from numbers import Real
from typing import Literal, NamedTuple

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._features.feature import Feature, value_text
from collaboost._messages import quoted
from collaboost._model.axes import Axis, IntervalAxis, KnotAxis, cell_values
from collaboost._model.core import ModelCore
from collaboost._model.edits.bases import column_axis, curve_of, find_column
from collaboost._model.finer_axes import estimated_counts, nearness
from collaboost._model.rules import Rule, always_average, rule_text
from collaboost._model.terms import Term
from collaboost._model.text.slope_text import SECONDS_IN
from collaboost._number_text import written

BASE = "(base)"
PAIR_AGAINST = "the product of its columns' ratios"


class Line(NamedTuple):
    """Its log ratio is a sum of scores: of the base row with each change, times its weight."""

    cell: str
    kind: Literal["base", "reference", "level", "step", "pair"]
    against: str | None
    changes: list[tuple[float, dict[int, float]]]
    in_training: bool = True
    covers: str | None = None  # along a slope, the values whose rows are counted here


class Block(NamedTuple):
    """The lines of one column or pair: one for each cell of `axes`, which have no knots."""

    name: str
    axes: tuple[Axis, ...]
    counts: Floats  # the training weight in each cell
    lines: list[Line]

    def places(self, features: Sequence[Feature], values: Floats) -> Integers:
        """Each row's line."""
        places = np.zeros(len(values), np.intp)
        for axis in self.axes:
            cells = axis.locate(features[axis.feature], values[:, axis.feature]).cells
            places = places * axis.n_cells + cells
        return places


def ratio_blocks(model: ModelCore, base: Floats, steps: Mapping[str, float]) -> list[Block]:
    features = model.all_features
    step_of = {find_column(model, name): step for name, step in steps.items()}
    used = sorted({index for term in model.terms for index in term.features})
    axes = {i: _with_knot_at(column_axis(model, i), features[i], base[i]) for i in used}
    own = {i: int(nearness(axis, features[i], base[[i]]).argmax()) for i, axis in axes.items()}
    texts = {i: axis.cells(features[i])[own[i]].text for i, axis in axes.items()}

    def held(indices: Sequence[int]) -> str:
        parts = (f"{features[i].name} is {texts[i].removeprefix('at ')}" for i in sorted(indices))
        return f", where {' and '.join(parts)}" if indices else ""

    line = Line(f"at every reference{held([*step_of])}", "base", None, [(1, {})])
    blocks = [Block(BASE, (), np.ones(()), [line])] * model._loss.has_intercept
    pairs = [term for term in model.terms if len(term.axes) == 2]
    for index in used:
        where = held([*{i for t in pairs if index in t.features for i in t.features} - {index}])
        block = _levels(model, axes[index], own[index], texts[index].removeprefix("at ") + where)
        blocks.append(_steps(model, block, step_of[index], where) if index in step_of else block)
    return blocks + [_pair(model, term, base) for term in pairs]


def _with_knot_at(axis: Axis, feature: Feature, value: float) -> Axis:
    """So that a base between two knots has a line of its own."""
    if isinstance(axis, KnotAxis) and nearness(axis, feature, np.array([value])).max() < 1 - 1e-9:
        return KnotAxis(axis.feature, np.sort(np.append(axis.knots, value)), axis.special)
    return axis


def _nearest(axis: Axis, feature: Feature) -> Axis:
    """A row is counted at the nearest knot, so that counts stay whole."""
    if not isinstance(axis, KnotAxis):
        return axis
    middles = axis.knots[:-1] / 2 + axis.knots[1:] / 2
    cuts = np.floor(middles) if feature.has_whole_numbers or feature.calendar else middles
    return IntervalAxis(axis.feature, cuts, axis.special)


def _covered(bands: Axis, feature: Feature) -> list[str]:
    cells = bands.cells(feature)
    return ["nothing" if c.lower is not None and c.lower == c.upper else c.text for c in cells]


def _in_training(axes: tuple[Axis, ...], features: Sequence[Feature]) -> Booleans:
    is_filled = np.zeros([axis.n_cells for axis in axes], bool)
    is_filled[np.ix_(*(axis.in_training(features[axis.feature]) for axis in axes))] = True
    return is_filled & ~always_average(Term(axes, np.zeros((*is_filled.shape, 1))), features)


def _levels(model: ModelCore, axis: Axis, reference: int, against: str) -> Block:
    index, feature = axis.feature, model.all_features[axis.feature]
    bands, values = _nearest(axis, feature), cell_values(axis, feature)
    is_filled, covered, lines = (
        _in_training((axis,), model.all_features),
        _covered(bands, feature),
        [],
    )
    for at, cell in enumerate(axis.cells(feature)):
        line = Line(
            cell.text, "level", against, [(1, {index: values[at]}), (-1, {})], is_filled[at]
        )
        line = Line(cell.text, "reference", None, []) if at == reference else line
        lines.append(line._replace(covers=None if cell.knot is None else covered[at]))
    counts = estimated_counts(model, curve_of(model, index), [bands])
    return Block(feature.name, (bands,), counts, lines)


def _steps(model: ModelCore, levels: Block, step: float, where: str) -> Block:
    """A line for each straight piece, in place of those for knots."""
    index = levels.axes[0].feature
    axis, feature = column_axis(model, index), model.all_features[index]
    if not isinstance(axis, KnotAxis):
        raise ValueError(
            f"{quoted(feature.name)} has bands or levels, and no slope, so it has no ratio for a "
            "step. Name a base level for it instead."
        )
    if not (isinstance(step, Real) and 0 < step < np.inf):
        raise ValueError(f"The step of {quoted(feature.name)} must be above 0; got {step!r}.")
    size, text, less = float(step), written(step), "less"
    if feature.kind == "date":
        size, text, less = (
            size * SECONDS_IN["day"] * 1e6,
            f"{text} day{'s' * (step != 1)}",
            "earlier",
        )
    pieces, lines = IntervalAxis(index, axis.knots[1:-1], axis.special), []
    points = pairwise(zip(axis.knots.tolist(), cell_values(axis, feature)))
    for ((start, at_start), (end, at_end)), covers in zip(points, _covered(pieces, feature)):
        low, high = value_text(feature, start), value_text(feature, end)
        cell, against, share = f"just above {low}", low, 1.0
        if end > start:
            cell, against = f"for each {text}, from {low} to {high}", f"{text} {less}"
            share = size / (end - start)
        changes = [(share, {index: at_end}), (-share, {index: at_start})]
        lines.append(Line(cell, "step", against + where, changes, covers=covers))
    counts = estimated_counts(model, curve_of(model, index), [pieces])
    return Block(feature.name, (pieces,), counts, lines + levels.lines[levels.axes[0].n_values :])


def _pair(model: ModelCore, term: Term, base: Floats) -> Block:
    """Each line is what the pair adds to its columns' lines, which hold the other at its base."""
    own, (first, second) = [model.all_features[index] for index in term.features], term.features
    axes = tuple(_with_knot_at(a, f, base[a.feature]) for a, f in zip(term.axes, own))
    bands, is_filled = tuple(map(_nearest, axes, own)), _in_training(axes, model.all_features)
    texts = [[cell.text for cell in axis.cells(f)] for axis, f in zip(axes, own)]
    covered, (down, across) = list(map(_covered, bands, own)), map(cell_values, axes, own)
    lines = []
    for a, b in np.ndindex(is_filled.shape):
        one, other = {first: float(down[a])}, {second: float(across[b])}
        changes = [(1.0, one | other), (-1.0, one), (-1.0, other), (1.0, {})]
        rules = (Rule([(w[0][a], w[1][b])], is_filled, np.empty(0), None) for w in (texts, covered))
        cell, covers = (rule_text(rule, own) for rule in rules)
        covers_more = covers if term.is_sloped else None
        lines.append(Line(cell, "pair", PAIR_AGAINST, changes, bool(is_filled[a, b]), covers_more))
    return Block(term.name(model.all_features), bands, estimated_counts(model, term, bands), lines)
