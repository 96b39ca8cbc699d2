"""Tables 2, 3 and 4 in Markdown, and a picture of the splits behind them."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from collaboost._arrays import Floats
from collaboost.study import _protocol as protocol
from collaboost.study._protocol import (
    GENTLE,
    GUARDED,
    METHODS,
    S_CONTROL,
    SCLB,
    SUBBAGGING,
    W_CONTROL,
    WCLB,
)
from collaboost.study._published import PUBLISHED, SCLB_MEMBERS, WCLB_ROUNDS
from collaboost.study._statistics import estimate

IN_PAPER = (SUBBAGGING, GENTLE, WCLB, SCLB)
CONTROLS = ((WCLB, W_CONTROL), (GUARDED, W_CONTROL), (SCLB, S_CONTROL))


def markdown(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    return "\n".join(
        f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows)
    )


def _published(name: str, method: str) -> float | None:
    return dict(zip(IN_PAPER, PUBLISHED[name].errors)).get(method)


class Results:
    def __init__(self, splits: pl.DataFrame) -> None:
        self.splits, self.names = splits, splits["table"].unique(maintain_order=True).to_list()

    def values(self, name: str, method: str, column: str) -> Floats:
        return self.splits.filter(table=name, method=method)[column].to_numpy()

    def table_2(self) -> str:
        rows = []
        for name in self.names:
            for method in METHODS:
                least, published = self.values(name, method, "least"), _published(name, method)
                low, high = np.percentile(least, [5, 95])
                reached = "" if published is None else f"{np.mean(least <= published + 1e-3):.0%}"
                cells = (
                    f"{least.mean():.1f} ({low:.1f} to {high:.1f})",
                    reached,
                    f"{self.values(name, method, 'fixed').mean():.1f}",
                )
                rows.append((name, method, "" if published is None else f"{published:.1f}", *cells))
        header = [
            "Published",
            "Paper's protocol: mean (5% to 95%)",
            "Splits that reach the published",
            "Nothing chosen on test",
        ]
        return markdown(["Table", "Method", *header], rows)

    def table_3(self) -> str:
        def decrease(name: str, method: str, baseline: str) -> str:
            pairs = [(_published(name, method), _published(name, baseline))]
            pairs += [
                tuple(self.values(name, m, way).mean() for m in (method, baseline))
                for way in ("least", "fixed")
            ]
            return " / ".join(
                f"{100 * (1 - new / old):.0f}" if new is not None and old else "–"
                for new, old in pairs
            )

        pairs = [(method, baseline) for method in (WCLB, SCLB) for baseline in (SUBBAGGING, GENTLE)]
        pairs += CONTROLS
        rows = [(name, *(decrease(name, *pair) for pair in pairs)) for name in self.names]
        return markdown(["Table", *(f"{method} against {other}" for method, other in pairs)], rows)

    def table_4(self) -> str:
        def counts(name: str, method: str) -> str:
            low, middle, high = np.percentile(
                self.values(name, method, "collaborations"), [5, 50, 95]
            )
            in_all = self.values(name, method, "in_all").mean()
            return f"{middle:.0f} ({low:.0f} to {high:.0f}) / {in_all:.0f}"

        rows = []
        for name in self.names:
            for_w, for_s = PUBLISHED[name].collaborations
            rows.append(
                (name, for_w, counts(name, WCLB), counts(name, GUARDED), for_s, counts(name, SCLB))
            )
        return markdown(
            ["Table", "W-CLB, published", WCLB, GUARDED, "S-CLB, published", SCLB], rows
        )

    def effects(self) -> str:
        def effect(name: str, method: str, control: str) -> str:
            paper = PUBLISHED[name]
            gaps = self.values(name, method, "fixed") - self.values(name, control, "fixed")
            gap = estimate(gaps, paper.n_test / (paper.shape[0] - paper.n_test))
            return f"{gap.mean:+.1f} ± {gap.high - gap.mean:.1f}"

        rows = [(name, *(effect(name, *pair) for pair in CONTROLS)) for name in self.names]
        return markdown(["Table", *(f"{method} − control" for method, _ in CONTROLS)], rows)

    def text(self) -> str:
        return f"""# The paper's tables, three ways

Each table has {self.splits["split"].n_unique()} random stratified splits, with the paper's test
sizes. Levels are coded as numbers, and gaps as a low number.

- **Published** is from Arsov et al. (2017).
- **Paper's protocol** takes the least error *on the test rows*, so it is optimistic. It uses
  Table S2's settings, over T ≤ {WCLB_ROUNDS} for W-CLB and S ≤ {SCLB_MEMBERS} for S-CLB.
  Gentle Boost is searched over T ≤ {protocol.MOST_ROUNDS}. Subbagging (single stumps) is searched
  over S ≤ {protocol.MOST_MEMBERS} and η in {protocol.SHARES} or Table S2's.
- **Nothing chosen on test** uses Table S2's settings, with T = {WCLB_ROUNDS} for W-CLB and
  S = {SCLB_MEMBERS} for S-CLB.

A control has the same settings and subsets as its method, and no collaboration. W-CLB is the
paper's rule, and "W guarded" adds `max_drift=0.1`.

## The effect of collaboration

Points of test error, with nothing chosen on the test set. Intervals are 95%,
corrected for overlapping splits.

{self.effects()}

## Table 2: test error in per cent

{self.table_2()}

## Table 3: decrease of the mean error in per cent

Published / paper's protocol / nothing chosen on test.

{self.table_3()}

## Table 4: successful collaborations

Until the least test error, as a median (5% to 95%) / the mean over the whole fit.

{self.table_4()}
"""

    def figure(self) -> Figure:
        n_columns = min(3, len(self.names))
        n_rows = -(-len(self.names) // n_columns)
        figure = Figure(figsize=(1.2 + 3.4 * n_columns, 0.9 + 2.3 * n_rows), layout="constrained")
        for index, name in enumerate(self.names):
            ax = figure.add_subplot(n_rows, n_columns, index + 1)
            for place, method in enumerate(METHODS):
                for way, shift, shade in ("least", -0.17, "#e08214"), ("fixed", 0.17, "#2166ac"):
                    errors = self.values(name, method, way)
                    ax.plot(np.percentile(errors, [5, 95]), [place + shift] * 2, color=shade, lw=1)
                    ax.plot(errors.mean(), place + shift, "o", color=shade, ms=4)
                ax.plot(_published(name, method) or np.nan, place, "kx")
            ax.set_yticks(
                range(len(METHODS)), METHODS if index % n_columns == 0 else [""] * len(METHODS)
            )
            ax.invert_yaxis()
            ax.set_title(name, fontsize=10)
        figure.supxlabel("Test error in per cent: mean, and 5% to 95% of splits", fontsize=10)
        lines = figure.axes[0].lines
        names = ["published", "least test error", "nothing chosen on test"]
        figure.legend(
            [lines[4], lines[1], lines[3]],
            names,
            loc="outside upper center",
            ncols=3,
            frameon=False,
        )
        return figure
