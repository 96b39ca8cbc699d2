"""All that a site ever sends: one function for each kind of reply."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._datasets.training_set import TrainingSet
from collaboost._features.declared import Declared, without_special_values
from collaboost._features.table import Table
from collaboost._features.target import as_quantity, distinct_values, indices_among
from collaboost._losses.base import HeldOutScores, LossEntry
from collaboost._losses.cox import CoxLoss, with_baseline
from collaboost._metrics.by_loss import measure_metrics
from collaboost._solver.sums import N_FOLDS
from collaboost._training.block_sums import Derivatives
from collaboost._training.sites import corners
from collaboost._training.sites.quantiles import quantiles_of
from collaboost._training.sites.thickness import ROWS_PER_PARAMETER, Thickness
from collaboost.sites._messages import (
    Block,
    ColumnDescription,
    Description,
    Figures,
    FiguresRequest,
    Functions,
    Numbers,
    Runs,
    Study,
    Sums,
    SumsRequest,
    packed,
    unpacked,
)
from collaboost.sites._rows import ByTable, PlannedRows, names_of

MOST_LEVELS = 500
MOST_LEVERAGE = 0.9
# Others, such as the accuracy, would be small counts in disguise.
MEANS = "log_loss", "brier", "rmse", "mae", "r2"
RANKINGS = "auc", "concordance"
COMPARISONS = *RANKINGS, "actual_over_expected"


def _significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def _describe_column(table: Table, ordinary: Table, index: int, least: int) -> ColumnDescription:
    values, kind = ordinary.values[:, index], table.kinds[index]
    values = values[~np.isnan(values)]
    found: ColumnDescription = {"name": names_of(table)[index], "kind": "ignored", "unit": None}
    if np.count_nonzero(~np.isnan(table.values[:, index])) < least:
        return found
    found["kind"], found["unit"] = kind, table.units.get(index)
    if kind == "categorical":
        counts = np.bincount(values.astype(np.intp))
        named = np.argsort(-counts, kind="stable")[: min(MOST_LEVELS, (counts >= least).sum())]
        found["levels"] = sorted(table.levels[index][level] for level in named)
        found["has_rare_levels"] = bool(counts[named].sum() < len(values))
    elif len(values) >= least:
        known = quantiles_of(values, least, kind == "date")
        found["has_whole_numbers"] = kind != "date" and bool((np.floor(values) == values).all())
        found["quantiles"], found["shares"], found["common"] = (each.tolist() for each in known)
    return found


def description(
    data: TrainingSet, study: Study, least: int, has_left_out: bool, target_name: str | None
) -> Description:
    names, table = names_of(data.table), data.table
    held = {c: codes for c, codes in study["special_values"] if c in names or isinstance(c, int)}
    ordinary = without_special_values(table, Declared(special_values=held))
    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    found: Description = {
        "rows": data.n_rows,
        "weight": _significant(weights.sum(), 6),
        "min_cell_size": least,
        "most_parameters": data.n_rows // ROWS_PER_PARAMETER,
        "has_names": table.names is not None,
        "has_left_out_amounts": has_left_out,
        "columns": [_describe_column(table, ordinary, i, least) for i in range(len(names))],
        "target": target_name,
    }
    if study["outcome"] == "classes":
        classes = distinct_values(data.target, "y")
        counts = np.bincount(indices_among(data.target, classes))
        found["classes"] = classes[counts >= least].tolist()
        found["class_shares"] = [_significant(n / data.n_rows, 1) for n in counts if n >= least]
    elif study["outcome"] == "survival":
        found["has_enough_events"] = bool(data.target["event"].sum() >= least)
    else:
        mean = float(np.average(target := as_quantity(data.target), weights=weights))
        variance = float(np.average((target - mean) ** 2, weights=weights))
        found["mean"], found["variance"] = _significant(mean, 9), _significant(variance, 4)
    return found


def runs(rows: PlannedRows) -> list[Runs]:
    found = []
    for own, codes in zip(rows.runs, rows.codes):
        each: Runs = {"run_of_bin": own.tolist(), "rows": np.bincount(own[codes]).tolist()}
        if rows.plan["study"]["exposure"] is not None:
            weights = np.bincount(own[codes], rows.blurred(rows.block.rows.weights)).astype(float)
            each["weights"] = packed(weights)["values"]
        found.append(each)
    return found


def n_parameters(rows: PlannedRows, asked: Functions) -> int:
    """A column's functions follow from its runs, so those count in their place."""
    n_functions = 1 + sum(int(rows.runs[column].max()) for column in asked["runs"])
    n_functions += sum(
        unpacked(basis).shape[1] for column, basis in asked["curves"] if column not in asked["runs"]
    )
    n_functions += sum(len(products) for _, _, products in asked["pairs"])
    return n_functions * max(1, rows.loss.n_outputs - 1)


