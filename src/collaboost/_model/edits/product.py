"""The product of two models with a log link, such as frequency and severity, as one model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple, cast

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.calendar import calendar_feature
from collaboost._features.feature import Feature
from collaboost._losses.quantity import RegressionLoss
from collaboost._messages import quoted
from collaboost._model.axes import Axis, IntervalAxis, KnotAxis, Position, axis_of, cell_values
from collaboost._model.core import Model, ModelCore, distribution_of, term_fields
from collaboost._model.diagnostics import Diagnostics, ModelInfo, with_edit
from collaboost._model.distributions import Distribution
from collaboost._model.edits.bases import on_bases_of
from collaboost._model.fine_bands import along_axis
from collaboost._model.finer_axes import (
    column_spread,
    common_axis,
    curve_of,
    estimated_counts,
    nearness,
)
from collaboost._model.terms import Term, cuts_in_use, margin, with_unused_marked

# A sum of gamma amounts over a Poisson count is Tweedie's. The power only matters to `evaluate`.
POWER = 1.5
# Of the first model's info, what says nothing of the product.
DROPPED = "target", "estimator", "bases", "monotone", "left_out"


class _Part(NamedTuple):
    """A model's term, and its cells and counts over the shared features."""

    term: Term
    features: list[Feature]  # along each axis, as its own model knows them
    shared: Term

    def values_over(self, axes: Sequence[Axis], shared_features: Sequence[Feature]) -> Floats:
        positions = []
        for old, own, index in zip(self.term.axes, self.features, self.shared.features):
            along, feature = [a.feature for a in axes].index(index), shared_features[index]
            values = recoded(cell_values(axes[along], feature), feature, own)
            shape = [-1 if each == along else 1 for each in range(len(axes))]
            cells, shares = old.locate(own, values)
            shares = None if shares is None else shares.reshape(shape)
            positions.append(Position(cells.reshape(shape), shares))
        return self.term.at(positions)


def multiply(model: Model, other: ModelCore) -> Model:
    """The training rows of the model with the exposure stand for the product's."""
    if not isinstance(other, ModelCore):
        raise TypeError(f"multiply takes a model, such as an estimator's model_; got {other!r}.")
    first, second = _in_order(model, other)
    # The second's exposure cancels, and a policy that is being quoted has no claims yet.
    features = [
        Feature(f.name, "ignored") if f.name == second.exposure != first.exposure else f
        for f in shared_features(first, second)
    ]
    parts = [[_part(each, term, features) for term in each.terms] for each in (first, second)]
    columns = _shared_distributions(first, [f for f in features if f.calendar is None])
    diagnostics: Diagnostics = {"distributions": {"columns": columns, "scores": []}}
    if warnings := [text for m in (first, second) for text in m.diagnostics.get("warnings", ())]:
        diagnostics["warnings"] = warnings
    population = replace(
        model,
        **term_fields(features, [part.shared for part in parts[0]]),
        intercept=first.intercept + second.intercept,
        loss={"name": "tweedie", "power": POWER},
        exposure=first.exposure,
        match_by_name=first.match_by_name,
        uses_offset=first.uses_offset or second.uses_offset,
        info=_info(first, second),
        diagnostics=diagnostics,
    )
    by_features: dict[frozenset[int], list[_Part]] = {}
    for part in sorted(parts[0] + parts[1], key=lambda part: len(part.term.axes)):
        by_features.setdefault(frozenset(part.shared.features), []).append(part)
    terms = [_sum_of(alike, population) for alike in by_features.values()]
    for index, cuts in cuts_in_use(terms).items():
        features[index] = replace(features[index], cuts=cuts)
    marked = with_unused_marked(features, terms, first.exposure)
    return on_bases_of(replace(population, **term_fields(marked, terms)), first, second)


