"""The command tree, and the one place where errors become messages."""

import logging
import sys

import typer

from upriver.models.errors import UpriverError

cli = typer.Typer(
    help="Where will it spread, and where did it start? Train graph networks and serve them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main() -> None:
    notices = logging.getLogger("upriver")
    notices.addHandler(logging.StreamHandler())
    notices.setLevel(logging.INFO)
    try:
        cli()
    except (UpriverError, OSError) as error:
        sys.exit(f"Error: {error}")
