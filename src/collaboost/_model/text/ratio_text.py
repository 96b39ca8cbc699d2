"""A table of ratios in words, as a paper or a rating manual prints it."""

from collections.abc import Iterable

import polars as pl

from collaboost._losses.base import Label
from collaboost._losses.cox import CoxLoss
from collaboost._messages import printable, shortened
from collaboost._model.core import ModelCore
from collaboost._model.event import known_event
from collaboost._model.ratios.ratio_table import ratio_name
from collaboost._model.text.model_text import class_name, per_exposure
from collaboost._model.text.quality_text import has_events
from collaboost._model.text.tables import (
    Column,
    Table,
    Value,
    if_filled,
    intervals_in,
    share_text,
    spelled,
    whole_text,
)
from collaboost._number_text import written

SUMS = "rows", "weight", "exposure", "events", "total"
# An odds or hazard ratio beyond this, either way, rests on a rate that is next to 0. Its digits
# mean nothing.
LARGEST_RATIO = 1000
ABOVE, BELOW = f"over {LARGEST_RATIO:,}", f"under {1 / LARGEST_RATIO}"
RATIOS = "ratio", "refitted", "low", "high"


def has_extreme_ratios(model: ModelCore, frame: pl.DataFrame) -> bool:
    """The base's odds are no ratio, and a factor of an amount may well be so large."""
    ratios = frame.filter(pl.col("kind") != "base").select(n for n in RATIOS if n in frame)
    are_extreme = (own.is_between(1 / LARGEST_RATIO, LARGEST_RATIO).not_().any() for own in ratios)
    return has_events(model) and any(are_extreme)


def ratio_notes(model: ModelCore, table: pl.DataFrame, positive: Label | None = None) -> list[str]:
    """How to read it."""
    name, notes = ratio_name(model), []
    subject = f" of {model.info['target']}" if "target" in model.info else ""
    if isinstance(model._loss, CoxLoss):  # Its target is the time.
        subject = f" of {model.info.get('event', 'the event')}"
    if len(model._loss.labels) == 2:
        subject = f" of {class_name(model, known_event(model, positive, name))}"
    notes.append(f"{name}s{subject}{per_exposure(model)}, each adjusted for the other terms.")
    if "refitted" in table and table["low"].count():
        fit = "the same cells, fitted to these rows with no penalty"
        fit = fit if "rows" in table else "training's fit with little smoothing"
        notes.append(f"The refitted ratio and its interval are from {fit}.")
    paired = {model.all_features[i].name for t in model.terms if t.axes[1:] for i in t.features}
    compared = table.filter(pl.col("term").is_in(paired) & pl.col("against").is_not_null())
    for term, against in dict(compared.select("term", "against").rows()).items():
        where = against.partition(", where ")[2]
        notes.append(f"The ratios of {term} hold where {where}.")
    if paired:
        notes.append("A pair's lines are further factors. Those that are not listed are 1.")
    if has_steps := "step" in table["kind"]:
        notes.append(
            "Along a slope, a ratio applies once for each step up from the reference, and in "
            "proportion for a part of one. A step down divides by it. Beyond the range of "
            "training, a slope is flat."
        )
    if has_extreme_ratios(model, table):
        notes.append(
            f"Where a figure is {ABOVE} or {BELOW}, the rows cannot tell how large the ratio is: "
            "nearly all of them there have one outcome, or the step is very large. Quote no number "
            "for it."
        )
    if table["covers"].count():
        notes.append("A line with too few rows is counted in another, which says what it covers.")
    if "share" in table and (paired or has_steps):
        notes.append(
            "Shares along a slope or in a pair's columns are estimates. Rows give true ones."
        )
    return notes


def printed_ratios(model: ModelCore, frame: pl.DataFrame, level: float = 0.95) -> Table:
    lines = frame.filter((pl.col("kind") != "pair") | (pl.col("ratio") != 1))
    names = lines["term"] + " (" + lines["class"] + ")" if "class" in lines else lines["term"]
    columns = [
        Column("Term", names),
        Column("Cell", lines["cell"]),
        _ratio_column(model, lines, ratio_name(model), lines["ratio"]),
    ]
    if "low" in lines:
        is_reference = lines["kind"] == "reference"
        refitted = lines["refitted"].set(is_reference, None)
        ends = [
            "reference" if is_own else own for is_own, own in zip(is_reference, intervals_in(lines))
        ]
        columns.append(_ratio_column(model, lines, "Refitted", refitted))
        columns.append(_ratio_column(model, lines, f"{100 * level:g}% interval", ends))
    if "share" in lines:
        columns.append(Column("Share", lines["share"], share_text))
    columns += [Column(name.capitalize(), lines[name], _sum) for name in SUMS if name in lines]
    columns += if_filled(Column("Covers", [shortened(each or "") for each in lines["covers"]]))
    return Table(columns, is_grouped=True, longest_name=60)


def _ratio_column(
    model: ModelCore, lines: pl.DataFrame, heading: str, values: Iterable[Value]
) -> Column:
    kinds = zip(lines["kind"], values)
    shown = [spelled(value, _ratio) if kind == "base" else value for kind, value in kinds]
    return Column(heading, shown, _bounded_ratio if has_events(model) else _ratio)


def _bounded_ratio(value: float) -> str:
    return ABOVE if value > LARGEST_RATIO else BELOW if value < 1 / LARGEST_RATIO else _ratio(value)


def _ratio(value: float) -> str:
    return f"{value:.3f}" if 0.1 <= value < 10 else written(value, 4, padded=value < 1000)


def _sum(value: float) -> str:
    return whole_text(value) if abs(value) >= 100 else written(value, 3)


def ratio_text(model: ModelCore, frame: pl.DataFrame, level: float, positive: Label | None) -> str:
    notes = map(printable, ratio_notes(model, frame, positive))
    return "\n".join([*notes, printed_ratios(model, frame, level).text()])
