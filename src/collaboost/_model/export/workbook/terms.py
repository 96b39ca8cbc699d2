"""A term as formulas: where the typed row lies along each axis, and the value there."""

from collections.abc import Mapping, Sequence
from decimal import ROUND_FLOOR, Context
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.feature import Feature, spellings_of
from collaboost._model.axes import Axis, IntervalAxis, KnotAxis
from collaboost._model.export.workbook.inputs import Workings, scale_of
from collaboost._model.export.workbook.sheet import GENERAL, TEXT, Formula
from collaboost._model.terms import Term

# A spreadsheet tells numbers apart by about 14 digits. Those that people type are shorter.
COMPARED_DIGITS, TYPED_DIGITS = 14, 12


class Place(NamedTuple):
    """The addresses of a row's cell, from 1, and on a slope of how far it is toward the next."""

    cell: str
    share: str | None = None


class TermFormulas:
    """`readings` has the address of each feature's value, and `values` the row that is typed."""

    def __init__(
        self,
        features: Sequence[Feature],
        readings: Mapping[int, str],
        values: Floats,
        workings: Workings,
    ) -> None:
        self.features, self.readings, self.values = features, readings, values
        self.workings = workings

    def outputs(
        self, term: Term, title: str, labels: Sequence[str], sources: Mapping[tuple[int, ...], str]
    ) -> list[Formula]:
        """One for each of `labels`. A cell that is in `sources` follows that address."""
        places = [self._place(axis, title) for axis in term.axes]
        down, *across = ([c.text for c in a.cells(self.features[a.feature])] for a in term.axes)
        columns = across[0] if across else [""]
        headings = [": ".join(filter(None, [label, cell])) for label in labels for cell in columns]
        table = term.values.astype(object)
        for cell, address in sources.items():
            table[cell][0] = Formula(address, table[cell][0])
        by_row = np.moveaxis(table, -1, 1).reshape(len(down), -1).tolist()
        self.workings.lookups.say(title, "section")
        area = self.workings.lookups.table(
            [("Cell", TEXT), *((heading or "Value", GENERAL) for heading in headings)],
            ([name, *row] for name, row in zip(down, by_row)),
        )

        def between(own: str, chosen: list[str]) -> str:
            if len(chosen) == len(places):
                return f"INDEX({own},{','.join(chosen)})"
            cell, share = places[len(chosen)]
            start = between(own, [*chosen, cell])
            if share is None:
                return start
            end = between(own, [*chosen, f"{cell}+SIGN({share})"])
            return f"((1-{share})*{start}+{share}*{end})"

        width = len(columns)
        return [
            Formula(between(str(area.columns(1 + output * width, width)), []), value)
            for output, value in enumerate(term.evaluate(self.features, self.values)[0].tolist())
        ]

    def _place(self, axis: Axis, title: str) -> Place:
        name = f"{title}: cell of {self.features[axis.feature].name}"
        self.workings.lookups.say(name, "section")
        if isinstance(axis, IntervalAxis | KnotAxis):
            return self._place_of_number(axis, name)
        return self._place_of_level(axis, name)

    def _place_of_level(self, axis: Axis, name: str) -> Place:
        feature, x = self.features[axis.feature], self.readings[axis.feature]
        levels = [*feature.levels, *(cell.text for cell in axis.cells(feature)[-2:])]
        rows = zip(levels, (axis.cell_numbers(feature) + 1).tolist())
        cells = self.workings.lookups.table([("Level", TEXT), ("Cell", GENERAL)], rows).columns(1)
        known = axis.locate(feature, self.values[:, axis.feature]).cells.item()
        return Place(self.workings.step(name, f"INDEX({cells},{x})", known + 1))

    def _place_of_number(self, axis: IntervalAxis | KnotAxis, name: str) -> Place:
        feature, x = self.features[axis.feature], self.readings[axis.feature]
        value, step = self.values[:, axis.feature], self.workings.step
        bands, scale = axis.bands if isinstance(axis, KnotAxis) else axis, scale_of(feature)
        limits = np.array([_comparable(cut * scale) for cut in bands.cuts.tolist()])
        twins = np.where(np.isnan(bands.twins), limits, bands.twins * scale)
        ends = list(zip((cell.text for cell in axis.cells(feature)), limits, twins))
        codes = zip(axis.cells(feature)[axis.n_values :], map(spellings_of, axis.special))
        area = self.workings.lookups.table(
            [
                ("Cell", TEXT),
                ("At" if axis is not bands else "Up to", GENERAL),
                ("Or as a 4-byte float", GENERAL),
            ],
            [*ends, *((cell.text, own[0], own[-1]) for cell, own in codes)],
        )
        cuts, others = (area.rows(0, len(ends)).columns(column) for column in (1, 2))
        below = f"SUMPRODUCT(({cuts}<{x})*({others}<>{x}))" if ends else f"0*{x}"
        formula = f"1+{below}" if axis is bands else f"MAX(1,{below})"
        for column in (1, 2) if axis.special else ():
            special = area.rows(len(ends), len(axis.special)).columns(column)
            formula = f"IFERROR({axis.n_values}+MATCH({x},{special},0),{formula})"
        formula = f"IF(ISTEXT({x}),{axis.missing + 1},{formula})"
        band = bands.locate(feature, value).cells.item()
        if not isinstance(axis, KnotAxis):
            return Place(step(name, formula, band + 1))
        cell, origin, width = (each[band].item() for each in axis.segments)
        at = step(name, formula, cell + 1)
        start, end = f"INDEX({cuts},{at})", f"INDEX({cuts},{at}+1)"
        share = f"IF({end}>{start},MEDIAN(0,1,({x}-{start})/({end}-{start})),0)"
        known = min((value.item() - origin) / width, 1) if width else 0
        return Place(
            at, step(f"{name}, share of the next", f"IF({at}<{len(ends)},{share},0)", known)
        )


def _comparable(cut: float) -> float:
    """A typed 2.35 must be above a cut at 2.3499999999999996, as it is in Python."""
    cut = min(max(cut, -1e300), 1e300)
    gap = float(f"{cut:.{TYPED_DIGITS}g}") - cut
    lowered = float(Context(COMPARED_DIGITS, ROUND_FLOOR).create_decimal(cut))
    return lowered if 0 < gap < 10.0**-COMPARED_DIGITS * abs(cut) else cut
