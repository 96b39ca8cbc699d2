"""The table that `predict` writes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from collaboost._arrays import Floats
from collaboost._cli.output import say
from collaboost._cli.reading_notes import as_in_training, known_columns
from collaboost._cli.scoring_data import Matched, offset_column
from collaboost._cli.training_data import find_column
from collaboost._features.unusual_values import UnusualValues
from collaboost._features.validation import Input
from collaboost._losses.base import Label
from collaboost._messages import quoted, rows_numbered
from collaboost._model.card.scorecard import Scorecard, model_of, points_table
from collaboost._model.core import (
    ModelCore,
    contribution_ends,
    contributions_of,
    loss_of,
    prediction_ends,
    predictions_of,
    read_input,
    scores_of,
)
from collaboost._model.event import classes_at
from collaboost._model.export.outputs import prediction_columns
from collaboost._model.model import AdditiveModel
from collaboost._model.reasons import Direction, ReasonCodes, top_reasons
from collaboost._model.survival import median_times, survival_at
from collaboost.io._column_parser import writable
from collaboost.io._layout import Batch
from collaboost.io._options import Note, ReadOptions
from collaboost.io._read import open_table
from collaboost.io._source import Place


@dataclass(frozen=True)
class Request:
    model: AdditiveModel
    reading: ReadOptions
    keep: list[str]
    threshold: float | None
    n_reasons: int
    direction: Direction | None
    positive: Label | None
    codes: ReasonCodes | None
    level: float | None
    offset: str | None
    n_jobs: int | None
    times: list[float]
    median: bool
    strict: bool
    coverage: float | None


def read_codes(path: str | None, n_reasons: int) -> ReasonCodes | None:
    """All is read as text, so that a code such as 007 keeps its zeros."""
    if path is None:
        return None
    if not n_reasons:
        raise ValueError("--reason-codes needs --reasons.")
    reading = ReadOptions(keep_totals=True, fold_case=True)
    with open_table(path, reading, ["term", "code"], say) as reader:
        # Wording under another heading must not be lost.
        wanted = ["term", "code", *["text"] * (len(reader.source.names) > 2)]
        names, batch = list(map(reader.names.column, wanted)), reader.everything()
    columns = [*(writable(batch.cells[name]) for name in names), pl.Series([""] * len(batch.rows))][
        :3
    ]
    texts = (column.cast(pl.String).fill_null("").str.strip_chars() for column in columns)
    codes: dict[str, tuple[str, str]] = {}
    for row, term, code, text in zip(batch.rows, *texts):
        if codes.setdefault(term, (code, text)) != (code, text):
            raise ValueError(f"Row {row} of {path} gives {quoted(term)} a second code or wording.")
    return codes


def _batches(
    path: Place,
    reading: ReadOptions,
    model: ModelCore,
    keep: list[str],
    offset: str | None,
    note: Note,
) -> Iterator[tuple[Batch, Input, Floats | None, list[str]]]:
    """Each with its rows, their offsets, and the file's names for the columns to keep."""
    reading = as_in_training(reading, model)
    with open_table(path, reading, known_columns(model), note) as reader:
        keep = list(dict.fromkeys(find_column(reader.names, name) for name in keep))
        reader.source.refuse_repeated(keep)
        matched = Matched(reader, model, offset_column(model, offset), keep)
        for batch in reader.batches:
            rows = read_input(model, matched.features(batch))
            yield batch, rows, matched.numbers(batch, matched.offset), keep


def _with_kept(batch: Batch, keep: list[str], results: pl.DataFrame) -> pl.DataFrame:
    for name in set(keep) & set(results.columns):
        raise ValueError(f"--keep {quoted(name)} has the name of an output column.")
    return pl.DataFrame([*(writable(batch.cells[name]) for name in keep), *results])


def predict_file(
    path: Place, request: Request, unusual: UnusualValues, note: Note
) -> Iterator[pl.DataFrame]:
    """Yields a frame for each batch, having added its unusual values to `unusual`."""
    model = request.model
    batches = _batches(path, request.reading, model, request.keep, request.offset, note)
    for batch, rows, offsets, keep in batches:
        unusual.add(rows)
        with rows_numbered(batch.rows):
            results = _results(request, rows, scores_of(model, rows, offsets, None, request.n_jobs))
        yield _with_kept(batch, keep, results)


def _results(request: Request, rows: Input, scores: Floats) -> pl.DataFrame:
    model = request.model
    if request.threshold is None:
        predicted = predictions_of(model, rows, scores)
    else:
        predicted = classes_at(model, scores, request.threshold, request.positive)
    columns = (predicted.T if predicted.ndim > 1 else predicted[None]).tolist()
    columns += list(loss_of(model).probabilities(scores).T) if loss_of(model).labels else []
    results = pl.DataFrame(dict(zip(prediction_columns(loss_of(model)), columns)))
    if request.coverage is not None:
        low, high = prediction_ends(model, rows, scores, request.coverage, request.n_jobs).T
        results = results.hstack(pl.DataFrame({"low": low, "high": high}))
    if request.times:
        chances = survival_at(model, rows, scores, request.times, request.strict).T
        names = (f"survival_{time:.15g}" for time in request.times)
        results = results.hstack(pl.DataFrame(dict(zip(names, chances))))
    if request.median:
        results = results.hstack(
            _median_columns(*median_times(model, rows, scores, request.strict))
        )
    if request.n_reasons and model.terms:
        reasons = top_reasons(
            model,
            rows,
            scores,
            request.n_reasons,
            request.direction,
            request.positive,
            request.codes,
        )
        results = results.hstack(reasons)
    if request.level is not None:
        tables = (
            contributions_of(model, rows, None),
            *contribution_ends(model, rows, request.level, None),
        )
        deciding = np.arange(len(scores)), slice(None), loss_of(model).deciding_output(scores)
        by_kind = dict(zip(["effect", "low", "high"], (table[deciding] for table in tables)))
        results = results.hstack(
            [
                pl.Series(f"{kind}_{name}", table[:, index])
                for index, name in enumerate(model.term_names)
                for kind, table in by_kind.items()
            ]
        )
    return results


def _median_columns(medians: Floats, ends: Floats) -> list[pl.Series]:
    notes = [f"not reached by {end:.15g}" if m == np.inf else None for m, end in zip(medians, ends)]
    times = pl.Series("median_time", medians).replace(np.inf, None)
    return [times, pl.Series("median_note", notes, pl.String)]


def points_of_file(
    path: Place,
    reading: ReadOptions,
    card: Scorecard[AdditiveModel],
    *,
    keep: list[str],
    strict: bool,
    cutoff: float | None,
    n_reasons: int,
    codes: ReasonCodes | None,
) -> Iterator[pl.DataFrame]:
    unusual, n_rows = UnusualValues(model_of(card).all_features), 0
    for batch, rows, _, names in _batches(path, reading, model_of(card), keep, None, say):
        unusual.add(rows)
        if strict:
            unusual.refuse()
        yield _with_kept(batch, names, points_table(card, rows, cutoff, n_reasons, codes))
        n_rows += len(rows.values)
    if n_rows == 0:
        raise ValueError("The table has a header, but no rows.")
    unusual.report(strict=False)
