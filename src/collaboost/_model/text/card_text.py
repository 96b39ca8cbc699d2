"""A points card in words: its lines, the cost of rounding, and the risk at each total."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from collaboost._messages import counted
from collaboost._model.card.card import Card
from collaboost._model.text.history import edit_notes
from collaboost._model.text.tables import (
    Column,
    Table,
    if_filled,
    risk_text,
    share_text,
    whole_text,
)

UNSEEN_POINTS = "A value that training never saw gets 0 points, unless a line says otherwise."
# The printed table of risks covers these, in about this many steps.
RISKS_SHOWN, STEPS_SHOWN = (0.001, 0.999), 20


def card_text(card: Card) -> str:
    heading, notes = "\n".join(_heading(card)), map("\n".join, _paragraphs(card))
    return "\n\n".join([heading, card_table(card.frame()).text(), *notes, risks_of(card).text()])


def card_html(card: Card) -> str:
    return card_table(card.frame()).html(_heading(card)) + risks_of(card).html(card_notes(card))


def _heading(card: Card) -> list[str]:
    return [card.scale.sentences(card.model), *edit_notes(card.model)]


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


def card_notes(card: Card) -> list[str]:
    return [sentence for paragraph in _paragraphs(card) for sentence in paragraph]


def _paragraphs(card: Card) -> Iterator[list[str]]:
    if card.is_exact:
        yield [UNSEEN_POINTS]
        return
    errors, scale = card.rounding_error, card.scale
    typical, largest = (np.expm1(min(error / abs(scale.per_log), 50)) for error in errors)
    yield [
        UNSEEN_POINTS,
        f"Rounding changes a typical total by {errors.typical:.2f} points ({typical:.1%} of its "
        f"{'odds' if scale.horizon is None else 'hazard'}), and none by more than "
        f"{errors.largest:.2f} ({largest:.1%}).",
    ]
    if n_sloped := sum(term.is_sloped for term in card.model.terms):
        yield [
            f"That includes cutting {counted(n_sloped, 'sloped term')} into bands, whose rows are "
            "estimates and whose event rates are not known.",
            "For bands that are fitted to the rows, train with slopes=False, or --no-slopes.",
        ]


def risks_of(card: Card, n_steps: int = STEPS_SHOWN) -> Table:
    """At round totals."""
    scale = card.scale
    low, high = np.clip(sorted(map(scale.total_at, RISKS_SHOWN)), *card.extreme_totals())
    steps = (digit * 10**power for power in range(12) for digit in (1, 2, 5))
    step = next(step for step in steps if high - low <= n_steps * step)
    totals = np.arange(int(-(-low // step)) * step, int(high) + 1, step)
    risks = Column(
        f"Risk of {scale.event_text(card.model)}", scale.risk(totals.astype(float)), risk_text
    )
    return Table([Column("Total", totals, str), risks])
