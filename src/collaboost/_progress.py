"""Progress on standard error: a bar on a terminal, and a line now and then elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from rich.console import Console

SECONDS_PER_LINE = 5.0
_is_notice_due = False

# Called with the work done and the work in all, which is 0 if unknown.
ProgressCallback: TypeAlias = Callable[[int, int], None]


@contextmanager
def progress(title: str, shown: object) -> Iterator[ProgressCallback]:
    if not shown:
        yield lambda done, total: None
        return
    from rich.console import Console

    console = Console(stderr=True)
    with (
        _bar(title, console) if console.is_terminal or console.is_jupyter else _lines(title)
    ) as report:
        yield report


def _figure(done: int, total: int) -> str:
    return f"{done:,}/{total:,}" if total else f"{done:,}"


@contextmanager
def _bar(title: str, console: "Console") -> Iterator[ProgressCallback]:
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    figure = TextColumn("{task.fields[figure]}")
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        figure,
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None, figure="")
        yield lambda done, total: bar.update(
            task, completed=done, total=total or None, figure=_figure(done, total)
        )


@contextmanager
def _lines(title: str) -> Iterator[ProgressCallback]:
    started = last_line = time.monotonic()
    state, unwritten = (0, 0), True

    def show() -> None:
        seconds = time.monotonic() - started
        print(f"{title}: {_figure(*state)} in {seconds:.1f} s", file=sys.stderr, flush=True)

    def report(done: int, total: int) -> None:
        nonlocal last_line, state, unwritten
        state, unwritten = (done, total), True
        if time.monotonic() - last_line > SECONDS_PER_LINE:
            last_line, unwritten = time.monotonic(), False
            show()

    yield report
    if unwritten:
        show()


@contextmanager
def compile_notice(shown: object) -> Iterator[None]:
    """Say why the first run is slow, if Numba starts to compile."""
    global _is_notice_due
    before, _is_notice_due = _is_notice_due, _is_notice_due or bool(shown)
    try:
        yield
    finally:
        _is_notice_due = before and _is_notice_due


def announce_compiling() -> None:
    global _is_notice_due
    if _is_notice_due:
        _is_notice_due = False
        print("Compiling for this processor; later runs reuse the result.", file=sys.stderr)
