"""`collaboost evaluate`."""

import json
from typing import TYPE_CHECKING, Annotated

import collaboost
from collaboost._cli.option_groups import option
from collaboost._cli.options import (
    Bootstraps,
    By,
    Data,
    Horizon,
    Model,
    NamedColumns,
    Positive,
    Reading,
    Strict,
    Threshold,
)
from collaboost._messages import aligned, counted, printable, shortened

if TYPE_CHECKING:
    from collaboost._metrics.quality import Quality
    from collaboost._model.model import AdditiveModel

MOST_CLASSES_SHOWN = 12
THRESHOLDS_SHOWN = 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7


def evaluate(
    model_file: Model,
    data: Data,
    *,
    threshold: Threshold = None,
    positive: Positive = None,
    horizon: Horizon = None,
    by: By = None,
    n_bootstraps: Bootstraps = None,
    strict: Strict = False,
    as_json: Annotated[
        bool,
        option(None, "Print JSON: the metrics, and more with --by or --n-bootstraps.", "--json"),
    ] = False,
    named: NamedColumns,
    reading: Reading,
) -> None:
    """Measure a saved model on new labelled rows."""
    from collaboost._cli.scoring_data import find_label, open_labelled, warn_of_training_rows

    model = collaboost.load(model_file)
    label = find_label(model, positive)
    # Programs rely on the JSON being flat, so it holds more only where more is asked for.
    is_flat = as_json and by is None and n_bootstraps is None
    with open_labelled(data, reading, model, named, by=by) as rows:
        warn_of_training_rows(model, rows)
        quality = model.evaluate(
            rows.X,
            rows.y,
            strict=strict,
            threshold=threshold,
            positive=label,
            by=rows.subgroups,
            horizon=horizon,
            n_bootstraps=0 if is_flat else "auto" if n_bootstraps is None else n_bootstraps,
            **rows.options,
        )
    if as_json:
        print(json.dumps(_as_json(quality, is_flat)))
        return
    _show(model, quality, "")
    for name, own in quality.get("subgroups", {}).items():
        print()
        _show(model, own, printable(f" where {by} is {name}"))


def _as_json(quality: "Quality", is_flat: bool) -> dict[str, object]:
    found: dict[str, object] = {"rows": quality["rows"], **quality["metrics"]}
    if not is_flat:
        found |= {k: v for k, v in quality.items() if k in ("intervals", "deciles", "decision")}
    if "subgroups" in quality:
        found["subgroups"] = {name: _as_json(q, False) for name, q in quality["subgroups"].items()}
    return found


def _show(model: "AdditiveModel", quality: "Quality", which: str) -> None:
    from collaboost._model.core import loss_of
    from collaboost._model.text import quality_text
    from collaboost._model.text.model_text import per_exposure

    print(f"Quality on {counted(quality['rows'], 'row')}{which}{per_exposure(model)}:")
    print(quality_text.metric_table(quality).text("  "))
    if note := quality_text.threshold_note(model, quality):
        print(printable(note))
    if deciles := quality_text.decile_table(model, quality):
        print(f"From the highest predictions down:\n{deciles.text('  ')}")
    if curve := quality.get("decision"):
        points = zip(curve["thresholds"], curve["net_benefit"], curve["net_benefit_of_all"])
        lines = [(t, f"{a:.4f}", f"{b:.4f}") for t, a, b in points if t in THRESHOLDS_SHOWN]
        table = aligned([("Threshold", "On flagged rows", "On all rows"), *lines], n_left=0)
        print(f"Net benefit of acting, against 0 for never acting:\n{table}")
    if 0 < len(loss_of(model).labels) <= MOST_CLASSES_SHOWN:
        labels = [shortened(str(label), 20) for label in loss_of(model).labels]
        counts = [
            [name, *(f"{n:,.0f}" for n in row)] for name, row in zip(labels, quality["confusion"])
        ]
        print(f"True class (down) by the likeliest (across):\n{aligned([['', *labels], *counts])}")
