"""A holder's file as a site, and what the site tells the coordinator of how it was read."""

import hmac
import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from secrets import token_bytes
from typing import TypedDict, cast

import collaboost
from collaboost._cli.output import say
from collaboost._cli.site_options import HolderOptions
from collaboost._cli.summary import describe_target
from collaboost._cli.training_data import (
    Columns,
    Roles,
    TrainingData,
    as_labels,
    read_training_data,
)
from collaboost._losses.base import Label
from collaboost._messages import quoted, rows_numbered
from collaboost._model.diagnostics import ReadingNotes
from collaboost.io._missing import readable
from collaboost.io._options import ReadOptions
from collaboost.io._source import open_source
from collaboost.sites._holder import ABOUT_INTRODUCTION
from collaboost.sites._log import Limits
from collaboost.sites._messages import Message
from collaboost.sites._site import Site, limits_of

LIMIT_NAMES = "min_cell_size", "min_rows", "max_requests"


class Introduction(TypedDict):
    """A site's first message."""

    kind: str
    about: str
    version: str
    roles: dict[str, str]
    columns: list[str]
    is_regression: bool
    labels: list[Label]
    units: dict[str, str]  # of each column of numbers, and empty for plain ones
    reading: ReadingNotes
    limits: Limits
    fingerprint: str


class _FileSite(Site):
    """It tells its holder of a faulty row by the row's number in the file."""

    def __init__(self, rows: TrainingData, **limits: int) -> None:
        # Whole numbers serve either task, which the coordinator has yet to choose.
        super().__init__(rows.X, as_labels(rows.y), **limits)
        self._row_numbers = rows.row_numbers

    def answer(self, request: Message) -> Message:
        with rows_numbered(self._row_numbers):
            return super().answer(request)


@dataclass
class SiteData:
    rows: TrainingData
    site: Site
    introduction: Introduction


def read_site(
    path: str,
    holder: HolderOptions,
    reading: ReadOptions,
    secret: bytes,
    task: str | None = None,
    elsewhere: Collection[str] = (),
) -> SiteData:
    """Without the `secret`, the fingerprint cannot confirm a guess at the rows."""
    roles = Roles(holder.target, event=holder.event, entry=holder.entry)
    task = "regression" if holder.event else task
    columns = Columns(roles, holder.ignore or (), holder.categorical or (), task)
    rows = read_training_data(path, reading, columns, elsewhere)
    describe_target(rows)
    limits = {key: value for key in LIMIT_NAMES if (value := getattr(holder, key))}
    site = _FileSite(rows, **limits)
    introduction = _introduction(rows, site)
    # A holder may allow more requests in the middle of a fit, so that limit is left out.
    content = [{**introduction, "limits": [site.min_cell_size, site.min_rows]}, rows.y.tolist()]
    content += [str(rows.X.dtypes), rows.X.write_csv()]
    introduction["fingerprint"] = hmac.new(
        secret, json.dumps(content).encode(), "sha256"
    ).hexdigest()
    return SiteData(rows, site, introduction)


def _introduction(rows: TrainingData, site: Site) -> Introduction:
    def is_enough(n_rows: int) -> bool:
        return n_rows >= site.min_cell_size and len(rows.y) >= site.min_rows

    notes = cast(ReadingNotes, dict(rows.reading_notes))
    units = notes.pop("units", {})
    filled = [column for column in rows.X if is_enough(column.count())]
    numeric = [column.name for column in filled if column.dtype.is_numeric()]
    numeric += [rows.roles.target] * rows.is_regression
    notes["missing"] = _usual_codes("--missing", notes.get("missing", []))
    notes["not_missing"] = _usual_codes("--not-missing", notes.get("not_missing", []))
    classes = Counter(() if rows.is_regression else rows.y.tolist())
    return Introduction(
        kind="introduction",
        about=ABOUT_INTRODUCTION,
        version=collaboost.__version__,
        roles=rows.roles.named(),
        columns=rows.X.columns,
        is_regression=rows.is_regression,
        labels=sorted(label for label, count in classes.items() if is_enough(count)),
        units={name: units.get(name, "") for name in numeric},
        reading=notes,
        limits=limits_of(site),
        fingerprint="",
    )


def _usual_codes(flag: str, items: list[str]) -> list[str]:
    """Any other is the text of a cell, and even its digest can confirm a guess."""
    usual = [item for item in items if readable([item.rpartition("=")[2]])]
    if usual != items:
        say(
            f"Warning: only the usual codes of {flag} leave a site. The model will not remember "
            "the others, so give them again when you score."
        )
    return usual


def read_sites(
    paths: Mapping[str, str], holder: HolderOptions, reading: ReadOptions, task: str | None
) -> dict[str, SiteData]:
    """One set of options serves all files, so it may name a column that only some have."""
    columns: dict[str, None] = {}
    for name, path in paths.items():
        with _naming(name), open_source(path, reading, [holder.target], lambda _: None) as source:
            columns |= dict.fromkeys(source.names)
    found = {}
    for name, path in paths.items():
        say(f"Reading {path} for site {quoted(name)}.")
        with _naming(name):
            found[name] = read_site(path, holder, reading, token_bytes(), task, columns)
    return found


@contextmanager
def _naming(site: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Site {quoted(site)}: {error}") from error
