"""The command that takes contemplator off a machine."""

import sys
from typing import Annotated

import typer

from contemplator import config
from contemplator.cli.terminal import Commands, inform, say, warn
from contemplator_events.errors import BadInput


def uninstall(
    keep_data: Annotated[
        bool, typer.Option("--keep-data", help="Leave the memory and the settings.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Remove the stored data, the settings and the environments that were built for Pi. Quit Pi first."""
    from contemplator.operations import installation

    settings = config.load(warn)
    if not (parts := installation.parts(settings, keep_data)):
        return inform("There is nothing to remove.")
    say("\n".join(["This removes:", *(f"  {part.path}  ({part.what})" for part in parts)]))
    say("\n".join(["It leaves:", *(f"  {text}" for text in installation.left_behind(settings))]))
    if not yes:
        if not sys.stdin.isatty():
            raise BadInput("this cannot be undone: add --yes to go ahead")
        typer.confirm("Remove them for good?", abort=True, err=True)
    failures = installation.remove(settings, parts)
    inform("\n".join(f"error: {text}" for text in failures) or "Removed.")
    raise typer.Exit(1 if failures else 0)


COMMANDS: Commands = [uninstall]
