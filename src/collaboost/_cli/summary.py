"""What `train` says about the table and about the model."""

import shlex
import warnings
from collections import Counter
from collections.abc import Collection
from copy import copy
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.model_selection import train_test_split

from collaboost._arrays import Floats
from collaboost._cli.output import say
from collaboost._cli.training_data import TrainingData
from collaboost._estimators.base import AdditiveEstimator
from collaboost._features.feature import Feature, describe_values
from collaboost._features.missing_codes import likely_codes
from collaboost._messages import aligned, counted, listed, quoted, shortened
from collaboost._metrics.quality import Quality
from collaboost._model.core import loss_of
from collaboost._model.model import AdditiveModel
from collaboost._model.text.model_text import per_exposure
from collaboost._model.text.quality_text import metric_table
from collaboost._model.text.site_text import Sites
from collaboost._number_text import written
from collaboost._warnings import CollaboostWarning

COLUMNS_LISTED = 60
ROLE_WORDS = {
    "weight": "each row's weight",
    "counts": "how many observations each row stands for",
    "group": "each row's group",
    "offset": "each row's offset",
    "entry": "the time at which each row came under observation",
}


def describe_target(rows: TrainingData) -> None:
    name, y = quoted(rows.roles.target), rows.y
    if rows.roles.event:
        say(
            f"Target {name}: survival, with {counted(int(y['event'].sum()), 'event')} in "
            f"{counted(len(y), 'row')}, and times up to {written(y['time'].max(), 6)}."
        )
    elif rows.is_regression:
        say(
            f"Target {name}: regression, from {written(y.min(), 6)} to {written(y.max(), 6)}, "
            f"in {counted(len(y), 'row')}."
        )
        _point_out_codes(y.astype(float), rows.roles.target, is_target=True)
    else:
        counts = Counter(y.tolist()).most_common()
        classes = listed([f"{quoted(label)} ({count:,})" for label, count in counts], 12)
        hint = " For a quantity, use --task regression." * (y.dtype.kind == "i" and len(counts) > 2)
        say(f"Target {name}: {len(counts):,} classes in {counted(len(y), 'row')}: {classes}.{hint}")
        if lone := [quoted(label) for label, count in counts if count == 1]:
            say(
                "Warning: these classes have one row each, and may be typing slips: "
                f"{listed(lone)}."
            )
    for role, column in rows.roles.named().items():
        if role in ROLE_WORDS:
            say(f"Column {quoted(column)} gives {ROLE_WORDS[role]}.")


def describe_columns(
    model: AdditiveModel, X: pl.DataFrame | None, ignored: Collection[str]
) -> None:
    if X is not None and model.exposure and (n_empty := int((X[model.exposure] == 0).sum())):
        say(
            f"The exposure {quoted(model.exposure)} is 0 in {n_empty:,} of those rows, so the "
            f"model is of the other {len(X) - n_empty:,}."
        )
    missing = {} if X is None else X.null_count().row(0, named=True)
    features = list(model.features)
    if len(features) > COLUMNS_LISTED:  # Plain numbers are the least likely to be misread.
        features = [f for f in features if f.kind != "numeric"][: 10 * COLUMNS_LISTED]
    lines: list[tuple[str, ...]] = [
        (shortened(f.name, 40), "exposure" if f.name == model.exposure else "strata", "")
        if f.name in (model.exposure, model.strata)
        else (shortened(f.name, 40), f.unit or f.kind, _contents(f, missing.get(f.name, 0)))
        for f in features
    ]
    if rest := len(model.features) - len(features):
        kinds = Counter(f.kind for f in model.features) - Counter(f.kind for f in features)
        lines.append((f"{rest:,} others", ", ".join(kinds), ""))
    lines += [(shortened(name, 40), "ignored", "as asked") for name in ignored]
    say(f"Columns:\n{aligned(lines)}")
    if "weight_column" in model.info and "counts_column" not in model.info:
        say(
            "The weights are read as counts, since the table has one row for each class of each "
            "set of values."
            if model.info.get("weights") == "counts"
            else "Only the weights' ratios matter. If each is a number of observations, give "
            "--counts in place of --weight."
        )
    for feature in model.features:
        if X is not None and _counts_rows(feature, X):
            say(
                f"Warning: column {quoted(feature.name)} numbers the rows. If it is an "
                "id, --ignore it."
            )
        if X is not None and feature.kind == "numeric" and not feature.unit:
            values = X[feature.name].cast(pl.Float64).to_numpy()
            ordinary = values[~np.isin(values, feature.special)]
            _point_out_codes(ordinary, feature.name, is_target=False)


