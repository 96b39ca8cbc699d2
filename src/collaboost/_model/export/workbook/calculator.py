"""The sheet that scores a typed row, with functions that Excel 2016 and LibreOffice share."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.calendar import column_of, with_calendar_values
from collaboost._losses.baseline import Baseline
from collaboost._losses.cox import CoxLoss
from collaboost._messages import printable
from collaboost._model.card.card import BASE, Card
from collaboost._model.core import ModelCore
from collaboost._model.edits.bases import base_row
from collaboost._model.export.workbook import inputs
from collaboost._model.export.workbook.sheet import (
    FOUR_DECIMALS,
    GENERAL,
    POINTS,
    RISK,
    TEXT,
    Area,
    Book,
    Formula,
    Styled,
    Value,
    decimals_for,
)
from collaboost._model.export.workbook.terms import TermFormulas
from collaboost._model.text.model_text import class_name, wording_of

NOTE = "Type over the typical values in the yellow cells. Leave one empty for a missing value."
FACTOR = f'"×"{FOUR_DECIMALS}'
FIRST_LINES = "(base)", "(intercept)", "(offset)"
Row = list[Value | Styled]


class LiveCard(NamedTuple):
    card: Card
    points: Area  # on the card's own sheet, for each line of its frame


class Calculator:
    """It scores by the model, by a card, or by both. A card must have the model's features."""

    def __init__(
        self, book: Book, model: ModelCore, live: LiveCard | None, shows_model: bool
    ) -> None:
        self.model, self.live, self.shows_model = model, live, shows_model
        self.card = live.card if live else None
        self.sheet = book.sheet("Calculator", "Score one row", [NOTE])
        self.workings = inputs.Workings(
            book.sheet("Workings", "The calculator's steps"),
            book.sheet("Lookups", "The tables that the calculator reads"),
        )
        self.workings.steps.table([("Step", TEXT), ("Value", GENERAL)], [], is_main=True)
        strata = self.card.strata if self.card else model.strata
        self.strata = next((i for i, f in enumerate(model.features) if f.name == strata), None)
        self.results: list[Row] = []
        # By heading and number format, what each term adds.
        self.parts: dict[tuple[str, str], dict[str, Formula]] = {}

    def write(self) -> None:
        sheet, top = self.sheet, self.sheet.row
        sheet.say("Inputs", "section")
        sheet.table(
            [("Column", TEXT), ("Value", GENERAL), ("Training had", TEXT), ("Check", TEXT)], []
        )
        self._read_features()
        if self.live is not None:
            self._score_card(*self.live)
        if self.shows_model:
            self._score_model()
        sheet.widths.update({1: 18, 3: 26, 4: 0, 6: 14})
        sheet.row, sheet.left = top, 5
        sheet.say("Result", "section")
        sheet.table([("Figure", TEXT), ("Value", GENERAL)], self.results)
        sheet.say("Each term's part", "section")
        names = dict.fromkeys(name for own in self.parts.values() for name in own)
        ordered = sorted(names, key=lambda name: name not in FIRST_LINES)
        rows = ([name, *(own.get(name) for own in self.parts.values())] for name in ordered)
        sheet.table([("Term", TEXT), *self.parts], rows)

    def _read_features(self) -> None:
        model, features = self.model, self.model.all_features
        terms = [*model.terms * self.shows_model, *(self.card.in_points.terms if self.card else ())]
        used = {index for term in terms for index in term.features}
        columns = {column_of(index, features) for index in used}
        columns |= set() if self.strata is None else {self.strata}
        typical = base_row(model, {})
        values = np.full((1, len(model.features)), np.nan)
        self.readings: dict[int, str] = {}
        for index in sorted(columns):
            feature, row = features[index], self.sheet.row
            values[0, index] = value = inputs.typeable(feature, typical[index].item())
            read = inputs.read_level if feature.kind == "categorical" else inputs.read_number
            reading = read(feature, f"{self.sheet.name}!$B${row + 1}", value, self.workings)
            if index == self.strata:
                reading = inputs.required(feature, reading)
            self._add_input(
                feature.name, inputs.typed_cell(feature, value), inputs.hint(feature), reading.check
            )
            self.readings[index] = reading.address
            if reading.choices is not None:
                offered = {"validate": "list", "source": f"={reading.choices}", "show_error": False}
                self.sheet.worksheet.data_validation(row, 1, row, 1, offered)
        self.values = values = with_calendar_values(values, features)
        for index in sorted(used - columns):
            date, value = self.readings[column_of(index, features)], values[0, index].item()
            self.readings[index] = inputs.read_part(features[index], date, value, self.workings)
        self.terms = TermFormulas(features, self.readings, values, self.workings)

    def _add_input(self, name: str, cell: Styled, hint: str, check: Formula) -> None:
        self.sheet.add([Styled(name, TEXT), cell, Styled(hint, TEXT), Styled(check, TEXT)])

    def _amount(self, name: str, value: float, hint: str, *, is_signed: bool = False) -> str:
        """The address of a further number that must be typed."""
        typed = f"{self.sheet.name}!$B${self.sheet.row + 1}"
        wanted = "" if is_signed else " of 0 or more"
        is_valid = f"ISNUMBER({typed})" if is_signed else f"AND(ISNUMBER({typed}),{typed}>=0)"
        check = Formula(f'IF({is_valid},"{inputs.OK}","Type a number{wanted}")', inputs.OK)
        self._add_input(name, Styled(value, GENERAL, "input"), hint, check)
        return self.workings.step(name, f"IF({is_valid},{typed},NA())", value)

    def _result(self, name: str, formula: str, value: float | str, number_format: str) -> None:
        cell = Styled(Formula(formula, value), number_format, "result")
        self.results.append([Styled(name, TEXT, "result"), cell])

    def _total(self, name: str, parts: dict[str, Formula]) -> tuple[str, dict[str, Formula]]:
        """The address of their sum, and each part as its address."""
        placed = {
            term: Formula(self.workings.step(f"{name}: {term}", *part), part.value)
            for term, part in parts.items()
        }
        total = sum(float(part.value) for part in parts.values())
        cells = _span([part.text for part in placed.values()])
        return self.workings.step(name, f"SUM({cells})", total), placed

    def _given_stratum(self, formula: str) -> str:
        """It is an error for a row that has no stratum, which Python refuses."""
        if self.strata is None:
            return formula
        missing = self.model.features[self.strata].missing_cell + 1
        return f"IF({self.readings[self.strata]}={missing},NA(),{formula})"

    def _score_card(self, card: Card, written: Area) -> None:
        model, names = card.in_points, card.model.term_names
        sources = defaultdict[str, dict[tuple[int, ...], str]](dict)
        for number, (index, line) in enumerate(card.lines, 1):
            cells = zip(*np.nonzero(line.cells))
            sources[names[index]] |= dict.fromkeys(cells, str(written.rows(number)))
        parts = {BASE: Formula(str(written.rows(0)), model.intercept.item())}
        for term, name in zip(model.terms, model.term_names):
            (parts[name],) = self.terms.outputs(term, f"Points of {name}", [""], sources[name])
        total, self.parts["Points", POINTS] = self._total("Points", parts)
        total = self._given_stratum(total)
        points = sum(float(part.value) for part in parts.values())
        risk = card.scale.risk_formula(total, repr, "EXP(MIN({},700))".format)
        self._result("Points", total, points, "0")
        event = card.scale.event_text(self.model)
        self._result(
            f"Risk of {event}, by the card", risk, card.scale.risk(np.array(points)).item(), RISK
        )

    def _score_model(self) -> None:
        model, loss = self.model, self.model._loss
        labels = list(map(str, loss.output_labels)) if len(model.intercept) > 1 else [""]
        wording = wording_of(model)
        by_term = {wording.intercept_name: [Formula(repr(v), v) for v in model.intercept.tolist()]}
        for term, name in zip(model.terms, model.term_names):
            by_term[name] = self.terms.outputs(term, name, labels, {})
        if model.uses_offset:
            offsets = (
                self._amount(f"Offset {each}".strip(), 0, "added to the score", is_signed=True)
                for each in labels
            )
            by_term["(offset)"] = [Formula(address, 0) for address in offsets]
        totals, scores = [], np.zeros((1, len(labels)))
        for output, label in enumerate(labels):
            parts = {name: own[output] for name, own in by_term.items()}
            scores[0, output] = sum(float(part.value) for part in parts.values())
            total, parts = self._total(f"Score {label}".strip(), parts)
            totals.append(total)
            heading = label or (
                f"Log-odds of {class_name(model, 1)}" if loss.labels else wording.effect_name
            )
            if loss.factor_name:
                parts = {n: Formula(f"EXP({at})", np.exp(v).item()) for n, (at, v) in parts.items()}
            self.parts[heading, FACTOR if loss.factor_name else decimals_for(scores[0])] = parts
        if loss.labels:
            self._classes(["0", *totals][-len(loss.labels) :], scores)
        elif isinstance(loss, CoxLoss):
            self._survival(loss, totals[0], scores)
        else:
            self._quantity(totals, scores)

    def _listed(self, totals: list[str], scores: Floats) -> str:
        """The scores again, as one range."""
        return _span([self.workings.step("Scores", *each) for each in zip(totals, scores[0])])

    def _classes(self, totals: list[str], scores: Floats) -> None:
        loss = self.model._loss
        chances = loss.probabilities(scores)[0].tolist()
        top = f"MAX({self._listed(totals[-scores.size :], scores)}{',0' * (scores.size == 1)})"
        odds = {
            printable(str(label)): Formula(f"EXP({total}-{top})", chance / max(chances))
            for label, total, chance in zip(loss.labels, totals, chances)
        }
        total, placed = self._total("Odds against the likeliest class", odds)
        for index, (own, chance) in enumerate(zip(placed.values(), chances)):
            name = f"Probability of {class_name(self.model, index)}"
            self._result(
                name + ", by the model" * bool(self.card), f"{own.text}/{total}", chance, RISK
            )

    def _quantity(self, totals: list[str], scores: Floats) -> None:
        model, target = self.model, self.model.info.get("target", "value")
        values, names = model._loss.predict(scores).ravel().tolist(), [f"Predicted {target}"]
        if len(totals) > 1:  # Quantiles are sorted, so that they never cross.
            cells = self._listed(totals, scores)
            totals = [f"SMALL({cells},{rank})" for rank in range(1, len(totals) + 1)]
            names = [f"{target} at {label}" for label in model._loss.output_labels]
        style = decimals_for(values, 5)
        amount = model.exposure and self._amount(model.exposure, 1, "the exposure")
        for name, total, value in zip(names, totals, values):
            mean = f"EXP({total})" if model.link == "log" else total
            if amount:
                self._result(f"{name} for one unit of {model.exposure}", mean, value, style)
            self._result(name, f"{mean}*{amount}" if amount else mean, value, style)

    def _survival(self, loss: CoxLoss, total: str, scores: Floats) -> None:
        ratio = np.exp(scores).item()
        usual = "a row in the base cells" if "bases" in self.model.info else "the average row"
        self._result(f"Hazard ratio against {usual}", f"EXP({total})", ratio, FOUR_DECIMALS)
        if not loss.baselines:  # An edit has cleared them.
            return
        baselines, stratum, own = list(loss.baselines.values()), "1", 0
        if self.model.strata is not None and (index := self.strata) is not None:
            levels = self.model.features[index].levels
            baselines = [*(loss.baselines[name] for name in levels), Baseline.mean(baselines)]
            stratum = self._given_stratum(f"MIN({self.readings[index]},{len(baselines)})")
            own = int(self.values[0, index])
        end = min(baseline.last_time for baseline in baselines)
        horizon = (self.card and self.card.scale.horizon) or float(f"{end / 2:.1g}")
        time = self._amount("Time", horizon, f"followed up to {end:,g}")
        self.workings.lookups.say("The baseline hazard, which rises in straight lines", "section")
        steps = self.workings.lookups.table(
            [(name, GENERAL) for name in ("Stratum", "From", "To", "Rise", "Span")],
            (
                (number, start, stop, rise, stop - start or 1)
                for number, each in enumerate(baselines, 1)
                for start, stop, rise in zip(
                    each.starts, each.times, np.diff(each.hazards, prepend=0)
                )
            ),
        )
        strata, starts, stops, rises, spans = map(steps.columns, range(5))
        stratum = self.workings.step("Stratum", stratum, own + 1)
        passed = f"({time}>={stops})+({time}>{starts})*({time}<{stops})*({time}-{starts})/{spans}"
        known = baselines[own].hazard_at(np.array([horizon])).item()
        hazard = self.workings.step(
            "Baseline hazard", f"SUMPRODUCT(({strata}={stratum})*{rises}*({passed}))", known
        )
        name = "Risk of the event by the typed time" + ", by the model" * bool(self.card)
        self._result(name, f"1-EXP(-{hazard}*EXP({total}))", -np.expm1(-known * ratio).item(), RISK)


def _span(addresses: list[str]) -> str:
    """The range of some neighbouring cells."""
    return f"{addresses[0]}:{addresses[-1].partition('!')[2]}"
