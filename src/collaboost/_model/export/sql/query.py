"""A model's predictions as one SELECT."""

from collections.abc import Sequence

import numpy as np

from collaboost._arrays import Values
from collaboost._losses.base import Label
from collaboost._losses.binomial import binomial_loss
from collaboost._losses.classification import TIE
from collaboost._losses.links import Link
from collaboost._model.core import ModelCore
from collaboost._model.event import event_index
from collaboost._model.export.outputs import prediction_columns, write_outputs
from collaboost._model.export.sql.dialect import ranks_of, sum_of
from collaboost._model.export.sql.scores import ScoreQuery
from collaboost._model.reasons import Ranking


def to_sql(
    model: ModelCore,
    table: tuple[str | None, str],
    dialect: str,
    keep: Sequence[str],
    offset: str | float | None,
    coverage: float | None,
    *,
    threshold: float | None,
    positive: Label | None,
    ranking: Ranking | None,
) -> str:
    if model.uses_offset and offset is None:
        raise ValueError(
            "The model was trained with an offset: name the column that holds it, or give 0."
        )
    if isinstance(offset, str) and len(model.intercept) > 1:
        raise ValueError("One offset column cannot serve three or more classes.")
    event, cut_off = 1, TIE
    if threshold is not None:
        event = event_index(model, positive, "A threshold")
        cut_off = binomial_loss(model._loss, "A threshold").score_at(threshold)
    multiples = [] if coverage is None else model._intervals.ends(coverage)
    query = ScoreQuery(
        model, table, dialect, keep, ranking, offset=offset, with_spread=bool(multiples)
    )
    writer = _Predictions(query, event, cut_off)
    outputs = write_outputs(model._loss, writer)
    outputs += [writer.interval_end(outputs[-1], multiple) for multiple in multiples]
    names = prediction_columns(model._loss) + ["low", "high"] * bool(multiples)
    return query.finish(names, outputs)


class _Predictions:
    """Of two classes, it predicts `event` where the score toward that is above `cut_off`."""

    def __init__(self, query: ScoreQuery, event: int, cut_off: float) -> None:
        self.query, self.dialect, self.scores = query, query.dialect, query.scores
        self.event, self.cut_off = event, float(np.clip(cut_off, -1e300, 1e300))

    def quantity(self, link: Link) -> list[str]:
        mean = link.inverse(self.scores[0], "EXP({})".format)
        return [mean if self.query.model.exposure is None else f"{self.query.exposure} * {mean}"]

    def interval_end(self, prediction: str, multiple: float) -> str:
        end = f"{prediction} + {self.query.spread} * ({self.dialect.number(multiple)})"
        floor = self.query.model._intervals.floor
        return end if floor is None else self.dialect.greatest_of([end, self.dialect.number(floor)])

    def quantiles(self, link: Link, count: int) -> list[str]:
        """In rising order."""
        ranks = [self.query.layers.alias(f"rank {n + 1}") for n in range(count)]
        self.query.wrap([*self.scores, *map("{} AS {}".format, ranks_of(self.scores), ranks)])
        cases = (
            " ".join(
                f"WHEN {rank} = {n + 1} THEN {score}" for rank, score in zip(ranks, self.scores)
            )
            for n in range(count)
        )
        return [link.inverse(f"CASE {each} END", "EXP({})".format) for each in cases]

    def two_classes(self, classes: Values) -> list[str]:
        other, event = map(self.dialect.label, classes[[1 - self.event, self.event]].tolist())
        (score,), cut_off = self.scores, self.dialect.number(self.cut_off)
        odds, toward = self.dialect.exp(f"-ABS({score})"), score if self.event else f"-{score}"
        return [
            f"CASE WHEN {toward} > {cut_off} THEN {event} ELSE {other} END",
            f"CASE WHEN {score} > 0 THEN {odds} ELSE 1 END / (1 + {odds})",
            f"CASE WHEN {score} > 0 THEN 1 ELSE {odds} END / (1 + {odds})",
        ]

    def many_classes(self, classes: Values) -> list[str]:
        scores, labels = self.scores, map(self.dialect.label, classes.tolist())
        alias = self.query.layers.alias
        top = alias("top score")
        odds = [alias(f"odds of {label} against the top") for label in classes.tolist()]
        self.query.wrap([*scores, f"{self.dialect.greatest_of(scores)} AS {top}"])
        exp = self.dialect.exp
        self.query.wrap([f"{exp(f'{score} - {top}')} AS {own}" for score, own in zip(scores, odds)])
        choices = " ".join(f"WHEN {own} = 1 THEN {label}" for own, label in zip(odds, labels))
        return [f"CASE {choices} END", *(f"{own} / {sum_of(odds)}" for own in odds)]