def _point_out_codes(values: Floats, column: str, is_target: bool) -> None:
    owner = f"{'the target' if is_target else 'column'} {quoted(column)}"
    for code, n_rows in likely_codes(values).items():
        item = shlex.quote(f"{column}={code:.15g}")
        own_cell = f" Or give --special-values {item} for a cell of its own."
        say(
            f"Warning: {owner} is {code:.15g} in {counted(n_rows, 'row')}, apart from its other "
            f"values. Give --missing {item} if that is a code for missing."
            + ("" if is_target else own_cell)
        )


def _contents(feature: Feature, n_missing: int) -> str:
    if feature.kind == "ignored":
        return "empty, or an id"
    levels = f": {listed([shortened(level, 20) for level in feature.levels], 3)}" * bool(
        feature.levels
    )
    missing = f"; {n_missing:,} missing" if n_missing else "; some missing" * feature.has_missing
    within = "within " * (feature.range is not None)  # It may have been rounded outward.
    return within + describe_values(feature) + levels + missing


def _counts_rows(feature: Feature, X: pl.DataFrame) -> bool:
    if feature.kind != "numeric" or len(X) < 20 or (feature.range or (0, 0))[1] < len(X) - 1:
        return False
    values = X[feature.name].to_numpy()
    return values.dtype.kind in "fiu" and bool(np.mean(np.diff(values) == 1) > 0.9)


def held_out_quality(
    estimator: AdditiveEstimator, rows: TrainingData, seed: int
) -> tuple[str, Quality] | None:
    """For a model without out-of-bag rows, the quality of a second fit on four fifths."""
    if "out_of_bag" in estimator.model_.diagnostics or rows.is_regression:
        return None
    counts = Counter(rows.y.tolist())
    if min(counts.values()) < 5:
        return None
    classes = loss_of(estimator.model_).encode(rows.y)
    fit, test = train_test_split(
        np.arange(len(rows.y)), test_size=0.2, random_state=seed, stratify=classes
    )
    weights = rows.extras.get("weight", np.ones(len(rows.y))) * rows.extras.get("counts", 1)
    with warnings.catch_warnings(action="ignore", category=CollaboostWarning):
        second = copy(estimator)  # A clone would forget the positive class.
        model = second.fit(rows.X[fit], rows.y[fit], weights[fit]).model_
        quality = model.evaluate(rows.X[test], rows.y[test], sample_weight=weights[test])
    return "of a second fit, on a held-out fifth", quality


def show(model: AdditiveModel, held_out: tuple[str, Quality] | None, output: Path) -> None:
    if "validation" in model.diagnostics:
        held_out = "on the validation rows", model.diagnostics["validation"]
    elif "out_of_bag" in model.diagnostics:
        held_out = "out of bag", model.diagnostics["out_of_bag"]
    if held_out:
        words, quality = held_out
        print(f"Quality {words} ({counted(quality['rows'], 'row')}){per_exposure(model)}:")
        print(aligned(metric_table(quality).rows()[1:]))
    elif "sites" in model.diagnostics:
        sites = Sites(model.diagnostics["sites"])
        print(f"Sites:\n{sites.limit_table().text('  ')}")
        if figures := sites.quality_table("held_out"):
            print(f"Quality on held-out rows:\n{figures.text('  ')}")
    else:
        print("There are too few rows to measure held-out quality.")
    print(model)
    print(f"Saved the model to {output}")
