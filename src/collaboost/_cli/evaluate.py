"""`collaboost evaluate`."""

import json
from typing import Annotated

from collaboost._cli.messages import metric_rows, say
from collaboost._cli.options import Data, Model, StoredTarget, Strict, Weight, option, reads_files
from collaboost._cli.predict import Event, Offset
from collaboost._messages import aligned, counted, rows_numbered, shortened
from collaboost.io._options import ReadOptions

MOST_CLASSES_SHOWN = 12


@reads_files
def evaluate(
    model_file: Model,
    data: Data,
    *,
    target: StoredTarget = None,
    weight: Weight = None,
    offset: Offset = None,
    event: Event = None,
    strict: Strict = False,
    as_json: Annotated[bool, option(None, "Print the metrics as JSON.", "--json")] = False,
    reading: ReadOptions,
) -> None:
    """Measure a saved model on new labelled rows."""
    from collaboost._cli.scoring_data import read_for_model
    from collaboost._model.export.text import per_exposure
    from collaboost._model.held_out import is_training_set
    from collaboost._model.model import load

    model = load(model_file)
    rows = read_for_model(
        data, reading, model, target, weight, offset, event, needs_target=True
    ).labelled_rows()
    assert rows.y is not None
    with rows_numbered(rows.rows):
        quality = model.evaluate(
            rows.X, rows.y, sample_weight=rows.weights, offset=rows.offset, strict=strict
        )
    if is_training_set(model, model._scorer.read(rows.X)):
        say("Warning: these are the training rows, whose scores flatter any model.")
    if as_json:
        print(json.dumps({"rows": quality["rows"], **quality["metrics"]}))
        return
    print(f"Quality on {counted(quality['rows'], 'row')}{per_exposure(model)}:")
    print(aligned(metric_rows(quality)))
    if 0 < len(model._loss.labels) <= MOST_CLASSES_SHOWN:
        labels = [shortened(str(label), 20) for label in model._loss.labels]
        counts = [
            [name, *(f"{n:,.0f}" for n in row)] for name, row in zip(labels, quality["confusion"])
        ]
        print(f"True class (down) by prediction (across):\n{aligned([['', *labels], *counts])}")
