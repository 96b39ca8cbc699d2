"""How the docs print figures."""

import numpy as np

from collaboost.study._paper_tables import markdown

__all__ = ["markdown", "signed", "span", "standing", "worst"]


def standing(ratios):
    """From our loss over a peer's, by table: the median, and on how many ours is the lower."""
    values = np.array(list(ratios.values()))
    return f"{np.median(values):.3f} ({(values < 1).sum()}/{len(values)})" if ratios else "–"


def worst(ratios):
    name = max(ratios, key=ratios.get)
    return f"{ratios[name]:.2f} ({name})"


def signed(number, spec=".1%"):
    return f"{number:+z{spec}}".replace("-", "−")


def span(values, spec=".1f", unit="×"):
    values = list(values)
    return f"{min(values):{spec}}{unit} to {max(values):{spec}}{unit}"
