"""`upriver registry`."""

import typer

registry_commands = typer.Typer(help="Check, clean, back up and restore a registry.")
