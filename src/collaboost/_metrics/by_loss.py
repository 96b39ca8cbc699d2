"""Which figures each family of loss gets. A new regression loss needs no line here."""

import numpy as np

from collaboost._arrays import Floats, Target
from collaboost._losses.base import Loss
from collaboost._losses.classification import LogLoss
from collaboost._losses.cox import CoxLoss
from collaboost._losses.deviance import DevianceLoss
from collaboost._losses.log_linked import unlinked
from collaboost._losses.quantiles import QuantilesLoss
from collaboost._losses.quantity import RegressionLoss
from collaboost._losses.regression.quantile import QuantileLoss
from collaboost._metrics import quantities, survival, two_classes
from collaboost._metrics.classes import class_quality
from collaboost._metrics.quality import Quality, calibration_curve


def measure_quality(loss: Loss, scores: Floats, target: Target, weights: Floats) -> Quality:
    if isinstance(loss, LogLoss):
        return _of_classes(loss, scores, target, weights)
    metrics = measure_metrics(loss, scores, target, weights)
    quality = Quality(rows=len(target), metrics=metrics, calibration=[])
    if isinstance(loss, CoxLoss):
        quality["survival"] = survival.survival_curves(loss, scores, target, weights)
    elif loss.n_outputs == 1:
        quality["calibration"] = [calibration_curve(loss.predict(scores), target, weights)]
    return quality


def measure_metrics(
    loss: Loss, scores: Floats, target: Target, weights: Floats
) -> dict[str, float]:
    """Those of `measure_quality`, whose curves may be slow."""
    if isinstance(loss, LogLoss):
        return _of_classes(loss, scores, target, weights)["metrics"]
    if isinstance(loss, RegressionLoss):
        return _of_quantity(loss, loss.predict(scores), target, weights)
    concordance = survival.concordance(scores[:, 0], target, weights)
    return {} if concordance is None else {"concordance": concordance}


def _of_classes(loss: LogLoss, scores: Floats, target: Target, weights: Floats) -> Quality:
    chances, likeliest = loss.probabilities(scores), loss.likeliest(scores)
    if loss.n_outputs > 1:
        return class_quality(chances, likeliest, chances, target.astype(np.intp), weights)
    quality = class_quality(chances, likeliest, scores, target.astype(np.intp), weights)
    counts = two_classes.counts_by_score(scores[:, 0], target.astype(float), weights)
    quality["metrics"] |= two_classes.separation(counts)
    return quality | {"decision": two_classes.decision_curve(counts)}


def _of_quantity(
    loss: RegressionLoss, predicted: Floats, target: Target, weights: Floats
) -> dict[str, float]:
    if isinstance(loss, QuantilesLoss):
        return quantities.mean_pinball_metrics(predicted, target, weights, loss.quantiles)
    metrics = quantities.error_metrics(predicted, target, weights)
    if loss.predicts_totals:
        metrics |= quantities.actual_over_expected(predicted, target, weights)
    if isinstance(inner := unlinked(loss), QuantileLoss):
        metrics |= quantities.pinball_metrics(predicted, target, weights, inner.quantile)
    if isinstance(loss, DevianceLoss) and not loss.is_out_of_range(target).any():
        deviance = loss.deviance(np.log(predicted)[:, None], target.astype(np.float64))
        metrics[f"{loss.name}_deviance"] = float(np.average(deviance, weights=weights))
    return metrics
