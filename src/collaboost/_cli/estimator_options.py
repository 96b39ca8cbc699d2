"""Every option of the estimators, on the command line."""

import inspect
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import collaboost
from collaboost._cli.options import Task, option, with_options
from collaboost._losses.regression import LOSS_NAMES
from collaboost._messages import quoted

if TYPE_CHECKING:
    from collaboost._estimators.base import AdditiveEstimator


class Method(StrEnum):
    auto = "auto"
    wclb = "wclb"
    sclb = "sclb"
    subbagged = "subbagged"
    gentle = "gentle"


LossName = StrEnum("LossName", LOSS_NAMES)  # type: ignore[misc]


class LinkName(StrEnum):
    identity = "identity"
    log = "log"
    auto = "auto"


class Exchange(StrEnum):
    peer_review = "peer_review"


class LossOn(StrEnum):
    subset = "subset"
    all = "all"


PAPER_CLASSES = {
    Method.wclb: "WCLBClassifier",
    Method.sclb: "SCLBClassifier",
    Method.subbagged: "SubbaggedGentleBoostClassifier",
    Method.gentle: "GentleBoostClassifier",
}
AUTO, PAPER = "The auto method", "The paper's methods"
FOR_REGRESSION = {"loss", "link", "exposure", "prediction_intervals"}
FLAGS = {"monotone": "increasing, --decreasing or --monotone"}


@dataclass
class EstimatorOptions:
    """The options that were given, by their names in Python."""

    method: Method
    given: dict[str, object]

    def task(self, asked: Task | None, is_survival: bool) -> Task | None:
        """None leaves it to the target's values."""
        if is_survival and asked == Task.classification:
            raise ValueError("--event is for a survival model, whose target is a time.")
        if is_survival or (asked is None and FOR_REGRESSION & self.given.keys()):
            return Task.regression
        return asked

    def make(
        self, is_regression: bool, seed: int, n_jobs: int | None, is_survival: bool = False
    ) -> "AdditiveEstimator":
        if "strata" in self.given and not is_survival:
            raise ValueError("--strata is for a survival model, and needs --event.")
        name = "CollaboostRegressor" if is_regression else "CollaboostClassifier"
        name = "CollaboostSurvival" if is_survival else name
        if self.method != Method.auto and is_regression:
            raise ValueError(f"--method {self.method} is for two classes. Regression needs auto.")
        kind: type[AdditiveEstimator] = getattr(collaboost, PAPER_CLASSES.get(self.method, name))
        accepted = inspect.signature(kind).parameters
        for key in self.given.keys() - accepted.keys():
            task = (
                " in regression"
                if is_regression
                else " in classification" * (key in FOR_REGRESSION)
            )
            task = " with --event" if is_survival else task
            flag = FLAGS.get(key, key.replace("_", "-"))
            raise ValueError(f"--{flag} does not apply to --method {self.method}{task}.")
        seeding = {"random_state": seed} if "random_state" in accepted else {}
        return kind(**self.given, **seeding, n_jobs=n_jobs)


def _word_or_number(flag: str, text: str, words: dict[str, object], kind: type) -> object:
    try:
        return words[text.lower()] if text.lower() in words else kind(text)
    except ValueError:
        raise ValueError(
            f"{flag} takes a number or {' or '.join(words)}, not {quoted(text)}."
        ) from None


def _class_weight(items: list[str]) -> str | dict[str, float]:
    if items == ["balanced"]:
        return "balanced"
    try:
        return {label: float(weight) for label, weight in (item.rsplit("=", 1) for item in items)}
    except ValueError:
        raise ValueError("--class-weight takes balanced, or LABEL=NUMBER.") from None


def _lists_by_column(flag: str, items: list[str]) -> dict[str, list[float | str]]:
    """What is no number stays text, since a cut may be a date."""

    def value_of(text: str) -> float | str:
        try:
            return float(text.replace("−", "-"))
        except ValueError:
            return text.strip()

    found: dict[str, list[float | str]] = {}
    for item in items:
        column, _, values = item.rpartition("=")
        if not column:
            raise ValueError(
                f'{flag} takes a column and values, as "age=25,40"; got {quoted(item)}.'
            )
        found.setdefault(column.strip(), []).extend(map(value_of, values.split(",")))
    return found


