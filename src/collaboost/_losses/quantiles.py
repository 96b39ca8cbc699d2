"""Several quantiles in one model, which has a score for each. Each is trained by itself."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NoReturn

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers, Target
from collaboost._checks import check_between
from collaboost._losses.base import Label, Loss, LossFields
from collaboost._losses.quantity import RegressionLoss

MOST_QUANTILES = 20


def checked_quantiles(given: Iterable[float]) -> tuple[float, ...]:
    shares = list(given)
    for share in shares:
        check_between("Each quantile", share, 0, 1)
    if not 0 < len(shares) <= MOST_QUANTILES or any(a >= b for a, b in pairwise(shares)):
        raise ValueError(f"quantile must be 1 to {MOST_QUANTILES} shares that rise; got {given!r}.")
    return tuple(map(float, shares))


@dataclass(frozen=True, eq=False)
class QuantilesLoss(RegressionLoss):
    """A row's predictions are sorted, which never raises their summed pinball loss."""

    quantiles: tuple[float, ...]
    parts: tuple[RegressionLoss, ...]  # the loss of each
    name, title = "quantile", "Pinball loss"
    score_metric, predicts_totals = "pinball_skill", False

    @property
    def n_outputs(self) -> int:
        return len(self.quantiles)

    @property
    def middle(self) -> int:
        """The output that is nearest to the median."""
        return int(np.abs(np.subtract(self.quantiles, 0.5)).argmin())

    def model_fields(self) -> LossFields:
        return super().model_fields() | {"loss": {"name": self.name, "quantile": [*self.quantiles]}}

    def __post_init__(self) -> None:
        vars(self)["target_rule"] = self.parts[0].target_rule

    def is_out_of_range(self, target: Target) -> Booleans:
        return self.parts[0].is_out_of_range(target)

    def scaling(self, *arguments: object) -> NoReturn:
        raise NotImplementedError("Each of the parts is trained by itself.")

    def derivatives(self, *arguments: object) -> NoReturn:
        raise NotImplementedError("Each of the parts is trained by itself.")

    def deviance(self, scores: Floats, target: Floats) -> Floats:
        ordered = np.sort(scores)
        each = [part.deviance(ordered[:, [k]], target) for k, part in enumerate(self.parts)]
        return np.asarray(np.mean(each, axis=0))

    def predict(self, scores: Floats) -> Floats:
        return np.sort(self.link.inverse(scores, np.exp))

    @property
    def output_labels(self) -> list[Label]:
        return [f"quantile {share:.15g}" for share in self.quantiles]

    def deciding_output(self, scores: Floats) -> Integers:
        return np.argsort(scores, kind="stable")[:, self.middle]


def parts_of(loss: Loss) -> list[tuple[Loss, slice]]:
    """The losses that are fitted apart, each with its outputs."""
    if isinstance(loss, QuantilesLoss):
        return [(part, slice(k, k + 1)) for k, part in enumerate(loss.parts)]
    return [(loss, slice(None))]
