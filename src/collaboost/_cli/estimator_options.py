"""Every option of the estimators, on the command line."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Literal, cast

import collaboost
from collaboost._cli.option_groups import Flag, Group, flag_of, group_of_flags
from collaboost._cli.options import Task, Texts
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
            flag = "--increasing, --decreasing or --monotone" if key == "monotone" else flag_of(key)
            raise ValueError(f"{flag} does not apply to --method {self.method}{task}.")
        seeding = {"random_state": seed} if "random_state" in accepted else {}
        return kind(**self.given, **seeding, n_jobs=n_jobs)


def _number(kind: type, *words: str) -> Callable[[str, str], object]:
    def read(flag: str, text: str) -> object:
        if (word := text.lower()) in words:
            return None if word == "none" else word
        try:
            return kind(text)
        except ValueError:
            raise ValueError(
                f"{flag} takes a number or {' or '.join(words)}, not {quoted(text)}."
            ) from None

    return read


def cell_size(flag: str, text: str) -> float | Literal["auto"]:
    size = cast(float | Literal["auto"], _number(float, "auto")(flag, text.removesuffix("%")))
    if size == "auto" or not text.endswith("%"):
        return size
    if not 0 < size <= 50:
        raise ValueError(f"{flag} takes a share above 0 and up to 50%, not {quoted(text)}.")
    return size / 100


def _class_weight(flag: str, items: list[str]) -> str | dict[str, float]:
    if items == ["balanced"]:
        return "balanced"
    try:
        return {label: float(weight) for label, weight in (item.rsplit("=", 1) for item in items)}
    except ValueError:
        raise ValueError(f"{flag} takes balanced, or LABEL=NUMBER.") from None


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


def _quantiles(flag: str, items: list[str]) -> float | list[float]:
    try:
        shares = [float(text) for item in items for text in item.split(",")]
    except ValueError:
        raise ValueError(f"{flag} takes shares, as 0.5 or 0.1,0.5,0.9.") from None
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


FLAGS = {
    "method": Flag(
        None, Method, "auto needs no tuning. The rest are the paper's.", default=Method.auto
    ),
    "max_bins": Flag(
        None,
        str,
        "Bins per column. The paper's methods also take none.",
        "N",
        _number(int, "auto", "none"),
    ),
    "simplify": Flag(AUTO, bool, "Default: a small model, in which every term has evidence."),
    "slopes": Flag(AUTO, bool, "Default: a term may slope. Or it has bands only."),
    "min_cell_size": Flag(
        AUTO,
        str,
        "The fewest observations in a cell, or a share such as 0.05 or 5%.",
        "N",
        cell_size,
    ),
    "max_cells": Flag(AUTO, int, "A limit on the model's size. 40 fit on a page.", "N"),
    "max_terms": Flag(AUTO, int, "A limit on the number of terms.", "N"),
    "interactions": Flag(
        AUTO,
        str,
        "How many pair terms: auto (the default), or 0 and up.",
        "N",
        _number(int, "auto"),
    ),
    "required_columns": Flag(
        AUTO, Texts, "It keeps a term, and its levels, whatever its evidence. Repeatable.", "COLUMN"
    ),
    "pair": Flag(AUTO, Texts, "A pair term to fit. Repeatable.", '"A & B"'),
    "increasing": Flag(AUTO, Texts, "Its curve may only rise. Repeatable.", "COLUMN"),
    "decreasing": Flag(AUTO, Texts, "Its curve may only fall. Repeatable.", "COLUMN"),
    "monotone": Flag(
        AUTO,
        Texts,
        "Its curve runs one way: 1, -1, or by default auto. Repeatable.",
        "COLUMN[=WAY]",
    ),
    "special_values": Flag(
        AUTO, Texts, "Codes with cells of their own. Repeatable.", "COLUMN=-9,-1", _lists_by_column
    ),
    "cuts": Flag(
        AUTO, Texts, "Cut a column only here. Repeatable.", "COLUMN=25,40", _lists_by_column
    ),
    "level_groups": Flag(
        AUTO, Texts, "Levels that are one cell. Quote one with a comma. Repeatable.", "COLUMN=N,NE"
    ),
    "missing_as": Flag(
        AUTO, Texts, "Missing values join this value's cell. Repeatable.", "COLUMN=VALUE"
    ),
    "calendar": Flag(AUTO, bool, "Default: a date also offers its weekday, time of year and hour."),
    "class_weight": Flag(
        AUTO, Texts, "balanced, or one label's weight. Repeatable.", "LABEL=N", _class_weight
    ),
    "exchange": Flag(AUTO, Exchange, "Trade rows between --subsets."),
    "loss": Flag(AUTO, LossName, "For regression. Default: squared."),
    "link": Flag(AUTO, LinkName, "Under log, terms are factors. Default: the loss's usual one."),
    "power": Flag(AUTO, float, "For --loss tweedie. Default: 1.5.", "P"),
    "quantile": Flag(
        AUTO, Texts, "For --loss quantile. Default: 0.5. Repeatable.", "SHARE[,SHARE]", _quantiles
    ),
    "exposure": Flag(AUTO, str, "The target is a total over this much.", "COLUMN"),
    "strata": Flag(AUTO, str, "For survival: a baseline for each value.", "COLUMN"),
    "prediction_intervals": Flag(AUTO, bool, "Prepare for predict --coverage.", default=False),
    "confidence_intervals": Flag(
        AUTO, bool, "Give each effect a confidence interval.", default=False
    ),
    "learning_rate": Flag(
        AUTO, str, "The share of each step taken. Default: auto.", "RATE", _number(float, "auto")
    ),
    "max_rounds": Flag(AUTO, int, "Stop here even if the loss still falls.", "N"),
    "n_rounds": Flag(PAPER, int, "T. Default: 100.", "N"),
    "n_members": Flag(PAPER, int, "S. Default: 16.", "N"),
    "subsample": Flag(PAPER, float, "η. Default: 0.5.", "SHARE"),
    "collaboration_rate": Flag(PAPER, float, "W-CLB's p_c. Default: 0.1.", "RATE"),
    "n_exchanges": Flag(PAPER, int, "n_exc. Default: 1.", "N"),
    "max_drift": Flag(
        PAPER, str, "W-CLB's guard, or none. Default: 0.1.", "SHARE", _number(float, "none")
    ),
    "loss_on": Flag(PAPER, LossOn, "Where S-CLB judges a swap."),
}


def _gather(**given: object) -> EstimatorOptions:
    for name, loss in ("power", "tweedie"), ("quantile", "quantile"):
        if name in given and given.get("loss") != loss:
            raise ValueError(f"--{name} needs --loss {loss}.")
    if "pair" in given:
        if "interactions" in given:
            raise ValueError("Give --pair or --interactions, not both.")
        given["interactions"] = given.pop("pair")
    ways = [cast(Texts, given.pop(name, [])) for name in ("increasing", "decreasing", "monotone")]
    if any(ways):
        given["monotone"] = _directions(*ways)
    return EstimatorOptions(Method(str(given.pop("method", Method.auto))), given)


def estimator_group(without: Collection[str] = ()) -> Group:
    return group_of_flags({name: FLAGS[name] for name in FLAGS if name not in without}, _gather)
