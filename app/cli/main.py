"""The command tree, and the one place where errors become messages."""

import atexit
import gc
import logging
import sys
from typing import Annotated, Any

import typer

from upriver.app.cli.demo import demo
from upriver.app.cli.evaluate import EVALUATE_HELP, evaluate
from upriver.app.cli.graph import GRAPH_HELP, graph
from upriver.app.cli.incidents import incident_commands
from upriver.app.cli.messages import FlagFormatter, with_flags
from upriver.app.cli.models import model_commands
from upriver.app.cli.predict import PREDICT_HELP, predict
from upriver.app.cli.push import push
from upriver.app.cli.registry import registry_commands
from upriver.app.cli.reproduce import reproduce_commands
from upriver.app.cli.serve import serve
from upriver.app.cli.train import train_commands
from upriver.models.errors import UpriverError, missing_extra

cli = typer.Typer(
    help="Where will it spread, what happens next, and where did it start? Train graph networks, "
    "and serve them.\n\nTo see it work, run `upriver demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
cli.command()(demo)
cli.command(cls=GRAPH_HELP)(graph)
cli.command(cls=PREDICT_HELP)(predict)
cli.command(cls=EVALUATE_HELP)(evaluate)
cli.command()(push)
cli.command()(serve)
cli.add_typer(train_commands, name="train")
cli.add_typer(model_commands, name="models")
cli.add_typer(incident_commands, name="incidents")
cli.add_typer(registry_commands, name="registry")
cli.add_typer(reproduce_commands, name="reproduce")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version  # slow to import

        typer.echo(f"upriver {version('upriver')}")
        raise typer.Exit


_VERSION = typer.Option("--version", callback=_print_version, help="Show the version and exit.")


@cli.callback()
def _before_any_command(version: Annotated[bool, _VERSION] = False) -> None:
    pass


def main() -> None:
    atexit.register(gc.freeze)  # Python's last collections would take up to a second after torch
    notices = logging.getLogger("upriver")
    command = typer.main.get_command(cli)
    flags = _flags_of(command)
    handler = logging.StreamHandler()
    handler.setFormatter(FlagFormatter(flags))
    notices.addHandler(handler)
    notices.setLevel(logging.INFO)
    try:
        command()
    except (UpriverError, OSError) as error:
        sys.exit(f"Error: {with_flags(str(error), flags)}")
    except ModuleNotFoundError as error:
        if (advice := missing_extra(error)) is None:
            raise
        sys.exit(f"Error: this {advice}")


def _flags_of(command: Any) -> set[str]:
    """Those of a command, and of every command below it."""
    own = {flag for parameter in command.params for flag in parameter.opts}
    return own.union(*map(_flags_of, getattr(command, "commands", {}).values()))
