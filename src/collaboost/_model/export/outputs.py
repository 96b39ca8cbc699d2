"""The last step of an export, from the scores that it has summed to predictions."""

from typing import Protocol, TypeVar

from collaboost._arrays import Values
from collaboost._losses.base import Loss
from collaboost._losses.classification import LogLoss
from collaboost._losses.links import IDENTITY, Link
from collaboost._losses.quantiles import QuantilesLoss
from collaboost._losses.quantity import RegressionLoss

Result = TypeVar("Result", covariant=True)


class OutputWriter(Protocol[Result]):
    def quantity(self, link: Link) -> Result: ...

    def quantiles(self, link: Link, count: int) -> Result: ...

    def two_classes(self, classes: Values) -> Result: ...

    def many_classes(self, classes: Values) -> Result: ...


def write_outputs(loss: Loss, writer: OutputWriter[Result]) -> Result:
    if isinstance(loss, LogLoss):
        return (writer.two_classes if loss.n_outputs == 1 else writer.many_classes)(loss.classes)
    if isinstance(loss, QuantilesLoss):
        return writer.quantiles(loss.link, loss.n_outputs)
    return writer.quantity(loss.link if isinstance(loss, RegressionLoss) else IDENTITY)


def prediction_columns(loss: Loss) -> list[str]:
    if isinstance(loss, QuantilesLoss):
        return [f"quantile_{share:.15g}" for share in loss.quantiles]
    return ["prediction", *(f"probability_{label}" for label in loss.labels)]
