"""The table that `predict` writes."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from collaboost._cli.scoring_data import Matched, as_in_training, offset_column
from collaboost._cli.training_data import find_column
from collaboost._features.unusual_values import UnusualValues
from collaboost._messages import quoted, rows_numbered
from collaboost._model.model import AdditiveModel
from collaboost._model.reasons import top_reasons
from collaboost.io._column_parser import writable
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
    offset: str | None
    n_jobs: int | None
    times: list[float]
    coverage: float | None


def predict_file(
    path: Place, request: Request, unusual: UnusualValues, note: Note
) -> Iterator[pl.DataFrame]:
    """Yields a frame for each batch, having added its unusual values to `unusual`."""
    model = request.model
    reading = as_in_training(request.reading, model)
    with open_table(path, reading, [f.name for f in model.features], note) as reader:
        keep = list(dict.fromkeys(find_column(reader.names, name) for name in request.keep))
        reader.source.refuse_repeated(keep)
        offset = offset_column(model, request.offset)
        matched = Matched(reader, model, offset, keep)
        for batch in reader.batches:
            rows = model._scorer.read(matched.features(batch))
            unusual.add(rows)
            scores = model._scores(
                rows, matched.numbers(batch, matched.offset), None, request.n_jobs
            )
            with rows_numbered(batch.rows):
                columns = [model._predictions(rows, scores, request.threshold).tolist()]
            columns += list(model._loss.probabilities(scores).T) if model._loss.labels else []
            results = pl.DataFrame(dict(zip(model._loss.column_names, columns)))
            if request.coverage is not None:
                low, high = model._interval(rows, scores, request.coverage, request.n_jobs).T
                results = results.hstack(pl.DataFrame({"low": low, "high": high}))
            if request.times:
                chances = model._loss.survival(scores, request.times).T
                names = (f"survival_{time:.15g}" for time in request.times)
                results = results.hstack(pl.DataFrame(dict(zip(names, chances))))
            if request.n_reasons and model.terms:
                results = results.hstack(top_reasons(model, rows, scores, request.n_reasons))
            for name in set(keep) & set(results.columns):
                raise ValueError(f"--keep {quoted(name)} has the name of an output column.")
            yield pl.DataFrame([*(writable(batch.cells[name]) for name in keep), *results])