def _in_order(model: ModelCore, other: ModelCore) -> tuple[ModelCore, ModelCore]:
    """The one with the exposure first. If the other is for each unit of its target, such as the
    amount for each claim, those units cancel."""
    for each, which in (model, "first"), (other, "second"):
        if not isinstance(each._loss, RegressionLoss) or len(each.intercept) > 1:
            raise ValueError(f"Only models of one quantity multiply, and the {which} is none.")
        if each.link != "log":
            raise ValueError(
                f"The {which} model's terms add up, so a product has no tables. Train it with a "
                "log link, or with the gamma loss."
            )
    if model.uses_offset and other.uses_offset:
        raise ValueError("Both models have an offset, and their product can take only one.")
    for first, second in (model, other), (other, model):
        if second.exposure in (None, first.info.get("target")):
            return first, second
    raise ValueError(
        f"Both models have an exposure, {quoted(model.exposure)} and {quoted(other.exposure)}, and "
        "neither is the other's target. Train severity on the amount for each claim, with the "
        "number of claims as its weight."
    )


def _info(first: ModelCore, second: ModelCore) -> ModelInfo:
    """Files must be read as either model's were."""
    info = {key: value for key, value in first.info.items() if key not in DROPPED}
    for key, value in second.info.items():
        known = info.get(key)
        if isinstance(value, list):
            info[key] = list(dict.fromkeys(cast(list[str], known or []) + value))
        elif key in ("units", "date_orders"):
            info[key] = cast(dict[str, str], value) | cast(dict[str, str], known or {})
        elif key == "offset_column":
            info[key] = value
    if second.exposure is not None and "target" in second.info:
        info["target"] = second.info["target"]
    one, other = (
        f"a model of {quoted(m.info['target'])}" if "target" in m.info else "a model"
        for m in (first, second)
    )
    record = f"Multiplied {one} by {other}. The cells' shares are estimates."
    return with_edit(cast(ModelInfo, info), record)


def _part(model: ModelCore, term: Term, features: Sequence[Feature]) -> _Part:
    own, names = [model.all_features[i] for i in term.features], [f.name for f in features]
    axes, counts = [], term.counts
    for along, (axis, old) in enumerate(zip(term.axes, own)):
        new = features[index := names.index(old.name)]
        if isinstance(axis, IntervalAxis | KnotAxis):
            shared: Axis = replace(axis, feature=index, special=new.special)
        else:
            codes = recoded(np.arange(new.missing_cell + 1.0), new, old)
            shared = axis_of(index, new, axis.locate(old, codes).cells)[0]
        axes.append(shared)
        if counts is not None:
            moves = nearness(shared, new, recoded(cell_values(axis, old), old, new))
            counts = along_axis(moves.T, counts, along)
    values = np.zeros([*(axis.n_cells for axis in axes), 1])
    return _Part(term, own, Term(tuple(axes), values, counts))


def _sum_of(parts: Sequence[_Part], population: ModelCore) -> Term:
    """`parts` are over the same features."""
    features, first = population.all_features, parts[0].shared
    every_axis = [axis for part in parts for axis in part.shared.axes]
    axes = [
        common_axis([axis for axis in every_axis if axis.feature == index], features[index])
        for index in first.features
    ]
    axes = list(first.axes) if len(parts) == 1 else axes
    values = reduce(np.add, (part.values_over(axes, features) for part in parts))
    if first in population.terms:
        return Term(tuple(axes), values, estimated_counts(population, first, axes))
    # Only the second model has it, and that was trained on other rows, such as those with claims.
    margins = [_margin(population, first, along) for along in range(len(axes))]
    shares = reduce(np.multiply.outer, (own / own.sum() for own in margins))
    totals = (term.counts.sum() for term in population.terms if term.counts is not None)
    return Term(tuple(axes), values, shares * next(totals, population.info.get("rows", 1)))