def _quantiles(items: list[str]) -> float | list[float]:
    try:
        shares = [float(text) for item in items for text in item.split(",")]
    except ValueError:
        raise ValueError("--quantile takes shares, as 0.5 or 0.1,0.5,0.9.") from None
    return shares if len(shares) > 1 else shares[0]


def _directions(rising: list[str], falling: list[str], items: list[str]) -> dict[str, int | str]:
    ways: dict[str, int | str] = {"1": 1, "-1": -1, "auto": "auto"}
    named: list[tuple[str, int | str]] = [(column, 1) for column in rising]
    named += [(column, -1) for column in falling]
    for item in items:
        column, _, way = item.rpartition("=")
        named.append((column, ways[way]) if column and way in ways else (item, "auto"))
    found = dict(named)
    for column in (column for column, way in named if found[column] != way):
        raise ValueError(f"Column {quoted(column)} cannot both rise and fall.")
    return found


def gather_estimator_options(
    *,
    method: Annotated[
        Method, option(None, "auto needs no tuning. The rest are the paper's.")
    ] = Method.auto,
    max_bins: Annotated[
        str | None,
        option(None, "Bins per column. The paper's methods also take none.", metavar="N"),
    ] = None,
    simplify: Annotated[
        bool | None,
        option(
            AUTO,
            "Default: a small model, in which every term has evidence.",
            "--simplify/--no-simplify",
        ),
    ] = None,
    slopes: Annotated[
        bool | None,
        option(AUTO, "Default: a term may slope. Or it has bands only.", "--slopes/--no-slopes"),
    ] = None,
    min_cell_size: Annotated[
        str | None,
        option(AUTO, "The fewest observations in a cell, or a share such as 0.05.", metavar="N"),
    ] = None,
    max_cells: Annotated[
        int | None, option(AUTO, "A limit on the model's size. 40 fit on a page.", metavar="N")
    ] = None,
    max_terms: Annotated[
        int | None, option(AUTO, "A limit on the number of terms.", metavar="N")
    ] = None,
    interactions: Annotated[
        str | None,
        option(AUTO, "How many pair terms: auto (the default), or 0 and up.", metavar="N"),
    ] = None,
    pair: Annotated[
        list[str] | None, option(AUTO, "A pair term to fit. Repeatable.", metavar='"A & B"')
    ] = None,
    increasing: Annotated[
        list[str] | None, option(AUTO, "Its curve may only rise. Repeatable.", metavar="COLUMN")
    ] = None,
    decreasing: Annotated[
        list[str] | None, option(AUTO, "Its curve may only fall. Repeatable.", metavar="COLUMN")
    ] = None,
    monotone: Annotated[
        list[str] | None,
        option(
            AUTO,
            "Its curve runs one way: 1, -1, or by default auto. Repeatable.",
            metavar="COLUMN[=WAY]",
        ),
    ] = None,
    special_values: Annotated[
        list[str] | None,
        option(AUTO, "Codes with cells of their own. Repeatable.", metavar="COLUMN=-9,-1"),
    ] = None,
    cuts: Annotated[
        list[str] | None,
        option(AUTO, "Cut a column only here. Repeatable.", metavar="COLUMN=25,40"),
    ] = None,
    level_groups: Annotated[
        list[str] | None,
        option(AUTO, "These levels are one cell. Repeatable.", metavar="COLUMN=N,NE"),
    ] = None,
    missing_as: Annotated[
        list[str] | None,
        option(AUTO, "Missing values join this value's cell. Repeatable.", metavar="COLUMN=VALUE"),
    ] = None,
    calendar: Annotated[
        bool | None,
        option(
            AUTO,
            "Default: a date also offers its weekday, time of year and hour.",
            "--calendar/--no-calendar",
        ),
    ] = None,
    class_weight: Annotated[
        list[str] | None,
        option(AUTO, "balanced, or one label's weight. Repeatable.", metavar="LABEL=N"),
    ] = None,
    exchange: Annotated[Exchange | None, option(AUTO, "Trade rows between --subsets.")] = None,
    loss: Annotated[LossName | None, option(AUTO, "For regression. Default: squared.")] = None,
    link: Annotated[
        LinkName | None,
        option(AUTO, "Under log, terms are factors. Default: the loss's usual one."),
    ] = None,
    power: Annotated[
        float | None, option(AUTO, "For --loss tweedie. Default: 1.5.", metavar="P")
    ] = None,
    quantile: Annotated[
        list[str] | None,
        option(AUTO, "For --loss quantile. Default: 0.5. Repeatable.", metavar="SHARE[,SHARE]"),
    ] = None,
    exposure: Annotated[
        str | None, option(AUTO, "The target is a total over this much.", metavar="COLUMN")
    ] = None,
    strata: Annotated[
        str | None, option(AUTO, "For survival: a baseline for each value.", metavar="COLUMN")
    ] = None,
    prediction_intervals: Annotated[
        bool, option(AUTO, "Prepare for predict --coverage.", "--prediction-intervals")
    ] = False,
    confidence_intervals: Annotated[
        bool, option(AUTO, "Give each effect a confidence interval.", "--confidence-intervals")
    ] = False,
    learning_rate: Annotated[
        str | None, option(AUTO, "The share of each step taken. Default: auto.", metavar="RATE")
    ] = None,
    max_rounds: Annotated[
        int | None, option(AUTO, "Stop here even if the loss still falls.", metavar="N")
    ] = None,
    n_rounds: Annotated[int | None, option(PAPER, "T. Default: 100.", metavar="N")] = None,
    n_members: Annotated[int | None, option(PAPER, "S. Default: 16.", metavar="N")] = None,
    subsample: Annotated[float | None, option(PAPER, "η. Default: 0.5.", metavar="SHARE")] = None,
    collaboration_rate: Annotated[
        float | None, option(PAPER, "W-CLB's p_c. Default: 0.1.", metavar="RATE")
    ] = None,
    n_exchanges: Annotated[int | None, option(PAPER, "n_exc. Default: 1.", metavar="N")] = None,
    max_drift: Annotated[
        str | None, option(PAPER, "W-CLB's guard, or none. Default: 0.1.", metavar="SHARE")
    ] = None,
    loss_on: Annotated[LossOn | None, option(PAPER, "Where S-CLB judges a swap.")] = None,
) -> EstimatorOptions:
    for flag, value, owner in ("power", power, "tweedie"), ("quantile", quantile, "quantile"):
        if value is not None and loss != owner:
            raise ValueError(f"--{flag} needs --loss {owner}.")
    plain = {
        "loss": loss and loss.value,
        "link": link and link.value,
        "power": power,
        "prediction_intervals": prediction_intervals or None,
        "confidence_intervals": confidence_intervals or None,
        "exposure": exposure,
        "strata": strata,
        "quantile": quantile and _quantiles(quantile),
        "exchange": exchange and exchange.value,
        "simplify": simplify,
        "slopes": slopes,
        "calendar": calendar,
        "special_values": special_values and _lists_by_column("--special-values", special_values),
        "cuts": cuts and _lists_by_column("--cuts", cuts),
        "level_groups": level_groups,
        "missing_as": missing_as,
        "max_cells": max_cells,
        "max_terms": max_terms,
        "max_rounds": max_rounds,
        "n_rounds": n_rounds,
        "n_members": n_members,
        "subsample": subsample,
        "collaboration_rate": collaboration_rate,
        "n_exchanges": n_exchanges,
        "loss_on": loss_on and loss_on.value,
        "class_weight": _class_weight(class_weight) if class_weight else None,
    }
    given: dict[str, object] = {name: value for name, value in plain.items() if value is not None}
    spelled: list[tuple[str, str | None, dict[str, object], type]] = [
        ("max_bins", max_bins, {"auto": "auto", "none": None}, int),
        ("interactions", interactions, {"auto": "auto"}, int),
        ("learning_rate", learning_rate, {"auto": "auto"}, float),
        ("min_cell_size", min_cell_size, {"auto": "auto"}, float),
        ("max_drift", max_drift, {"none": None}, float),
    ]
    for name, text, words, kind in spelled:
        if text is not None:
            given[name] = _word_or_number(f"--{name.replace('_', '-')}", text, words, kind)
    if pair and interactions is not None:
        raise ValueError("Give --pair or --interactions, not both.")
    if pair:
        given["interactions"] = pair
    if increasing or decreasing or monotone:
        given["monotone"] = _directions(increasing or [], decreasing or [], monotone or [])
    return EstimatorOptions(method, given)


takes_estimator = with_options("choice", gather_estimator_options)
