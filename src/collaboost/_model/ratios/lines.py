"""The lines of a table of ratios. Each compares made-up rows that differ from the base row."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Real
from typing import Literal, NamedTuple

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._features.feature import Feature, value_text
from collaboost._messages import quoted
from collaboost._model.axes import Axis, IntervalAxis, KnotAxis, cell_values
from collaboost._model.core import ModelCore, distribution_of
from collaboost._model.edits.bases import find_column
from collaboost._model.finer_axes import column_axis, curve_of, estimated_counts, nearness
from collaboost._model.pooling import straight_pieces
from collaboost._model.rules import block_text, unseen_cells
from collaboost._model.terms import Term
from collaboost._model.text.slope_text import SECONDS_IN, round_step
from collaboost._number_text import written

BASE = "(base)"
FLAT = "any other such value"  # what a line with no slope is against
PAIR_AGAINST = "the product of its columns' ratios"
STEPS_IN_A_SLOPE = 3  # at the least, by default


class Line(NamedTuple):
    """Its log ratio is a sum of scores: of the base row with each change, times its weight."""

    cell: str
    kind: Literal["base", "reference", "level", "step", "pair"]
    against: str | None
    changes: list[tuple[float, dict[int, float]]]
    in_training: bool = True
    cells: tuple[int, ...] = ()  # of its block, whose rows it counts. A point on a slope has none.


class Block(NamedTuple):
    """The lines of one column or pair. `axes` have no knots, and are absent if no line counts."""

    name: str
    axes: tuple[Axis, ...]
    counts: Floats  # the training weight in each cell
    lines: list[Line]

    @property
    def in_training(self) -> Booleans:
        return np.array([line.in_training for line in self.lines])

    @property
    def has_cells(self) -> Booleans:
        return np.array([bool(line.cells) for line in self.lines])

    @property
    def line_of_cell(self) -> Integers:
        found = np.zeros(self.counts.size, np.intp)
        for number, line in enumerate(self.lines):
            found[list(line.cells)] = number
        return found


def ratio_blocks(model: ModelCore, base: Floats, steps: Mapping[str, float]) -> list[Block]:
    features = model.all_features
    step_of = {find_column(model, name): step for name, step in steps.items()}
    used = sorted({index for term in model.terms for index in term.features})
    blocks = {index: _column(model, index, base[index], step_of.get(index)) for index in used}
    texts = {
        index: next(x.cell for x in block.lines if x.kind == "reference").removeprefix("at ")
        for index, block in blocks.items()
    }
    pairs = [term for term in model.terms if len(term.axes) == 2]
    for index, block in blocks.items():
        others = sorted({i for t in pairs if index in t.features for i in t.features} - {index})
        held = " and ".join(f"{features[i].name} is {texts[i]}" for i in others)
        where = f", where {held}" if others else ""
        block.lines[:] = [
            x if x.kind == "reference" else x._replace(against=(x.against or texts[index]) + where)
            for x in block.lines
        ]
    first = Block(BASE, (), np.ones(()), [Line("at every reference", "base", None, [(1, {})])])
    of_pairs = (_pair(model, term, base) for term in pairs)
    return [*[first] * model._loss.has_intercept, *blocks.values(), *of_pairs]


def _column(model: ModelCore, index: int, base: float, step: float | None) -> Block:
    """A slope has a line for each straight piece, and other cells have the model's own lines."""
    feature, axis = model.all_features[index], column_axis(model, index)
    pieces = straight_pieces(model, index)
    own, lines = int(pieces.locate(feature, np.array([base])).cells[0]), list[Line]()
    if isinstance(axis, KnotAxis):
        assert isinstance(pieces, IntervalAxis)
        start = base if own < pieces.n_values else float(axis.knots[len(axis.knots) // 2])
        point = Line(f"at {value_text(feature, start)}", "reference", None, [])
        if own >= pieces.n_values:
            point = point._replace(kind="level", changes=[(1, {index: start}), (-1, {})])
        lines = [point, *_steps(feature, axis, pieces, step)]
    elif step is not None:
        raise ValueError(
            f"{quoted(feature.name)} has bands or levels, and no slope, so it has no ratio for a "
            "step. Name a base level for it instead."
        )
    values, is_filled = cell_values(pieces, feature), ~unseen_cells([pieces], model.all_features)
    effects, members = _effects(model, index, values), dict[object, list[int]]()
    for cell in range(pieces.n_values if lines else 0, pieces.n_cells):
        members.setdefault(effects[cell].tobytes() if is_filled[cell] else cell, []).append(cell)
    texts = [cell.text for cell in pieces.cells(feature)]
    for cells in members.values():
        text = pieces.describe(feature, cells) if cells[1:] else texts[cells[0]]
        changes = [(1.0, {index: values[cells[0]]}), (-1.0, {})]
        line = Line(text, "level", None, changes, bool(is_filled[cells[0]]), tuple(cells))
        if own in cells:
            line = line._replace(kind="reference", changes=[], in_training=True)
        lines.append(line)
    counts = estimated_counts(model, curve_of(model, index), [pieces])
    return Block(feature.name, (pieces,), counts, lines)


def _effects(model: ModelCore, index: int, values: Floats) -> Floats:
    """For each of a feature's values, all that its terms then hold."""
    parts = []
    for term in (term for term in model.terms if index in term.features):
        along = term.features.index(index)
        table = np.moveaxis(term.values, along, 0).reshape(term.axes[along].n_cells, -1)
        parts.append(nearness(term.axes[along], model.all_features[index], values) @ table)
    return np.hstack(parts)


def _steps(
    feature: Feature, axis: KnotAxis, pieces: IntervalAxis, step: float | None
) -> Iterator[Line]:
    """A piece is named by the rows that it counts, so the outer ones have no outer end."""
    if step is not None and not (isinstance(step, Real) and 0 < step < np.inf):
        raise ValueError(f"The step of {quoted(feature.name)} must be above 0; got {step!r}.")
    knots, values, index = axis.knots, cell_values(axis, feature), axis.feature
    lowest, highest = feature.range or knots[[0, -1]]
    starts = np.flatnonzero(np.diff(knots) > 0)
    start_of = dict(zip(pieces.cuts.searchsorted(knots[starts], "right").tolist(), starts))
    for number, cell in enumerate(pieces.cells(feature)[: pieces.n_values]):
        if len(both := np.flatnonzero(knots == cell.lower)) == 2:
            text, (before, after) = value_text(feature, knots[both[0]]), values[both]
            jump = [(1.0, {index: after}), (-1.0, {index: before})]
            yield Line(f"just above {text}", "step", text, jump)
        if (at := start_of.get(number)) is None:
            yield Line(f"flat, {cell.text}", "step", FLAT, [], cells=(number,))
            continue
        low, high = knots[at : at + 2].tolist()
        size, name, against = _step(feature, step, high - low, float(np.ptp(knots)))
        ends = [f"below {value_text(feature, low)}"] * bool(cell.lower is None and low > lowest)
        ends += [f"above {value_text(feature, high)}"] * bool(cell.upper is None and high < highest)
        text = f"for each {name}" + f", {cell.text}" * bool(len(pieces.cuts))
        text += f" (flat {' and '.join(ends)})" * bool(ends)
        share = size / (high - low)
        changes = [(share, {index: values[at + 1]}), (-share, {index: values[at]})]
        yield Line(text, "step", against, changes, cells=(number,))


def _step(
    feature: Feature, step: float | None, width: float, span: float
) -> tuple[float, str, str]:
    """Its encoded size, its name, and what it is compared with. By default it is a round one."""
    less = "earlier" if feature.kind == "date" or feature.calendar else "less"
    if step is None:
        size, name = round_step(feature, min(width, span / STEPS_IN_A_SLOPE), width)
    elif feature.kind == "date":
        size, name = step * SECONDS_IN["day"] * 1e6, f"{written(step)} day{'s' * (step != 1)}"
    else:
        size, name = float(step), written(step)
    return size, name, f"{'1 ' * name.isalpha()}{name} {less}"


def _points(model: ModelCore, axis: Axis, base: float) -> tuple[Axis, list[str]]:
    """Where to state a pair along one axis, with their names. On a slope they are the base and the
    knots. A knot at the rounded end of the range may be beyond all rows, so it moves inwards."""
    feature, known = model.all_features[axis.feature], distribution_of(model, axis.feature)
    if not isinstance(axis, KnotAxis):
        return axis, [cell.text for cell in axis.cells(feature)]
    knots, moved = axis.knots.copy(), list[float]()
    if known and known["cuts"] and feature.range:
        if knots[0] <= feature.range[0] < known["cuts"][0] < knots[1]:
            moved.append(known["cuts"][0])
            knots[0] = moved[-1]
        if knots[-2] < known["cuts"][-1] < feature.range[1] <= knots[-1]:
            moved.append(known["cuts"][-1])
            knots[-1] = moved[-1]
    if nearness(axis, feature, np.array([base])).max() < 1 - 1e-9 and base not in knots:
        moved.append(base)
        knots = np.sort(np.append(knots, base))
    points = replace(axis, knots=knots)
    return points, [
        f"at {value_text(feature, cell.knot)}" if cell.knot in moved else cell.text
        for cell in points.cells(feature)
    ]


def _pair(model: ModelCore, term: Term, base: Floats) -> Block:
    """Each line is what the pair adds to its columns' lines, which hold the other at its base."""
    own, (first, second) = [model.all_features[index] for index in term.features], term.features
    axes, texts = zip(*(_points(model, axis, base[axis.feature]) for axis in term.axes))
    is_filled, (down, across) = ~unseen_cells(axes, model.all_features), map(cell_values, axes, own)
    lines = []
    for number, (a, b) in enumerate(np.ndindex(is_filled.shape)):
        one, other = {first: float(down[a])}, {second: float(across[b])}
        changes = [(1.0, one | other), (-1.0, one), (-1.0, other), (1.0, {})]
        text = block_text((texts[0][a], texts[1][b]), own)
        cells = () if term.is_sloped else (number,)
        lines.append(Line(text, "pair", PAIR_AGAINST, changes, bool(is_filled[a, b]), cells))
    name = term.name(model.all_features)
    if term.is_sloped:
        return Block(name, (), np.ones(()), lines)
    return Block(name, term.axes, estimated_counts(model, term, term.axes), lines)