def _margin(population: ModelCore, term: Term, along: int) -> Floats:
    """The weight in each cell along one of the term's axes, from the best evidence."""
    axis = term.axes[along]
    if any(axis.feature in each.features for each in population.terms):
        return estimated_counts(population, curve_of(population, axis.feature), [axis])
    if distribution_of(population, axis.feature):
        values, weights = column_spread(population, axis)
        return np.asarray(weights @ nearness(axis, population.all_features[axis.feature], values))
    return margin(term.counts_or_ones, along)


def shared_features(first: ModelCore, second: ModelCore) -> list[Feature]:
    """The first model's columns, the second's other ones, and then the parts of dates."""
    models = first, second
    names = [[feature.name for feature in model.features] for model in models]
    if not (first.match_by_name and second.match_by_name) and names[0] != names[1]:
        raise ValueError(
            "A model was trained without column names, so both need the same columns in the same "
            "order. Train them on dataframes."
        )
    found: dict[str, Feature] = {}
    for feature in (*first.features, *second.features):
        found[feature.name] = _joined(found.get(feature.name, feature), feature)
    for model, part in ((each, own) for each in models for own in each.calendar_features):
        assert part.calendar is not None
        date = found[model.features[part.calendar.date].name]
        source = part.calendar._replace(date=[*found].index(date.name))
        known = found.get(part.name)
        if known is not None and known.calendar is None:
            raise ValueError(f"{quoted(part.name)} is both a column and a part of a date.")
        found[part.name] = calendar_feature(source, date, part.levels + (known or part).levels)
    return list(found.values())


def _joined(first: Feature, second: Feature) -> Feature:
    if first is second or not second.is_needed:
        return first
    if not first.is_needed:
        return second
    kinds = {first.kind, second.kind}
    if first.unit != second.unit or (len(kinds) > 1 and kinds != {"numeric", "boolean"}):
        raise ValueError(
            f"Column {quoted(first.name)} is {first.unit or first.kind} in one model, and "
            f"{second.unit or second.kind} in the other. Train both with it read alike."
        )
    ends = (*(first.range or ()), *(second.range or ()))
    levels = tuple(dict.fromkeys(first.levels + second.levels))
    return replace(
        first,
        kind=first.kind if len(kinds) == 1 else "numeric",
        levels=levels,
        range=(min(ends), max(ends)) if ends else None,
        has_missing=first.has_missing or second.has_missing,
        is_ordered=first.is_ordered and levels == first.levels,
        has_whole_numbers=first.has_whole_numbers and second.has_whole_numbers,
        is_float32=first.is_float32 or second.is_float32,
        special=tuple(sorted({*first.special, *second.special})),
        rare=first.rare or second.rare,
        counts=None,
    )


def recoded(values: Floats, source: Feature, target: Feature) -> Floats:
    """Values that were encoded for one feature, as another of the same column encodes them."""
    if source.kind != "categorical":
        return values
    code_of = {"": np.nan} | {level: code for code, level in enumerate(target.levels)}
    unseen = target.missing_cell + 1
    codes = [*(code_of.get(level, unseen) for level in source.levels), np.nan, unseen]
    return np.take(
        np.array(codes, float), np.nan_to_num(values, nan=len(source.levels)).astype(int)
    )


def _shared_distributions(
    model: ModelCore, columns: Sequence[Feature]
) -> list[Distribution | None]:
    """The model's training rows, over the shared columns for which it can tell."""
    found: list[Distribution | None] = [None] * len(columns)
    for index, (old, new) in enumerate(zip(model.features, columns)):
        known = distribution_of(model, index)
        if known is None or (old.kind, old.special) != (new.kind, new.special):
            continue
        if new.kind == "categorical":
            codes = recoded(np.arange(len(known["weights"]), dtype=float), old, new)
            cells = np.nan_to_num(codes, nan=new.missing_cell).astype(int)
            weights = np.bincount(cells, known["weights"], new.n_cells)
            known = {"cuts": [], "weights": weights[: new.n_cells - (not new.rare)].tolist()}
        found[index] = known if any(known["weights"]) else None
    return found
