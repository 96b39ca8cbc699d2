"""How the docs print figures."""

import numpy as np

from collaboost.study._paper_tables import markdown

__all__ = ["lower_on", "markdown", "signed", "span"]


def lower_on(ratios):
    """Of our loss over a peer's, by table."""
    wins = np.array(ratios) < 1
    return f"{wins.sum()} of {len(wins)} ({wins.mean():.0%}), {np.median(ratios):.3f}"


def signed(number, spec=".1%"):
    return f"{number:+z{spec}}".replace("-", "−")


def span(ratios, spec=".1f"):
    ratios = list(ratios)
    return f"{min(ratios):{spec}}× to {max(ratios):{spec}}×"