def _blocks(
    tables: ByTable,
    in_model: set[tuple[int, ...]],
    hessian: Floats,
    rule: Thickness,
) -> list[Block]:
    """A pair meets other columns only once it is in the model, and only with no thin corner."""

    def meets(table: tuple[int, ...], other: tuple[int, ...]) -> bool:
        if len(table) < 2 or set(other) <= set(table):
            return True
        is_wanted = table in in_model and other in in_model and bool(tables[other].values.any())
        sizes = corners.corners(tables[table], tables[other], rule)[1] if is_wanted else None
        return sizes is not None and not rule.has_thin(sizes)

    found: list[Block] = []
    for number, (table, own) in enumerate(tables.items()):
        if own.values.any():
            others = [other for other in list(tables)[: number + 1] if meets(table, other)]
            sums = [corners.cross_sums(own, tables[other], hessian, rule) for other in others]
            listed = list(map(list, others))
            found.append({"table": list(table), "others": listed, "sums": packed(np.dstack(sums))})
    return found


def _by_run(rows: PlannedRows, column: int, derivatives: Derivatives) -> Numbers:
    runs = rows.runs[column][rows.codes[column]]
    found = [[np.bincount(runs, own) for own in each.T] for each in derivatives]
    return packed(np.array(found, float).swapaxes(1, 2))


def sums(rows: PlannedRows, request: SumsRequest) -> Sums:
    block, scores = rows.block, rows.scores(request["scores"])
    if not rows.loss.has_known_dispersion:
        block.adapt_to(rows.threads, scores)
    exact = block.derivatives(rows.threads, scores, None)
    gradient, hessian, seen, expected = map(rows.blurred, (*exact, *block.squares(exact)))
    derivatives, tables = Derivatives(gradient, hessian), rows.functions(request["functions"])
    design = np.hstack([each.values for each in tables.values()])
    in_model = {tuple(table["columns"]) for table in request["scores"]}
    blocks = []
    if request.get("with_gram"):
        blocks = _blocks(tables, in_model, hessian, rows.thickness)
    noise = {
        "hessian": hessian.sum(),
        "squares": seen.sum(),
        "expected_squares": expected.sum(),
        "n_rows": len(scores),
        "deviance": block.deviance(rows.threads, scores),
    }
    return {
        "parameters": n_parameters(rows, request["functions"]),
        "gradient": packed(design.T @ gradient),
        "squares": packed(design.T @ (expected if rows.loss.has_known_dispersion else seen)),
        "blocks": blocks,
        "noise": {name: _significant(value, 9) for name, value in noise.items()},
        "by_run": [_by_run(rows, column, derivatives) for column in request["functions"]["runs"]],
    }


