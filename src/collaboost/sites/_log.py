"""A site's log of replies, in words for whoever answers for its data."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from textwrap import fill
from typing import TypedDict, cast

from collaboost._messages import counted
from collaboost.sites._messages import ColumnDescription, Description, Message, Runs

ABOUT = {
    "description": "The number of rows, the columns' names and types, rounded quantiles, the "
    "values and classes that enough rows share, and the mean and variance of a numeric target.",
    "runs": "How many rows fall in each of some bands or sets of levels, a column at a time.",
    "sums": "Sums over all rows of the model's errors, weighted by functions of those bands, and "
    "sums of those functions' products, rounded wherever they could single out too few rows.",
    "figures": "Figures of the model's quality over all rows, and any baseline of survival.",
    "refusal": "A refusal, with its reason.",
}
DEDUCIBLE = (
    "The coordinator can work out smaller counts from the sums, such as how many rows of a band "
    "have an outcome. That can be few, or all of them. Rows that plain differences of columns' "
    "sums would single out were averaged with others. Not every combination of sums is checked."
)


class Limits(TypedDict):
    min_cell_size: int
    min_rows: int
    max_requests: int


def _limits_text(limits: Limits) -> str:
    return (
        f"The limits are at least {limits['min_cell_size']:,} rows for a value or a count, "
        f"{limits['min_rows']:,} rows in all, three rows for each parameter of a request, and "
        f"at most {counted(limits['max_requests'], 'request')}."
    )


def _n_numbers(part: object) -> int:
    if isinstance(part, dict | list):
        return sum(map(_n_numbers, part.values() if isinstance(part, dict) else part))
    return isinstance(part, int | float) and not isinstance(part, bool)


def _named(items: Sequence[object], one: str, many: str) -> str:
    return f"the {one if len(items) == 1 else many} {', '.join(map(repr, items))}" * bool(items)


def _column_text(column: ColumnDescription) -> str:
    if "levels" in column:
        return _named(column["levels"], "level", "levels")
    values = sorted({*column.get("quantiles", ()), *column.get("common", ())})
    if not values or column["kind"] == "date":
        return counted(len(values), "rounded or shared date") * bool(values)
    if len(values) == 1:
        return f"the rounded or shared value {values[0]:g}"
    return f"{len(values):,} rounded or shared values from {values[0]:g} to {values[-1]:g}"


def summary_of(log: Sequence[Message], limits: Limits | None = None) -> str:
    """It ends with the limits that the log's introductions state, and then with `limits`."""
    stated = [*(cast(Limits | None, message.get("limits")) for message in log), limits]
    changes = groupby(map(_limits_text, filter(None, stated)))
    return "\n\n".join([_sent_text(log), *(text for text, _ in changes)])


def _sent_text(log: Sequence[Message]) -> str:
    if not log:
        return "Nothing has been sent."
    lines = [f"{counted(len(log), 'message')} left this site. None holds a row.", ""]
    for (kind, about), count in Counter((m["kind"], m["about"]) for m in log).items():
        size = max(_n_numbers(message) for message in log if message["kind"] == kind)
        numbers = counted(size, "number") if count == 1 else f"up to {counted(size, 'number')} each"
        text = f"{count} × {kind}, with {numbers if size else 'no numbers'}. {about}"
        lines.append(fill(text, 96, initial_indent="- ", subsequent_indent="  "))
    columns: dict[str, None] = {}
    for found in (cast(Description, m) for m in log if m["kind"] == "description"):
        for column in found["columns"]:
            said = _column_text(column) or "its name, but no value"
            columns[f"- {column['name']}: {said}"] = None
        if "classes" in found:
            classes = _named(found["classes"], "class", "classes")
            columns[f"- the target: {classes or 'no class'}"] = None
    lines += ["", "What was said of each column:", *columns] * bool(columns)
    runs = (each for m in log if m["kind"] == "runs" for each in cast(list[Runs], m["columns"]))
    if sizes := [size for each in runs for size in each["rows"]]:
        lines += ["", f"The smallest count that was sent is of {counted(min(sizes), 'row')}."]
    if sizes := [cast(int, message["parameters"]) for message in log if message["kind"] == "sums"]:
        most = counted(max(sizes), "parameter")
        lines.append(f"One message had sums for at most {most}. Together they can cover more.")
        lines.append(fill(DEDUCIBLE, 96))
    lines += [f"It refused: {message['reason']}" for message in log if message["kind"] == "refusal"]
    return "\n".join(lines)
