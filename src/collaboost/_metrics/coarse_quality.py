"""The tables of a `Quality` with no step of too few rows, since such a step gives their targets."""

import numpy as np

from collaboost._arrays import Booleans, Floats
from collaboost._metrics.quality import CalibrationCurve, Decile, DecisionCurve, Quality, RocCurve


def spaced(places: Floats, least: float) -> Booleans:
    """Which of some rising places to keep, so that they are `least` apart. Both ends are kept."""
    is_kept, last = np.zeros(len(places), bool), places[0]
    for index in np.flatnonzero(places[-1] - places >= least).tolist():
        if places[index] - last >= least:
            is_kept[index], last = True, places[index]
    is_kept[[0, -1]] = True
    return is_kept


def coarser(quality: Quality, least: float) -> Quality:
    """`least` is a share of the rows' weight."""
    found = quality.copy()
    found["calibration"] = [_calibration(curve, least) for curve in quality["calibration"]]
    if "lift" in quality:
        found["lift"] = _calibration(quality["lift"], least)
    if "roc" in quality:
        by_class = np.sum(quality["confusion"], axis=1)
        shares = (by_class / by_class.sum())[-len(quality["roc"]) :].tolist()
        found["roc"] = [roc and _roc(roc, s, least) for roc, s in zip(quality["roc"], shares)]
    if "decision" in quality:
        found["decision"] = _decision(quality["decision"], least)
    if "deciles" in quality:
        found["deciles"] = _deciles(quality["deciles"], least)
    return found


def _ends(weights: list[float], least: float) -> Booleans:
    """Whether each group ends a larger one."""
    return spaced(np.cumsum([0, *weights]) / sum(weights), least)[1:]


def _calibration(curve: CalibrationCurve, least: float) -> CalibrationCurve:
    weights, is_end = np.array(curve["weight"]), _ends(curve["weight"], least)
    if is_end.all():
        return curve
    groups = np.searchsorted(np.flatnonzero(is_end), np.arange(len(is_end)))
    totals = np.bincount(groups, weights)
    return {
        "predicted": (np.bincount(groups, weights * curve["predicted"]) / totals).tolist(),
        "observed": (np.bincount(groups, weights * curve["observed"]) / totals).tolist(),
        "weight": totals.tolist(),
    }


def _deciles(deciles: list[Decile], least: float) -> list[Decile]:
    if not deciles:
        return deciles
    shares = [each["share"] for each in deciles]
    curve = CalibrationCurve(
        predicted=[each["predicted"] for each in deciles],
        observed=[each["observed"] for each in deciles],
        weight=shares,
    )
    curve, lasts = _calibration(curve, least), np.flatnonzero(_ends(shares, least))
    return [
        {**deciles[last], "share": share, "predicted": predicted, "observed": observed}
        for last, share, predicted, observed in zip(
            lasts.tolist(), curve["weight"], curve["predicted"], curve["observed"]
        )
    ]


def _roc(roc: RocCurve, share_of_class: float, least: float) -> RocCurve:
    alarms, hits = np.array(roc["false_positive_rate"]), np.array(roc["true_positive_rate"])
    is_kept = spaced(share_of_class * hits + (1 - share_of_class) * alarms, least)
    return {
        "auc": roc["auc"],
        "false_positive_rate": alarms[is_kept].tolist(),
        "true_positive_rate": hits[is_kept].tolist(),
    }


def _decision(curve: DecisionCurve, least: float) -> DecisionCurve:
    """Thresholds that flag the same rows stay or go together."""
    distinct, ranks = np.unique([0, 1, *curve["flagged"]], return_inverse=True)
    is_kept = spaced(distinct, least)[ranks[2:]]
    is_kept[0] |= not is_kept.any()
    return {
        "thresholds": np.compress(is_kept, curve["thresholds"]).tolist(),
        "net_benefit": np.compress(is_kept, curve["net_benefit"]).tolist(),
        "net_benefit_of_all": np.compress(is_kept, curve["net_benefit_of_all"]).tolist(),
        "flagged": np.compress(is_kept, curve["flagged"]).tolist(),
    }
