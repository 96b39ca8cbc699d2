"""Reading a term's diagnostics, and migrating a term of version 1."""

from collections.abc import Sequence

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._features.feature import Feature
from collaboost._messages import quoted
from collaboost._model.confidence import Estimate
from collaboost._model.export.json_values import Json, as_object, indices, list_of, numbers, require
from collaboost._model.terms import Term
from collaboost._model.version_1_terms import Version1Term


def term_phrase(members: Sequence[int], features: Sequence[Feature]) -> str:
    require(len(members) == len(set(members)) in (1, 2), "a term is not over one or two features")
    return f"of term {quoted(' & '.join(features[index].name for index in members))}"


def read_extras(
    extras: Json, shape: tuple[int, ...], of: str
) -> tuple[Floats | None, Floats | None, Floats | None]:
    """The counts, the disagreement and the event rates, for values of `shape`."""

    def read(name: str, wanted: tuple[int, ...]) -> Floats | None:
        if name not in extras:
            return None
        table = numbers(extras[name], f"the {name} {of}", len(wanted))
        require(table.shape == wanted and table.min() >= 0, f"the {name} {of} are wrong")
        return table

    counts = read("counts", shape[:-1])
    require(counts is None or counts.any(), f"the counts {of} are wrong")
    return counts, read("disagreement", shape), read("event_rates", shape[:-1])


def write_estimate(estimate: Estimate) -> Json:
    """JSON has no infinity."""
    errors = np.where(np.isinf(estimate.errors), -1, estimate.errors)
    return {"values": estimate.values.tolist(), "errors": errors.tolist()}


def read_estimate(stored: object, shape: tuple[int, ...], of: str) -> Estimate:
    entry = as_object(stored, what := f"the confidence intervals {of}")
    values, errors = (numbers(entry[name], what, len(shape)) for name in ("values", "errors"))
    require(values.shape == errors.shape == shape, f"{what} have the wrong size")
    return Estimate(values, np.where(errors < 0, np.inf, errors))


def read_correlations(stored: Json, shape: tuple[int, ...], of: str) -> Floats | None:
    if "correlations" not in stored:
        return None
    table = numbers(stored["correlations"], what := f"the correlations {of}", 2 * len(shape) - 1)
    require(table.shape == shape[:-1] + shape and np.abs(table).max() <= 1, f"{what} are wrong")
    return table


def read_version_1_term(
    entry: Json, extras: Json, features: Sequence[Feature], n_outputs: int
) -> Term:
    """Version 1 has no axes of a term's own: it lays a term out by its features' cells."""
    members = tuple(indices(entry["features"], len(features), "a term's features"))
    of = term_phrase(members, features)
    values = numbers(entry["values"], f"the values {of}", len(members) + 1)
    axes: list[Integers] = [np.arange(len(values))]
    if len(members) == 2:
        given = list_of(entry["axes"], list, f"the axes {of}")
        require(len(given) == 2, f"the axes {of} are not two")
        axes = [np.array(indices(a, n, f"the axes {of}")) for a, n in zip(given, values.shape)]
    for index, axis, size in zip(members, axes, values.shape):
        require(features[index].kind != "ignored", f"a feature {of} is ignored")
        require(len(axis) == features[index].n_cells, f"the table {of} has the wrong size")
        require(np.unique(axis).size == size, f"the table {of} has unused cells")
        require(axis[-2:].tolist() == [size - 2, size - 1], f"the axes {of} end wrongly")
    require(values.shape[-1] == n_outputs, f"the table {of} has the wrong number of outputs")
    counts, disagreement, _ = read_extras(extras, values.shape, of)
    term = Version1Term(members, tuple(axes), values, counts, disagreement).migrated(features)
    require(term.counts is None or term.counts.any(), f"the counts {of} are wrong")
    return term
