"""What the commands share: their common arguments, and the terminal."""

import dataclasses
import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated, Any

import typer

from contemplator import config
from contemplator.core.text.lines import printable, shorten
from contemplator.engine.connection import Connection
from contemplator.engine.session import SessionStream
from contemplator_events.errors import NotFound

Commands = list[Callable[..., None]]
SessionName = Annotated[str, typer.Argument(metavar="SESSION", help="An id, a unique prefix, or `last`.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ModelName = Annotated[str | None, typer.Option(metavar="NAME", help="A litellm model name, or `none`.")]

QUIET_SECONDS = 2  # between progress lines where they cannot be redrawn


def say(text: str) -> None:
    print(printable(text).removesuffix("\n"), flush=True)


def inform(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    inform(f"warning: {text}")


def say_json(value: Any) -> None:
    def plain(item: Any) -> Any:
        return item.isoformat() if isinstance(item, datetime) else dataclasses.asdict(item)

    print(json.dumps(value, default=plain, indent=2))


def connect(**flags: Any) -> Connection:
    return Connection(config.load(warn, **flags), warn)


def find(connection: Connection, name: str) -> SessionStream:
    ids = connection.session_ids()
    matches = (
        [name]
        if name in ids
        else ids[:1]
        if name == "last"
        else [i for i in ids if name and i.startswith(name)]
    )
    if len(matches) > 1:
        raise NotFound(
            f"{name!r} starts the ids of {len(matches)} sessions: {shorten(', '.join(matches), 200)}"
        )
    if not ids:
        raise NotFound(f"there is no session {name!r}, and none yet at all: start with `contemplator ingest`")
    if not matches:
        raise NotFound(f"there is no session {name!r}: `contemplator sessions` lists them")
    return connection.session(matches[0])


@contextmanager
def opened(name: str, **flags: Any) -> Iterator[SessionStream]:
    with connect(**flags) as connection:
        yield find(connection, name)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Gives a function that shows what is going on: a spinner on a terminal, an occasional line elsewhere."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("") as spinner:
            yield lambda text: spinner.update(Text(printable(text)))
        return
    last = (time.monotonic(), "")

    def show(text: str) -> None:
        nonlocal last
        if time.monotonic() - last[0] >= QUIET_SECONDS and text != last[1]:
            last = (time.monotonic(), text)
            inform(text)

    yield show
