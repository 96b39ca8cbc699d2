"""A points card's lines, as a table."""

import polars as pl

from collaboost._model.text.tables import Column, Table, if_filled, share_text, whole_text

UNSEEN_POINTS = "A value that training never saw gets 0 points, unless a line says otherwise."


def card_table(frame: pl.DataFrame, *, with_sums: bool = True) -> Table:
    """From a card's frame. Its last line is left to `UNSEEN_POINTS`."""
    lines = frame[:-1]
    columns = [
        Column("Term", lines["term"]),
        Column("Cell", ["", *lines["cell"][1:]]),
        Column("Points", [str(lines["points"][0]), *lines["points"][1:]], "{:+}".format),
    ]
    if with_sums:
        columns.append(Column("Rows", lines["rows"], whole_text))
        columns += if_filled(Column("Event rate", lines["event_rate"], share_text))
    return Table(columns, is_grouped=True)
