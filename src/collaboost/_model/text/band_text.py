"""Tables by band as rows of text with a heading, for the terminal and the report alike."""

import polars as pl

from collaboost._messages import shortened
from collaboost._model.core import ModelCore
from collaboost._model.text.quality_text import outcome_text
from collaboost._model.text.tables import Rows, fixed_text, number_text, share_text, wrapped_rows


def _total_text(value: float, largest: float) -> str:
    """With as many decimals as the others in its column."""
    return f"{value:,.{0 if largest >= 1000 else 1}f}" if largest >= 10 else number_text(value)


def information_rows(table: pl.DataFrame) -> Rows:
    """A line for each column of `characteristics`."""
    columns = table.unique("feature", keep="first", maintain_order=True)
    return [["Column", "In the model", "IV"]] + [
        [shortened(name, 40), "yes" if reason is None else f"no: {reason}", f"{iv:.3f}"]
        for name, reason, iv in columns.select("feature", "left_out", "total_iv").rows()
    ]


def characteristic_rows(table: pl.DataFrame) -> Rows:
    rows = [["Column", "Band", "Rows", "Share", "Events", "Event rate", "WoE", "IV"]]
    for own in table.partition_by("feature"):
        size, events = float(own["rows"].sum()), float(own["events"].sum())
        total = "(total)", size, 1.0, events, events / size, None, own["total_iv"][0]
        lines = own.select("band", "rows", "share", "events", "event_rate", "woe", "iv").rows()
        for number, (band, size, share, events, rate, woe, iv) in enumerate([*lines, total]):
            figures = [f"{size:,.0f}", share_text(share), f"{events:,.0f}", share_text(rate)]
            figures += [fixed_text(woe, "+.3f"), fixed_text(iv)]
            rows += wrapped_rows(shortened(own["feature"][0], 40) * (number == 0), band, figures)
    return rows


def actual_vs_expected_rows(table: pl.DataFrame, name: str) -> Rows:
    """`name` is the column's. An exposure that only repeats the rows is left out."""
    sums = ["rows", "exposure", "actual", "expected"]
    if (table["rows"] == table["exposure"]).all():
        sums.remove("exposure")
    total = table.select(pl.col(sums).sum(), band=pl.lit("(total)")).with_columns(
        ratio=pl.when(pl.col("expected") > 0).then(pl.col("actual") / pl.col("expected"))
    )
    sizes = {key: float(table[key].abs().sum()) for key in sums}
    sizes |= {key: 1000 for key in sums if (table[key] % 1 == 0).all()}
    rows = [[shortened(name, 40), *map(str.capitalize, sums), "Ratio", "95% interval"]]
    for line in pl.concat([table, total], how="diagonal").rows(named=True):
        ends = "" if line["low"] is None else f"{line['low']:.3f} to {line['high']:.3f}"
        totals = [_total_text(line[key], sizes[key]) for key in sums]
        rows.append([shortened(line["band"]), *totals, fixed_text(line["ratio"]), ends])
    return rows


def swap_set_rows(table: pl.DataFrame) -> Rows:
    return [["Accepted by", "Rows", "Share", "Events", "Event rate"]] + [
        [name, f"{size:,.0f}", share_text(share), fixed_text(events, ",.0f"), share_text(rate)]
        for name, size, share, events, rate in table.rows()
    ]


def double_lift_rows(model: ModelCore, table: pl.DataFrame) -> Rows:
    heading = ["This / other", "Exposure" if model.exposure else "Rows", "Actual", "This", "Other"]
    shares = table["exposure"] / table["exposure"].sum()
    return [heading] + [
        [f"{ratio:.3f}", share_text(share), *(outcome_text(model, rate) for rate in rates)]
        for ratio, share, *rates in table.select("ratio", shares, "actual", "this", "other").rows()
    ]