def _metrics(rows: PlannedRows, scores: Floats, folds: Sequence[Integers] = ()) -> dict[str, float]:
    """Those that compare one outcome with another need enough rows of each. Where each of some
    `folds` has a model of its own, a row is ranked only among those of its fold."""
    own, loss, counts = rows.block.rows, rows.loss, rows.outcome_counts
    scores = rows.scaling.shift + rows.scaling.scale * scores
    found = measure_metrics(loss, scores, own.target, own.weights)
    by_fold = [measure_metrics(loss, scores[at], own.target[at], own.weights[at]) for at in folds]
    for name in RANKINGS:
        if known := [each[name] for each in by_fold if name in each]:
            found[name] = float(np.mean(known))
    if len(loss.labels) == 2:
        found["actual_over_expected"] = own.target.sum() / loss.probabilities(scores)[:, 1].sum()
    needed = counts if loss.labels else counts[1:]
    can_compare = len(needed) >= max(len(loss.labels), 1) and needed.min() >= rows.least
    return {
        name: _significant(value, 4)
        for name, value in found.items()
        if name in MEANS or name.endswith("_deviance") or (can_compare and name in COMPARISONS)
    }


def _baseline(rows: PlannedRows, loss: CoxLoss, scores: Floats) -> LossEntry:
    """Follow-up is cut short at a round time that enough rows outlast."""
    target, weights = rows.block.rows.target.astype(float), rows.block.rows.weights
    times = np.abs(target[:, 0])
    known = quantiles_of(times, rows.least, are_dates=False)
    last = max([*known.values, *known.common], default=0)
    target[times > last, 0] = -last
    scored = HeldOutScores(0 * scores, scores, target, weights)
    scored = scored.take(np.flatnonzero(target[:, 1] <= last))
    fitted = with_baseline(replace(loss, min_cell_size=rows.least), lambda: scored)
    return fitted.model_fields()["loss"] or {}


def _folds(rows: PlannedRows, scores: Floats) -> list[Integers]:
    """Each has its share of every outcome. The order is shuffled, but the same every time."""
    shuffled = np.random.default_rng(0).permutation(len(scores))
    strata = rows.loss.strata(rows.block.rows.target)[shuffled]
    order = shuffled[np.argsort(strata, kind="stable")]
    return [order[fold::N_FOLDS] for fold in range(min(N_FOLDS, len(order)))]


def _moves(design: Floats, covariance: Floats, gradient: Floats, hessian: Floats) -> Floats:
    """Of some rows' scores for one output, by the Newton step that leaves all those rows out."""
    variances, directions = np.linalg.eigh(covariance)
    whitened = design @ (directions * np.sqrt(variances.clip(0)))
    leverages, directions = np.linalg.eigh((whitened.T * hessian) @ whitened)
    rotated = whitened @ directions
    step = gradient @ rotated / (1 - leverages.clip(0, MOST_LEVERAGE))
    return np.asarray(-rotated @ step).round(9)  # Equal rows stay tied.


def figures(rows: PlannedRows, request: FiguresRequest) -> Figures:
    """Held-out scores are by folds. One row left out at a time would lose every tie."""
    block, scores = rows.block, rows.scores(request["scores"])
    gradient, hessian = block.derivatives(rows.threads, scores, None)
    design = np.hstack([each.values for each in rows.functions(request["functions"]).values()])
    held_out, folds = scores.astype(np.float64), _folds(rows, scores)
    for at, (k, covariance) in product(folds, enumerate(unpacked(request["covariance"]))):
        held_out[at, k] += _moves(design[at], covariance, gradient[at, k], hessian[at, k])
    without = request["scores_without_site"]
    found: Figures = {
        "held_out": _metrics(rows, held_out, folds),
        "left_out": {} if without is None else _metrics(rows, rows.scores(without)),
    }
    own, loss = block.rows, rows.loss
    if isinstance(loss, CoxLoss):
        if rows.outcome_counts[1:].sum() >= rows.least:
            found["baseline"] = _baseline(rows, loss, scores - request["centre"])
    elif len(loss.labels) == 2:
        found["expected_share"] = _significant(loss.probabilities(held_out)[:, 1].mean(), 4)
    elif loss.link_name == "log":
        predicted = loss.predict(rows.scaling.shift + scores)
        found["totals"] = packed(np.array([own.target, predicted]) @ own.weights)["values"]
    return found
