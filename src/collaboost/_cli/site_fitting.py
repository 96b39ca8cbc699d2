"""From the sites' introductions to one estimator, and to what its model remembers."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TypeAlias, cast

import collaboost
from collaboost._cli.estimator_options import EstimatorOptions
from collaboost._cli.fitting import resolve_columns, resolve_labels, with_roles
from collaboost._cli.options import Task
from collaboost._cli.output import say
from collaboost._cli.site_data import Introduction
from collaboost._cli.site_options import CoordinatorOptions
from collaboost._cli.training_data import Roles
from collaboost._estimators.default_base import DefaultEstimator
from collaboost._messages import quoted
from collaboost._model.diagnostics import ModelInfo, ReadingNotes
from collaboost._model.model import AdditiveModel
from collaboost._progress import compile_notice
from collaboost.io._numbers import SCALED
from collaboost.io._options import DateOrder
from collaboost.sites._agreement import SITE_COLUMN
from collaboost.sites._fit import check_options, fit_through
from collaboost.sites._holder import INTRODUCE
from collaboost.sites._journal import Ask, Journal
from collaboost.sites._messages import Message

Introductions: TypeAlias = Mapping[str, Introduction]
FLAGS = {
    "missing": "--missing",
    "not_missing": "--not-missing",
    "latest_years": "--latest-year",
    "serial_dates": "--serial-dates",
}


@dataclass
class Agreement:
    estimator: DefaultEstimator
    roles: Roles
    notes: ModelInfo

    def fitted_model(self) -> AdditiveModel:
        return with_roles(self.estimator, self.roles, self.notes)


def check_choice(choice: EstimatorOptions, coordinator: CoordinatorOptions) -> None:
    """What can be refused before the sites have said what their target is."""
    is_survival = "strata" in choice.given
    is_regression = choice.task(coordinator.task, is_survival) == Task.regression
    check_options(choice.make(is_regression, coordinator.seed, None, is_survival))


def agree(
    sites: Introductions, choice: EstimatorOptions, coordinator: CoordinatorOptions
) -> Agreement:
    sites = dict(sorted(sites.items()))
    for name, site in sites.items():
        if site.get("version") != collaboost.__version__:
            raise ValueError(
                f"Site {quoted(name)} runs collaboost {site.get('version')}, and this is "
                f"{collaboost.__version__}. All need the same version."
            )
    roles = _common_roles(sites)
    task = choice.task(coordinator.task, bool(roles.event)) or _judged_task(sites, roles.target)
    estimator = choice.make(task == Task.regression, coordinator.seed, None, bool(roles.event))
    check_options(estimator, coordinator.site_intercepts)
    assert isinstance(estimator, DefaultEstimator)
    columns = list(dict.fromkeys(column for site in sites.values() for column in site["columns"]))
    labels = sorted({label for site in sites.values() for label in site["labels"]}, key=str)
    notes = _common_reading(sites)
    labels = labels if task == Task.classification else []
    columns += [SITE_COLUMN] * ("strata" in choice.given)
    resolve_columns(estimator, columns, fold_case := notes.get("folds_case", False))
    resolve_labels(estimator, labels, coordinator.positive, fold_case)
    return Agreement(estimator, roles, cast(ModelInfo, notes))


def fit_by_asking(
    ask: Ask,
    names: list[str],
    journal_folder: Path,
    choice: EstimatorOptions,
    coordinator: CoordinatorOptions,
) -> AdditiveModel:
    # These are asked for every time, since they show whether the journal's replies still hold.
    sites = cast(dict[str, Introduction], dict(ask(dict.fromkeys(names, INTRODUCE))))
    agreed = agree(sites, choice, coordinator)
    journal = Journal(journal_folder, ask, {n: site["fingerprint"] for n, site in sites.items()})
    round_trips = count(1)

    def send(requests: dict[str, Message]) -> dict[str, Message]:
        say(f"Round trip {next(round_trips)}.")
        return journal.send(requests)

    with compile_notice(True):
        fit_through(agreed.estimator, names, send, site_intercepts=coordinator.site_intercepts)
    return agreed.fitted_model()


def _disagreement(phrases: Mapping[str, str]) -> str:
    """Each phrase with the sites of which it is true, or nothing if one is true of all."""
    sites_by_phrase: dict[str, list[str]] = {}
    for name, phrase in phrases.items():
        sites_by_phrase.setdefault(phrase, []).append(quoted(name))
    sides = [f"{phrase} at {', '.join(names)}" for phrase, names in sites_by_phrase.items()]
    return ", and ".join(sides) if len(sides) > 1 else ""


def _common_roles(sites: Introductions) -> Roles:
    for role in "target", "event", "entry":
        columns = {name: site["roles"].get(role) for name, site in sites.items()}
        phrases = {name: quoted(c) if c else "not given" for name, c in columns.items()}
        if differs := _disagreement(phrases):
            raise ValueError(f"--{role} is {differs}. All sites must name the same column.")
    return Roles(**next(iter(sites.values()))["roles"])


def _judged_task(sites: Introductions, target: str) -> Task:
    tasks = {
        name: Task.regression if site["is_regression"] else Task.classification
        for name, site in sites.items()
    }
    if differs := _disagreement(tasks):
        raise ValueError(f"Target {quoted(target)} looks like {differs}. Say which with --task.")
    return next(iter(tasks.values()))


def _common_reading(sites: Introductions) -> ReadingNotes:
    """The model remembers a way of reading only if it suits the files of all sites."""
    readings = [site["reading"] for site in sites.values()]
    marks = {each.get("decimal") for each in readings}
    notes = ReadingNotes(
        units=_common_units(sites),
        date_orders=_common_date_orders(sites),
        decimal=readings[0].get("decimal") if len(marks) == 1 else None,
        had_decimal_commas="comma" in marks or any(r.get("had_decimal_commas") for r in readings),
        folds_case=all(each.get("folds_case") for each in readings),
        respelled=sorted({column for each in readings for column in each.get("respelled", ())}),
    )
    found = dict(notes) | {key: _common_items(sites, key) for key in FLAGS}
    return cast(ReadingNotes, {key: value for key, value in found.items() if value})


def _common_units(sites: Introductions) -> dict[str, str]:
    found = {}
    for column in dict.fromkeys(column for site in sites.values() for column in site["units"]):
        units = {n: site["units"][column] for n, site in sites.items() if column in site["units"]}
        phrases = {
            name: "plain numbers" if unit in ("", SCALED) else quoted(unit)
            for name, unit in units.items()
        }
        if differs := _disagreement(phrases):
            raise ValueError(
                f"Column {quoted(column)} is in {differs}. Write it alike in all the files, or "
                "--ignore it."
            )
        if unit := max(units.values()):
            found[column] = unit
    return found


def _common_date_orders(sites: Introductions) -> dict[str, DateOrder]:
    by_site = {name: site["reading"].get("date_orders", {}) for name, site in sites.items()}
    found = {}
    for column in dict.fromkeys(column for orders in by_site.values() for column in orders):
        orders = {name: own[column] for name, own in by_site.items() if column in own}
        if differs := _disagreement(orders):
            say(
                f"Warning: column {quoted(column)} is read {differs}. Check that each is right. "
                "The model remembers neither."
            )
        else:
            found[column] = next(iter(orders.values()))
    return found


def _common_items(sites: Introductions, key: str) -> list[str]:
    """Those values of a repeatable option that were given wherever they apply."""
    given = {name: cast(list[str], site["reading"].get(key, [])) for name, site in sites.items()}
    found = []
    for item in dict.fromkeys(item for items in given.values() for item in items):
        column = item.rpartition("=")[0]
        phrases = {
            name: "given" if item in given[name] else "not given"
            for name, site in sites.items()
            if column in ("", *site["columns"], *site["roles"].values())
        }
        if differs := _disagreement(phrases):
            say(
                f"Warning: {FLAGS[key]} {quoted(item)} is {differs}. Check that each is right. "
                "The model does not remember it."
            )
        else:
            found.append(item)
    return found
