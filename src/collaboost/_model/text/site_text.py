"""The figures of a fit across sites as text, for the terminal and the report alike."""

from collaboost._metrics.quality import METRIC_NAMES
from collaboost._model.diagnostics import SiteDiagnostics, SiteFigures
from collaboost._model.text.tables import Rows, number_text


def sent_metrics(found: SiteDiagnostics) -> list[str]:
    """Not all have a mean."""
    return list(dict.fromkeys(name for own in found["sites"] for name in own["held_out"]))


def main_metrics(found: SiteDiagnostics) -> list[str]:
    """Of those that the sites sent: one of ranking, the loss, and one of calibration."""
    sent = sent_metrics(found)
    losses = [name for name in sent if name.endswith(("_loss", "_deviance"))] or ["rmse", "r2"]
    return [n for n in ("auc", "concordance", *losses, "actual_over_expected") if n in sent]


def largest_first(found: SiteDiagnostics) -> list[SiteFigures]:
    return sorted(found["sites"], key=lambda own: -own["rows"])


def limit_rows(found: SiteDiagnostics) -> Rows:
    """With a heading."""
    rows = [["Site", "Rows", "Parameters used", "Allowed", "Information kept"]]
    for own in largest_first(found):
        counts = own["rows"], own["parameters"], own["most_parameters"]
        rows.append([own["name"], *(f"{n:,}" for n in counts), f"{own['information']:.0%}"])
    return rows


def figure_rows(found: SiteDiagnostics, are_left_out: bool) -> Rows:
    """With a heading and the means, or else empty."""
    names, sites = main_metrics(found), largest_first(found)
    if not any(name.endswith("_deviance") for name in names):  # Else plain errors tell little.
        names = list(dict.fromkeys([*names, *sent_metrics(found)]))
    rows = [["Site", *(METRIC_NAMES.get(name, name) for name in names)]]
    for label, own in [*((own["name"], own) for own in sites), ("Mean", found)]:
        figures = own["left_out"] if are_left_out else own["held_out"]
        rows.append([label, *(number_text(figures[n], 3) if n in figures else "–" for n in names)])
    return rows if figures else []
