"""The `contemplator` command. Results go to stdout; progress, warnings and errors go to stderr."""

import gc
import io
import logging
import os
import sys

import typer

from contemplator.cli import host, operate, project, read, replay, uninstall, write
from contemplator.cli.terminal import inform
from contemplator.core.text.lines import one_line, printable
from contemplator.version import VERSION
from contemplator_events.errors import Error

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context, version: bool = typer.Option(False, "--version", help="Print the version.")
) -> None:
    """Durable memory and a second opinion for coding agents.

    SESSION is a session's id, a unique prefix of one, or `last`.
    """
    if version or not context.invoked_subcommand:
        print(VERSION if version else context.get_help())
        raise typer.Exit


for _command in (
    command
    for group in (write, read, project, replay, operate, uninstall, host)
    for command in group.COMMANDS
):
    # A query may start with a dash.
    app.command(context_settings={"ignore_unknown_options": _command is read.search})(_command)


class _AsWarning(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(f"warning: {super().format(record)}")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")  # the same bytes in every locale
    if logging.lastResort:  # it prints the library's warnings, where nothing else takes them
        logging.lastResort.setFormatter(_AsWarning())
    try:
        code = app(prog_name="contemplator", standalone_mode=False)
        sys.stdout.flush()
    except Error as error:
        inform(f"error: {one_line(str(error))}")
        code = 1
    except typer.TyperException as error:
        inform(f"error: {one_line(error.format_message())} (see --help)")
        code = 2
    except (KeyboardInterrupt, typer.Abort):
        code = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 0
    gc.freeze()  # collecting a ledger at exit would only make the user wait
    sys.exit(code)
