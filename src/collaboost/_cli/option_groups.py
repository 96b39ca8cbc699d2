"""Declaring options, and groups of them that reach a command as one argument."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from enum import StrEnum
from functools import wraps
from typing import Annotated, NamedTuple, get_args

import typer


def option(
    panel: str | None,
    text: str,
    *names: str,
    metavar: str | None = None,
    min: int | None = None,
    max: int | None = None,
) -> object:
    return typer.Option(*names, help=text, rich_help_panel=panel, metavar=metavar, min=min, max=max)


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


class Flag(NamedTuple):
    """An option in a table of them, where it stands under its name in Python."""

    panel: str | None
    kind: type
    text: str
    metavar: str | None = None
    read: Callable[..., object] | None = None  # from the flag and what was typed, Python's value
    default: object = None
    min: int | None = None

    def parameter(self, name: str) -> inspect.Parameter:
        has_opposite = self.kind is bool and self.default is None
        spelling = flag_of(name) + f"/{flag_of(f'no_{name}')}" * has_opposite
        declared = option(self.panel, self.text, spelling, metavar=self.metavar, min=self.min)
        return inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=self.default,
            annotation=Annotated[self.kind | None, declared],
        )

    def value_of(self, name: str, typed: object) -> object:
        plain = typed.value if isinstance(typed, StrEnum) else typed
        return self.read(flag_of(name), plain) if self.read else plain


class Group(NamedTuple):
    """Some options, and what makes one value of theirs, which it takes by keyword."""

    parameters: list[inspect.Parameter]
    gather: Callable[..., object]


def group_of_flags(flags: Mapping[str, Flag], gather: Callable[..., object]) -> Group:
    """`gather` gets only those that were given, so that Python's own defaults hold."""

    def gather_given(**typed: object) -> object:
        given = (name for name in typed if typed[name] is not flags[name].default)
        return gather(**{name: flags[name].value_of(name, typed[name]) for name in given})

    return Group([flag.parameter(name) for name, flag in flags.items()], gather_given)


def _group_in(annotation: type) -> Group | None:
    if is_dataclass(annotation):
        return Group(list(inspect.signature(annotation).parameters.values()), annotation)
    return next((each for each in get_args(annotation) if isinstance(each, Group)), None)


def for_typer(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with a group's options in place of each parameter that stands for one.

    Such a parameter is annotated with a `Group`, or with a dataclass whose fields are options.
    """
    parameters, groups = [], {}
    for name, own in inspect.signature(command).parameters.items():
        if group := _group_in(own.annotation):
            groups[name] = group
        parameters += group.parameters if group else [own]

    @wraps(command)
    def run(**given: object) -> None:
        for name, group in groups.items():
            given[name] = group.gather(**{p.name: given.pop(p.name) for p in group.parameters})
        command(**given)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
