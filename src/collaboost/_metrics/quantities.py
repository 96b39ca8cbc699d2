"""The quality of predicted amounts, rates and quantiles."""

from collections.abc import Sequence

import numpy as np

from collaboost._arrays import Floats, Target
from collaboost._losses.regression.quantile import pinball_losses, weighted_quantile
from collaboost._metrics.quality import Quality, calibration_curve


def error_metrics(predicted: Floats, target: Target, weights: Floats) -> dict[str, float]:
    def mean(values: Target) -> float:
        return float(np.average(values, weights=weights))

    squared, variance = mean((predicted - target) ** 2), mean((target - mean(target)) ** 2)
    metrics = {"rmse": squared**0.5, "mae": mean(np.abs(predicted - target))}
    return metrics | ({"r2": 1 - squared / variance} if variance > 0 else {})


def actual_over_expected(predicted: Floats, target: Target, weights: Floats) -> dict[str, float]:
    actual, expected = (float(np.average(each, weights=weights)) for each in (target, predicted))
    return {"actual_over_expected": actual / expected} if target.min() >= 0 and expected > 0 else {}


def pinball_metrics(
    predicted: Floats, target: Target, weights: Floats, quantile: float
) -> dict[str, float]:
    numbers = target.astype(np.float64)
    loss, null = (
        float(np.average(pinball_losses(numbers - each, quantile), weights=weights))
        for each in (predicted, weighted_quantile(numbers, quantile, weights))
    )
    below = float(np.average(target <= predicted, weights=weights))
    skill = {"pinball_skill": 1 - loss / null} if null > 0 else {}
    return {"pinball_loss": loss, **skill, "share_below": below}


def mean_pinball_metrics(
    predicted: Floats, target: Target, weights: Floats, quantiles: Sequence[float]
) -> dict[str, float]:
    """`predicted` is rows × quantiles."""
    each = {q: pinball_metrics(own, target, weights, q) for q, own in zip(quantiles, predicted.T)}
    names = [n for n in ("pinball_loss", "pinball_skill") if all(n in own for own in each.values())]
    means = {name: float(np.mean([own[name] for own in each.values()])) for name in names}
    return means | {f"share_below_{q:.15g}": own["share_below"] for q, own in each.items()}


def exposure_gini(predicted: Floats, rates: Target, exposures: Floats) -> dict[str, float]:
    """Twice the area between the diagonal and the share of the target that falls in each share of
    the exposure, from the lowest prediction up."""
    amounts = rates * exposures
    if not amounts.any() or amounts.min() < 0:
        return {}
    rank = np.unique(predicted, return_inverse=True)[1]
    across, up = (np.append(0, np.cumsum(np.bincount(rank, w))) for w in (exposures, amounts))
    return {"gini": float(1 - 2 * np.trapezoid(up / up[-1], across / across[-1]))}


def with_lift(quality: Quality, predicted: Floats, rates: Target, exposures: Floats) -> Quality:
    metrics = quality["metrics"] | exposure_gini(predicted, rates, exposures)
    lift = calibration_curve(predicted, rates, exposures, by_weight=True)
    return quality | {"metrics": metrics, "lift": lift}
