"""The tables by band: characteristics, and actual against expected."""

import polars as pl

from collaboost._messages import shortened
from collaboost._model.text.tables import (
    INTERVAL,
    Column,
    Spelling,
    Table,
    intervals_in,
    number_text,
    share_text,
    whole_text,
)

TOTAL = "(total)"


def information_table(frame: pl.DataFrame) -> Table:
    """A line for each column of `characteristics`."""
    firsts = frame.unique("feature", keep="first", maintain_order=True)
    roles = ["yes" if reason is None else f"no: {reason}" for reason in firsts["left_out"]]
    return Table(
        [
            Column("Column", [shortened(name, 40) for name in firsts["feature"]]),
            Column("In the model", roles),
            Column("IV", firsts["total_iv"], "{:.3f}".format),
        ]
    )


def characteristic_table(frame: pl.DataFrame) -> Table:
    parts = []
    for own in frame.partition_by("feature"):
        total = own.select(
            pl.first("feature"),
            pl.sum("rows", "share", "events"),
            band=pl.lit(TOTAL),
            event_rate=pl.sum("events") / pl.sum("rows"),
            iv=pl.first("total_iv"),
        )
        parts += [own, total]
    lines = pl.concat(parts, how="diagonal")
    columns = [
        Column("Column", lines["feature"]),
        Column("Band", lines["band"]),
        Column("Rows", lines["rows"], whole_text),
        Column("Share", lines["share"], share_text),
        Column("Events", lines["events"], whole_text),
        Column("Event rate", lines["event_rate"], share_text),
        Column("WoE", lines["woe"], "{:+.3f}".format),
        Column("IV", lines["iv"], "{:.3f}".format),
    ]
    return Table(columns, is_grouped=True)


def without_idle_exposure(frame: pl.DataFrame) -> pl.DataFrame:
    """Of actual against expected. An exposure that only repeats the rows is left out."""
    return frame.drop("exposure") if (frame["rows"] == frame["exposure"]).all() else frame


def actual_vs_expected_table(frame: pl.DataFrame, name: str) -> Table:
    """`name` is the column's."""
    frame = without_idle_exposure(frame)
    sums = [key for key in ("rows", "exposure", "actual", "expected") if key in frame]
    total = frame.select(pl.col(sums).sum(), band=pl.lit(TOTAL)).with_columns(
        ratio=pl.when(pl.col("expected") > 0).then(pl.col("actual") / pl.col("expected"))
    )
    lines = pl.concat([frame, total], how="diagonal")
    return Table(
        [
            Column(shortened(name, 40), list(map(shortened, lines["band"]))),
            *(Column(key.capitalize(), lines[key], _sum_spelling(frame[key])) for key in sums),
            Column("Ratio", lines["ratio"], "{:.3f}".format),
            Column(INTERVAL, intervals_in(lines), "{:.3f}".format),
        ]
    )


def _sum_spelling(values: pl.Series) -> Spelling:
    """All of a column get as many decimals."""
    size = float(values.abs().sum())
    if size >= 1000 or (values % 1 == 0).all():
        return whole_text
    return "{:,.1f}".format if size >= 10 else number_text
