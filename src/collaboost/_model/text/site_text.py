"""The figures of a fit across sites, as tables and sentences."""

from typing import Literal, TypeAlias

from collaboost._messages import shortened
from collaboost._metrics.quality import metric_name
from collaboost._model.diagnostics import SiteDiagnostics
from collaboost._model.text.tables import (
    Column,
    Spelling,
    Table,
    rough_share_text,
    short_text,
    whole_text,
)

Kind: TypeAlias = Literal["held_out", "left_out"]
TOTAL = "actual_over_expected"


class Sites:
    """All tables and pictures list the sites as `each` does: the largest first."""

    def __init__(self, stored: SiteDiagnostics) -> None:
        self.each = sorted(stored["sites"], key=lambda site: -site["rows"])
        self.rows = {site["name"]: site["rows"] for site in self.each}
        self.means = {"held_out": stored["held_out"], "left_out": stored["left_out"]}
        # Not all of those that were sent have a mean.
        self.metrics = list(dict.fromkeys(n for site in stored["sites"] for n in site["held_out"]))
        losses = [name for name in self.metrics if name.endswith(("_loss", "_deviance"))]
        # One of ranking, the loss, and one of calibration.
        wanted = "auc", "concordance", *(losses or ["rmse", "r2"]), TOTAL
        self.main_metrics = [name for name in wanted if name in self.metrics]

    def figures(self, kind: Kind, metric: str) -> list[float | None]:
        """Each site's, and then their mean."""
        return [*(site[kind].get(metric) for site in self.each), self.means[kind].get(metric)]

    def limit_table(self) -> Table:
        each = self.each
        return Table(
            [
                Column("Site", self.rows.keys()),
                Column("Rows", self.rows.values(), whole_text),
                Column("Parameters used", [site["parameters"] for site in each], whole_text),
                Column("Allowed", [site["most_parameters"] for site in each], whole_text),
                Column(
                    "Information kept", [site["information"] for site in each], rough_share_text
                ),
            ]
        )

    def quality_table(self, kind: Kind) -> Table | None:
        names = self.main_metrics
        if not any(name.endswith("_deviance") for name in names):  # Else plain errors tell little.
            names = list(dict.fromkeys([*names, *self.metrics]))
        columns = [Column("Site", [*self.rows, "Mean"])]
        for name in names:
            figures = ["–" if each is None else each for each in self.figures(kind, name)]
            columns.append(Column(metric_name(name), figures, short_text))
        return Table(columns) if self.means[kind] else None

    def headline(self) -> list[tuple[str, str, str]]:
        """Each main figure's name, its mean, and its mean at a site that is left out."""
        means, left_out = self.means["held_out"], self.means["left_out"]
        notes = {name: f"{short_text(mean)} at a site left out" for name, mean in left_out.items()}
        return [
            (metric_name(name), short_text(means[name]), notes.get(name, ""))
            for name in self.main_metrics
            if name in means
        ]

    def sentences(self) -> list[str]:
        """How far the sites are apart."""
        found, first = [], next(iter(self.main_metrics), "")
        if span := self._span("held_out", first, short_text):
            found.append(f"The {metric_name(first)} runs from {span}.")
        if span := self._span("left_out", TOTAL, rough_share_text):
            found.append(
                f"At a site that is left out of the fit, the actual total is from {span} of the "
                "total that it expects."
            )
        return found + ["Some of that is chance, most of all at small sites."] * bool(found)

    def _span(self, kind: Kind, metric: str, spell: Spelling) -> str:
        """From the lowest site to the highest, if two have the figure."""
        figures = zip(self.figures(kind, metric), self.rows)
        known = [(figure, name) for figure, name in figures if figure is not None]
        ends = [min(known), max(known)] if len(known) > 1 else []
        return " to ".join(f"{spell(figure)} ({shortened(name, 30)})" for figure, name in ends)
