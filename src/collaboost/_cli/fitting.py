"""Handing a file's rows, and the options that name its columns, to an estimator."""

import csv
import inspect
import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from collaboost._arrays import Booleans, Integers
from collaboost._checks import check_subsets
from collaboost._cli.options import NamedColumns
from collaboost._cli.output import say
from collaboost._cli.reading_notes import role_names
from collaboost._cli.scoring_data import label_spelled, read_for_model
from collaboost._cli.training_data import Roles, TrainingData, find_column
from collaboost._compute.threads import ONE_THREAD
from collaboost._datasets.options import Validation
from collaboost._estimators.base import AdditiveEstimator, set_positive
from collaboost._features.cuts import Binning
from collaboost._features.inference import infer_features
from collaboost._features.table import level_text, read_table
from collaboost._losses.base import Label
from collaboost._messages import listed, quoted, rows_numbered
from collaboost._model.diagnostics import ModelInfo
from collaboost._model.model import AdditiveModel
from collaboost._progress import compile_notice
from collaboost.io._options import ReadOptions
from collaboost.io._spelling import Spellings, splits

KEYWORDS = {"weight": "sample_weight", "group": "groups", "offset": "offset", "counts": "counts"}


def fit(
    estimator: AdditiveEstimator,
    rows: TrainingData,
    reading: ReadOptions,
    validation: str | None,
    subsets: Path | None,
    positive: str | None,
) -> AdditiveModel:
    accepted = inspect.signature(estimator.fit).parameters
    for flag in [*rows.extras, *["validation"] * bool(validation), *["subsets"] * bool(subsets)]:
        if KEYWORDS.get(flag, flag) not in accepted:
            raise ValueError(f"--{flag} does not apply to this --method.")
    labels = [] if rows.is_regression else np.unique(rows.y).tolist()
    resolve_columns(estimator, rows.X.columns, reading.fold_case)
    resolve_labels(estimator, labels, positive, reading.fold_case)
    arguments: dict[str, object] = {KEYWORDS[role]: values for role, values in rows.extras.items()}
    with compile_notice(True), rows_numbered(rows.row_numbers):
        if subsets:
            arguments["subsets"] = _read_subsets(subsets, rows.labelled)
        if validation:
            arguments["validation"] = _read_validation(validation, reading, rows)
        estimator.set_params(verbose=sys.stderr.isatty()).fit(rows.X, rows.y, **arguments)
    return with_roles(estimator, rows.roles, rows.reading_notes)


def with_roles(estimator: AdditiveEstimator, roles: Roles, notes: ModelInfo) -> AdditiveModel:
    """Its model, which remembers what later commands need."""
    return replace(estimator.model_, info=estimator.model_.info | role_names(roles.named()) | notes)


def resolve_columns(estimator: AdditiveEstimator, columns: Sequence[str], fold_case: bool) -> None:
    """Turn columns as they were typed into those of the table."""
    options, names = estimator.get_params(), Spellings(columns, fold_case)
    for key in "monotone", "special_values", "cuts":
        if by_column := options.get(key):
            setattr(estimator, key, {find_column(names, c): v for c, v in by_column.items()})
    if items := options.get("level_groups"):
        groups: dict[str, list[list[str]]] = {}
        for column, text in (_split_setting("--level-groups", item, names) for item in items):
            levels = next(csv.reader([text], skipinitialspace=True))
            groups.setdefault(column, []).append([level.strip() for level in levels])
        estimator.level_groups = groups
    if items := options.get("missing_as"):
        estimator.missing_as = dict(_split_setting("--missing-as", item, names) for item in items)
    if items := options.get("required_columns"):
        estimator.required_columns = [find_column(names, item) for item in items]
    for key in "exposure", "strata":
        if (column := options.get(key)) is not None:
            setattr(estimator, key, find_column(names, column))
    if isinstance(pairs := options.get("interactions"), list):
        estimator.interactions = [_split_pair(text, names) for text in pairs]


def resolve_labels(
    estimator: AdditiveEstimator, labels: list[Label], positive: str | None, fold_case: bool
) -> None:
    if isinstance(weights := estimator.get_params().get("class_weight"), dict):
        estimator.class_weight = {
            _label_typed("--class-weight", text, labels, fold_case): weight
            for text, weight in weights.items()
        }
    if positive is not None:
        if len(labels) != 2:
            raise ValueError("--positive needs a target with two classes.")
        set_positive(estimator, _label_typed("--positive", positive, labels, fold_case))
    elif len(labels) == 2 and isinstance(labels[0], str):
        first, second = map(quoted, labels)
        say(f"The event is {second}. If it should be {first}, name that with --positive.")


def _label_typed(flag: str, text: str, labels: list[Label], fold_case: bool) -> Label:
    if (label := label_spelled(text, labels, fold_case)) is None:
        known = listed([quoted(level_text(each)) for each in labels])
        raise ValueError(f"{flag} names {quoted(text)}, but the labels are {known}.")
    return label


def _split_pair(text: str, names: Spellings) -> tuple[str, str]:
    if not (pairs := splits(text, "&")):
        raise ValueError(f'--pair takes two columns, as "age & income"; got {quoted(text)}.')
    first, second = next((pair for pair in pairs if all(map(names.find, pair))), pairs[0])
    return find_column(names, first), find_column(names, second)


def _split_setting(flag: str, text: str, names: Spellings) -> tuple[str, str]:
    if not (sides := names.split(text, "=")):
        raise ValueError(f'{flag} takes a column and values, as "region=N"; got {quoted(text)}.')
    return find_column(names, sides[0]), sides[1]


def _read_subsets(path: Path, labelled: Booleans) -> list[Integers]:
    try:
        subsets = json.loads(path.read_text(encoding="utf-8-sig"))
        checked = check_subsets(subsets, len(labelled))
    except (ValueError, TypeError) as error:
        raise ValueError(f"--subsets {path} must hold JSON lists of row numbers: {error}") from None
    among_labelled = np.cumsum(labelled) - 1
    return [among_labelled[subset[labelled[subset]]] for subset in checked]


def _read_validation(path: str, reading: ReadOptions, rows: TrainingData) -> Validation:
    """It is read as a model of the training columns would read it."""
    say(f"Reading {path} for validation.")
    outline = AdditiveModel(
        features=infer_features(read_table(rows.X), Binning(2, as_in_paper=True), ONE_THREAD),
        terms=(),
        intercept=np.zeros(1),
        link="identity",
        classes=None if rows.is_regression else np.unique(rows.y),
        match_by_name=True,
        info=rows.reading_notes | role_names(rows.roles.named()),
    )
    reading = replace(reading, skip_rows=(), header_row=None)  # Those are the other file's rows.
    named = NamedColumns(weight=rows.roles.weight, counts=rows.roles.counts, no_group=True)
    held = read_for_model(path, reading, outline, named, needs_target=True).labelled_rows()
    assert held.y is not None
    return held.X, held.y, held.sampling.weights_of(len(held.y)), held.offset
