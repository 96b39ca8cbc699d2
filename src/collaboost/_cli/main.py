"""The `collaboost` command: its subcommands, and how they fail."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Callable
from typing import Annotated

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

import collaboost
from collaboost._cli import (
    demo,
    drift,
    edit,
    evaluate,
    export,
    predict,
    report,
    scorecard,
    sites,
    study,
    tables,
    train,
)
from collaboost._cli.option_groups import for_typer
from collaboost._cli.output import say


class _PlainFlags:
    """Typer would show `<bool>` beside a flag, as if it took a value."""

    def get_params(self, ctx: typer.Context) -> list[TyperOption]:
        options: list[TyperOption] = super().get_params(ctx)  # type: ignore[misc]
        for option in options:
            if getattr(option, "is_flag", False):
                option.metavar = ""
        return options


class _Command(_PlainFlags, TyperCommand):  # type: ignore[misc]
    pass


class _Group(_PlainFlags, TyperGroup):  # type: ignore[misc]
    pass


app = typer.Typer(
    cls=_Group,
    help="Readable models for tables: train, explain, and export them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)
COMMANDS: list[Callable[..., None]] = [
    demo.demo,
    train.train,
    predict.predict,
    evaluate.evaluate,
    tables.characteristics,
    tables.actual_vs_expected,
    tables.compare_models,
    tables.ratio_table,
    tables.proportional_hazards,
    report.nomogram,
    report.report,
    edit.edit,
    edit.refit,
    scorecard.scorecard,
    export.export,
    drift.drift,
    study.compare,
    study.reproduce,
]
for command in COMMANDS:
    app.command(cls=_Command)(for_typer(command))

sites_app = typer.Typer(
    cls=_Group,
    help="Train one model across sites that cannot share their rows.",
    no_args_is_help=True,
)
for command in sites.COMMANDS:
    sites_app.command(cls=_Command)(for_typer(command))
app.add_typer(sites_app, name="sites")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"collaboost {collaboost.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    say(f"Warning: {message}")


def _reason(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return "There is not enough memory."
    expected = isinstance(error, ValueError | TypeError | ImportError | OSError)
    return str(error) if expected else f"Unexpected {type(error).__name__}: {error}"


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:  # The process is ours. Imports and the exit make little garbage to find.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        warnings.simplefilter("default", collaboost.CollaboostWarning)
        try:
            app(arguments, prog_name="collaboost")
        except Exception as error:
            if os.environ.get("COLLABOOST_TRACEBACK"):
                raise
            say(f"Error: {_reason(error)}")
            sys.exit(1)
