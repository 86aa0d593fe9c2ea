"""Lets commands share options, by taking a dataclass of them as one parameter."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Annotated, Any, get_args

import typer


def option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a dataclass parameter as an option, and pass the instance on.

    A field is `Annotated[T, typer.Option(...)]`, or `Annotated[T, "its help"]` where the dataclass
    lives outside the command line.
    """
    parameters = inspect.signature(command).parameters
    groups = {name: p.annotation for name, p in parameters.items() if is_dataclass(p.annotation)}
    fields = {name: _options_of(group) for name, group in groups.items()}

    @functools.wraps(command)
    def flattened(**values: Any) -> None:
        for name, options in fields.items():
            chosen = {option.name: values.pop(option.name) for option in options}
            values[name] = parameters[name].annotation(**chosen)
        command(**values)

    flat = [
        option.replace(kind=option.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for option in fields.get(name, [parameter])
    ]
    flattened.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    flattened.__annotations__ = {option.name: option.annotation for option in flat}
    return flattened


def _options_of(group: Any) -> list[inspect.Parameter]:
    options = []
    for field in inspect.signature(group).parameters.values():
        kind, note = get_args(field.annotation)
        if isinstance(note, str):
            note = typer.Option(f"--{field.name.replace('_', '-')}", help=note)
        options.append(field.replace(annotation=Annotated[kind, note]))
    return options
