"""The tables that `predict` and `scorecard` write, a batch of a file's rows at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import polars as pl

from collaboost._arrays import Floats
from collaboost._cli.matching import Matched, offset_role
from collaboost._cli.options import Predictions
from collaboost._cli.output import say, stream_to
from collaboost._cli.reading_notes import open_as_in_training
from collaboost._cli.scoring_data import find_label
from collaboost._cli.training_data import find_column
from collaboost._features.unusual_values import UnusualValues
from collaboost._features.validation import Input
from collaboost._messages import quoted, rows_numbered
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
from collaboost._model.export.spreadsheet import write_csv
from collaboost._model.model import AdditiveModel
from collaboost._model.reasons import Direction, ReasonCodes, top_reasons
from collaboost._model.survival import median_times, survival_at
from collaboost._progress import compile_notice
from collaboost.io._column_parser import writable
from collaboost.io._options import Note, ReadOptions
from collaboost.io._read import open_table
from collaboost.io._source import Place

# From some rows and their offsets.
Results: TypeAlias = Callable[[Input, Floats | None], pl.DataFrame]
# A batch's results, and the unusual values in its rows.
Scored: TypeAlias = tuple[pl.DataFrame, UnusualValues]


@dataclass(frozen=True)
class Job:
    model: ModelCore
    reading: ReadOptions
    keep: list[str]
    offset: str | None
    results: Results

    def results_of_file(self, path: Place, note: Note = say) -> Iterator[Scored]:
        model = self.model
        with open_as_in_training(path, self.reading, model, note) as reader:
            keep = list(dict.fromkeys(find_column(reader.names, name) for name in self.keep))
            reader.source.refuse_repeated(keep)
            matched = Matched(reader, model, offset_role(reader, model, self.offset), keep)
            for batch in reader.batches:
                rows = read_input(model, matched.features(batch))
                offsets, unusual = (
                    matched.numbers(batch, "offset"),
                    UnusualValues(model.all_features),
                )
                unusual.add(rows)
                with rows_numbered(batch.rows):
                    results = self.results(rows, offsets)
                for name in set(keep) & set(results.columns):
                    raise ValueError(f"--keep {quoted(name)} has the name of an output column.")
                yield pl.DataFrame([*(writable(batch.cells[n]) for n in keep), *results]), unusual


def write_results(
    model: ModelCore, batches: Iterable[Scored], strict: bool, output: Path | None
) -> int:
    """It returns the number of rows."""
    unusual, n_rows = UnusualValues(model.all_features), 0
    with stream_to(output) as stream, compile_notice(True):
        for results, found in batches:
            unusual.merge(found)
            if strict:
                unusual.refuse()
            write_csv(results, stream, header=n_rows == 0)
            n_rows += len(results)
        if n_rows == 0:
            raise ValueError("The table has a header, but no rows.")
    unusual.report(strict=False)
    return n_rows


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
    columns = [writable(batch.cells[name]).cast(pl.String).fill_null("") for name in names]
    codes: dict[str, tuple[str, str]] = {}
    for row, *cells in zip(batch.rows, *columns):
        term, code, text = (cell.strip() for cell in [*cells, ""][:3])
        if codes.setdefault(term, (code, text)) != (code, text):
            raise ValueError(f"Row {row} of {path} gives {quoted(term)} a second code or wording.")
    return codes


def predictor(model: AdditiveModel, asked: Predictions) -> Results:
    positive = find_label(model, asked.positive)
    codes = read_codes(asked.reason_codes, asked.reasons)
    direction: Direction | None = asked.direction.value if asked.direction else None
    loss = loss_of(model)

    def results(rows: Input, offsets: Floats | None) -> pl.DataFrame:
        scores = scores_of(model, rows, offsets, None, asked.n_jobs)
        if asked.threshold is None:
            predicted = predictions_of(model, rows, scores)
        else:
            predicted = classes_at(model, scores, asked.threshold, positive)
        values = (predicted.T if predicted.ndim > 1 else predicted[None]).tolist()
        values += list(loss.probabilities(scores).T) if loss.labels else []
        columns = list(map(pl.Series, prediction_columns(loss), values))
        if asked.coverage is not None:
            ends = prediction_ends(model, rows, scores, asked.coverage, asked.n_jobs)
            columns += map(pl.Series, ["low", "high"], ends.T)
        if asked.time:
            chances = survival_at(model, rows, scores, asked.time, asked.strict)
            names = (f"survival_{time:.15g}" for time in asked.time)
            columns += pl.DataFrame(dict(zip(names, chances.T))).get_columns()
        if asked.median_time:
            columns += _median_columns(*median_times(model, rows, scores, asked.strict))
        if asked.reasons and model.terms:
            reasons = top_reasons(model, rows, scores, asked.reasons, direction, positive, codes)
            columns += reasons.get_columns()
        if asked.level is not None:
            columns += _effect_columns(model, rows, scores, asked.level)
        return pl.DataFrame(columns)

    return results


def _effect_columns(
    model: AdditiveModel, rows: Input, scores: Floats, level: float
) -> list[pl.Series]:
    tables = contributions_of(model, rows, None), *contribution_ends(model, rows, level, None)
    deciding = np.arange(len(scores)), slice(None), loss_of(model).deciding_output(scores)
    by_kind = dict(zip(["effect", "low", "high"], (table[deciding] for table in tables)))
    return [
        pl.Series(f"{kind}_{name}", table[:, index])
        for index, name in enumerate(model.term_names)
        for kind, table in by_kind.items()
    ]


def _median_columns(medians: Floats, ends: Floats) -> list[pl.Series]:
    notes = [f"not reached by {end:.15g}" if m == np.inf else None for m, end in zip(medians, ends)]
    times = pl.Series("median_time", medians).replace(np.inf, None)
    return [times, pl.Series("median_note", notes, pl.String)]
