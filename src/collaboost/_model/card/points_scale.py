"""`PointsScale`: how a total of points stands for a risk."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Self

import numpy as np

from collaboost._arrays import Floats
from collaboost._checks import check_between
from collaboost._losses.base import Label
from collaboost._losses.baseline import Baseline, in_stratum
from collaboost._losses.cox import CoxLoss, cox_loss
from collaboost._messages import printable, quoted
from collaboost._metrics.two_classes import probability_of
from collaboost._model.axes import LevelAxis
from collaboost._model.core import Model, ModelCore
from collaboost._model.diagnostics import CardScale
from collaboost._model.edits.by_hand import edited
from collaboost._model.event import event_index
from collaboost._model.terms import Term
from collaboost._model.text.model_text import class_name
from collaboost._model.text.quality_text import event_by
from collaboost._number_text import written

MOST_POINTS = 1e9
USUAL = CardScale(points=600, odds=20, pdo=20, event=1, horizon=None)


@dataclass(frozen=True, kw_only=True)
class PointsScale:
    """Points are straight in a logarithm: of the event's odds, or of its hazard up to a horizon."""

    points: float
    odds: float
    pdo: float
    event: int  # its index among two classes
    horizon: float | None
    strata: str | None

    @classmethod
    def of(
        cls,
        model: ModelCore,
        *,
        points: float | None,
        odds: float | None,
        pdo: float | None,
        positive: Label | None,
        horizon: float | None,
    ) -> Self:
        """What is not given is as in the card that the model was saved from, or else as usual."""
        saved = model.info.get("scorecard", USUAL)
        points = saved["points"] if points is None else points
        odds = saved["odds"] if odds is None else odds
        pdo = saved["pdo"] if pdo is None else pdo
        horizon, event = saved["horizon"] if horizon is None else horizon, 1
        if (strata := saved.get("strata")) is not None and horizon != saved["horizon"]:
            raise ValueError(
                f"This card's points for {quoted(strata)} hold only for its own horizon. For "
                "another, make a card from the model that it came from."
            )
        is_survival = isinstance(model._loss, CoxLoss)
        if horizon is not None and not is_survival:
            raise ValueError("A horizon is for a survival model.")
        if not is_survival and len(model._loss.labels) != 2:
            raise ValueError("A scorecard needs a model of two classes, or of survival.")
        if is_survival and positive is None:
            if horizon is None:
                raise ValueError(
                    "A survival model's card gives the risk by some time. Name it with horizon=, "
                    "or with --horizon."
                )
            check_between("horizon", horizon, 0, np.inf)
        else:
            event = event_index(
                model, positive, "A positive class" if is_survival else "A scorecard"
            )
        check_between("points", points, -MOST_POINTS, MOST_POINTS)
        check_between("odds", odds, 0, np.inf)
        if not (isinstance(pdo, Real) and 0 < abs(float(pdo)) < MOST_POINTS):
            raise ValueError(f"pdo must be a number other than 0; got {pdo!r}.")
        return cls(
            points=float(points),
            odds=float(odds),
            pdo=float(pdo),
            event=event,
            horizon=None if horizon is None else float(horizon),
            strata=model.strata or strata,
        )

    @property
    def per_log(self) -> float:
        return -float(self.pdo / np.log(2))

    @property
    def per_score(self) -> float:
        return self.per_log * (2 * self.event - 1)

    @property
    def origin(self) -> float:
        """The total at which the logarithm is 0."""
        return self.points - self.per_log * self._log_at(1 / self.odds)

    def _log_at(self, odds_for: float) -> float:
        return float(np.log(odds_for if self.horizon is None else np.log1p(odds_for)))

    def total_at(self, risk: float) -> float:
        return self.origin + self.per_log * self._log_at(risk / (1 - risk))

    def risk(self, totals: Floats) -> Floats:
        logs = (totals - self.origin) / self.per_log
        if self.horizon is None:
            return probability_of(logs)
        return np.asarray(-np.expm1(-np.exp(np.minimum(logs, 700))))

    def risk_formula(
        self, total: str, number: Callable[[float], str], exp: Callable[[str], str]
    ) -> str:
        """In SQL, or in a spreadsheet."""
        log = f"({total} - ({number(self.origin)})) / ({number(self.per_log)})"
        if self.horizon is None:
            return f"1 / (1 + {exp(f'-{log}')})"
        return f"1 - {exp(f'-{exp(log)}')}"

    def event_text(self, model: ModelCore) -> str:
        if self.horizon is None:
            return printable(class_name(model, self.event))
        return printable(event_by(model, self.horizon))

    def sentences(self, model: ModelCore) -> str:
        change = "They double" if self.horizon is None else "The hazard halves"
        return (
            f"At {written(self.points)} points, the odds against {self.event_text(model)} are "
            f"{written(self.odds)} to 1. {change} with every {written(abs(self.pdo))} points "
            f"{'more' if self.pdo > 0 else 'fewer'}."
        )

    @property
    def key(self) -> str:
        """It goes into the card's table, so that an edited one cannot be read on another scale."""
        horizon = "" if self.horizon is None else f", horizon {written(self.horizon)}"
        anchor = f"{written(self.points)} points at {written(self.odds)} to 1"
        return f"{anchor}, pdo {written(self.pdo)}{horizon}"


def at_horizon(model: Model, horizon: float) -> tuple[Model, float]:
    """A model of one baseline with the same risks by then, and the log of its hazard so far.

    At one time, each stratum's hazard is a multiple of their mean, so the strata become a term.
    """
    loss = cox_loss(model._loss, "A horizon")
    baselines = loss.known_baselines()
    logs = {name: _log_hazard(own, horizon, name) for name, own in baselines.items()}
    if model.strata is None:
        return model, logs[""]
    mean, features = Baseline.mean(list(baselines.values())), list(model.all_features)
    index = [feature.name for feature in features].index(model.strata)
    features[index] = replace(features[index], is_unused=False)
    levels, usual = features[index].levels, _log_hazard(mean, horizon, "")
    values = np.array([*(logs[level] - usual for level in levels), 0, 0])[:, None]
    terms = [*model.terms, Term((LevelAxis(index, np.arange(len(levels))),), values)]
    record = (
        f"Made the strata of {quoted(model.strata)} a term, which holds only for the risk by "
        f"time {written(horizon)}."
    )
    pooled = CoxLoss(baselines={"": mean}, min_cell_size=loss.min_cell_size)
    model = edited(model, record, terms, model.intercept, features)
    return replace(model, loss=pooled.model_fields()["loss"]), usual


def _log_hazard(baseline: Baseline, horizon: float, stratum: str) -> float:
    baseline.check_horizon(horizon, stratum)
    if not (hazard := baseline.hazard_at(np.array([horizon])).item()) > 0:
        raise ValueError(
            f"Training had no events by time {written(horizon)}{in_stratum(stratum)}. Choose a "
            "later horizon."
        )
    return float(np.log(hazard))
